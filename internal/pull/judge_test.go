package pull_test

import (
	"testing"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func TestOnlyALackOfOutputsIsAReasonToWait(t *testing.T) {
	planNet := func(found pull.Finding) func(*scene) {
		return func(s *scene) {
			s.push("net", "db")
			s.plan("net", found)
		}
	}
	onlyDB := func(s *scene) { s.push("db") }
	mistyped := with(fails(pull.NoUpstream), func(f *pull.Finding) { f.MaybeEmpty = []*projects.Project{} })
	for _, test := range []struct {
		name  string
		play  func(*scene)
		found pull.Finding
		want  string
	}{
		{"init fails behind a new upstream", planNet(creates("a.b")), fails(pull.Errored), "failed/error"},
		{"the upstream has no outputs yet", planNet(creates("a.b")), fails(pull.NoUpstream), "waiting/no_upstream"},
		{"the upstream is about to add the output", planNet(changes("net", "out")), fails(pull.NoUpstream, "out"), "waiting/no_upstream"},
		{"the upstream will never have it", planNet(changes("net", "out")), fails(pull.NoUpstream, "typo"), "failed/error"},
		{"not even its planned outputs have it", planNet(changes("net", "out")), previewed(fails(pull.NoUpstream, "out")), "failed/error"},
		{"the upstream's plan has failed", planNet(fails(pull.Errored)), fails(pull.NoUpstream, "out"), "waiting/no_upstream"},
		{"an upstream outside the run was never applied", onlyDB, fails(pull.NoUpstream), "waiting/no_upstream"},
		{"an upstream outside the run lacks one output", onlyDB, fails(pull.NoUpstream, "out"), "failed/error"},
		{"a mistyped state beside a deployed upstream", onlyDB, mistyped, "failed/error"},
		{"a mistyped state beside a changed upstream", planNet(changes("net")), mistyped, "failed/error"},
		{"an upstream that is in place has no outputs", planNet(nothing()), fails(pull.NoUpstream), "failed/error"},
		{"a block needs a state of which it reads nothing", func(s *scene) {
			s.project("db").Upstreams[0].Outputs = nil
			planNet(creates("a.b"))(s)
		}, fails(pull.NoUpstream), "waiting/no_upstream"},
		{"a destroy waits for nothing", func(s *scene) {
			s.project("db").Change = projects.Removed
			onlyDB(s)
		}, fails(pull.NoUpstream), "failed/error"},
		{"a plan on outputs that are about to change", planNet(changes("net", "out")), changes("db"), "preview/no_preview"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := repository(t)
			test.play(s)
			expect.Equal(t, describe(s.attempt("db", test.found).Result), test.want)
		})
	}
}

func TestTwoProjectsNeverShareAState(t *testing.T) {
	for name, test := range map[string]struct {
		own, other projects.Change
		want       string
	}{
		"both live":            {projects.Modified, projects.None, "failed/shared_state"},
		"the other is removed": {projects.Added, projects.Removed, "planned +occupied"},
		"this one is removed":  {projects.Removed, projects.Added, "failed/state_taken_over"},
	} {
		t.Run(name, func(t *testing.T) {
			s := repository(t)
			s.project("solo").Change, s.project("app").Change = test.own, test.other
			s.project("app").State = "s3://one"
			s.push("solo")
			found := with(changes("one"), func(f *pull.Finding) { f.State = "s3://one" })
			expect.Equal(t, withAlerts(s.attempt("solo", found).Result), test.want)
		})
	}
}

