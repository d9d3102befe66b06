package pull_test

import (
	"testing"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func TestStandings(t *testing.T) {
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	member := pull.Member{ID: id("solo"), Name: "solo"}
	result := func(phase pull.Phase, inputs string) pull.Result {
		return pull.Result{Phase: phase, Lease: "lease", Premises: pull.Premises{At: at.Add(time.Hour), Inputs: inputs}}
	}
	ended := func(state ci.PullState) ci.Pull {
		return ci.Pull{Number: 1, State: state, MergedAt: at.Add(2 * time.Hour)}
	}

	var none pull.Deployment
	adopted := none.Confirmed(member, result(pull.NoChanges, "v1"), pull.Origin{At: at})
	applying := adopted.Began(member, pull.Result{}, pull.Origin{Pull: 1, PullState: ci.PullOpen, At: at}, "lease")
	applied := applying.Ended(member, result(pull.Applied, "v2"))
	mergedAs := func(d pull.Deployment, phase pull.Phase) pull.Deployment {
		return d.After(ended(ci.PullMerged), pull.Row{Member: member, Result: result(phase, "v2")})
	}
	removed := member
	removed.Change = projects.Removed
	older := adopted
	older.DigestVersion--

	// branch is the digest of the branch's files, or empty if the branch does not have the project.
	for _, test := range []struct {
		name   string
		record pull.Deployment
		branch string
		want   pull.Standing
	}{
		{"no record", none, "v1", pull.Unknown},
		{"a clean check for drift", adopted, "v1", pull.Current},
		{"a push past furrow", adopted, "v2", pull.Behind},
		{"a digest of another version", older, "v2", pull.Unknown},
		{"the same digest in another version", older, "v1", pull.Current},
		{"an apply that never ended", applying, "v1", pull.Ahead},
		{"an apply", applied, "v1", pull.Ahead},
		{"an apply and a close", applied.After(ended(ci.PullClosed), pull.Row{}), "v1", pull.Ahead},
		{"an apply and a merge", mergedAs(applied, pull.Applied), "v2", pull.Current},
		{"a failed apply and a merge", mergedAs(applying.Ended(member, result(pull.Failed, "v2")), pull.Failed), "v2", pull.Behind},
		{"a merge with no changes", mergedAs(adopted, pull.NoChanges), "v2", pull.Current},
		{"a merge with work left", mergedAs(none, pull.Planned), "v2", pull.Behind},
		{"a merge that left it to read new outputs", mergedAs(adopted, pull.Preview), "v1", pull.Behind},
		{"a merge of a skip", mergedAs(adopted, pull.Skipped), "v2", pull.Behind},
		{"a plan from before the last apply", applied.Confirmed(member, result(pull.NoChanges, "v1"), pull.Origin{At: at.Add(9 * time.Hour)}), "v1", pull.Ahead},
		{"a deleted folder", adopted, "", pull.Orphaned},
		{"a new project of an open pull request", applied, "", pull.Ahead},
		{"a new project of a closed one", applied.After(ended(ci.PullClosed), pull.Row{}), "", pull.Orphaned},
		{"a destroy", applying.Ended(removed, result(pull.Applied, "v1")), "", ""},
	} {
		t.Run(test.name, func(t *testing.T) { expect.Equal(t, test.record.Standing(test.branch != "", test.branch), test.want) })
	}
}

func TestWhatAQueueNeedNotPlan(t *testing.T) {
	planned := func(name string) string { return "commit1 " + name }
	running := pull.Deployment{Inputs: "running", DigestVersion: projects.DigestVersion, Lease: "lease"}
	for _, test := range []struct {
		name, project, inputs string
		deployed              pull.Deployment
		want                  bool
	}{
		{"finished for these inputs", "solo", planned("solo"), pull.Deployment{}, true},
		{"finished, and applied over", "solo", planned("solo"), running, false},
		{"finished for other inputs", "solo", "with another pull request", pull.Deployment{}, false},
		{"not applied", "net", planned("net"), pull.Deployment{}, false},
		{"not in the pull request", "app", "other", running, false},
		{"running already", "app", "running", running, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo", "net")
			s.plan("solo", nothing())
			s.plan("net", changes("net"))
			expect.Equal(t, s.state.Proven(s.now, s.survey(), s.project(test.project), test.inputs, test.deployed), test.want)
		})
	}
}

