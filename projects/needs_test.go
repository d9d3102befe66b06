package projects_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func needsOf(set *projects.Set) (lines []string) {
	for _, p := range set.Projects {
		lines = append(lines, strings.Join(append([]string{p.Name}, p.Needs...), " "))
	}
	return lines
}

// Each file of testdata/layouts is a repository under base/, with each project and its needs in "before" and "after" the suggested "config".
func TestLayouts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/layouts/*.txtar")
	expect.NoError(t, err)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			a := readArchive(t, file)
			repo, _ := a.base(t)
			set := detect(t, repo.Dir, projects.Options{})
			same(t, needsOf(set), a.lines("before"))
			config := set.SuggestedConfig(func(p *projects.Project) ([]string, error) {
				if names := a.lines("workspaces/" + p.Dir); len(names) > 0 {
					return names, nil
				}
				return nil, errors.New("no credentials")
			})
			same(t, config, "\n"+a["config"])
			repo.Write("furrow.yml", config)
			set = detect(t, repo.Dir, projects.Options{})
			same(t, needsOf(set), a.lines("after"))
			wantShown(t, set)
		})
	}
}

const partialRoot = "terraform {\n  backend \"s3\" {}\n}\nvariable \"size\" {}\n"

func TestAdvice(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"furrow.yml": "projects:\n- {dir: listed, workspaces: [a], backend_config: [bucket=b, key=k]}\n- {dir: lost, var_files: gone.tfvars}\n" +
			"- {dir: given, env: {TF_VAR_size: 1}, extra_args: {init: [-backend-config=bucket=b, -backend-config=key=given]}}\n" +
			"- {dir: hooked, hooks: {before_init: ./prepare.sh}}",
		"listed/main.tf": partialRoot, "listed/vars/a.tfvars": "size = 1", "listed/vars/b.tfvars": "size = 2",
		"lost/main.tf": localRoot, "given/main.tf": partialRoot, "hooked/main.tf": partialRoot,
	}
	for _, dir := range []string{"one", "two"} {
		files[dir+"/main.tf"] = fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key = \"state\"\n"+
			"    region = \"eu-west-1\"\n    workspace_key_prefix = %q\n  }\n}\n", dir)
	}
	repo, _ := repoWith(t, files)
	set := detect(t, repo.Dir, projects.Options{})
	same(t, needsOf(set), []string{"given", "hooked", "listed:a var_files", "lost var_files", "one workspaces", "two workspaces"})
	same(t, named(t, set, "given").Advice(), "")
	same(t, named(t, set, "lost").Advice(), "gone.tfvars does not exist.")
	same(t, named(t, set, "listed").Advice(), "These variables have no value: size. Add this to furrow.yml:\n\n"+
		"```yaml\nprojects:\n  - dir: listed\n    var_files: [\"vars/${workspace}.tfvars\"]\n```\n\nIts variables are set in vars/NAME.tfvars. NAME is a, b.")
	wantShown(t, set, "one problem: in the default workspace, it would share the state s3://b/state with two. Its real states are most likely in other",
		"workspaces: [NAME]", "one s3 {b eu-west-1   }$")
}

func TestBackendsThatCannotBeReachedAreNotAllAsked(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for _, dir := range []string{"a", "b", "c", "d"} {
		files[dir+"/main.tf"] = localRoot + "locals {\n  name = terraform.workspace\n}\n"
	}
	repo, _ := repoWith(t, files)
	asked := 0
	detect(t, repo.Dir, projects.Options{}).SuggestedConfig(func(*projects.Project) ([]string, error) {
		asked++
		return nil, errors.New("timeout")
	})
	same(t, asked, 2)
}

func TestMatchesOfEachNeedStatesOfTheirOwn(t *testing.T) {
	t.Parallel()
	repo, _ := repoWith(t, map[string]string{
		"furrow.yml":  "projects:\n- dir: app\n  each: '*.tfvars'\n  var_files: ['${each}.tfvars']",
		"app/main.tf": localRoot, "app/dev.tfvars": "", "app/prod.tfvars": "", ".gitignore": "mine.tfvars",
	})
	_, err := tryDetect(t, repo.Dir, projects.Options{})
	expect.Error(t, err, `furrow.yml:3: "app:dev" and "app:prod" would share the state of workspace default: add `)

	repo.Write("app/mine.tfvars", "")
	repo.Write("furrow.yml", `projects:
- {dir: app, each: '*.tfvars', workspaces: ['app-${each}'], environment: '${each}', env: {A: '$${each}'}}
- {dir: app, each: '{prod}.tfvars', aws: {region: eu-west-1}}`)
	set := detect(t, repo.Dir, projects.Options{})
	got := map[string]string{}
	for _, p := range set.Projects {
		got[p.Name] = strings.Join([]string{p.Workspace, p.Settings.Environment, p.Settings.Env["A"], p.Settings.AWS.Region}, " ")
	}
	same(t, got, map[string]string{"app:dev": "app-dev dev ${each} ", "app:prod": "app-prod prod ${each} eu-west-1"})
	picked, err := projects.Selector{Names: []string{"app"}}.Pick(set.Projects)
	expect.NoError(t, err)
	same(t, strings.Fields(names(picked)), slices.Sorted(maps.Keys(got)))
}
