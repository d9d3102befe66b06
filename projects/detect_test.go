package projects_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/internal/testrig"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

const localRoot = "terraform {\n  backend \"local\" {}\n}\n"

func calling(source string) string { return fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", source) }

func repoWith(t testing.TB, files map[string]string) (*testrig.Repo, string) {
	repo := testrig.NewRepo(t)
	for name, content := range files {
		repo.Write(name, content)
	}
	return repo, repo.Commit("base")
}

func named(t testing.TB, set *projects.Set, name string) *projects.Project {
	t.Helper()
	picked, err := projects.Selector{Names: []string{name}}.Pick(set.Projects)
	expect.NoError(t, err)
	return picked[0]
}

func read(t testing.TB, name ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(name...))
	expect.NoError(t, err)
	return string(data)
}

func TestUntrackedFilesAreChangesOnALaptopOnly(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"a/main.tf": localRoot, "b/main.tf": localRoot})
	repo.Write("a/new.tf", "")
	repo.Write("b/.terraform/modules/m/main.tf", localRoot)
	repo.Write("b/terraform.tfstate", "{}")
	repo.Write("c/main.tf", localRoot)
	set := detect(t, repo.Dir, projects.Options{Base: base})
	wantAffected(t, set, "modified a", "added c")
	wantShown(t, set, "!.terraform")
	wantAffected(t, detect(t, repo.Dir, projects.Options{Base: base, Head: base}))
}

func TestByteOrderMarksAndCRLF(t *testing.T) {
	t.Parallel()
	saved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	repo, base := repoWith(t, map[string]string{
		"a/main.tf":               saved(localRoot + "variable \"v\" {}\nlocals {\n  x = file(\"../${yamldecode(file(var.v)).next}\")\n}\n"),
		"a/terraform.tfvars.json": saved("{\n\"v\": \"first.yaml\"\n}\n"),
		"a/first.yaml":            saved("next: second.txt\n"),
		"second.txt":              "",
	})
	repo.Write("second.txt", "edited")
	repo.Write("third.txt", "")
	set := detect(t, repo.Dir, projects.Options{Base: base})
	wantShown(t, set, "a because second.txt$", "!third")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"fine/main.tf": localRoot})
	repo.Write("deep/main.tf", localRoot+"locals {\n  x = "+strings.Repeat("[", 1<<20))
	repo.Write("huge/main.tf", "")
	expect.NoError(t, os.Truncate(filepath.Join(repo.Dir, "huge/main.tf"), 1<<30))
	wantShown(t, detect(t, repo.Dir, projects.Options{Base: base}),
		"deep problem: deep/main.tf does not parse: it nests deeper than the limit of 1000",
		"huge problem: huge/main.tf cannot be read: it is larger than the limit of 4 MiB", "!fine problem")
}

func TestAMissingModuleIsLeftToInit(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"app/main.tf": localRoot + calling("../module"), "module/main.tf": ""})
	repo.Remove("module")
	wantAffected(t, detect(t, repo.Dir, projects.Options{Base: base}), "modified app")
}

func TestABrokenProjectIsLeftToItsOwnChanges(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{
		"broken/main.tf": localRoot + calling("../module") + "locals {\n  x = file(local.lost)\n}\n", "broken/bad.tf": "locals {\n lost = (",
		"module/main.tf": "", "other/main.tf": localRoot, "other/data.txt": "",
	})
	repo.Write("other/data.txt", "edited")
	wantAffected(t, detect(t, repo.Dir, projects.Options{Base: base}), "modified other")
	repo.Write("module/main.tf", "# edited")
	set := detect(t, repo.Dir, projects.Options{Base: base})
	wantAffected(t, set, "modified broken", "modified other")
	wantShown(t, set, "broken problem: broken/bad.tf:2 does not parse")
}

