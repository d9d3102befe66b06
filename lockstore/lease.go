package lockstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// LeaseRequest asks for the sole right to work on some keys.
type LeaseRequest struct {
	Owner   Owner
	Job     string
	Keys    []Key
	Purpose Purpose
	// AtOnce refuses to wait for another run.
	AtOnce bool
	// Waiting is told when another run has to finish first.
	Waiting func(*HeldError)
}

// Purpose decides what stands in the way of a lease.
type Purpose int

// The purposes.
const (
	// Working may go on to apply. Another's claim stops it.
	Working Purpose = iota
	// Looking only reads, as a check for drift does. No claim stops it.
	Looking
	// Repairing cleans up after an interrupted apply. Only a live lease stops it.
	Repairing
)

// Lease belongs to this process, and is renewed until Close.
type Lease struct {
	// Found are the locks as they were when the lease was taken.
	Found []Lock

	table        *Table
	run          Run
	ctx          context.Context // The lease is the scope of the work, as in errgroup.
	cancel       context.CancelCauseFunc
	renewals     context.Context // The renewals end with it.
	stopRenewals context.CancelFunc
	renewing     sync.WaitGroup
	// items are those that the lease may have been written to, since a write that failed may still have happened.
	items []Address
	// before is what BeginApply changed in each item, to put back if the apply never starts.
	before map[Address]applyFields
	cover  cover

	mu       sync.Mutex
	applying bool
}

// applyFields are the parts of a lock that BeginApply changes, beside the lease itself.
type applyFields struct {
	claimApplied bool
	unmerged     *Owner
	state        string
}

// LostError ends a plan whose lease could not be renewed.
type LostError struct{ killAt time.Time }

func (*LostError) Error() string {
	return "its lease could not be renewed, so it was stopped before another run could start: check the lock table, then plan again"
}

// KillAt is when the work must be over, shortly before the lease expires.
func (e *LostError) KillAt() time.Time { return e.killAt }

// ErrUnclaimed refuses an apply whose pull request was closed or unlocked since it took its claims.
var ErrUnclaimed = errors.New("the pull request no longer holds its claim")

// Lease takes the keys in order, waiting for other runs. It returns a *HeldError for a key that is
// claimed by another, or still in use at the time limit.
func (t *Table) Lease(ctx context.Context, request LeaseRequest) (*Lease, error) {
	var items []Address
	for _, key := range slices.Compact(slices.SortedFunc(slices.Values(request.Keys), compareKeys)) {
		items = append(items, t.address(key))
	}
	return t.lease(ctx, request, items)
}

func (t *Table) lease(ctx context.Context, request LeaseRequest, items []Address) (*Lease, error) {
	l := &Lease{table: t, run: Run{Owner: request.Owner, Job: request.Job, Token: rand.Text()}, before: map[Address]applyFields{}}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	// An interrupted child needs time to save its state, and the lease has to cover that.
	l.renewals, l.stopRenewals = context.WithCancel(context.WithoutCancel(ctx))
	for _, at := range items {
		take := func() error { return l.take(at, request) }
		var err error
		if request.AtOnce {
			err = take()
		} else {
			err = t.await(l.ctx, request.Waiting, take)
		}
		if err := cmp.Or(err, context.Cause(l.ctx)); err != nil {
			_ = l.Close() // What is left expires.
			return nil, err
		}
	}
	return l, nil
}

func (l *Lease) take(at Address, request LeaseRequest) error {
	asked := time.Now()
	var found Lock
	var written bool
	err := l.table.update(l.ctx, at, func(lock *Lock, now time.Time) error {
		written = l.owns(lock.Lease)
		if held := lock.blocksRun(request); held != nil {
			return held
		}
		if other := lock.Lease; other != nil && other.Token != l.run.Token {
			return &HeldError{Key: lock.Key, Reason: Running, Holder: other.Owner, Since: other.Since}
		}
		written = true
		found = *lock
		found.Lease = nil
		run := l.run
		run.Since, run.Expires = now, l.expiry(now)
		lock.Lease = &run
		return nil
	})
	if written {
		l.items = append(l.items, at)
	}
	if err != nil {
		return err
	}
	if time.Since(asked) >= l.grace() {
		return &LostError{} // The reply took so long that no work may start on it.
	}
	l.Found = append(l.Found, found)
	l.renewing.Go(func() { l.keepRenewing(at, asked) })
	return nil
}

// grace is how long a plan goes on after its last renewal was asked for.
func (l *Lease) grace() time.Duration { return l.table.Timings.Life * 6 / 10 }

// expiry adds a second, since a store's clock may be cut to whole seconds.
func (l *Lease) expiry(now time.Time) time.Time { return now.Add(l.table.Timings.Life + time.Second) }

