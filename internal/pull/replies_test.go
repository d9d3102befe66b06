package pull_test

import (
	"testing"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func reply(name string, phase pull.Phase, cause pull.Kind) pull.Row {
	return pull.Row{Member: pull.Member{ID: id(name), Name: name}, Result: pull.Result{Phase: phase, Cause: pull.Cause{Kind: cause}}}
}

func TestAnApplyThatGetsNowhereIsStuck(t *testing.T) {
	waits := reply("db", pull.Planned, "").Held(pull.Cause{Kind: pull.AfterUnapplied})
	done := reply("solo", pull.Applied, "").Held(pull.Cause{Kind: pull.NothingLeft})
	for _, test := range []struct {
		name     string
		selector projects.Selector
		replies  []pull.Row
		want     bool
	}{
		{"one waits", named("db"), []pull.Row{waits}, true},
		{"one waits, and one was done before", named("db", "solo"), []pull.Row{waits, done}, true},
		{"one waits, and one is applied", named("db", "net"), []pull.Row{waits, reply("net", pull.Applied, "")}, false},
		{"all was done before", named("solo"), []pull.Row{done}, false},
		{"a removed project is left", projects.Selector{}, []pull.Row{done}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			command := pull.Command{Request: pull.Request{Verb: pull.VerbApply, Selector: test.selector}}
			expect.Equal(t, mixed(t).state.Stuck(command, test.replies), test.want)
		})
	}
}

func TestALaptopAsksAgainOnlyAboutNewPlansAfterACleanRound(t *testing.T) {
	applied, offered := reply("net", pull.Applied, ""), reply("db", pull.Planned, pull.Offered)
	preview := reply("app", pull.Preview, pull.OnPlannedOutputs)
	for name, test := range map[string]struct {
		replies []pull.Row
		want    string
	}{
		"a new plan":        {[]pull.Row{applied, offered, preview}, "db planned, app preview/on_planned_outputs"},
		"only a preview":    {[]pull.Row{applied, preview}, ""},
		"after a failure":   {[]pull.Row{offered, reply("solo", pull.Failed, pull.Errored)}, ""},
		"after a lock":      {[]pull.Row{offered, reply("solo", pull.Locked, pull.Held)}, ""},
		"after a stale one": {[]pull.Row{offered, reply("solo", pull.Planned, pull.Changed)}, ""},
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, describeAll(pull.Offers(test.replies)), test.want) })
	}
}

func TestALaptopThatAppliesNothingAnswersForAllThatIsLeft(t *testing.T) {
	rows, apply := mixed(t).state.Rows(), pull.Request{Verb: pull.VerbApply}
	expect.Equal(t, names(apply.Unapplied(rows, true)), "db net")
	expect.Equal(t, names(apply.Unapplied(rows, false)), "app db net")
}

func TestAReplyLearnsFromLaterPlans(t *testing.T) {
	s := repository(t)
	s.project("app").Change, s.project("solo").Change = projects.Added, projects.Removed
	s.push("app", "net", "solo")
	replies := map[pull.ID]pull.Row{id("app"): s.attempt("app", creates("a.b")).Row(), id("net"): reply("net", pull.Unplanned, "")}
	s.plan("app", creates("a.b"))
	s.plan("solo", deletes("a.b"))
	visits := pull.Visits{id("app"): pull.WasPlanned, id("net"): pull.WasDealt}
	expect.Equal(t, describeAll(s.state.Replies(replies, visits)), "app planned/copy")
}
