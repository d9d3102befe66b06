package runner

import (
	"errors"
	"testing"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func noStateIn(address string) string {
	return "\nError: Unable to find remote state\n\n  with " + address + ",\n  on main.tf line 1:\n\nNo stored state was found for the given workspace.\n"
}

func TestWhichUpstreamHasNoOutputs(t *testing.T) {
	read, deployed, fresh := &projects.Project{Name: "read"}, &projects.Project{Name: "deployed"}, &projects.Project{Name: "fresh"}
	byBlock := projects.Upstream{Project: read, RemoteStates: []projects.RemoteState{{Block: "net", Sole: true}}}
	byOneInstance := projects.Upstream{Project: read, RemoteStates: []projects.RemoteState{{Block: "net"}}}
	besideFetched := []projects.Upstream{{Project: read, RemoteStates: []projects.RemoteState{{Block: "net", Sole: true, Fetches: true}}}}
	units := []projects.Upstream{{Project: deployed, Dependency: true}, {Project: fresh, Dependency: true}}
	const tofusSecond = "\nError: data.terraform_remote_state.net: Unable to read remote state\n"
	for _, test := range []struct {
		name, output string
		edges        []projects.Upstream
		want         []string
	}{
		{"its block", noStateIn("data.terraform_remote_state.net"), []projects.Upstream{byBlock}, []string{"read"}},
		{"an instance in a module", noStateIn(`module.m["a b"].data.terraform_remote_state.net[0]`), []projects.Upstream{byBlock}, []string{"read"}},
		{"beside a fetched module", noStateIn("data.terraform_remote_state.net"), besideFetched, []string{"read"}},
		{"perhaps in that module", noStateIn("module.m.data.terraform_remote_state.net"), besideFetched, []string{"maybe read"}},
		{"with OpenTofu", noStateIn("data.terraform_remote_state.net") + tofusSecond, []projects.Upstream{byBlock}, []string{"read"}},
		{"a mistyped block", noStateIn("data.terraform_remote_state.other"), []projects.Upstream{byBlock, units[0]}, nil},
		{"a read that only depends_on tells", noStateIn("data.terraform_remote_state.other"), []projects.Upstream{{Project: read}}, []string{"maybe read"}},
		{"one of several instances", noStateIn(`data.terraform_remote_state.net["a"]`), []projects.Upstream{byOneInstance}, []string{"maybe read"}},
		{"one of two dependencies", "ERROR ../fresh is a dependency of ./ but detected no outputs", units, []string{"fresh"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &Session{runner: &Runner{}, project: &projects.Project{Upstreams: test.edges}}
			s.runner.cacheOutputs(deployed, realOutputs{outputs: plan.Outputs{"id": []byte(`"one"`)}})
			s.runner.cacheOutputs(fresh, realOutputs{outputs: plan.Outputs{}})
			err := failed("plan", errors.New("exit status 1"), test.output)
			s.findEmpty(err)
			lack, lacks := errors.AsType[*NoOutputsError](err)
			if !lacks {
				t.Fatal("it is not a lack of outputs")
			}
			var names []string
			for _, p := range lack.Empty {
				names = append(names, p.Name)
			}
			for _, p := range lack.MaybeEmpty {
				names = append(names, "maybe "+p.Name)
			}
			expect.Equal(t, names, test.want)
		})
	}
}