// keepRenewing renews one item. The deadline has a timer of its own, so that a hung request cannot hide it.
func (l *Lease) keepRenewing(at Address, asked time.Time) {
	life := l.table.Timings.Life
	watch := func(renewed time.Time) *time.Timer {
		return time.AfterFunc(time.Until(renewed.Add(l.grace())), func() { l.lose(renewed.Add(life * 9 / 10)) })
	}
	deadline := watch(asked)
	defer func() { deadline.Stop() }()
	for {
		select {
		case <-l.renewals.Done():
			return
		case <-time.After(time.Until(asked.Add(life / 6))):
		}
		asked = time.Now()
		ctx, cancel := context.WithTimeout(l.renewals, life/4)
		err := l.table.update(ctx, at, l.renew)
		cancel()
		if _, gone := errors.AsType[*LostError](err); gone {
			l.lose(time.Now()) // An apply goes on, and takes its lease back once a repair has ended.
		} else if err == nil {
			deadline.Stop()
			deadline = watch(asked)
		}
	}
}

func (l *Lease) renew(lock *Lock, now time.Time) error {
	if lock.Lease == nil && l.owns(lock.Interrupted) {
		lock.Lease, lock.Interrupted = lock.Interrupted, nil // The store could not be reached, and the apply is still running.
	}
	if !l.owns(lock.Lease) {
		return &LostError{}
	}
	lock.Lease.Expires = l.expiry(now)
	return nil
}

func (l *Lease) owns(run *Run) bool { return run != nil && run.Token == l.run.Token }

func (l *Lease) lose(killAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.applying {
		l.cancel(&LostError{killAt: killAt})
	}
}

// Context is for the work under the lease. It ends with a *LostError when the lease is lost, unless an apply has begun.
func (l *Lease) Context() context.Context { return l.ctx }

// Token names this lease and no other.
func (l *Lease) Token() string { return l.run.Token }

// Overwrites returns the other pull requests whose unmerged work an apply under this lease would undo.
func (l *Lease) Overwrites() map[Key]Owner {
	others := map[Key]Owner{}
	for _, lock := range slices.Concat(l.Found, l.cover.twin) {
		if other := lock.UnmergedApply; other != nil && !other.is(l.run.Owner) {
			others[lock.Key] = *other
		}
	}
	return others
}

// BeginApply runs just before an apply, and can still cancel it. From here on, the lease's expiry means "interrupted".
func (l *Lease) BeginApply() error {
	known := l.Overwrites()
	for _, at := range l.items {
		err := l.table.update(l.ctx, at, func(lock *Lock, now time.Time) error {
			if err := l.renew(lock, now); err != nil {
				return err
			}
			if held := lock.blocks(l.run.Owner); held != nil {
				return held
			}
			if l.run.Pull != 0 && lock.Claim == nil {
				return ErrUnclaimed
			}
			if other := lock.UnmergedApply; other != nil && !other.is(l.run.Owner) && known[lock.Key] != *other {
				return fmt.Errorf("%s gave up what it had applied here while this run was planning: give the command again", other)
			}
			if !lock.Lease.Applying {
				l.before[at] = applyFields{claimApplied: lock.Claim != nil && lock.Claim.Applied, unmerged: lock.UnmergedApply, state: lock.AppliedTo}
			}
			lock.Lease.Applying = true
			applyFields{claimApplied: true, state: l.cover.state}.writeTo(lock)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := l.takeOver(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applying = l.ctx.Err() == nil
	return context.Cause(l.ctx)
}

func (a applyFields) writeTo(lock *Lock) {
	lock.UnmergedApply, lock.AppliedTo = a.unmerged, a.state
	if lock.Claim != nil {
		lock.Claim.Applied = a.claimApplied
	}
}

// ClearInterrupted ends the block of an interrupted apply, once its state has been repaired.
func (l *Lease) ClearInterrupted(ctx context.Context, token string) error {
	for _, at := range l.items {
		err := l.table.update(ctx, at, func(lock *Lock, _ time.Time) error {
			if lock.Interrupted != nil && lock.Interrupted.Token == token {
				lock.Interrupted = nil
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close gives the lease back, once the child has exited.
func (l *Lease) Close() error {
	return l.end(func(at Address, lock *Lock) {
		neverStarted := l.owns(lock.Lease) && lock.Lease.Applying && !l.applying
		if neverStarted {
			l.before[at].writeTo(lock)
		}
		if l.owns(lock.Interrupted) {
			lock.Interrupted = nil
		}
	})
}

// Abandon ends an apply whose state is in doubt, and leaves the keys blocked as a crash would.
// stateKept says that the table has the state, so that every refusal can name the way to restore it.
func (l *Lease) Abandon(stateKept bool) error {
	return l.end(func(_ Address, lock *Lock) {
		if l.owns(lock.Lease) {
			lock.Interrupted = lock.Lease
		}
		if l.owns(lock.Interrupted) {
			lock.Interrupted.StateKept = stateKept
		}
	})
}

func (l *Lease) end(change func(Address, *Lock)) error {
	l.stopRenewals()
	l.renewing.Wait()
	defer l.cancel(nil)
	var failures []error
	for _, at := range l.items {
		failures = append(failures, l.table.update(context.WithoutCancel(l.ctx), at, func(lock *Lock, _ time.Time) error {
			change(at, lock)
			if l.owns(lock.Lease) {
				lock.Lease = nil
			}
			return nil
		}))
	}
	l.items = nil
	return errors.Join(failures...)
}
