package pull_test

import (
	"testing"

	"github.com/furrow-ci/furrow/internal/pull"
)

func TestLayers(t *testing.T) {
	net := []string{"net"}
	previewAll := func(s *scene) {
		s.plan("net", changes("net", "out"))
		s.plan("db", previewed(changes("db", "out")))
		s.plan("app", previewed(changes("app")))
	}
	tell(t, []story{
		{"an output that nobody reads joins nobody", net, func(s *scene) { s.plan("net", changes("net", "other")) }, "net planned", "success pending"},
		{"a reader joins", net, func(s *scene) { s.plan("net", changes("net", "out")) }, "db unplanned, net planned", "pending pending"},
		{"previews go through every depth", net, previewAll,
			"app preview/on_planned_outputs, db preview/on_planned_outputs, net planned", "success pending"},
		{"a reader that the change breaks fails", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.plan("db", previewed(fails(pull.NoUpstream, "out")))
		}, "db failed/error, net planned", "failure pending"},
		{"a reader whose init fails does not wait", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.plan("db", fails(pull.Errored))
		}, "db failed/error, net planned", "failure pending"},
		{"a reader that cannot be previewed waits", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.plan("db", fails(pull.NoPreview))
		}, "db waiting/no_preview, net planned", "success pending"},
		{"readers leave with the change to the output", net, func(s *scene) {
			previewAll(s)
			s.ask(pull.VerbPlan, "net")
			s.plan("net", nothing())
		}, "net no_changes", "success success"},
		{"a new plan of the upstream voids a preview", net, func(s *scene) {
			previewAll(s)
			s.ask(pull.VerbPlan, "net")
			s.plan("net", changes("other", "out"))
		}, "db waiting/no_preview, net planned", "success pending"},
		{"previews last through an apply that goes as planned", net, func(s *scene) {
			previewAll(s)
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}, AsPlanned: true})
		}, "app preview/on_planned_outputs, db preview/on_planned_outputs, net applied", "success pending"},
		{"also if an unknown output turns out as it was", net, func(s *scene) {
			previewAll(s)
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{AsPlanned: true})
		}, "app preview/on_planned_outputs, db preview/on_planned_outputs, net applied", "success pending"},
		{"and through a layer that has nothing to do after all", net, func(s *scene) {
			previewAll(s)
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}, AsPlanned: true})
			s.step(s.concluded("db", nothing()))
		}, "app preview/on_planned_outputs, db no_changes, net applied", "success pending"},
		{"a reader that no longer reads what was applied can finish", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}})
			s.project("db").Upstreams = nil
			s.push("db")
			s.plan("net", nothing())
			s.plan("db", nothing())
		}, "db no_changes, net no_changes", "success success"},
		{"a preview with no changes needs nothing more", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.plan("db", previewed(nothing()))
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}, AsPlanned: true})
		}, "db no_changes, net applied", "success success"},
		{"unless placeholders may have hidden its change", net, func(s *scene) {
			s.project("db").Unit = true
			s.plan("net", changes("net", "out"))
			guess := previewed(nothing())
			guess.Awaited = "`out`"
			s.plan("db", guess)
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}, AsPlanned: true})
		}, "db unplanned/upstream_changed, net applied", "pending pending"},
		{"or the outputs came out otherwise", net, func(s *scene) {
			s.plan("net", changes("net", "out"))
			s.plan("db", previewed(nothing()))
			s.ask(pull.VerbApply)
			s.apply("net", pull.Ending{Changed: []string{"out"}})
		}, "db unplanned/upstream_changed, net applied", "pending pending"},
	})
}
