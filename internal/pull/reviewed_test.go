package pull_test

import (
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

// weigh is what the last command's apply makes of a plan, as "RULING PHASE/CAUSE +ALERT".
func (s *scene) weigh(a pull.Attempt) string {
	ruling, result := s.state.Weigh(s.command, s.graph(), a, s.state.Reviewed(s.command, a.Project.ID), strings.Clone)
	return map[pull.Ruling]string{pull.Offer: "offer", pull.Abort: "abort", pull.Proceed: "proceed"}[ruling] + " " + withAlerts(result)
}

func withAlerts(result pull.Result) string {
	text := describe(result)
	for _, alert := range result.Alerts {
		text += " +" + string(alert.Kind)
	}
	return text
}

func with(found pull.Finding, change func(*pull.Finding)) pull.Finding {
	change(&found)
	return found
}

func TestAnApplyTakesOnlyTheReviewedPlan(t *testing.T) {
	one := changes("one")
	as := func(identity string, found pull.Finding) pull.Finding {
		return with(found, func(f *pull.Finding) { f.Identity = identity })
	}
	at := func(state projects.State, found pull.Finding) pull.Finding {
		return with(found, func(f *pull.Finding) { f.State = state })
	}
	for _, test := range []struct {
		name            string
		reviewed, fresh pull.Finding
		want            string
	}{
		{"the same plan", one, one, "proceed planned"},
		{"another plan", one, changes("two"), "offer planned/changed"},
		{"the same plan of another state", at("here", one), at("there", one), "offer planned/changed"},
		{"the same plan under another role", as("reader", one), as("writer", one), "proceed planned"},
		{"another plan under another role", as("reader", one), as("writer", changes("two")), "offer planned/changed +other_identity"},
		{"nothing to do after all", one, nothing(), "offer no_changes"},
		{"a plan that fails now", one, fails(pull.Errored), "offer failed/error"},
		{"a plan that failed then", fails(pull.Errored), one, "offer planned/had_no_plan"},
		{"a plan after a wait", fails(pull.NoWorkspace), one, "offer planned/offered"},
		{"a state that ends with the job", one, with(one, func(f *pull.Finding) { f.Fleeting = true }), "abort failed/fleeting_state"},
		{"a plan that fulfils its preview", previewed(changes("preview")), one, "proceed planned"},
		{"one that does not", previewed(one), with(one, func(f *pull.Finding) { f.Unfulfilled = []string{"a.b"} }), "offer planned/unfulfilled"},
		{"one that does, in another state", at("here", previewed(one)), at("there", one), "offer planned/unfulfilled"},
		{"a plan on a mock", one, with(one, func(f *pull.Finding) { f.Mocks = []pull.Cause{{Kind: pull.Mocked}} }), "offer preview/mocked"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", test.reviewed)
			s.ask(pull.VerbApply)
			s.command.Disposable = true
			expect.Equal(t, s.weigh(s.attempt("solo", test.fresh)), test.want)
		})
	}
}

func TestAPlanOfFormat1IsReviewedAgain(t *testing.T) {
	s := opened(t, "solo")
	stored := s.concluded("solo", changes("one"))
	stored.Result.Plan.Format1 = true
	s.step(stored)
	s.post()
	s.ask(pull.VerbApply)
	expect.Equal(t, s.weigh(s.attempt("solo", changes("one"))), "offer planned/older_furrow")
}

func TestAFreshPlanNeverStandsInForASavedOne(t *testing.T) {
	diagnosed := with(fails(pull.Errored), func(f *pull.Finding) { f.Diagnostics = []plan.Diagnostic{{Summary: "Saved plan is stale"}} })
	for name, test := range map[string]struct {
		saved     pull.Finding
		why, want string
	}{
		"as it was":           {changes("one"), "", "proceed planned"},
		"on other inputs":     {changes("two"), "", "offer planned/saved_unusable"},
		"of another state":    {with(changes("one"), func(f *pull.Finding) { f.State = "there" }), "", "offer planned/saved_unusable"},
		"gone":                {fails(pull.Errored), "it broke", "offer planned/saved_unusable"},
		"refused by its tool": {diagnosed, "Saved plan is stale", "offer planned/saved_unusable"},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", changes("one"))
			s.ask(pull.VerbApply)
			fresh := s.attempt("solo", changes("one"))
			fresh.Unusable = s.attempt("solo", test.saved).AsSaved(*s.state.Reviewed(s.command, id("solo")))
			expect.Equal(t, fresh.Unusable.Text, test.why)
			expect.Equal(t, s.weigh(fresh), test.want)
		})
	}
}

func TestWhatAnApplyLeavesAlone(t *testing.T) {
	planThenAsk := func(s *scene) {
		s.plan("solo", changes("one"))
		s.ask(pull.VerbApply)
	}
	user := pull.Deployment{ID: id("net"), Uses: solo}
	for _, test := range []struct {
		name        string
		play        func(*scene)
		deployments []pull.Deployment
		// want is empty if the apply goes on.
		want string
	}{
		{"a reviewed plan", planThenAsk, nil, ""},
		{"no plan", func(s *scene) { s.ask(pull.VerbApply) }, nil, ""},
		{"a plan that was published after the command", func(s *scene) {
			s.step(s.concluded("solo", changes("one")))
			s.ask(pull.VerbApply)
			s.post()
		}, nil, "planned/not_published"},
		{"a plan that the gates did not see", func(s *scene) {
			planThenAsk(s)
			s.command.Written = s.clock.AddDate(0, 0, 1)
			s.plan("solo", changes("two"))
		}, nil, "planned/not_published"},
		{"a project that another job has applied", (*scene).applySolo, nil, "applied/nothing_left"},
		{"a project that has left the run", func(s *scene) {
			s.project("solo").Change = projects.None
			s.ask(pull.VerbApply)
		}, nil, "unplanned"},
		{"a removed project that a deployed one uses", planThenAsk, []pull.Deployment{user}, "waiting/used_when_applied"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo")
			test.play(s)
			got := ""
			if reply, withheld := s.state.Withheld(s.command, s.project("solo"), test.deployments); withheld {
				got = describe(reply.Result)
			}
			expect.Equal(t, got, test.want)
		})
	}
}

func TestWhatAnApplyLeavesToPlan(t *testing.T) {
	for name, test := range map[string]struct {
		end   pull.Ending
		phase pull.Phase
		want  bool
	}{
		"a whole apply":            {pull.Ending{Complete: true}, pull.Applied, false},
		"a hook that fails after":  {pull.Ending{Complete: true}, pull.Failed, false},
		"an apply with targets":    {pull.Ending{Complete: true}, pull.Unplanned, true},
		"half an apply":            {pull.Ending{}, pull.Failed, true},
		"a state that is not safe": {pull.Ending{Unpushed: true}, pull.Failed, false},
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, test.end.LeavesWork(pull.Result{Phase: test.phase}), test.want) })
	}
}
