package engine

import (
	"context"
	"errors"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// work is one action, under its project's lease.
type work struct {
	*run
	lease  *lockstore.Lease
	action pull.Action
	// held is another's claim, beside which the project is only shown.
	held *lockstore.HeldError
}

// attempt is one plan, and what came of it.
type attempt struct {
	pull.Attempt
	// plan is nil if the tool was never asked.
	plan Plan
}

// close takes nil too.
func (a *attempt) close() (log string) {
	if a == nil || a.plan == nil {
		return ""
	}
	return a.plan.Close()
}

func (a *attempt) fail(err error) {
	a.Result.Phase, a.Result.Cause = pull.Failed, pull.Cause{Kind: pull.Errored, Text: err.Error()}
	a.Result.Plan, a.Result.Readers = nil, nil
}

// premises reads what a plan that starts now rests on, and the project's record of what is deployed.
func (r *run) premises(ctx context.Context, action pull.Action, premises pull.Premises) (pull.Premises, pull.Deployment, error) {
	p := action.Project
	premises.At, premises.Fetched, premises.Inputs = time.Now(), r.Fetched, r.Tree.Inputs(p)
	if !r.Deploys {
		return premises, pull.Deployment{}, nil
	}
	own, err := r.deployments().Get(ctx, p.ID)
	premises.Deployed = own.Lease
	if err != nil || r.Owner.Pull == 0 {
		return premises, own, err // Only a pull request keeps plans, and so needs their context.
	}
	var upstreams []pull.Upstream
	for _, upstream := range pull.Upstreams(p) {
		deployment, err := r.deployments().Get(ctx, upstream.ID)
		if err != nil {
			return premises, own, err
		}
		upstreams = append(upstreams, pull.Upstream{ID: upstream.ID, Deployment: deployment, TreeInputs: r.Tree.Inputs(upstream)})
	}
	premises.Context = r.Records.State().Context(r.Owner.Pull, p, action.Row.Member, upstreams)
	return premises, own, nil
}

// attempt plans and judges. The caller closes it.
func (w *work) attempt(order Order) *attempt {
	ctx, state, p := w.lease.Context(), w.Records.State(), w.action.Project
	a := &attempt{Attempt: pull.Attempt{Project: p, Member: w.action.Row.Member, Scope: order.Scope, Preview: order.Preview}}
	premises, pending := state.Premises(w.command, p)
	premises, deployed, err := w.premises(ctx, w.action, premises)
	if err != nil {
		a.Result = Stopped(p, err)
		return a
	}
	order.Project, order.Salt = p, state.Head.Salt
	order.Looking = w.traits.Lease == pull.Look
	order.Save = w.Saves && order.Saved == nil
	if w.action.Kind == pull.MakePlan {
		order.Pending = pending
	}
	a.plan = w.Tree.Plan(ctx, order)
	a.Premises, a.Finding = premises, a.plan.Finding()
	described := Describe(p)
	a.AllReasons, a.DependsOn, a.Needs = described.AllReasons, described.DependsOn, described.Needs
	around := w.surroundings(deployed)
	if w.Deploys && a.SeeksState() {
		around.InFolder, err = w.deployments().InFolder(ctx, p.ID)
		if err != nil {
			a.Result = Stopped(p, err)
			return a
		}
	}
	a.Result = w.Records.State().Judge(w.command, w.graph, a.Attempt, around)
	return a
}

func (w *work) surroundings(deployed pull.Deployment) pull.Surroundings {
	around := pull.Surroundings{Pull: w.Owner.Pull, Deployed: deployed}
	for _, lock := range w.lease.Found {
		if lock.Claim != nil && lock.Claim.Applied {
			around.AppliedBy = append(around.AppliedBy, lock.Claim.Pull)
		}
		if lock.UnmergedApply != nil {
			around.LeftBy = append(around.LeftBy, lock.UnmergedApply.Pull)
		}
	}
	if w.held != nil {
		around.Held = heldCause(w.held)
	}
	return around
}

func (w *work) plan(ctx context.Context, state pull.State) done {
	p := w.action.Project
	switch {
	case state.Overtaken(w.command, p.ID):
		return done{visit: pull.WasHeld, reply: pull.Row{Member: w.action.Row.Member, Result: state.Project(p.ID).Result}}
	case w.command.Cleared(w.action) && w.held == nil:
		cleared := pull.Result{Phase: pull.NoChanges, Premises: pull.Premises{Inputs: w.Tree.Inputs(p)}, Detail: Describe(p)}
		return w.conclude(ctx, &attempt{Attempt: pull.Attempt{Project: p, Member: w.action.Row.Member, Result: cleared}})
	}
	a := w.attempt(Order{Scope: w.action.Scope, Preview: state.Previewed(p.ID, w.action.Scope)})
	if w.Deploys && a.Confirms(w.command) {
		origin := w.Origin
		origin.At = time.Now()
		w.Warn(w.deployments().Update(ctx, p.ID, func(d pull.Deployment) pull.Deployment { return d.Confirmed(a.Member, a.Result, origin) }))
	}
	return w.conclude(ctx, a)
}

// conclude records the attempt as the project's result, and closes it unless it is kept ready.
func (w *work) conclude(ctx context.Context, a *attempt) done {
	err := w.record(ctx, a)
	end := done{visit: pull.WasPlanned, reply: a.Row(), outdated: errors.Is(err, pull.ErrOutdated)}
	if a.Result.Phase == pull.Failed {
		end.visit = pull.Broke
	}
	if w.Holds && a.Result.Phase == pull.Planned {
		w.keepReady(a)
	} else {
		end.log = a.close()
	}
	return end
}

// record stores the attempt. One that cannot be stored has failed.
func (w *work) record(ctx context.Context, a *attempt) error {
	if w.Saves && a.Result.Plan != nil && !a.Previewed {
		saved, err := a.plan.Save(ctx)
		a.Result.Plan.Saved = saved
		if err != nil {
			a.fail(err)
		}
	}
	ctx = context.WithoutCancel(ctx)
	err := w.Records.Record(ctx, a.Concluded(w.command))
	stored := w.Records.State().Project(a.Project.ID).Result
	if saved := a.Result.Saved(); saved != nil && !stored.Names(*saved) {
		a.plan.Discard(ctx, *saved)
	}
	if err != nil {
		a.fail(err)
		return err
	}
	if stored.At.Equal(a.Result.At) {
		a.Result.Since, a.Result.Alerts = stored.Since, stored.Alerts
	}
	return nil
}

// keep carries the last push's result over, if nothing has changed for it.
func (r *run) keep(ctx context.Context, action pull.Action) done {
	notKept := done{visit: pull.NotKept}
	if r.Tree.Ready(ctx, action.Project) != nil || r.Driver.Claim(ctx, action.Project) != nil {
		return notKept // Planning it gives the reason.
	}
	member, state := action.Row.Member, r.Records.State()
	now, _, err := r.premises(ctx, action, pull.Premises{})
	if err != nil || !state.Keeps(r.command, r.graph, member, now) {
		return notKept
	}
	err = r.Records.Record(ctx, pull.Kept{Command: r.command, Member: member, Result: state.Project(member.ID).Result})
	row, _ := r.Records.State().Row(member.ID)
	if err != nil || row.KeptFrom == "" {
		return notKept
	}
	return done{visit: pull.WasKept, reply: row}
}
