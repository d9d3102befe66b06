// Package local is furrow on a laptop: it works on the files as they are, keeps its state in memory, and asks at a prompt.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// Run is one command on some projects of a tree.
type Run struct {
	engine.Voice
	Tree    engine.Tree
	Request pull.Request
	// Projects are those that the command covers.
	Projects []*projects.Project
	// Table gives the leases. With Shared it is the lock table, which also records what is deployed.
	Table  *lockstore.Table
	Shared bool
	// Who is user@host, and Commit is the working tree's HEAD.
	Who, Commit string
	// Disposable is true where the checkout ends with a CI job.
	Disposable bool
	// Planned, if set, gets each plan that was made.
	Planned func(pull.Row)

	engine   *engine.Engine
	commands int
}

// worktreeRevision stands for the files as they are.
var worktreeRevision = pull.Revision{Branch: "."}

func (r *Run) command(verb pull.Verb) pull.Command {
	r.commands++
	c := pull.Command{Request: r.Request, Revision: worktreeRevision, Number: r.commands, Actor: r.Who, Asked: true, Disposable: r.Disposable}
	c.Verb = verb
	return c
}

func (r *Run) start(holds bool) {
	r.engine = &engine.Engine{
		Voice: r.Voice, Tree: r.Tree, Records: store.InMemory(pull.Blank(worktreeRevision, rand.Text())), Driver: driver{r},
		Table: r.Table, Deploys: r.Shared, Owner: lockstore.Owner{Who: r.Who}, Origin: pull.Origin{Commit: r.Commit, Applier: r.Who}, Holds: holds,
	}
}

// plan makes the chosen projects the run, and plans them and the readers of what they change.
func (r *Run) plan(ctx context.Context, verb pull.Verb, chosen []*projects.Project) ([]pull.Row, error) {
	c, survey := r.command(verb), r.Tree.Survey()
	c.Chosen = pull.Choose(chosen)
	for _, event := range []pull.Event{pull.Enrolled{Command: c, Survey: survey, OnlyChosen: true}, pull.Requested{Command: c, Graph: survey.Graph}} {
		if err := r.engine.Records.Record(ctx, event); err != nil {
			return nil, err
		}
	}
	outcome, err := r.engine.Run(ctx, c)
	for _, reply := range outcome.Replies {
		if r.Planned != nil && verb == pull.VerbPlan {
			r.Planned(reply)
		}
	}
	return outcome.Replies, err
}

func (r *Run) report(rows []pull.Row) report.Report {
	survey := r.Tree.Survey()
	return r.Report(rows, survey.Problems, survey.Warnings)
}

// Plan plans the projects.
func (r *Run) Plan(ctx context.Context) (report.Report, error) {
	r.start(false)
	replies, err := r.plan(ctx, pull.VerbPlan, r.Projects)
	return r.report(replies), err
}

// Drift plans the projects as they are, and takes no claim.
func (r *Run) Drift(ctx context.Context) (report.Report, error) {
	r.start(false)
	replies, err := r.plan(ctx, pull.VerbDrift, r.Projects)
	found := r.report(replies)
	found.Drift = true
	return found, err
}

// Apply plans, asks, and applies those very plans. A project that had to wait for an upstream gets a further round.
func (r *Run) Apply(ctx context.Context, confirm func(report.Report) error) (report.Report, error) {
	r.start(true)
	defer r.engine.Close()
	chosen, err := r.toApply()
	if err != nil {
		return report.Report{}, err
	}
	shown, err := r.plan(ctx, pull.VerbPlan, r.Tree.Survey().Graph.WithUsers(chosen))
	answers := map[pull.ID]pull.Row{}
	for err == nil && len(shown) > 0 {
		for _, row := range shown {
			answers[row.ID] = row
		}
		var replies []pull.Row
		replies, err = r.round(ctx, chosen, shown, confirm)
		for _, reply := range replies {
			if reply.Cause.Kind != pull.NothingLeft {
				answers[reply.ID] = reply
			}
		}
		shown = pull.Offers(replies)
	}
	rows := slices.Collect(maps.Values(answers))
	pull.SortRows(rows)
	applied := r.report(rows)
	if err == nil && ctx.Err() == nil && !applied.Has(report.Failed, report.Locked, report.Stale) {
		err = r.unfinished(chosen, applied)
	}
	return applied, err
}

func (r *Run) toApply() ([]*projects.Project, error) {
	graph := r.Tree.Survey().Graph
	var rows []pull.Row
	for _, p := range r.Projects {
		rows = append(rows, pull.Row{Member: graph.Member(p, pull.Named)})
	}
	rows, err := r.Request.Select(rows, nil)
	var chosen []*projects.Project
	for _, row := range rows {
		chosen = append(chosen, graph.Project(row.ID))
	}
	return chosen, err
}

