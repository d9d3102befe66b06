package lockstore

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Release says which claims to give up.
type Release struct {
	// Pull is whose. With Force, zero means anybody's.
	Pull int
	// Match narrows the keys. Nil matches all.
	Match func(Key) bool
	// KeepApplied spares the claims under which an apply has started.
	KeepApplied bool
	// Landed says that the base branch has all that was applied, so no unmerged apply is left.
	Landed bool
	// Force also clears interrupted applies. It never ends a live lease.
	Force bool
	// Waiting is told when a running apply has to finish first.
	Waiting func(*HeldError)
}

func (r Release) covers(owner Owner) bool {
	anybodys := r.Force && r.Pull == 0
	return anybodys || owner.Pull == r.Pull
}

func (r Release) coversClaim(lock *Lock) bool { return lock.Claim != nil && r.covers(lock.Claim.Owner) }

// endsUnmergedApply reports whether the lock's unmerged apply is in the base branch now.
func (r Release) endsUnmergedApply(lock *Lock) bool {
	return r.Landed && lock.UnmergedApply != nil && r.covers(*lock.UnmergedApply)
}

// Freed is a key that was released. Force gives two for a key whose claim and interrupted apply have different owners.
type Freed struct {
	Key    Key
	Holder Owner
	// Unmerged is true when the holder leaves applied, unmerged work behind.
	Unmerged bool
	// StateKept is true when force cleared an apply whose kept state was never pushed.
	StateKept bool
	// Waiting are the pull requests to tell.
	Waiting []int
}

// Release gives up claims and places in queues. Each lock follows the first request that matches it.
// It goes on past a key that is held, and returns what it freed.
func (t *Table) Release(ctx context.Context, requests ...Release) ([]Freed, error) {
	locks, err := t.List(ctx)
	if err != nil {
		return nil, err
	}
	var all []Freed
	var failures []error
	for _, lock := range locks {
		i := slices.IndexFunc(requests, func(r Release) bool { return r.Match == nil || r.Match(lock.Key) })
		if i < 0 || !requests[i].concerns(lock) {
			continue
		}
		request := requests[i]
		err := t.await(ctx, request.Waiting, func() error {
			freed, err := t.release(ctx, lock.Key, request)
			all = append(all, freed...)
			return err
		})
		if _, held := errors.AsType[*HeldError](err); err != nil && !held {
			return all, err
		}
		failures = append(failures, err)
	}
	return all, errors.Join(failures...)
}

func (r Release) concerns(lock Lock) bool {
	forced := r.Force && lock.Held()
	claimed := lock.ClaimedBy(r.Pull) && !(r.KeepApplied && lock.Claim.Applied)
	return forced || claimed || r.endsUnmergedApply(&lock) || slices.Contains(lock.Waiting, r.Pull)
}

// release frees one key.
func (t *Table) release(ctx context.Context, key Key, request Release) ([]Freed, error) {
	var freed []Freed
	err := t.update(ctx, t.address(key), func(lock *Lock, _ time.Time) error {
		thisTry, err := request.free(lock)
		// Finding the claim gone may mean that our own write's reply was lost. Its waiters must still be told.
		if thisTry != nil || request.coversClaim(lock) {
			freed = thisTry
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return freed, nil
}

func (r Release) free(lock *Lock) ([]Freed, error) {
	mine := r.coversClaim(lock)
	if mine && lock.Claim.Applied && r.KeepApplied {
		return nil, nil
	}
	if run := lock.Lease; run != nil && run.Applying && r.covers(run.Owner) {
		return nil, &HeldError{Key: lock.Key, Reason: Running, Holder: run.Owner, Since: run.Since}
	}
	lock.stopWaiting(r.Pull)
	if r.endsUnmergedApply(lock) {
		lock.UnmergedApply = nil
	}
	var freed []Freed
	stateKept := false
	if run := lock.Interrupted; run != nil && r.covers(run.Owner) {
		if !r.Force {
			return nil, lock.interruption()
		}
		lock.Interrupted, stateKept = nil, run.StateKept
		if !mine || !run.is(lock.Claim.Owner) {
			freed = append(freed, Freed{Key: lock.Key, Holder: run.Owner})
		}
	}
	if mine {
		unmerged := lock.Claim.Applied && !r.Landed
		if unmerged {
			lock.UnmergedApply = &lock.Claim.Owner
		}
		freed = append(freed, Freed{Key: lock.Key, Holder: lock.Claim.Owner, Unmerged: unmerged})
		lock.Claim = nil
	}
	if freed != nil {
		freed[0].StateKept = stateKept
		freed[len(freed)-1].Waiting, lock.Waiting = lock.Waiting, nil
	}
	return freed, nil
}
