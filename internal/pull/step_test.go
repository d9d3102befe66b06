package pull_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
	"github.com/furrow-ci/furrow/projects/config"
)

var solo = []string{"solo"}

func (s *scene) applySolo() {
	s.plan("solo", changes("one"))
	s.ask(pull.VerbApply)
	s.apply("solo", pull.Ending{})
}

func TestOneProject(t *testing.T) {
	tell(t, []story{
		{"nothing is affected", nil, func(*scene) {}, "", "success success"},
		{"not planned yet", solo, func(*scene) {}, "solo unplanned", "pending pending"},
		{"no changes", solo, func(s *scene) { s.plan("solo", nothing()) }, "solo no_changes", "success success"},
		{"changes", solo, func(s *scene) { s.plan("solo", changes("one")) }, "solo planned", "success pending"},
		{"a failed plan", solo, func(s *scene) { s.plan("solo", fails(pull.Errored)) }, "solo failed/error", "failure pending"},
		{"applied", solo, (*scene).applySolo, "solo applied", "success success"},
		{"a push voids an apply", solo, func(s *scene) {
			s.applySolo()
			s.push()
		}, "solo unplanned", "pending pending"},
		{"a commented plan voids no changes until it ends", solo, func(s *scene) {
			s.plan("solo", nothing())
			s.ask(pull.VerbPlan)
		}, "solo unplanned", "pending pending"},
		{"finding nothing after an apply still says applied", solo, func(s *scene) {
			s.applySolo()
			s.ask(pull.VerbPlan)
			s.plan("solo", nothing())
		}, "solo applied", "success success"},
		{"a running apply outlasts a push", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			s.ask(pull.VerbApply)
			s.step(s.began("solo"))
			s.project("solo").Change = projects.None
			s.push()
		}, "solo applying", "success pending"},
		{"a failed apply", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			s.ask(pull.VerbApply)
			s.apply("solo", pull.Ending{Failure: pull.Cause{Kind: pull.Errored}})
		}, "solo failed/error", "failure pending"},
		{"an apply with targets leaves the rest", solo, func(s *scene) {
			s.askFor(pull.Request{Verb: pull.VerbPlan, Scope: pull.Scope{Targets: []string{"a.b"}}})
			s.applySolo()
		}, "solo unplanned", "pending pending"},
		{"an apply that did not start keeps its plan", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			s.ask(pull.VerbApply)
			before, began := s.state.Project(id("solo")), s.began("solo")
			s.step(began)
			s.step(pull.ApplyCancelled{Before: before, Lease: began.Lease})
		}, "solo planned", "success pending"},
		{"a commit that takes an apply back has to undo it", solo, func(s *scene) {
			s.applySolo()
			s.project("solo").Change = projects.None
			s.push()
			s.plan("solo", changes("back"))
		}, "solo planned", "success pending"},
		{"overwritten", solo, func(s *scene) {
			s.applySolo()
			s.step(pull.AboutToBeOverwritten{ID: id("solo"), By: "#2"})
		}, "solo waiting/overwritten", "success pending"},
		{"no changes is void once the base has moved its inputs", solo, func(s *scene) {
			s.plan("solo", nothing())
			s.inputs[id("solo")] = "moved by the base"
			s.ask(pull.VerbApply)
		}, "solo unplanned/inputs_moved", "pending pending"},
		{"and once somebody else has applied", solo, func(s *scene) {
			s.plan("solo", nothing())
			s.ask(pull.VerbApply)
			s.step(pull.Enrolled{Command: s.command, Survey: s.survey(), Inputs: s.inputs, Overtaken: map[pull.ID]bool{id("solo"): true}})
		}, "solo unplanned", "pending pending"},
		{"a late plan does not replace a newer", solo, func(s *scene) {
			late := s.concluded("solo", nothing())
			s.ask(pull.VerbPlan)
			s.plan("solo", changes("one"))
			s.step(late)
		}, "solo planned", "success pending"},
	})
}

func TestSkips(t *testing.T) {
	skip := func(s *scene) {
		s.plan("solo", changes("one"))
		s.ask(pull.VerbSkip)
		s.step(s.skipAsked("solo"))
	}
	tell(t, []story{
		{"finishes", solo, skip, "solo skipped/skipped_by", "success success"},
		{"ends with a push", solo, func(s *scene) {
			skip(s)
			s.push()
		}, "solo unplanned", "pending pending"},
		{"is taken back by a plan that names it", solo, func(s *scene) {
			skip(s)
			s.ask(pull.VerbPlan, "solo")
			s.plan("solo", changes("one"))
		}, "solo planned", "success pending"},
		{"outlasts a bare plan that began at the same time", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			s.ask(pull.VerbSkip)
			slow := s.skipAsked("solo")
			s.ask(pull.VerbPlan)
			s.step(slow)
			s.plan("solo", changes("one"))
		}, "solo skipped/skipped_by", "success success"},
	})
}

