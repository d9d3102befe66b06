package engine

import (
	"context"
	"errors"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// perform takes what an action needs, the claim and the lease, and then does it.
func (r *run) perform(ctx context.Context, action pull.Action) done {
	switch action.Kind {
	case pull.Hold:
		return done{visit: pull.WasHeld, reply: action.Row.Held(action.Cause)}
	case pull.TryKeep:
		return r.keep(ctx, action)
	}
	held, err := r.admit(ctx, action)
	if err != nil {
		return r.stop(ctx, action, err)
	}
	if r.command.Dealing {
		return done{visit: pull.WasDealt}
	}
	lease, err := r.lease(ctx, action.Row.Member, held != nil)
	if err != nil {
		return r.stop(ctx, action, err)
	}
	defer func() { r.Warn(lease.Close()) }()
	// Another job may have worked on the project during the wait.
	state, err := r.Records.Refresh(ctx, action.Project.ID)
	if err == nil && state.Head.Revision != r.command.Revision {
		err = pull.ErrOutdated
	}
	if err != nil {
		return r.stop(ctx, action, err)
	}
	w := &work{run: r, lease: lease, action: action, held: held}
	if action.Kind == pull.ApplyPlan {
		return w.apply(ctx, state)
	}
	return w.plan(ctx, state)
}

type unfitError struct{ error }

// admit returns an error if nothing can be done with the project. Another's claim still lets a plan be shown.
func (r *run) admit(ctx context.Context, action pull.Action) (*lockstore.HeldError, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err := r.Tree.Ready(ctx, action.Project); err != nil {
		return nil, unfitError{err}
	}
	if r.traits.Lease != pull.Work {
		return nil, nil
	}
	err := r.Driver.Claim(ctx, action.Project)
	held, isHeld := errors.AsType[*lockstore.HeldError](err)
	onlyClaimed := isHeld && (held.Reason == lockstore.Claimed || held.Reason == lockstore.Needed)
	if onlyClaimed && action.Kind == pull.MakePlan {
		return held, nil
	}
	return nil, err
}

// Keys are the locks that a project needs.
func Keys(member pull.Member) []lockstore.Key {
	var keys []lockstore.Key
	for _, id := range member.IDs() {
		keys = append(keys, lockstore.Key(id))
	}
	return keys
}

func (r *run) lease(ctx context.Context, member pull.Member, unclaimed bool) (*lockstore.Lease, error) {
	request := lockstore.LeaseRequest{Owner: r.Owner, Job: r.Job, Keys: Keys(member), Waiting: r.Waiting(member.Name)}
	if unclaimed || r.traits.Lease == pull.Look {
		request.Purpose = lockstore.Looking
	}
	return r.Table.Lease(ctx, request)
}

// stop answers for a project that err kept from running.
func (r *run) stop(ctx context.Context, action pull.Action, err error) done {
	if errors.Is(err, pull.ErrOutdated) && r.command.Verb != pull.VerbApply {
		return done{visit: pull.WasHeld, outdated: true}
	}
	result := Stopped(action.Project, err)
	end := done{visit: pull.Broke, reply: pull.Row{Member: action.Row.Member, Result: result}, outdated: errors.Is(err, pull.ErrOutdated)}
	if result.Phase == pull.Locked {
		end.visit = pull.WasHeld
	}
	// A refused apply leaves the reviewed plan in place, and so does a job that was cancelled before it got to the project.
	if r.command.Verb != pull.VerbApply && ctx.Err() == nil {
		err := r.Records.Record(ctx, pull.Concluded{Command: r.command, Member: action.Row.Member, Result: result})
		end.outdated = errors.Is(err, pull.ErrOutdated)
		if !end.outdated {
			r.Warn(err)
		}
	}
	return end
}

// Stopped is the result of a project that err kept from running.
func Stopped(p *projects.Project, err error) pull.Result {
	result := pull.Result{Phase: pull.Failed, Cause: pull.Cause{Kind: pull.Errored, Text: err.Error()}, Detail: Describe(p)}
	if _, unfit := errors.AsType[unfitError](err); unfit {
		result.Cause.Kind = pull.Unfit
	}
	if held, isHeld := errors.AsType[*lockstore.HeldError](err); isHeld {
		result.Phase, result.Cause = pull.Locked, heldCause(held)
	}
	return result
}

func heldCause(held *lockstore.HeldError) pull.Cause {
	cause := pull.Cause{Kind: pull.Held, Text: held.Error()}
	if held.Reason != lockstore.Newer {
		cause.Holder = &pull.Holder{Pull: held.Holder.Pull, URL: held.Holder.URL, Who: held.Holder.Who, Since: held.Since}
	}
	return cause
}

// Describe is what is known of a project before anything has run.
func Describe(p *projects.Project) pull.Detail {
	detail := pull.Detail{AllReasons: p.Reasons, Needs: p.Needs}
	for _, upstream := range pull.Upstreams(p) {
		detail.DependsOn = append(detail.DependsOn, upstream.Name)
	}
	return detail
}
