package pull_test

import (
	"fmt"
	"testing"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func named(names ...string) projects.Selector { return projects.Selector{Names: names} }

// mixed has a plan for net, none for db, a removed app and an applied solo. net and app are in prod.
func mixed(t *testing.T) *scene {
	s := repository(t)
	s.project("app").Change = projects.Removed
	s.project("net").Settings.Environment, s.project("app").Settings.Environment = "prod", "prod"
	s.push("net", "db", "app", "solo")
	s.plan("net", changes("net"))
	s.plan("app", deletes("a.b"))
	s.applySolo()
	return s
}

func TestSelect(t *testing.T) {
	for _, test := range []struct {
		name    string
		request pull.Request
		in      *string
		// gated are those of the selected that the gates judge.
		selected, gated, refusal string
	}{
		{name: "a bare apply", request: pull.Request{Verb: pull.VerbApply}, selected: "app db net solo", gated: "db net"},
		{name: "a bare skip", request: pull.Request{Verb: pull.VerbSkip}, selected: "app db net solo", gated: "app db net"},
		{name: "one environment's job", request: pull.Request{Verb: pull.VerbApply}, in: new("prod"), selected: "app net", gated: "net"},
		{name: "a destroy", request: pull.Request{Verb: pull.VerbApply, Destroy: true}, selected: "app", gated: "app"},
		{name: "a finished project's state", request: pull.Request{Verb: pull.VerbUnlockState, Selector: named("solo")}, selected: "solo", gated: "solo"},
		{name: "a destroy of a living project", request: pull.Request{Verb: pull.VerbApply, Destroy: true, Selector: named("net")}, refusal: "only to removed"},
		{name: "an apply of a removed one", request: pull.Request{Verb: pull.VerbApply, Selector: named("app")}, refusal: "Add `--destroy`"},
		{name: "a misspelt name", request: pull.Request{Verb: pull.VerbApply, Selector: named("nett")}, refusal: "the nearest is net"},
	} {
		t.Run(test.name, func(t *testing.T) {
			rows, err := test.request.Select(mixed(t).state.Rows(), test.in)
			if test.refusal != "" {
				expect.Error(t, err, test.refusal)
			}
			expect.Equal(t, names(rows), test.selected)
			expect.Equal(t, names(test.request.Gated(rows)), test.gated)
		})
	}
}

func TestWhatEachStepOfACommandCovers(t *testing.T) {
	s := mixed(t)
	bare, onlyNet := s.ask(pull.VerbApply), s.ask(pull.VerbApply, "net", "solo")
	expect.Equal(t, names(s.state.Covered(bare, s.graph())), "db net")
	expect.Equal(t, names(s.state.Covered(onlyNet, s.graph())), "net")
	expect.Equal(t, names(s.state.Tasks(onlyNet)), "net")
	expect.Equal(t, names(s.state.ToClaim(onlyNet, s.graph())), "net solo")
	expect.Equal(t, names(bare.LeftOut(s.state.Rows())), "app")
	expect.Equal(t, s.state.Unplanned(s.graph())[0].Name, "db")
	expect.Equal(t, names(s.state.Passed(bare, s.state.Rows())), "net")
	s.plan("net", changes("another"))
	expect.Equal(t, names(s.state.Passed(bare, s.state.Rows())), "")
}

func TestAUnitThatMayBeUnaffectedIsClaimedByItsOwnJob(t *testing.T) {
	s := repository(t)
	s.project("solo").Stack, s.unsure = "live", []string{"live"}
	s.push("net")
	expect.Equal(t, names(s.state.ToClaim(s.command, s.graph())), "net solo")
	s.command.Dealing = true
	expect.Equal(t, names(s.state.ToClaim(s.command, s.graph())), "net")
}

func TestARivalGoesFirstWhereBothHaveWorkAndThisOneHasNotBegun(t *testing.T) {
	own, rival := mixed(t), opened(t, "net", "db", "solo")
	rival.plan("db", nothing())
	for name, want := range map[string]bool{"net": true, "db": false, "app": false, "solo": false} {
		expect.Equal(t, own.state.Needs(rival.state, id(name)), want)
	}
}

func TestADestroyTakesAlongTheChangedProjectsThatUsedIt(t *testing.T) {
	s := opened(t, "app")
	db := s.project("db")
	s.project("app").FormerUpstreams, s.project("solo").FormerUpstreams = []*projects.Project{db}, []*projects.Project{db}
	all := s.graph().WithUsers([]*projects.Project{db})
	expect.Equal(t, len(all), 2)
	expect.Equal(t, all[1].Name, "app")
}

func TestTraits(t *testing.T) {
	for verb, want := range map[pull.Verb]string{
		pull.VerbPlan:        "gated false, writes true, the apply's role false",
		pull.VerbApply:       "gated true, writes true, the apply's role true",
		pull.VerbSkip:        "gated true, writes true, the apply's role false",
		pull.VerbShow:        "gated false, writes false, the apply's role false",
		pull.VerbUnlockState: "gated true, writes false, the apply's role true",
		pull.VerbRestore:     "gated false, writes false, the apply's role true",
	} {
		traits, err := verb.Traits()
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprintf("gated %t, writes %t, the apply's role %t", traits.Gated, traits.Writes, verb.WritesState()), want)
	}
	_, err := pull.Verb("destroy").Traits()
	expect.Error(t, err, "there is no command `destroy`")
}

func TestWhatAJobOfARunReads(t *testing.T) {
	for _, test := range []struct {
		name, own string
		play      func(*scene)
		want      string
	}{
		{"a project with no edge", "solo", func(*scene) {}, "[solo]"},
		{"a layer", "db", func(*scene) {}, "[db app net]"},
		{"one that shares its state", "solo", func(s *scene) {
			shared := with(changes("one"), func(f *pull.Finding) { f.State = "s3://one" })
			s.plan("solo", shared)
			s.plan("net", shared)
		}, "[solo net]"},
		{"one whose edge is gone since an apply", "db", func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.project("db").Upstreams, s.project("app").Upstreams = nil, nil
		}, "[db net]"},
		{"beside another order", "solo", func(s *scene) {
			s.project("solo").Settings.Order = 1
			s.push()
		}, "all"},
		{"beside a removed project", "solo", func(s *scene) {
			s.project("app").Change = projects.Removed
			s.push()
		}, "all"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo", "net")
			test.play(s)
			got := "all"
			if reads := s.state.Reads(s.graph(), []*projects.Project{s.project(test.own)}); reads != nil {
				var dirs []string
				for _, id := range *reads {
					dirs = append(dirs, id.Dir)
				}
				got = fmt.Sprint(dirs)
			}
			expect.Equal(t, got, test.want)
		})
	}
}
