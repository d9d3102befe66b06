package pull_test

import (
	"testing"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects/config"
)

func TestWhoTakesAndHoldsClaims(t *testing.T) {
	mergedToApply := func(s *scene) { s.now.State, s.now.Policy.Apply = ci.PullMerged, config.ApplyOnMerge }
	for _, test := range []struct {
		name         string
		play         func(*scene)
		takes, holds bool
	}{
		{"an open pull request", func(*scene) {}, true, true},
		{"a draft", func(s *scene) { s.now.Draft = true }, false, true},
		{"one for another branch", func(s *scene) { s.now.Base = "feature" }, false, true},
		{"one that locks on apply", func(s *scene) { s.now.Policy.Lock = config.LockOnApply }, false, true},
		{"a closed one", func(s *scene) { s.now.State = ci.PullClosed }, false, false},
		{"a merged one", func(s *scene) { s.now.State = ci.PullMerged }, false, false},
		{"a merged one that is still to be applied", mergedToApply, false, true},
		{"one whose jobs are at work", func(s *scene) {
			mergedToApply(s)
			s.step(pull.DealtOut{MergeRun: "run"})
		}, false, true},
		{"one whose jobs have ended", func(s *scene) {
			mergedToApply(s)
			s.step(pull.Ended{Released: true})
		}, false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo")
			test.play(s)
			expect.Equal(t, s.now.ClaimsOnPlan(), test.takes)
			expect.Equal(t, s.now.HoldsClaims(s.state.Head), test.holds)
		})
	}
}

func TestAutomerge(t *testing.T) {
	for _, test := range []struct {
		name string
		play func(*scene)
		want bool
	}{
		{"all is applied", (*scene).pushAndApplySolo, true},
		{"work is left", func(s *scene) { s.push("solo") }, false},
		{"nothing is affected", func(s *scene) { s.push() }, false},
		{"it is not asked for", func(s *scene) {
			s.pushAndApplySolo()
			s.now.Policy.Automerge = false
		}, false},
		{"merging is what applies", func(s *scene) {
			s.pushAndApplySolo()
			s.now.Policy.Apply = config.ApplyOnMerge
		}, false},
		{"it is merged already", func(s *scene) {
			s.pushAndApplySolo()
			s.now.State = ci.PullMerged
		}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := repository(t)
			s.now.Policy.Automerge = true
			test.play(s)
			expect.Equal(t, s.state.Verdict(s.now).MayMerge(s.now), test.want)
		})
	}
}

func TestAJobOwesItsEnvironmentAndTheReadersOfWhatWasApplied(t *testing.T) {
	s := repository(t)
	s.project("solo").Settings.Environment, s.project("db").Settings.Environment = "prod", "prod"
	owes := func(in *string) bool { return s.state.Owes(s.state.Verdict(s.now), in) }
	s.push("solo", "net")
	s.plan("net", changes("net"))
	expect.Equal(t, owes(new("dev")), false)
	expect.Equal(t, owes(new("prod")), true)
	expect.Equal(t, owes(nil), true)
	s.ask(pull.VerbApply)
	s.apply("net", pull.Ending{Changed: []string{"out"}})
	expect.Equal(t, owes(new("dev")), true)
}

func TestAStatusThatCouldBeGreenIsKnownBeforehand(t *testing.T) {
	s := opened(t, "solo")
	expect.Equal(t, s.state.MayPass(s.now), false)
	onMerge := s.now
	onMerge.Policy.Apply = config.ApplyOnMerge
	expect.Equal(t, s.state.MayPass(onMerge), true)
	s.applySolo()
	expect.Equal(t, s.state.MayPass(s.now), true)
	expect.Equal(t, s.state.Verdict(s.now).Reached(), true)
	expect.Equal(t, pull.Verdict{}.Reached(), false)
}

func TestWhoLeavesTheCleanUpToAnother(t *testing.T) {
	start := time.Unix(0, 0)
	dealt := pull.Head{MergeRun: "run", Dealt: []pull.Deal{{Run: "dealt", At: start}}}
	for name, test := range map[string]struct {
		head pull.Head
		by   pull.Closer
		want bool
	}{
		"a stop job before the merge's job":  {pull.Head{}, pull.Closer{Bystander: true}, true},
		"the schedule, when that never came": {pull.Head{}, pull.Closer{}, false},
		"a stop job after it":                {pull.Head{MergeRun: "run"}, pull.Closer{Bystander: true}, false},
		"any job while a run's jobs wait":    {dealt, pull.Closer{At: start}, true},
		"one that finds nothing left":        {dealt, pull.Closer{At: start, Finished: true}, false},
		"any job a day later":                {dealt, pull.Closer{At: start.Add(25 * time.Hour)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := repository(t)
			s.now.State, s.now.Policy.Apply = ci.PullMerged, config.ApplyOnMerge
			expect.Equal(t, s.now.Awaited(test.head, test.by), test.want)
		})
	}
}

func TestTheLastRunToReportCleansUp(t *testing.T) {
	s := opened(t, "solo")
	s.now.State = ci.PullMerged
	awaited := func(event pull.Event) bool {
		s.step(event)
		return s.now.Awaited(s.state.Head, pull.Closer{At: s.clock})
	}
	deal := func(run string) pull.Event { return pull.DealtOut{Deal: pull.Deal{Run: run, At: s.clock}} }
	for _, run := range []string{"first", "second", "first"} {
		expect.Equal(t, awaited(deal(run)), true)
	}
	expect.Equal(t, awaited(pull.Reported{Run: "second"}), true)
	expect.Equal(t, awaited(pull.Reported{Run: "first"}), false)
	expect.Equal(t, awaited(deal("cancelled")), true)
	expect.Equal(t, awaited(pull.Reported{}), false)
}