func TestIllegalMoves(t *testing.T) {
	for name, test := range map[string]struct {
		event func(*scene) pull.Event
		want  error
	}{
		"a skip during an apply": {func(s *scene) pull.Event {
			s.step(s.began("solo"))
			s.ask(pull.VerbSkip)
			return s.skipAsked("solo")
		}, pull.ErrApplying},
		"an apply after a skip": {func(s *scene) pull.Event {
			began := s.began("solo")
			s.ask(pull.VerbSkip)
			s.step(s.skipAsked("solo"))
			return began
		}, pull.ErrSuperseded},
		"an apply of a plan that was replaced": {func(s *scene) pull.Event {
			began := s.began("solo")
			s.ask(pull.VerbPlan)
			s.plan("solo", changes("two"))
			return began
		}, pull.ErrSuperseded},
		"a second apply": {func(s *scene) pull.Event {
			began := s.began("solo")
			s.step(began)
			began.Lease = "another"
			return began
		}, pull.ErrSuperseded},
		"an apply of an older commit": {func(s *scene) pull.Event {
			began := s.began("solo")
			s.push()
			return began
		}, pull.ErrOutdated},
		"a plan of an older commit": {func(s *scene) pull.Event {
			concluded := s.concluded("solo", nothing())
			s.push()
			return concluded
		}, pull.ErrOutdated},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", changes("one"))
			s.ask(pull.VerbApply)
			if err := s.try(test.event(s)); !errors.Is(err, test.want) {
				t.Fatalf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestGreenIsRetractedOnBothSidesOfAWriteThatEndsIt(t *testing.T) {
	for name, event := range map[string]func(*scene) pull.Event{
		"an overwrite":            func(*scene) pull.Event { return pull.AboutToBeOverwritten{ID: id("solo"), By: "#2"} },
		"a plan that has changes": func(s *scene) pull.Event { return s.concluded("solo", changes("two")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.applySolo()
			s.step(event(s))
			var kinds []string
			for _, write := range s.writes {
				kinds = append(kinds, fmt.Sprintf("%T", write))
			}
			expect.Equal(t, strings.Join(kinds, " "), "pull.Retract pull.Project pull.Retract")
		})
	}
}

func TestWhatABareApplyLeavesOut(t *testing.T) {
	for name, test := range map[string]struct {
		play func(*scene)
		want []string
	}{
		"a new project is applied": {func(s *scene) {
			s.project("solo").Change = projects.Added
			s.push("solo")
			s.plan("solo", creates("a.b"))
		}, nil},
		"one that was never deployed and that only shared files reach": {func(s *scene) {
			s.project("solo").SharedOnly = true
			s.push("solo")
			s.plan("solo", creates("a.b"))
		}, solo},
		"one whose state has a new location": {func(s *scene) {
			s.project("solo").FormerState = "s3://old"
			s.push("solo")
			s.plan("solo", creates("a.b"))
		}, solo},
		"a copy of a removed project": {func(s *scene) {
			s.project("app").Change, s.project("solo").Change = projects.Removed, projects.Added
			s.push("app", "solo")
			s.plan("app", deletes("a.b", "c.d"))
			s.plan("solo", creates("c.d", "e.f"))
		}, []string{"app", "solo"}},
		"but not one with other addresses": {func(s *scene) {
			s.project("app").Change, s.project("solo").Change = projects.Removed, projects.Added
			s.push("app", "solo")
			s.plan("app", deletes("a.b"))
			s.plan("solo", creates("e.f"))
		}, []string{"app"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := repository(t)
			test.play(s)
			expect.Equal(t, pull.NamesOf(pull.Request{Verb: pull.VerbApply}.LeftOut(s.state.Rows())), test.want)
		})
	}
}

func TestAHalfAppliedNewProjectIsNotCalledOccupied(t *testing.T) {
	s := repository(t)
	s.project("solo").Change = projects.Added
	s.push("solo")
	expect.Equal(t, s.concluded("solo", changes("one")).Result.Alerts, []pull.Cause{{Kind: pull.Occupied}})
	s.plan("solo", creates("a.b"))
	s.ask(pull.VerbApply)
	s.apply("solo", pull.Ending{Failure: pull.Cause{Kind: pull.Errored}})
	expect.Equal(t, s.concluded("solo", changes("rest")).Result.Alerts, nil)
}

func TestARemovedProjectWhoseStateLivesOnIsNotDestroyed(t *testing.T) {
	for name, share := range map[string]func(*pull.Finding){
		"at one place": func(found *pull.Finding) { found.State = "s3://one" },
		"as a copy":    func(found *pull.Finding) { found.Objects = []string{"aws_vpc vpc-1"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := repository(t)
			s.project("app").Change, s.project("solo").Change = projects.Removed, projects.Added
			s.push("app", "solo")
			kept, removed := nothing(), deletes("a.b")
			share(&kept)
			share(&removed)
			s.plan("app", removed)
			s.plan("solo", kept)
			expect.Equal(t, s.rows(), "app failed/state_taken_over, solo no_changes")
			s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true})
			_, result, _ := strings.Cut(s.weigh(s.attempt("app", removed)), " ")
			expect.Equal(t, result, "failed/state_taken_over")

			s.ask(pull.VerbSkip)
			s.step(s.skipAsked("app"))
			s.now.State = ci.PullMerged
			expect.Equal(t, s.consequences(), "app merged ends app, solo merged")
		})
	}
}

func TestUnderApplyOnMerge(t *testing.T) {
	s := opened(t, "solo")
	s.now.Policy.Apply = config.ApplyOnMerge
	s.step(s.concluded("solo", changes("one")))
	expect.Equal(t, s.statuses(), "success pending")
	s.post()
	expect.Equal(t, s.statuses(), "success success")
	expect.Equal(t, s.state.Verdict(s.now).Lacking([]pull.Unmet{{}}).Apply, ci.Success)
	expect.Equal(t, s.state.Verdict(s.now).Lacking([]pull.Unmet{{Lapse: pull.PlanIsNewer}}).Apply, ci.Pending)
	s.now.State = ci.PullMerged
	expect.Equal(t, s.statuses(), "success pending")
}

func TestAnotherBranchIsNeverGreen(t *testing.T) {
	s := repository(t)
	s.now.Base = "elsewhere"
	s.push()
	expect.Equal(t, s.statuses(), "success pending")
}

func TestClaims(t *testing.T) {
	undo := func(s *scene) {
		s.applySolo()
		s.project("solo").Change = projects.None
		s.push()
		s.plan("solo", changes("back"))
	}
	for name, test := range map[string]struct {
		play func(*scene)
		want pull.ClaimFate
	}{
		"planned":    {func(s *scene) { s.plan("solo", changes("one")) }, pull.KeepClaim},
		"applied":    {(*scene).applySolo, pull.KeepClaim},
		"no changes": {func(s *scene) { s.plan("solo", nothing()) }, pull.ReleaseUnapplied},
		"a draft": {func(s *scene) {
			s.now.Draft = true
			s.plan("solo", changes("one"))
		}, pull.ReleaseUnapplied},
		"undone": {func(s *scene) {
			undo(s)
			s.ask(pull.VerbApply)
			s.apply("solo", pull.Ending{})
		}, pull.ReleaseUndone},
		"the undo is skipped": {func(s *scene) {
			undo(s)
			s.ask(pull.VerbSkip)
			s.step(s.skipAsked("solo"))
		}, pull.ReleaseAbandoned},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			test.play(s)
			expect.Equal(t, s.state.Verdict(s.now).Claims[id("solo")], test.want)
		})
	}
}

