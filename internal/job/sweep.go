package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/lockstore"
)

// sweep retires the pull requests whose close or merge started no job. It plans and applies nothing.
func (j *Job) sweep(ctx context.Context, t *trust) error {
	active, err := activePulls(ctx, t.table)
	if err != nil {
		return err
	}
	var failures []error
	for _, number := range slices.Sorted(maps.Keys(active)) {
		found, err := j.CI.Host.Pull(ctx, number)
		r := retirement{pullRequest: j.pullRequest(found).use(t)}
		switch fate := r.now.Fate(); {
		case err != nil:
			err = fmt.Errorf("#%d cannot be looked up (if it was deleted, run `furrow unlock --force --pull %[1]d`): %w", number, err)
		case fate == ci.PullMerged:
			err = r.retireUnlessAtWork(ctx)
		case fate == ci.PullClosed && active[number]:
			err = r.retire(ctx)
		default:
			err = r.revive(ctx) // GitHub starts no job for a reopened pull request that has a conflict.
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// activePulls has false for a pull request that has only left unmerged work, which stays on record for as long as it is closed.
func activePulls(ctx context.Context, table *lockstore.Table) (map[int]bool, error) {
	locks, err := table.List(ctx)
	if err != nil {
		return nil, err
	}
	numbers, err := store.Active(ctx, table)
	active := map[int]bool{}
	for _, lock := range locks {
		if lock.UnmergedApply != nil {
			active[lock.UnmergedApply.Pull] = false
		}
		if lock.Claim != nil {
			numbers = append(numbers, lock.Claim.Pull)
		}
		numbers = append(numbers, lock.Waiting...)
	}
	for _, number := range numbers {
		active[number] = true
	}
	return active, err
}

// retireUnlessAtWork leaves a merged pull request alone while one of its commands runs, or has dealt out jobs that may still start.
func (r retirement) retireUnlessAtWork(ctx context.Context) error {
	running, err := r.trust.table.Merging(ctx, r.now.Number)
	if err != nil || running {
		return err
	}
	if awaited, err := r.awaited(ctx, pull.Closer{}); err != nil || awaited {
		return err
	}
	return r.retire(ctx)
}
