package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// apply gets the plan again, and applies it only if it is the reviewed one.
func (w *work) apply(ctx context.Context, state pull.State) done {
	p := w.action.Project
	var users []pull.Deployment
	if w.Deploys && p.Change == projects.Removed {
		all, err := w.deployed()
		if err != nil {
			return w.stop(ctx, w.action, err)
		}
		users = w.graph.Users(p, all, w.Tree.Inputs)
	}
	row, withheld := state.Withheld(w.command, p, users)
	if withheld {
		return done{visit: pull.WasHeld, reply: row}
	}
	reviewed := state.Reviewed(w.command, p.ID)
	if reviewed != nil && reviewed.State != "" {
		if err := w.lease.Cover(string(reviewed.State)); err != nil {
			return w.stop(ctx, w.action, err)
		}
	}
	a := w.planAgain(row, reviewed)
	ruling, result := w.Records.State().Weigh(w.command, w.graph, a.Attempt, reviewed, w.Masker.Mask)
	a.Result = result
	switch {
	case ruling == pull.Proceed:
		return w.carryOut(ctx, a, reviewed.Plan.ID)
	case ruling == pull.Offer && ctx.Err() == nil: // A job that was cancelled leaves the reviewed plan in place.
		return w.conclude(ctx, a)
	}
	return done{visit: pull.Broke, reply: a.Row(), log: a.close()}
}

// planAgain gets the plan to apply: the one that is ready, the saved one, or else a fresh one.
func (w *work) planAgain(row pull.Row, reviewed *pull.Result) *attempt {
	if reviewed == nil {
		return w.attempt(Order{})
	}
	ready := w.take(row.ID)
	if ready != nil && row.Phase == pull.Planned {
		return ready
	}
	ready.close()
	plan, order := reviewed.Plan, Order{Scope: reviewed.Plan.Scope}
	if plan.Shape != nil {
		order.Preview = plan
	}
	if plan.Saved == nil || plan.Format1 {
		return w.attempt(order)
	}
	saved := w.attempt(Order{Scope: plan.Scope, Saved: plan.Saved})
	unusable := saved.AsSaved(*reviewed)
	if unusable.Kind == "" {
		return saved
	}
	saved.close()
	fresh := w.attempt(order)
	fresh.Unusable = unusable
	return fresh
}

// carryOut applies a plan that has passed every check, and records the end of it. reviewed is the ID of the reviewed plan.
func (w *work) carryOut(ctx context.Context, a *attempt, reviewed string) done {
	before := w.Records.State().Project(a.Project.ID)
	entry := pull.Entry{ID: a.Project.ID, Name: a.Project.Name, Origin: w.Origin, Job: w.Job, Changes: *a.Changes, Phase: pull.Applying}
	entry.Approvers = w.command.Chosen[a.Project.ID].Approvers
	var beginErr error
	end := a.plan.Apply(w.lease.Context(), sync.OnceValue(func() error {
		entry.At = time.Now()
		beginErr = w.begin(ctx, a, reviewed, entry)
		return beginErr
	}))
	log := a.close()
	// What has happened is recorded, also if the job is being cancelled.
	recording := context.WithoutCancel(ctx)
	if !end.Started {
		if !entry.At.IsZero() {
			w.Warn(w.Records.Record(recording, pull.ApplyCancelled{Before: before, Lease: w.lease.Token()}))
		}
		stopped := w.notStarted(a, end, beginErr)
		stopped.log = log
		return stopped
	}
	end.Lease, end.At = w.lease.Token(), time.Now()
	if end.Unpushed {
		w.keepState(recording, a, &end)
	}
	ended := a.Ended(w.command, w.graph, end)
	finished := done{visit: pull.WasApplied, reply: pull.Row{Member: a.Member, Result: ended.Result}, log: log}
	if end.Failure.Kind != "" {
		finished.visit = pull.Broke
	} else {
		finished.reply.Phase = pull.Applied
	}
	entry.Phase = finished.reply.Phase
	if err := w.end(recording, ended, entry); err != nil {
		finished.visit, finished.reply.Phase = pull.Broke, pull.Failed
		finished.reply.Cause = pull.Cause{Kind: pull.Unrecorded, Names: []string{string(entry.Phase)}, Text: err.Error()}
		return finished
	}
	if end.LeavesWork(ended.Result) && ctx.Err() == nil {
		w.planRest(ctx, end, &finished)
	}
	return finished
}

