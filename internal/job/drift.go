package job

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/fanout"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
)

const driftMarker = "<!-- furrow:drift -->"

// driftCheck is one job's part in planning the default branch.
type driftCheck struct {
	*Job
	request Request
	trust   *trust
	// runs keeps the fanned-out checks, which belong to no pull request.
	runs *store.Pull
}

// drift plans the default branch. With sweep, it first frees the locks that lost events have left.
func (j *Job) drift(ctx context.Context, request Request, sweep bool) (Result, error) {
	t, err := j.openTrust(ctx, j.CI.Event.DefaultBranch)
	if err != nil {
		return Result{}, err
	}
	if sweep {
		j.Warn(j.sweep(ctx, t))
	}
	d := driftCheck{Job: j, request: request, trust: t, runs: j.recordsOf(t, 0, "")}
	if request.Part == Whole || request.Part == Fanout {
		return d.start(ctx)
	}
	run, err := d.runs.Run(ctx, request.Run)
	switch {
	case err != nil:
		return Result{}, err
	case request.Part == Worker:
		return d.work(ctx, run)
	case len(run.Jobs) == 0:
		return Result{}, errors.New("this run has no jobs of a check for drift: if it is a pull request's, add --pull NUMBER")
	}
	return d.gather(ctx, run)
}

func (d driftCheck) detect(ctx context.Context, commit string, stacks *[]string) (engine.Tree, error) {
	if _, err := d.Repo.Fetch(ctx, commit); err != nil {
		return nil, err
	}
	if err := d.Repo.Checkout(ctx, commit); err != nil {
		return nil, err
	}
	detection := d.detection(d.trust, pull.VerbDrift, "", commit)
	detection.Stacks, detection.Dealing = stacks, d.request.Part == Fanout
	return d.Detect(ctx, detection)
}

// look plans in memory, under leases that no claim stops.
func (j *Job) look(ctx context.Context, t *trust, tree engine.Tree, command pull.Command, salt string) (engine.Outcome, error) {
	e := &engine.Engine{
		Voice: j.Voice, Tree: tree, Records: store.InMemory(pull.Blank(command.Revision, salt)), Table: t.table, Deploys: true,
		Owner: lockstore.Owner{Who: string(command.Verb)}, Origin: pull.Origin{Commit: command.BaseCommit}, Job: j.CI.URL, Fetched: t.fetched,
	}
	return e.Run(ctx, command)
}

func (d driftCheck) start(ctx context.Context) (Result, error) {
	command := pull.Command{Request: d.request.Request, BaseCommit: d.trust.commit, Dealing: d.request.Part == Fanout}
	command.Verb = pull.VerbDrift
	tree, err := d.detect(ctx, command.BaseCommit, nil)
	if err != nil {
		// A branch that cannot be read is not clean.
		return Result{}, errors.Join(err, d.publish(ctx, command, d.Report(nil, []string{err.Error()}, nil)))
	}
	defer tree.Close()
	survey := tree.Survey()
	chosen, err := command.Selector.Pick(survey.Graph.Order)
	if err != nil {
		return Result{}, err
	}
	command.Chosen = pull.Choose(chosen)
	outcome, err := d.look(ctx, d.trust, tree, command, "")
	if err != nil {
		return Result{}, err
	}
	if len(outcome.Dealt) == 0 {
		return d.result(ctx, command, d.Report(outcome.Replies, survey.Problems, survey.Warnings))
	}
	run := newRun(d.request.Run, d.trust, command, survey, outcome.Replies)
	jobs, err := dealOut(ctx, d.runs, dealerOf(tree, d.request, 0), run, outcome.Dealt)
	return Result{Fanout: jobs}, err
}

func (d driftCheck) work(ctx context.Context, run pull.Run) (Result, error) {
	own, command, err := fanout.Part(run, d.request.Job)
	if err != nil {
		return Result{}, err
	}
	d.trust.fetched = run.Fetched
	var outcome engine.Outcome
	tree, err := d.detect(ctx, command.BaseCommit, &own.Stacks)
	if err == nil {
		defer tree.Close()
		outcome, err = d.look(ctx, d.trust, tree, command, command.Run)
	}
	if err == nil && len(tree.Survey().Problems) > 0 {
		err = errors.New(strings.Join(tree.Survey().Problems, "\n"))
	}
	if err == nil && len(outcome.Replies) < len(own.Tasks) {
		err = errors.New("this job does not find all of the projects that it was given: make `discover.env` give the same units as the real variables")
	}
	found := d.Report(outcome.Replies, nil, nil)
	found.Drift = true
	return Result{Report: found}, d.saveResult(ctx, d.runs, d.request, pull.JobResult{Run: command.Run, Replies: outcome.Replies}, err)
}

func (d driftCheck) gather(ctx context.Context, run pull.Run) (Result, error) {
	results, err := d.runs.JobResults(ctx, run.Name)
	if err != nil {
		return Result{}, err
	}
	gathered := fanout.Gather(run, results)
	replies := append(gathered.Replies, gathered.Unreported...)
	pull.SortRows(replies)
	return d.result(ctx, run.Command, d.Report(replies, append(run.Problems, gathered.Problems...), run.Warnings))
}

func (d driftCheck) result(ctx context.Context, command pull.Command, found report.Report) (Result, error) {
	found.Commit, found.Drift = command.BaseCommit, true
	var err error
	if command.Selector.Empty() && len(found.Problems) == 0 {
		found.Orphans, err = d.orphans(ctx, found)
	}
	return Result{Report: found}, errors.Join(err, d.publish(ctx, command, found))
}

// orphans are the deployed projects that the branch does not have.
func (d driftCheck) orphans(ctx context.Context, found report.Report) (names []string, err error) {
	onBranch := map[pull.ID]bool{}
	for _, outcome := range found.Outcomes {
		onBranch[outcome.ID] = true
	}
	deployments, err := d.trust.deployments().All(ctx)
	for _, deployment := range deployments {
		if !onBranch[deployment.ID] && deployment.Standing(false, "") == pull.Orphaned {
			names = append(names, d.Masker.Mask(deployment.Name))
		}
	}
	return names, err
}

// publish keeps the one issue. A run of some projects says nothing about the others, and leaves it alone.
func (d driftCheck) publish(ctx context.Context, command pull.Command, found report.Report) error {
	url := d.CI.URL
	var err error
	if ctx.Err() == nil && command.Selector.Empty() {
		found.Commit = command.BaseCommit
		body := report.Drift(found, d.style(driftMarker, d.trust.Comment.Details))
		var issueURL string
		issueURL, err = d.CI.Issues.Keep(ctx, ci.Issue{Marker: driftMarker, Title: "Infrastructure drift on " + d.trust.branch, Body: body, Open: !found.Clean()})
		url = cmp.Or(issueURL, url)
	}
	if d.Alert == nil || found.Clean() || ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return errors.Join(err, d.Alert(ctx, report.DriftText(found, url)))
}
