package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/projects"
)

// queue passes a merge queue's commit only if every project that it affects is finished for those very inputs.
func (j *Job) queue(ctx context.Context) (Result, error) {
	commit := j.CI.Event.Commit
	found, err := j.checkQueue(ctx)
	found.Commit = commit
	plan := ci.Status{Name: planStatus, State: ci.Success, Description: "Checked for the queue's commit"}
	apply := ci.Status{Name: applyStatus, State: ci.Success, Description: "Nothing left to apply"}
	var left []string
	for _, outcome := range found.Outcomes {
		if outcome.Status != report.NoChanges {
			left = append(left, outcome.Name)
		}
	}
	switch {
	case isRefusal(err):
		apply.State, apply.Description = ci.Failure, "The pull request may not be applied: the job's log says why"
	case err != nil || len(found.Problems) > 0 || found.Has(report.Failed):
		plan.State, plan.Description = ci.Failure, "The queue's commit could not be planned"
		apply.State, apply.Description = ci.Failure, plan.Description
	case len(left) > 0:
		apply.State, apply.Description = ci.Failure, fmt.Sprintf("%d projects have changes that nobody has applied: bring the branch up to date", len(left))
		err = pull.Refuse("With the changes that are ahead of it in the queue, this pull request changes " + report.Names(left...) +
			" in a way that nobody has planned. Merge the target branch into it once those have landed, and review the new plans.")
	}
	ctx = context.WithoutCancel(ctx)
	return Result{Report: found}, errors.Join(err, j.setStatus(ctx, 0, commit, apply), j.setStatus(ctx, 0, commit, plan))
}

// checkQueue plans the affected projects, except those that the pull request has finished for these inputs, or that run them already.
func (j *Job) checkQueue(ctx context.Context) (none report.Report, err error) {
	event := j.CI.Event
	t, err := j.readTrust(ctx, event.DefaultBranch, event.Commit, event.Base)
	if err != nil {
		return none, err
	}
	if err := j.Repo.Checkout(ctx, event.Commit); err != nil {
		return none, err
	}
	tree, err := j.Detect(ctx, j.detection(t, pull.VerbQueue, event.Base, event.Commit))
	if err != nil {
		return none, err
	}
	defer tree.Close()
	survey := tree.Survey()
	affected := (&projects.Set{Projects: survey.Graph.Order}).Affected()
	if len(affected) == 0 {
		return j.Report(nil, survey.Problems, nil), nil
	}
	if err := j.openTable(ctx, t); err != nil {
		return none, err
	}
	unproven, err := j.unproven(ctx, t, tree, affected)
	if err != nil {
		return none, err
	}
	command := pull.Command{Request: pull.Request{Verb: pull.VerbQueue}, BaseCommit: event.Commit, Chosen: pull.Choose(unproven)}
	outcome, err := j.look(ctx, t, tree, command, "")
	return j.Report(outcome.Replies, survey.Problems, nil), errors.Join(err, context.Cause(ctx))
}

// mergeMayApply refuses a pull request that merging is to apply, if the merge's own job would.
func (j *Job) mergeMayApply(ctx context.Context, t *trust, now pull.Situation, state pull.State) error {
	rows := pull.Request{Verb: pull.VerbApply}.Gated(state.Rows())
	if !now.AppliesOnMerge() || len(rows) == 0 {
		return nil
	}
	facts, err := gatekeeper{j.pullRequest(now.Pull).use(t)}.facts(ctx, rows, "")
	if err != nil {
		return err
	}
	if unmet := pull.Reviews(facts, state, rows); len(unmet) > 0 {
		return refuseUnmet(unmet...)
	}
	return nil
}

func (j *Job) unproven(ctx context.Context, t *trust, tree engine.Tree, affected []*projects.Project) (unproven []*projects.Project, err error) {
	now := pull.Situation{Policy: t.Policy}
	var state pull.State
	if number := j.CI.Event.Pull; number != 0 {
		now.Pull, err = j.CI.Host.Pull(ctx, number)
		if err != nil {
			return nil, err
		}
		if now.Fork {
			return nil, pull.Refuse(fromFork)
		}
		state, err = j.recordsOf(t, number, "").Load(ctx)
		if err != nil {
			return nil, err
		}
		if err := j.mergeMayApply(ctx, t, now, state); err != nil {
			return nil, err
		}
	}
	for _, p := range affected {
		deployed, err := t.deployments().Get(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		if !state.Proven(now, tree.Survey(), p, tree.Inputs(p), deployed) {
			unproven = append(unproven, p)
		}
	}
	return unproven, nil
}