func TestABrokenBaseDoesNotBlockItsRepair(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string]string{"config": "tools: tofu", "hook": "hooks: {before_discovery: [exit 3]}"} {
		t.Run(name, func(t *testing.T) {
			repo, base := repoWith(t, map[string]string{"furrow.yml": broken, "a/main.tf": localRoot, "b/main.tf": localRoot})
			repo.Remove("furrow.yml")
			repo.Remove("b")
			set := detect(t, repo.Dir, projects.Options{Base: base})
			wantAffected(t, set, "modified a")
			wantShown(t, set, "warning: the base cannot be read")
		})
	}
}

func TestFaultsOfTheConfig(t *testing.T) {
	t.Parallel()
	repo, _ := repoWith(t, map[string]string{"envs/app/main.tf": localRoot, "envs/net/main.tf": localRoot})
	for config, want := range map[string]string{
		"projects:\n- dir: envs/ap":                            "furrow.yml:2: the folder envs/ap does not exist: the nearest project is envs/app",
		"projects:\n- dir: envs":                               "write envs/**",
		"projects:\n- dir: envs/app\n  depends_on: [envs/nat]": "furrow.yml:3: depends_on names envs/nat, which is not a project: the nearest is envs/net",
		"projects:\n- {dir: envs/app, depends_on: net}\n- {dir: envs/net, name: net, depends_on: envs/app}": "furrow.yml:2: " +
			"depends_on forms a cycle among envs/app, net",
	} {
		repo.Write("furrow.yml", config)
		if _, err := tryDetect(t, repo.Dir, projects.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", config, err, want)
		}
	}
	repo.Write("furrow.yml", "projects: [{dir: 'envs/*', depends_on: envs/net, workspaces: [a, b]}]")
	wantShown(t, detect(t, repo.Dir, projects.Options{}), "envs/app:a after envs/net:a", "!envs/app:a after envs/net:b", "!envs/net:a after")
}

func TestEntriesOfOneFolderAreMatchedByName(t *testing.T) {
	t.Parallel()
	config := "projects:\n- {dir: a, name: one, backend_config: path=one}\n- {dir: a, name: two, backend_config: path=%s}"
	repo, base := repoWith(t, map[string]string{"a/main.tf": localRoot, "furrow.yml": fmt.Sprintf(config, "two")})
	repo.Write("furrow.yml", fmt.Sprintf(config, "second"))
	set := detect(t, repo.Dir, projects.Options{Base: base})
	wantAffected(t, set, "modified a")
	if two := named(t, set, "two"); two.Change != projects.Modified || two.Former == nil || two.Former.Backend == two.Backend {
		t.Errorf("got %+v", two)
	}
}

func TestAFailedHookShowsItsOutputAfterItsExports(t *testing.T) {
	t.Parallel()
	repo, _ := repoWith(t, map[string]string{"furrow.yml": `hooks: {before_discovery: ['echo A=secret > "$FURROW_ENV"; echo why; exit 1']}`})
	var exported []string
	_, err := tryDetect(t, repo.Dir, projects.Options{Exported: func(env []string) { exported = env }})
	if err == nil || !strings.HasSuffix(err.Error(), "\nwhy") || len(exported) != 1 || exported[0] != "A=secret" {
		t.Errorf("got %v and %q", err, exported)
	}
}

func TestAHookThatSkipsWhatIsUpToDate(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{
		".gitignore": "out", "in/a": localRoot, "in/b": localRoot,
		"furrow.yml": `hooks: {before_discovery: ['for n in $(ls in); do mkdir -p out/$n; cmp -s in/$n out/$n/main.tf || cp in/$n out/$n/main.tf; done']}`,
	})
	repo.Write("in/a", localRoot+"\n")
	repo.Write("in/c", localRoot)
	for range 2 {
		wantAffected(t, detect(t, repo.Dir, projects.Options{Base: base}), "modified out/a", "added out/c")
	}
}

