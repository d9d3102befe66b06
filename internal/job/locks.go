package job

import (
	"context"
	"errors"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// locks are a pull request's, over all of its commands.
type locks struct{ *pullRequest }

// release gives up claims of this pull request, or by force anybody's.
func (l locks) release(ctx context.Context, requests ...lockstore.Release) ([]lockstore.Freed, error) {
	for i := range requests {
		requests[i].Waiting = l.Waiting("unlock")
		if !requests[i].Force {
			requests[i].Pull = l.now.Number
		}
	}
	freed, err := l.trust.table.Release(ctx, requests...)
	l.afterRelease(ctx, freed)
	return freed, engine.StillLocked(err)
}

// releaseUnused gives back the claims that the verdict no longer calls for. Those under which an apply began stay until it is undone.
// The saved plans of void results go too.
func (l locks) releaseUnused(ctx context.Context, verdict pull.Verdict) error {
	l.Warn(l.dropUnusedPlanFiles(ctx, l.records.State()))
	fated := func(fate pull.ClaimFate) func(lockstore.Key) bool {
		return func(key lockstore.Key) bool { return verdict.Claims[pull.ID(key)] == fate }
	}
	_, err := l.release(ctx,
		lockstore.Release{Match: fated(pull.ReleaseUnapplied), KeepApplied: true},
		lockstore.Release{Match: fated(pull.ReleaseUndone), Landed: true},
		lockstore.Release{Match: fated(pull.ReleaseAbandoned)},
	)
	if isRefusal(err) {
		l.Warn(err) // The plan already says that the lock stays.
		return nil
	}
	return err
}

// afterRelease posts once on each pull request that waited for one of the keys, and removes the saved plans of other holders.
func (l locks) afterRelease(ctx context.Context, freed []lockstore.Freed) {
	awaited := map[int][]string{}
	for _, key := range freed {
		if holder := key.Holder.Pull; holder != l.now.Number && holder != 0 {
			l.Warn(l.recordsOf(l.trust, holder, "").DropPlanFile(ctx, pull.ID(key.Key)))
		}
		for _, number := range key.Waiting {
			awaited[number] = append(awaited[number], engine.Label(key.Key))
		}
	}
	delete(awaited, l.now.Number)
	l.tellEach(ctx, awaited, func(names string) drawing {
		return l.notice("A lock was released", "This pull request was waiting for "+names+". Comment `furrow plan` to plan and claim it.")
	})
}

// dropUnusedPlanFiles removes the saved plans that no apply can take any more.
func (l locks) dropUnusedPlanFiles(ctx context.Context, state pull.State) error {
	return l.dropPlanFiles(ctx, func(p pull.Project) bool { return !state.MayStillApply(l.now, p) })
}

// dropPlanFiles removes the saved plans of the matching projects.
func (l locks) dropPlanFiles(ctx context.Context, match func(pull.Project) bool) (err error) {
	for _, p := range l.records.State().Projects() {
		if p.Result.Saved() != nil && p.Result.Phase != pull.Applying && match(p) {
			err = errors.Join(err, l.records.DropPlanFile(ctx, p.Member.ID))
		}
	}
	return err
}

// fate tells the lock rules whether another pull request still holds its claims.
func (l locks) fate(ctx context.Context, number int) (lockstore.Fate, error) {
	other, err := l.CI.Host.Pull(ctx, number)
	if err != nil {
		// One holder that cannot be looked up keeps its claim, and does not stop the other projects.
		l.Warn(err)
		return lockstore.Open, nil
	}
	other.DefaultBranch = l.now.DefaultBranch
	situation := pull.Situation{Pull: other, Policy: l.now.Policy}
	var head pull.Head
	if other.State == ci.PullMerged && situation.AppliesOnMerge() {
		head, err = l.recordsOf(l.trust, number, "").Head(ctx)
	}
	switch {
	case err != nil:
		return lockstore.Open, err
	case situation.HoldsClaims(head):
		return lockstore.Open, nil
	case situation.Finishable():
		return lockstore.Merged, nil
	}
	return lockstore.Closed, nil
}

// lostClaim reports whether one of the rows has been unlocked.
func (l locks) lostClaim(ctx context.Context, rows []pull.Row) (bool, error) {
	if l.now.State != ci.PullOpen {
		return false, nil // A merged pull request takes its claims anew for each apply.
	}
	var keys []lockstore.Key
	for _, row := range rows {
		keys = append(keys, lockstore.Key(row.ID))
	}
	found, err := l.trust.table.Look(ctx, keys)
	return slices.ContainsFunc(found, func(lock lockstore.Lock) bool { return !lock.ClaimedBy(l.now.Number) }), err
}