// begin runs just before the apply, and can still cancel it. The order matters:
// nobody stays green for work that is about to be undone, and all that a crash would hide is on record first.
func (w *work) begin(ctx context.Context, a *attempt, reviewed string, entry pull.Entry) error {
	overwrites := w.lease.Overwrites()
	for _, key := range slices.SortedFunc(maps.Keys(overwrites), func(a, b lockstore.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		if err := w.Driver.Overwrite(ctx, overwrites[key], pull.ID(key)); err != nil {
			return err
		}
	}
	w.Driver.Applying(ctx)
	began := pull.ApplyBegan{
		Command: w.command, Member: a.Member, Plan: reviewed, Readers: a.Result.Readers,
		Lease: w.lease.Token(), Stray: w.Tree.Survey().Strays[a.Project.ID],
	}
	if err := w.Records.Record(ctx, began); err != nil {
		return err
	}
	if err := w.lease.BeginApply(); err != nil || !w.Deploys {
		return err
	}
	err := w.deployments().Update(ctx, a.Project.ID, func(d pull.Deployment) pull.Deployment {
		return d.Began(a.Member, a.Result, entry.Origin, began.Lease)
	})
	if err == nil {
		w.Warn(w.deployments().Log(ctx, entry))
	}
	return err
}

// notStarted answers for an apply that touched nothing. The reviewed plan stays in place.
func (w *work) notStarted(a *attempt, end pull.Ending, beginErr error) done {
	row := pull.Row{Member: a.Member, Result: pull.Result{Phase: pull.Failed, Cause: end.Failure, Detail: end.Detail}}
	if beginErr != nil {
		row.Result = Stopped(a.Project, beginErr)
	}
	if _, refused := errors.AsType[*pull.Refusal](beginErr); refused {
		row.Phase = pull.Locked
	}
	if now, _ := w.Records.State().Row(a.Project.ID); now.Phase == pull.Skipped {
		return done{visit: pull.WasHeld, reply: now}
	}
	return done{visit: pull.Broke, reply: row, outdated: errors.Is(beginErr, pull.ErrOutdated)}
}

// end records an apply. The record of what is deployed goes first: it also shows that a lease which was not given back is over.
func (w *work) end(ctx context.Context, ended pull.ApplyEnded, entry pull.Entry) error {
	if w.Deploys {
		w.Warn(w.deployments().Update(ctx, entry.ID, func(d pull.Deployment) pull.Deployment { return d.Ended(ended.Member, ended.Result) }))
		w.Warn(w.deployments().Log(ctx, entry))
	}
	// The reply has the apply's output and the reviewed plan, so the plan comment does not repeat them.
	ended.Result.Reviewed = ""
	if ended.Result.Phase != pull.Failed {
		ended.Result.Text = ""
	}
	return w.Records.Record(ctx, ended)
}

// planRest follows an apply that failed, or that had targets.
func (w *work) planRest(ctx context.Context, end pull.Ending, finished *done) {
	rest := w.attempt(Order{})
	if !end.Complete && !end.StateMoved {
		rest.Result.Alerts = append(rest.Result.Alerts, pull.Cause{Kind: pull.LastApplyFailed})
	}
	concluded := w.conclude(ctx, rest)
	finished.log += concluded.log
	switch {
	case rest.Result.Plan == nil:
	case end.StateMoved:
		finished.visit, finished.reply = concluded.visit, concluded.reply
		finished.reply.Cause = pull.Cause{Kind: pull.SavedUnusable, Text: "its state has changed since the plan was saved"}
	default:
		finished.reply.Alerts = append(finished.reply.Alerts, pull.Cause{Kind: pull.RestPlanned})
	}
}

var errNoState = errors.New("it could not be read from the tool")

// keepState gets a state that could not be pushed off this machine, and leaves the project blocked.
func (w *work) keepState(ctx context.Context, a *attempt, end *pull.Ending) {
	kept := store.Kept{ID: a.Project.ID, Lease: w.lease.Token(), Pull: w.Owner.Pull}
	key, err := "", errNoState
	if end.Unsaved != nil {
		key, err = store.Unsaved{Table: w.Table}.Keep(ctx, kept, end.Unsaved)
	}
	end.Failure = pull.Cause{Kind: pull.UnsavedState, Project: a.Project.Name, Names: end.Failure.Names}
	if err != nil {
		end.Failure.Text = err.Error()
	} else {
		w.Driver.Unsaved(ctx, a.Project.Name, key)
	}
	w.Warn(w.lease.Abandon(err == nil))
}