func TestACommandFromBeforeAPushPredatesItsPlans(t *testing.T) {
	s := opened(t, "solo")
	s.plan("solo", changes("one"))
	early := s.ask(pull.VerbSkip)
	expect.Equal(t, s.state.Predates(early), false)
	s.push("solo")
	early.Revision = s.now.Revision() // Its job starts only now.
	expect.Equal(t, s.state.Predates(early), true)
	s.plan("solo", changes("two"))
	expect.Equal(t, s.state.Predates(early), true)
	expect.Equal(t, s.state.Predates(s.ask(pull.VerbSkip)), false)
}

func TestAPlanEndsTheDisputesThatNoReportWill(t *testing.T) {
	s := opened(t, "solo")
	s.step(pull.Enrolled{Command: s.command, Survey: s.survey(), Inputs: s.inputs, Landed: true})
	s.step(pull.Disputed{Command: s.command, Problems: []string{"A job was cancelled."}})
	expect.Equal(t, s.state.Problems(), []string{"A job was cancelled."})
	s.begin(pull.Request{Verb: pull.VerbPlan})
	s.command.Asked = true
	s.request()
	expect.Equal(t, len(s.state.Problems()), 0)
}

func TestAPlanIsComparedWithThatOfThePushBefore(t *testing.T) {
	s := opened(t, "solo")
	since := func(name, changeSet string) pull.Since {
		s.plan(name, with(changes(changeSet), func(f *pull.Finding) { f.ChangeSet = changeSet }))
		return s.state.Project(id(name)).Result.Since
	}
	expect.Equal(t, since("solo", "one"), "")
	s.push("net")
	expect.Equal(t, since("solo", "one"), pull.SinceSame)
	expect.Equal(t, since("net", "one"), pull.SinceNew)
	s.push("solo")
	expect.Equal(t, since("solo", "two"), pull.SinceChanged)
}

func TestWhatAPushLeavesOfTheCommitBefore(t *testing.T) {
	s := opened(t, "solo")
	s.applySolo()
	lease, finished := s.state.RestsOn(id("solo"))
	expect.Equal(t, lease, "lease solo")
	expect.Equal(t, []bool{finished, s.state.Seen("commit2")}, []bool{true, false})
	s.takeSoloBack()
	_, finished = s.state.RestsOn(id("solo"))
	expect.Equal(t, []bool{finished, s.state.Seen("commit2")}, []bool{false, true})
	candidates := s.state.Candidates(s.survey())
	expect.Equal(t, len(candidates), 1)
	expect.Equal(t, candidates[0].Name, "solo")
}