func TestARemovedProjectRunsInACopyOfTheBase(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"a/main.tf": localRoot, "b/main.tf": localRoot})
	repo.Remove("a")
	set := detect(t, repo.Dir, projects.Options{Base: base})
	root, err := set.Root(t.Context(), named(t, set, "a"))
	expect.NoError(t, err)
	if old, ok := set.BaseFile("a/main.tf"); read(t, root, "a/main.tf") != localRoot || !ok || string(old) != localRoot {
		t.Errorf("the base lacks the project")
	}
	if living, _ := set.Root(t.Context(), named(t, set, "b")); living != repo.Dir {
		t.Errorf("a living project runs in %s", living)
	}
	expect.NoError(t, set.Close())
	if _, err := os.Stat(root); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the copy outlives Close: %v", err)
	}
}

func TestSubmoduleBump(t *testing.T) {
	t.Parallel()
	vendor, _ := repoWith(t, map[string]string{"net/main.tf": "", "example/main.tf": localRoot})
	repo, _ := repoWith(t, map[string]string{"a/main.tf": localRoot + calling("../vendor/net"), "b/main.tf": localRoot})
	repo.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", vendor.Dir, "vendor")
	base := repo.Commit("vendor")
	repo.Git("-C", "vendor", "commit", "--quiet", "--allow-empty", "--message", "next")
	head := repo.Commit("bump")
	for range 2 {
		set := detect(t, repo.Dir, projects.Options{Base: base, Head: head})
		wantAffected(t, set, "modified a")
		wantShown(t, set, "a because vendor$", "!project vendor")
		repo.Git("submodule", "--quiet", "deinit", "--force", "vendor")
	}
}

func TestMoreChangesThanAForgeLists(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"a/main.tf": localRoot, "z/main.tf": localRoot})
	for i := range 3100 {
		repo.Write(fmt.Sprintf("a/%d.txt", i), "")
	}
	repo.Write("z/last.txt", "")
	set := detect(t, repo.Dir, projects.Options{Base: base, Head: repo.Commit("many")})
	wantAffected(t, set, "modified a", "modified z")
	wantShown(t, set, "a because and 3080 more files$")
}

func TestEqualPlaceholdersAreNotOneState(t *testing.T) {
	t.Parallel()
	unit := "remote_state {\n  backend = \"gcs\"\n  config = { bucket = get_env(%q), prefix = \"app\" }\n}\n"
	repo, _ := repoWith(t, map[string]string{
		"furrow.yml":         "discover: {env: {DEV: unset, PROD: unset}}",
		"dev/terragrunt.hcl": fmt.Sprintf(unit, "DEV"), "prod/terragrunt.hcl": fmt.Sprintf(unit, "PROD"),
	})
	wantShown(t, detect(t, repo.Dir, projects.Options{}), "dev state $")
}

func TestAWidenedProjectIsComparedWithBothTrees(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{"app/main.tf": localRoot + "locals {\n  text = file(data.x.y.name)\n}\n", "gone.txt": ""})
	repo.Write("other/new.tf", "")
	wantAffected(t, detect(t, repo.Dir, projects.Options{Base: base}))
	repo.Remove("gone.txt")
	wantShown(t, detect(t, repo.Dir, projects.Options{Base: base}), "app because gone.txt$")
}

func TestAHugeLoopWidensInsteadOfFailing(t *testing.T) {
	t.Parallel()
	repo, base := repoWith(t, map[string]string{
		"a/main.tf": localRoot + "module \"m\" {\n  source = \"../m\"\n  count = 1000\n  n = count.index\n  long = local.long\n}\n",
		"a/long.tf": "locals {\n  long = " + longText + "\n}\n",
		"m/main.tf": "variable \"n\" {}\nvariable \"long\" {}\nlocals {\n  work = var.long == var.long\n  text = file(\"../data/${var.n}.txt\")\n}\n",
		"a/zip.tf":  "data \"archive_file\" \"z\" {\n  for_each = { one = \"../one\", two = \"../two\" }\n  source_dir = each.value\n}\n",
	})
	repo.Write("data/999.txt", "")
	repo.Write("two/app.py", "")
	wantShown(t, detect(t, repo.Dir, projects.Options{Base: base}), "a because data/999.txt", "a because two/app.py", "widened: data/*.txt, in m$")
}
