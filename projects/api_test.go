package projects_test

import (
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/projects"
)

func project(name, dir, workspace string, upstreams ...*projects.Project) *projects.Project {
	p := &projects.Project{ID: projects.ID{Dir: dir, Workspace: workspace}, Name: name}
	for _, up := range upstreams {
		p.Upstreams = append(p.Upstreams, projects.Upstream{Project: up})
	}
	return p
}

func names(list []*projects.Project) string {
	var all []string
	for _, p := range list {
		all = append(all, p.Name)
	}
	return strings.Join(all, " ")
}

func TestSelect(t *testing.T) {
	all := []*projects.Project{
		project("app:prod", "envs/app", "prod"), project("app:stg", "envs/app", "stg"), project("envs/app2", "envs/app2", "default"),
		project("live/core/db", "live/.terragrunt-stack/core/.terragrunt-stack/db", "default"),
	}
	for _, c := range []struct{ names, dirs, workspaces, want string }{
		{want: "app:prod app:stg envs/app2 live/core/db"},
		{names: "app", want: "app:prod app:stg"},
		{names: "app:stg envs/*", want: "app:stg envs/app2"},
		{names: "./envs/app2/", want: "envs/app2"},
		{names: "envs/app2:default", want: "envs/app2"},
		{dirs: "./envs/app/", workspaces: "prod", want: "app:prod"},
		{dirs: "live/core", want: "live/core/db"},
		{dirs: "live/.terragrunt-stack/core", want: "live/core/db"},
		{names: "app app:prd", want: `-p "app:prd" matches no project: the nearest is app:prod`},
		{dirs: "live", workspaces: "stg", want: "no project matches all of the selectors: -p, -d, -w and -e narrow each other"},
	} {
		selector := projects.Selector{Names: strings.Fields(c.names), Dirs: strings.Fields(c.dirs), Workspaces: strings.Fields(c.workspaces)}
		picked, err := selector.Pick(all)
		got := names(picked)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v: got %q, want %q", selector, got, c.want)
		}
	}
}

func TestSelectDisregardsHowAnAccentIsSpelt(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	set := &projects.Set{Projects: []*projects.Project{project(decomposed, decomposed, "default"), project("other", "other", "default")}}
	for _, selector := range []projects.Selector{{Names: []string{composed}}, {Dirs: []string{composed}}} {
		if picked, err := selector.Pick(set.Projects); names(picked) != decomposed {
			t.Errorf("%v: got %q, %v", selector, names(picked), err)
		}
	}
}

func TestOrderAndMermaid(t *testing.T) {
	net := project("net", "", "")
	between := project("zone", "", "", net)
	all := []*projects.Project{project(`a"<b>`, "", "", between), project("web", "", ""), net, project("dns", "", "")}
	if got := names(projects.Order(all)); got != `dns net a"<b> web` {
		t.Errorf("got %s", got)
	}
	if got := projects.Mermaid(all[:1]); got != "flowchart LR\n  p1[\"a#34;#60;b#62;\"]\n  p2[\"zone\"]\n  p2 --> p1\n" {
		t.Errorf("got %s", got)
	}
}

func TestStateOf(t *testing.T) {
	for _, c := range [][4]string{
		{"", `null`, "default", "local:app/terraform.tfstate"},
		{"local", `{"path": "/repo/states/a", "workspace_dir": null}`, "default", "local:states/a"},
		{"local", `{"path": "../../a"}`, "default", "local:/a"},
		{"local", `{"path": "a"}`, "stg", "local:app/terraform.tfstate.d/stg/terraform.tfstate"},
		{"s3", `{"bucket": "b", "key": "k", "endpoints": null, "secret_key": "hidden"}`, "default", "s3://b/k"},
		{"s3", `{"bucket": "b", "key": "k", "workspace_key_prefix": "w", "endpoints": {"s3": "http://minio:9000"}}`, "stg", "s3://minio:9000/b/w/stg/k"},
		{"s3", `{"key": "k"}`, "default", ""},
		{"azurerm", `{"storage_account_name": "a", "container_name": "c", "key": "k"}`, "stg", "azurerm://a/c/kenv:stg"},
		{"http", `{"address": "https://user:hidden@example.com/state/a"}`, "default", "http://example.com/state/a"},
		{"http", `{"address": "https://example.com/state?token=hidden"}`, "default", ""},
		{"pg", `{"conn_str": "postgres://user:hidden@db/tf?sslmode=disable"}`, "stg", "pg://db/tf/terraform_remote_state/stg"},
		{"pg", `{"conn_str": "host=db password=hidden"}`, "stg", ""},
		{"remote", `{"organization": "o", "workspaces": [{"prefix": "app-"}]}`, "stg", "remote://app.terraform.io/o/app-stg"},
		{"other", `{"key": "k"}`, "default", ""},
	} {
		if got := projects.StateOf(c[0], []byte(c[1]), "/repo", "/repo/app", c[2]); string(got) != c[3] {
			t.Errorf("%v: got %q", c, got)
		}
	}
}