func TestAProjectThatMayBeInABrokenStackIsNoOrphan(t *testing.T) {
	survey := repository(t).survey()
	record := pull.Deployment{Inputs: "v1", Origin: pull.Origin{At: time.Unix(1, 0)}}
	inputs := func(*projects.Project) string { return "v1" }
	expect.Equal(t, survey.Standing(id("solo"), record, inputs), pull.Current)
	expect.Equal(t, survey.Standing(id("gone"), record, inputs), pull.Orphaned)
	survey.Problems = []string{"a stack cannot be generated"}
	expect.Equal(t, survey.Standing(id("gone"), record, inputs), pull.Unknown)
}

func TestOnlyFilesThatHaveAMergeClearIt(t *testing.T) {
	merged := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	member := pull.Member{ID: id("solo"), Name: "solo", TreeInputs: "v2"}
	left := pull.Deployment{}.After(ci.Pull{Number: 1, State: ci.PullMerged, MergedAt: merged}, pull.Row{Member: member})
	for name, test := range map[string]struct {
		plan pull.Premises
		want []int
	}{
		"a laptop that has not pulled":  {pull.Premises{Inputs: "v1"}, []int{1}},
		"a job from before the merge":   {pull.Premises{Inputs: "v1", Fetched: merged.Add(-time.Minute)}, []int{1}},
		"a laptop with the same files":  {pull.Premises{Inputs: "v2"}, nil},
		"a later job, with other files": {pull.Premises{Inputs: "v3", Fetched: merged.Add(time.Minute)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			result := pull.Result{Phase: pull.Applied, Premises: test.plan}
			expect.Equal(t, left.Confirmed(member, result, pull.Origin{At: merged.Add(time.Hour)}).Unapplied.Pulls, test.want)
			expect.Equal(t, left.Ended(member, result).Unapplied.Pulls, test.want)
		})
	}
}

func TestAnEmptyStateIsHeldAgainstTheRecords(t *testing.T) {
	former := id("solo")
	former.Backend = "former"
	for name, test := range map[string]struct {
		record pull.Deployment
		want   string
	}{
		"the same place":          {pull.Deployment{ID: id("solo"), State: "here"}, ""},
		"another place":           {pull.Deployment{ID: id("solo"), State: "there"}, "there"},
		"a former backend_config": {pull.Deployment{ID: former, State: "there"}, "there"},
		"destroyed":               {pull.Deployment{ID: id("solo"), State: "there", Destroyed: true}, ""},
		"another project's":       {pull.Deployment{ID: id("net"), State: "there"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, found := opened(t, "solo"), creates("a.b")
			found.State, s.around.InFolder = "here", []pull.Deployment{test.record}
			attempt := s.attempt("solo", found)
			expect.Equal(t, attempt.SeeksState(), true)
			expect.Equal(t, attempt.Result.Cause.Text, test.want)
			expect.Equal(t, attempt.Result.ByName, test.want != "")
		})
	}
}

func TestAResultHoldsOnlyForWhatTheHookHandedOver(t *testing.T) {
	s := repository(t)
	s.hooked = map[pull.ID]string{id("solo"): "small"}
	s.push("solo")
	s.plan("solo", nothing())
	finished := func() bool {
		return s.state.Proven(s.now, s.survey(), s.project("solo"), s.inputs[id("solo")], pull.Deployment{})
	}
	expect.Equal(t, finished(), true)
	s.hooked[id("solo")] = "large"
	expect.Equal(t, finished(), false)
	s.ask(pull.VerbApply)
	row, _ := s.state.Row(id("solo"))
	expect.Equal(t, row.Cause.Kind, pull.InputsMoved)
}

func TestOnlyOthersAppliesOfAnUpstreamEndAKeptPlan(t *testing.T) {
	s := opened(t, "net")
	apply := func(d pull.Deployment, number int, lease string) pull.Deployment {
		began := d.Began(s.member("net"), pull.Result{}, pull.Origin{Pull: number}, lease)
		return began.Ended(s.member("net"), pull.Result{Phase: pull.Applied, Lease: lease, Premises: pull.Premises{At: s.tick()}})
	}
	context := func(d pull.Deployment) string {
		return s.state.Context(1, s.project("db"), s.member("db"), []pull.Upstream{{ID: id("net"), Deployment: d}})
	}
	before := apply(pull.Deployment{}, 2, "earlier")
	expect.Equal(t, context(apply(apply(before, 1, "own"), 1, "own again")), context(before))
	between := apply(before, 3, "between")
	expect.Equal(t, context(between) == context(before), false)
	expect.Equal(t, context(apply(between, 1, "own")) == context(before), false)
}