// selected are the chosen projects, and with no selector the readers that have joined too.
func (r *Run) selected(chosen []*projects.Project) []pull.Row {
	choices := pull.Choose(chosen)
	return slices.DeleteFunc(r.engine.Records.State().Rows(), func(row pull.Row) bool {
		_, isChosen := choices[row.ID]
		return !isChosen && !r.Request.Selector.Empty()
	})
}

// round asks about the plans that are shown, and applies. Saying yes is what publishes and approves them.
func (r *Run) round(ctx context.Context, chosen []*projects.Project, shown []pull.Row, confirm func(report.Report) error) ([]pull.Row, error) {
	selected := r.selected(chosen)
	gated := r.Request.Gated(selected)
	if ctx.Err() != nil || !slices.ContainsFunc(gated, func(row pull.Row) bool { return row.Plan != nil }) {
		return nil, nil
	}
	if err := confirm(r.Report(shown, nil, nil)); err != nil {
		return nil, err
	}
	records := r.engine.Records
	posted := pull.Posted{Revision: worktreeRevision, Lineages: records.State().Lineages(selected), At: time.Now()}
	if err := records.Record(ctx, posted); err != nil {
		return nil, err
	}
	c := r.command(pull.VerbApply)
	c.Chosen = records.State().Choices(pull.Facts{}, selected, gated)
	outcome, err := r.engine.Run(ctx, c)
	return outcome.Replies, err
}

// unfinished refuses an apply that leaves work which it was asked for, or that did nothing although there is some.
func (r *Run) unfinished(chosen []*projects.Project, applied report.Report) error {
	left := r.Request.Unapplied(r.selected(chosen), applied.Has(report.Applied))
	if len(left) == 0 {
		return nil
	}
	reasons := []string{"Not applied: " + report.Names(pull.NamesOf(left)...) + "."}
	for _, outcome := range applied.Outcomes {
		isLeft := slices.ContainsFunc(left, func(row pull.Row) bool { return row.ID == outcome.ID })
		switch {
		case !isLeft:
		case outcome.Change == projects.Removed && !r.Request.Destroy:
			reasons = append(reasons, fmt.Sprintf("`%s` is removed. To destroy its resources, add --destroy.", outcome.Name))
		case outcome.Message != "":
			reasons = append(reasons, fmt.Sprintf("`%s`: %s", outcome.Name, outcome.Message))
		}
	}
	return pull.Refuse(reasons...)
}

// driver is a laptop's engine.Driver.
type driver struct{ *Run }

// Claim has nothing to ask: a laptop takes no claims, and a pull request's claim stops its lease.
func (driver) Claim(context.Context, *projects.Project) error { return nil }

func (driver) Applying(context.Context) {}

var errGreen = errors.New("its status may be green")

// Overwrite goes ahead only if the other pull request cannot be green, since a laptop cannot set its status.
func (d driver) Overwrite(ctx context.Context, other lockstore.Owner, id pull.ID) error {
	records := recordsOf(d.Table, other.Pull, d.Voice, errGreen)
	state, err := records.Load(ctx)
	givenUp := slices.ContainsFunc(state.Under(id), func(id pull.ID) bool { return state.Project(id).Result.Cause.Kind == pull.Overwritten })
	if err == nil && !givenUp {
		err = records.Overwrite(ctx, pull.AboutToBeOverwritten{ID: id, By: d.Who})
	}
	name := state.Called(id)
	if errors.Is(err, errGreen) {
		return pull.Refuse(fmt.Sprintf("This would undo what %s applied, and a laptop cannot set its status back to pending. "+
			"Merge or close %[1]s first, or give its work up with `furrow unlock --force %s`.", other, report.Selector(name)))
	}
	if err == nil {
		d.Note(fmt.Sprintf("%s: this undoes what %s applied. Comment `furrow plan` there.", name, other))
	}
	return err
}

func (d driver) Unsaved(_ context.Context, name, key string) {
	// The key is not masked, or it would be lost.
	d.Console.Note(fmt.Sprintf("%s: its state is kept, encrypted. Push it with `furrow state restore %s --key %s`.", name, report.Selector(name), key))
}

// recordsOf opens a pull request's records with no forge. An attempt to set its status gets setPending.
func recordsOf(table *lockstore.Table, number int, voice engine.Voice, setPending error) *store.Pull {
	return store.Open(table, number, store.Effects{
		SetPending: func(context.Context, pull.Revision) error { return setPending },
		Discard:    func(context.Context, pull.SavedPlan) {}, // A result that was applied names no plan file.
		Prepare:    voice.Masker.ForStoring,
	})
}