func TestSurroundings(t *testing.T) {
	appliedBy := func(number int) pull.Deployment {
		return pull.Deployment{Origin: pull.Origin{Pull: number, At: time.Unix(1, 0)}}
	}
	unapplied := func(numbers ...int) pull.Deployment {
		return pull.Deployment{Unapplied: pull.Unapplied{Pulls: numbers}}
	}
	digest := func(version int) pull.Deployment { return pull.Deployment{Inputs: "older", DigestVersion: version} }
	one := changes("one")
	for _, test := range []struct {
		name        string
		found       pull.Finding
		around      pull.Surroundings
		plan, drift string
	}{
		{"nothing", one, pull.Surroundings{}, "planned", "planned"},
		{"another's claim", one, pull.Surroundings{Held: pull.Cause{Kind: pull.Held}}, "locked/held", "locked/held"},
		{"an open pull request's apply", one, pull.Surroundings{AppliedBy: []int{2}}, "planned", "planned/applied_by_open_pull"},
		{"unmerged work", one, pull.Surroundings{LeftBy: []int{2}, Deployed: appliedBy(2)}, "planned +undoes", "planned/applied_unmerged"},
		{"unmerged work with no record", one, pull.Surroundings{LeftBy: []int{2}}, "planned +undoes", "planned/applied_unmerged"},
		{"unmerged work that is gone", one, pull.Surroundings{LeftBy: []int{2}, Deployed: appliedBy(3)}, "planned", "planned"},
		{"its own unmerged work", one, pull.Surroundings{Pull: 2, LeftBy: []int{2}, Deployed: appliedBy(2)}, "planned", "planned"},
		{"unmerged work that it keeps", nothing(), pull.Surroundings{LeftBy: []int{2}}, "no_changes", "no_changes"},
		{"a merge that was not applied", one, pull.Surroundings{Deployed: unapplied(2)}, "planned +includes", "planned +includes"},
		{"its own merge", one, pull.Surroundings{Pull: 2, Deployed: unapplied(2)}, "planned", "planned"},
		{"no state", creates("a.b"), pull.Surroundings{}, "planned", "planned/undeployed"},
		{"older files", one, pull.Surroundings{Deployed: digest(projects.DigestVersion)}, "planned", "planned/behind"},
		{"a digest of another version", one, pull.Surroundings{Deployed: digest(1)}, "planned", "planned"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo")
			s.around = test.around
			expect.Equal(t, withAlerts(s.attempt("solo", test.found).Result), test.plan)
			s.command.Verb = pull.VerbDrift
			expect.Equal(t, withAlerts(s.attempt("solo", test.found).Result), test.drift)
		})
	}
}

func TestOnlyDriftOfTheBranchsOwnFilesConfirmsThem(t *testing.T) {
	s, drift := opened(t, "solo"), pull.Command{Request: pull.Request{Verb: pull.VerbDrift}}
	expect.Equal(t, s.attempt("net", nothing()).Confirms(drift), true)
	expect.Equal(t, s.attempt("net", nothing()).Confirms(s.command), false)
	expect.Equal(t, s.attempt("net", changes("one")).Confirms(drift), false)
	expect.Equal(t, s.attempt("solo", nothing()).Confirms(drift), false)
}

func TestAPlanThatCouldNotBeRecordedIsNotMade(t *testing.T) {
	s := opened(t, "solo", "net", "app")
	late := s.command
	s.ask(pull.VerbSkip)
	s.step(s.skipAsked("solo"))
	s.ask(pull.VerbPlan, "net")
	s.plan("net", nothing())
	for name, want := range map[string]bool{"solo": true, "net": true, "app": false} {
		expect.Equal(t, s.state.Overtaken(late, id(name)), want)
	}
}

func TestAUnitThatOnlyPlaceholdersBroughtInIsCleared(t *testing.T) {
	for name, test := range map[string]struct {
		dealt  bool
		basis  pull.Basis
		change projects.Change
		want   bool
	}{
		"no change with the real variables": {true, pull.Unsure, projects.None, true},
		"a change with them":                {true, pull.Unsure, projects.Modified, false},
		"a job that lacks them":             {false, pull.Unsure, projects.None, false},
		"a reader":                          {true, pull.Joined, projects.None, false},
	} {
		t.Run(name, func(t *testing.T) {
			action := pull.Action{Project: &projects.Project{Change: test.change}, Row: pull.Row{Member: pull.Member{Basis: test.basis}}}
			expect.Equal(t, pull.Command{Dealt: test.dealt}.Cleared(action), test.want)
		})
	}
}

func TestAnErrorThatMayBeAboutAnUpstreamWaitsOnlyForANewOne(t *testing.T) {
	for want, net := range map[string]pull.Finding{"waiting/no_upstream": creates("a.b"), "failed/error": changes("net")} {
		s := opened(t, "db")
		found := with(fails(pull.NoUpstream), func(f *pull.Finding) { f.MaybeEmpty = []*projects.Project{s.project("net")} })
		expect.Equal(t, describe(s.attempt("db", found).Result), "failed/error")
		s.push("net")
		s.plan("net", net)
		expect.Equal(t, describe(s.attempt("db", found).Result), want)
	}
}
