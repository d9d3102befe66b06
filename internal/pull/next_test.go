package pull_test

import (
	"strings"
	"testing"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

// next is what can start now, as "KIND NAME/CAUSE, ...".
func (s *scene) next(visits map[string]pull.Visit) string {
	byID := pull.Visits{}
	for name, visit := range visits {
		byID[id(name)] = visit
	}
	kinds := map[pull.ActionKind]string{pull.TryKeep: "keep", pull.MakePlan: "plan", pull.ApplyPlan: "apply", pull.Hold: "hold"}
	var lines []string
	for _, action := range s.state.Next(s.command, s.graph(), byID) {
		line := kinds[action.Kind] + " " + action.Project.Name
		if action.Cause.Kind != "" {
			line += "/" + string(action.Cause.Kind)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

type visits = map[string]pull.Visit

func TestNext(t *testing.T) {
	planBoth := func(s *scene) {
		s.push("net", "app")
		s.plan("net", changes("net"))
		s.plan("app", changes("app"))
	}
	applyBoth := func(s *scene) {
		planBoth(s)
		s.ask(pull.VerbApply)
	}
	destroyDB := func(s *scene, user pull.Finding) {
		app, db := s.project("app"), s.project("db")
		db.Change, app.Upstreams, app.FormerUpstreams = projects.Removed, nil, []*projects.Project{db}
		s.push("db", "app")
		s.plan("db", deletes("a.b"))
		s.plan("app", user)
		s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true})
	}
	for _, test := range []struct {
		name   string
		play   func(*scene)
		visits visits
		want   string
	}{
		{"unrelated plans start together", func(s *scene) { s.push("net", "solo") }, nil, "plan net, plan solo"},
		{"a plan waits through a project with no work", func(s *scene) { s.push("net", "app") }, visits{"net": pull.Busy}, ""},
		{"a reader follows its upstream's plan", func(s *scene) {
			s.push("net")
			s.plan("net", changes("net", "out"))
		}, visits{"net": pull.WasPlanned}, "plan db"},
		{"a preview plans its upstream again", func(s *scene) {
			s.push("net")
			s.plan("net", changes("net", "out"))
			s.ask(pull.VerbPlan, "db")
		}, nil, "plan net"},
		{"a push tries to keep", func(s *scene) {
			planBoth(s)
			s.push()
		}, nil, "keep net"},
		{"a comment never keeps", func(s *scene) {
			planBoth(s)
			s.push()
			s.ask(pull.VerbPlan)
		}, nil, "plan net"},
		{"applies go in order", applyBoth, nil, "apply net"},
		{"an apply follows its upstream's", func(s *scene) {
			applyBoth(s)
			s.apply("net", pull.Ending{})
		}, visits{"net": pull.WasApplied}, "apply app"},
		{"nothing follows a failure", applyBoth, visits{"net": pull.Broke}, "hold app/after_failure"},
		{"nothing passes an unapplied upstream", func(s *scene) {
			planBoth(s)
			s.ask(pull.VerbApply, "app")
		}, nil, "hold app/after_unapplied"},
		{"a lower order goes first", func(s *scene) {
			s.project("net").Settings.Order = 1
			s.push("net", "solo")
			s.plan("net", changes("net"))
			s.plan("solo", changes("solo"))
			s.ask(pull.VerbApply)
		}, nil, "apply solo"},
		{"a reader outside the selection is only planned", func(s *scene) {
			s.push("net")
			s.plan("net", changes("net"))
			s.ask(pull.VerbApply, "net")
			s.apply("net", pull.Ending{Changed: []string{"out"}})
		}, visits{"net": pull.WasApplied}, "plan db"},
		{"a plan goes on through the readers of what it changes", func(s *scene) {
			s.push("net")
			s.plan("net", changes("net", "out"))
			s.plan("db", previewed(changes("db")))
			s.ask(pull.VerbPlan, "net")
			s.plan("net", changes("net", "out"))
		}, visits{"net": pull.WasPlanned}, "plan db"},
		{"a job follows what was dealt to its environment", applyBoth, visits{"net": pull.WasDealt}, "apply app"},
		{"and not what was dealt to another", func(s *scene) {
			s.project("net").Settings.Environment = "prod"
			applyBoth(s)
		}, visits{"net": pull.WasDealt}, "hold app/after_unapplied"},
		{"a reader in another environment is left to its own job", func(s *scene) {
			s.project("db").Settings.Environment = "prod"
			s.push("net")
			s.plan("net", changes("net"))
			s.ask(pull.VerbApply)
			s.command.In = new("")
			s.apply("net", pull.Ending{Changed: []string{"out"}})
		}, visits{"net": pull.WasApplied}, "hold db/other_environment"},
		{"an upstream that was never deployed holds nothing back", func(s *scene) {
			s.project("net").SharedOnly = true
			s.push("net", "app")
			s.plan("net", creates("a.b"))
			s.plan("app", changes("app"))
			s.ask(pull.VerbApply)
		}, nil, "apply app"},
		{"a second apply finds nothing left", func(s *scene) {
			s.push("solo")
			s.applySolo()
			s.ask(pull.VerbApply)
		}, nil, "hold solo/nothing_left"},
		{"a destroy waits for a project that still reads it", func(s *scene) {
			s.project("db").Change = projects.Removed
			s.push("db")
			s.plan("db", deletes("a.b"))
			s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true})
		}, nil, "hold db/still_used"},
		{"a destroy waits for the project that used it", func(s *scene) { destroyDB(s, changes("app")) }, nil, "hold db/still_used"},
		{"and then goes ahead", func(s *scene) { destroyDB(s, nothing()) }, nil, "apply db"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := repository(t)
			test.play(s)
			expect.Equal(t, s.next(test.visits), test.want)
		})
	}
}

func TestKeeps(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*pull.Premises)
		want   bool
	}{
		"nothing has changed":     {func(*pull.Premises) {}, true},
		"its files have":          {func(now *pull.Premises) { now.Inputs = "other" }, false},
		"its files are not known": {func(now *pull.Premises) { now.Inputs = "" }, false},
		"an upstream has":         {func(now *pull.Premises) { now.Context = "other" }, false},
		"somebody has applied":    {func(now *pull.Premises) { now.Deployed = "lease" }, false},
		"it is a day old":         {func(now *pull.Premises) { now.At = now.At.Add(24 * time.Hour) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", changes("one"))
			now := s.state.Project(id("solo")).Result.Premises
			s.push()
			test.change(&now)
			expect.Equal(t, s.state.Keeps(s.command, s.graph(), s.member("solo"), now), test.want)
		})
	}
}
