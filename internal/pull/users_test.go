package pull_test

import (
	"fmt"
	"testing"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
)

func TestARecordKeepsItsUpstreamFromBeingDestroyed(t *testing.T) {
	onlyApp := func(s *scene) { s.push("app") }
	open := pull.Origin{Pull: 2, PullState: ci.PullOpen}
	for _, test := range []struct {
		name string
		play func(*scene)
		// user was applied from origin with these inputs, when it read app.
		user, inputs string
		origin       pull.Origin
		want         string
	}{
		{"an open pull request made it read", onlyApp, "solo", "other", open, "used_when_applied [2]"},
		{"a push past furrow ended the read", onlyApp, "solo", "other", pull.Origin{}, "used_when_applied []"},
		{"it is no project any more", onlyApp, "excluded", "other", pull.Origin{}, "used_when_applied []"},
		{"it runs the tree's files, which do not read", onlyApp, "solo", "solo at the base", pull.Origin{}, " []"},
		{"this pull request has applied it", func(s *scene) {
			s.push("app", "solo")
			s.applySolo()
		}, "solo", "other", pull.Origin{}, " []"},
		{"this pull request has moved it", func(s *scene) {
			s.project("solo").Former = new(id("old"))
			s.push("app", "solo")
			s.applySolo()
		}, "old", "other", pull.Origin{}, " []"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := repository(t)
			s.project("app").Change = projects.Removed
			test.play(s)
			s.plan("app", deletes("a.b"))
			s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true})

			member := pull.Member{ID: id(test.user), Name: test.user}
			result := pull.Result{Phase: pull.Applied, Lease: "lease", Detail: pull.Detail{DependsOn: []string{"app"}}}
			result.At, result.Inputs = s.tick(), test.inputs
			record := pull.Deployment{}.Began(member, result, test.origin, "lease").Ended(member, result)
			users := s.graph().Users(s.project("app"), []pull.Deployment{record}, func(p *projects.Project) string { return s.inputs[p.ID] })
			reply, _ := s.state.Withheld(s.command, s.project("app"), users)
			expect.Equal(t, fmt.Sprint(reply.Cause.Kind, " ", reply.Cause.Pulls), test.want)
		})
	}
}

func TestARemovedProjectThatIsKeptStillUsesItsUpstream(t *testing.T) {
	s := repository(t)
	s.project("app").Change, s.project("db").Change = projects.Removed, projects.Removed
	s.push("app", "db")
	s.plan("app", deletes("a.b"))
	s.plan("db", deletes("c.d"))
	s.step(s.skipAsked("app"))
	s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true, Selector: named("db")})
	expect.Equal(t, s.next(nil), "hold db/used_by_skipped")
}

func TestAnExcludedProjectStillUsesItsUpstream(t *testing.T) {
	s := repository(t)
	s.project("solo").Change, s.project("solo").LeftOutReaders = projects.Removed, []string{"excluded"}
	s.push("solo")
	s.plan("solo", deletes("a.b"))
	s.askFor(pull.Request{Verb: pull.VerbApply, Destroy: true})
	expect.Equal(t, s.next(nil), "hold solo/used_by_left_out")
}
