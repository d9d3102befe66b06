package pull_test

import (
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

// consequences are as "DIR FATE ends DIR, ...".
func (s *scene) consequences() string {
	var lines []string
	for _, c := range s.state.Consequences(s.now, s.clock) {
		line := c.Row.Dir + " " + string(c.Pull.State)
		if c.Ends != nil {
			line += " ends " + c.Ends.Dir
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func dirs(all []pull.Project) string {
	var found []string
	for _, p := range all {
		found = append(found, p.Member.Dir)
	}
	return strings.Join(found, " ")
}

func (s *scene) pushAndApplySolo() {
	s.push("solo")
	s.applySolo()
}

// takeSoloBack pushes a commit that leaves solo as the base has it.
func (s *scene) takeSoloBack() {
	s.project("solo").Change = projects.None
	s.push()
}

func TestWhatAnEndedPullRequestLeaves(t *testing.T) {
	moved := func(found pull.Finding) func(*scene) {
		return func(s *scene) {
			s.project("solo").Former = new(id("old"))
			s.push("solo")
			s.plan("solo", found)
			s.ask(pull.VerbApply)
			s.apply("solo", pull.Ending{})
		}
	}
	for _, test := range []struct {
		name string
		play func(*scene)
		// unmerged still runs after a close. closed and merged are the consequences.
		unmerged, closed, merged string
	}{
		{"a plan", func(s *scene) {
			s.push("solo")
			s.plan("solo", changes("one"))
		}, "", "", "solo merged"},
		{"an apply", (*scene).pushAndApplySolo, "solo", "solo closed", "solo merged"},
		{"an apply that was undone", func(s *scene) {
			s.pushAndApplySolo()
			s.takeSoloBack()
			s.applySolo()
		}, "", "solo closed", "solo merged"},
		{"an apply whose undo was skipped", func(s *scene) {
			s.pushAndApplySolo()
			s.takeSoloBack()
			s.ask(pull.VerbSkip)
			s.step(s.skipAsked("solo"))
		}, "solo", "solo closed", "solo merged"},
		{"an apply that was overwritten", func(s *scene) {
			s.pushAndApplySolo()
			s.step(pull.AboutToBeOverwritten{ID: id("solo"), By: "#2"})
		}, "", "solo closed", "solo merged"},
		{"an apply of the branch's own files", func(s *scene) {
			s.push()
			s.ask(pull.VerbPlan, "solo")
			s.applySolo()
		}, "", "solo merged", "solo merged"},
		{"an apply that is aimed at another branch now", func(s *scene) {
			s.pushAndApplySolo()
			s.now.Base = "feature"
		}, "solo", "solo closed", "solo closed"},
		{"a new project under a second name", func(s *scene) {
			for _, name := range []string{"app", "solo"} {
				s.all = append(s.all[:2], &projects.Project{ID: id(name), Name: name, Change: projects.Added})
				s.push(name)
				s.plan(name, with(changes(name), func(f *pull.Finding) { f.State = "s3://one" }))
				s.ask(pull.VerbApply)
				s.apply(name, pull.Ending{})
			}
		}, "solo", "app closed ends app, solo closed", "solo merged, app merged ends app"},
		{"a move", moved(changes("one")), "solo", "solo closed", "solo merged ends old"},
		{"a move that left its state behind", moved(creates("a.b")), "solo", "solo closed", "solo merged"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := repository(t)
			test.play(s)
			expect.Equal(t, dirs(s.state.Unmerged()), test.unmerged)
			s.now.State = ci.PullClosed
			expect.Equal(t, s.consequences(), test.closed)
			s.now.State = ci.PullMerged
			expect.Equal(t, s.consequences(), test.merged)
		})
	}
}

func TestDetectionLooksForWhatIsNotUndone(t *testing.T) {
	s := repository(t)
	started := func(whole, partial string) {
		t.Helper()
		expect.Equal(t, dirs(s.state.Started(s.command, false)), whole)
		expect.Equal(t, dirs(s.state.Started(s.command, true)), partial)
	}
	s.push("solo", "net")
	s.plan("net", changes("net"))
	started("", "")
	s.applySolo()
	started("solo", "")
	s.takeSoloBack()
	started("solo", "solo")
	s.applySolo()
	s.push()
	started("", "")
}

func TestAnApplyOfFormat1GetsItsRecordAtTheEnd(t *testing.T) {
	for name, test := range map[string]struct {
		fate     ci.PullState
		onBranch bool
		want     pull.Standing
	}{
		"a close":                  {ci.PullClosed, true, pull.Ahead},
		"a close of a new project": {ci.PullClosed, false, pull.Orphaned},
		"a merge":                  {ci.PullMerged, true, pull.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			applied := pull.Result{Revision: s.now.Revision(), Command: 1, Phase: pull.Applied}
			s.state = s.state.With(pull.Project{Member: s.member("solo"), Result: applied, Started: &pull.Start{Command: 1, Unrecorded: true}})
			s.now.State = test.fate
			record := s.state.Consequences(s.now, s.clock)[0].On(pull.Deployment{})
			expect.Equal(t, record.Standing(test.onBranch, "today's digest"), test.want)
		})
	}
}

func TestWhichPlansMayStillBeApplied(t *testing.T) {
	for name, test := range map[string]struct {
		play func(*scene)
		want bool
	}{
		"open":                       {func(*scene) {}, true},
		"after a push":               {func(s *scene) { s.push() }, false},
		"closed":                     {func(s *scene) { s.now.State = ci.PullClosed }, false},
		"merged":                     {func(s *scene) { s.now.State = ci.PullMerged }, true},
		"merged at another commit":   {func(s *scene) { s.now.State, s.now.Head = ci.PullMerged, "other" }, false},
		"merged into another branch": {func(s *scene) { s.now.State, s.now.DefaultBranch = ci.PullMerged, "other" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", changes("one"))
			test.play(s)
			expect.Equal(t, s.state.MayStillApply(s.now, s.state.Project(id("solo"))), test.want)
		})
	}
}

func TestARenameEndsNoRecordThatAnotherHasWrittenSince(t *testing.T) {
	s := repository(t)
	s.pushAndApplySolo()
	s.all = s.all[:3]
	s.project("net").Former = new(id("solo"))
	s.push("net")
	s.plan("net", nothing())
	s.now.State = ci.PullMerged
	moved := s.state.Consequences(s.now, s.clock)[0]
	expect.Equal(t, *moved.Ends, id("solo"))
	for number, want := range map[int]string{1: "", 2: "solo"} {
		expect.Equal(t, moved.End(pull.Deployment{Name: "solo", Origin: pull.Origin{Pull: number}}).Name, want)
	}
}
