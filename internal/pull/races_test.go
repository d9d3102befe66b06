package pull_test

import (
	"testing"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

// beginSolo leaves solo in the middle of its apply.
func (s *scene) beginSolo() {
	s.plan("solo", changes("one"))
	s.ask(pull.VerbApply)
	s.step(s.began("solo"))
}

func TestJobsThatOverlap(t *testing.T) {
	dispute := func(s *scene, problems ...string) { s.step(pull.Disputed{Command: s.command, Problems: problems}) }
	tell(t, []story{
		{"a plan with no lease leaves a running apply alone", solo, func(s *scene) {
			s.beginSolo()
			s.ask(pull.VerbPlan)
			s.step(pull.Concluded{Command: s.command, Member: s.member("solo"), Result: pull.Result{Phase: pull.Locked}})
		}, "solo applying", "pending pending"},
		{"an apply that ends after a forced unlock voids what was planned meanwhile", solo, func(s *scene) {
			s.beginSolo()
			end := s.ended("solo", pull.Ending{})
			s.ask(pull.VerbPlan)
			s.plan("solo", nothing())
			s.step(end)
		}, "solo unplanned", "pending pending"},
		{"and leaves alone an apply that has begun since", solo, func(s *scene) {
			s.beginSolo()
			end := s.ended("solo", pull.Ending{})
			s.ask(pull.VerbPlan)
			s.plan("solo", changes("rest"))
			s.ask(pull.VerbApply)
			again := s.began("solo")
			again.Lease = "another"
			s.step(again)
			s.step(end)
		}, "solo applying", "success pending"},
		{"a write whose reply was lost is made again", solo, func(s *scene) {
			s.beginSolo()
			s.step(s.began("solo"))
			end := s.ended("solo", pull.Ending{})
			s.step(end)
			s.step(end)
		}, "solo applied", "success success"},
		{"a cancellation that comes late takes nothing back", solo, func(s *scene) {
			before := s.state.Project(id("solo"))
			before.Member = s.member("solo")
			s.applySolo()
			s.step(pull.ApplyCancelled{Before: before, Lease: "lease solo"})
		}, "solo applied", "success success"},
		{"a skip that an apply has overtaken changes nothing", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			skip := s.skipAsked("solo")
			s.applySolo()
			s.step(skip)
		}, "solo applied", "success success"},
		{"a skip is not overwritten", solo, func(s *scene) {
			s.step(s.skipAsked("solo"))
			s.step(pull.AboutToBeOverwritten{ID: id("solo"), By: "#2"})
		}, "solo skipped/skipped_by", "success success"},
		{"giving up by force voids a plan too", solo, func(s *scene) {
			s.plan("solo", changes("one"))
			s.step(pull.AboutToBeOverwritten{ID: id("solo"), By: "laptop", Forced: true})
		}, "solo waiting/overwritten", "success pending"},
		{"a later job's problem fails the plan", nil, func(s *scene) { dispute(s, "it broke") }, "", "failure pending"},
		{"until its jobs are run again", nil, func(s *scene) {
			dispute(s, "it broke")
			dispute(s)
		}, "", "success success"},
		{"but not by a plan of only some projects", solo, func(s *scene) {
			dispute(s, "it broke")
			s.command.Selector = named("solo")
			s.plan("solo", nothing())
			dispute(s)
		}, "solo no_changes", "failure pending"},
		{"a job with some stacks keeps the others' units, and rechecks its own", []string{"solo", "net"}, func(s *scene) {
			s.plan("solo", nothing())
			s.plan("net", nothing())
			s.step(pull.Commanded{Revision: s.now.Revision()})
			s.command.Number++
			survey := pull.Survey{Graph: pull.NewGraph([]*projects.Project{s.project("solo")})}
			s.step(pull.Enrolled{Command: s.command, Survey: survey, Inputs: map[pull.ID]string{id("solo"): "moved"}, Partial: true})
		}, "net no_changes, solo unplanned/inputs_moved", "pending pending"},
	})
}

func TestAPlanAfterAnInterruptedApplySaysSo(t *testing.T) {
	s := opened(t, "solo")
	s.beginSolo()
	s.ask(pull.VerbPlan)
	s.plan("solo", changes("rest"))
	expect.Equal(t, withAlerts(s.state.Project(id("solo")).Result), "planned +was_interrupted")
}

func TestAPlanFileGoesWhenNoRecordNamesIt(t *testing.T) {
	first, second := pull.SavedPlan{Key: "first"}, pull.SavedPlan{Key: "second"}
	saved := func(s *scene, file pull.SavedPlan) pull.Event {
		concluded := s.concluded("solo", changes("one"))
		concluded.Result.Plan.Saved = &file
		return concluded
	}
	for name, test := range map[string]struct {
		event func(*scene) pull.Event
		goes  bool
		stays *pull.SavedPlan
	}{
		"another plan":           {func(s *scene) pull.Event { return saved(s, second) }, true, &second},
		"the same write again":   {func(s *scene) pull.Event { return saved(s, first) }, false, &first},
		"a skip":                 {func(s *scene) pull.Event { return s.skipAsked("solo") }, true, nil},
		"an unlock":              {func(*scene) pull.Event { return pull.PlanFileDropped{ID: id("solo"), Saved: first} }, true, nil},
		"an unlock that is late": {func(*scene) pull.Event { return pull.PlanFileDropped{ID: id("solo"), Saved: second} }, false, &first},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.step(saved(s, first))
			s.step(test.event(s))
			goes := false
			for _, write := range s.writes {
				discard, isDiscard := write.(pull.Discard)
				goes = goes || (isDiscard && discard.SavedPlan == first)
			}
			expect.Equal(t, goes, test.goes)
			expect.Equal(t, s.state.Project(id("solo")).Result.Saved(), test.stays)
		})
	}
}
