package lockstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Fate is what became of a pull request.
type Fate int

// The fates. A merged pull request that still has work to do counts as Open.
const (
	Open Fate = iota
	Closed
	Merged
)

// Request asks for claims.
type Request struct {
	Owner Owner
	Keys  []Key
	// States are where the keys' states live, for those that are known.
	States map[Key]string
	// Extra follows a request that has read all locks. It reads only its own keys, so it compares no states.
	Extra bool
	// LookOnly finds what is blocked and claims nothing.
	LookOnly bool
	// Fate asks the forge about another pull request, so that a lost close event costs nothing.
	Fate func(ctx context.Context, pull int) (Fate, error)
}

// Grant is the answer to a Request. If anything is blocked, nothing was newly claimed.
type Grant struct {
	Blocked map[Key]*HeldError
	// Freed are the keys that came free on the way, whose waiting pull requests should be told.
	Freed []Freed
}

// Claim takes all of the keys or none. It takes them in a fixed order, so one of two pull requests that race gets them all.
// On an error it has given back what it could.
func (t *Table) Claim(ctx context.Context, request Request) (Grant, error) {
	c := claimer{table: t, Request: request, fates: map[int]Fate{}}
	c.Keys = slices.Compact(slices.SortedFunc(slices.Values(request.Keys), compareKeys))
	for {
		if err := c.findBlocked(ctx); err != nil {
			return c.Grant, err
		}
		if len(c.Blocked) > 0 || c.LookOnly {
			return c.Grant, nil
		}
		taken, err := c.take(ctx)
		if err == nil {
			err = c.resumeApplied(ctx)
		}
		if err == nil {
			return c.Grant, nil
		}
		undoErr := c.giveBack(context.WithoutCancel(ctx), taken)
		if _, lostRace := errors.AsType[*HeldError](err); !lostRace {
			return c.Grant, err
		}
		if undoErr != nil {
			return c.Grant, undoErr
		}
	}
}

type claimer struct {
	table *Table
	Request
	Grant
	fates map[int]Fate
	// held are the keys that the pull request had when findBlocked last ran.
	held map[Key]bool
	// ownUnmerged are the taken keys that have the pull request's own unmerged apply.
	ownUnmerged []Key
}

// findBlocked finds the blocked keys and joins their queues.
func (c *claimer) findBlocked(ctx context.Context) error {
	locks, err := c.readLocks(ctx)
	if err != nil {
		return err
	}
	c.Blocked, c.held, c.ownUnmerged = map[Key]*HeldError{}, map[Key]bool{}, nil
	for _, lock := range locks {
		c.held[lock.Key] = lock.ClaimedBy(c.Owner.Pull)
		i, wanted := slices.BinarySearchFunc(c.Keys, lock.Key, compareKeys)
		if !wanted {
			continue
		}
		if err := c.releaseEnded(ctx, lock); err != nil {
			return err
		}
		if lock.blocks(c.Owner) != nil {
			if err := c.joinQueue(ctx, c.Keys[i]); err != nil {
				return err
			}
		}
	}
	if err := c.compareStates(ctx, locks); err != nil {
		return err
	}
	return c.breakDeadlock(ctx)
}

func (c *claimer) readLocks(ctx context.Context) ([]Lock, error) {
	if c.Extra {
		return c.table.Look(ctx, c.Keys)
	}
	return c.table.List(ctx)
}

// compareStates blocks a key whose state an open pull request has claimed under another key.
// Two that claim at the same moment both succeed, and Lease.Cover keeps their applies apart.
func (c *claimer) compareStates(ctx context.Context, locks []Lock) error {
	keys := map[string]Key{}
	for key, state := range c.States {
		keys[state] = key
	}
	for _, lock := range locks {
		claim := lock.Claim
		if claim == nil || claim.State == "" || claim.is(c.Owner) {
			continue
		}
		key, shared := keys[claim.State]
		if !shared || key == lock.Key || c.Blocked[key] != nil {
			continue
		}
		if err := c.releaseEnded(ctx, lock); err != nil {
			return err
		}
		if c.fates[claim.Pull] == Open {
			c.Blocked[key] = &HeldError{Key: key, Reason: SameState, Holder: claim.Owner, Since: claim.Since}
		}
	}
	return nil
}

// releaseEnded clears what an ended pull request left on the lock.
func (c *claimer) releaseEnded(ctx context.Context, lock Lock) error {
	var others []int
	if lock.Claim != nil {
		others = append(others, lock.Claim.Pull)
	}
	if lock.UnmergedApply != nil {
		others = append(others, lock.UnmergedApply.Pull)
	}
	for _, pull := range others {
		if pull == c.Owner.Pull || c.Fate == nil {
			continue
		}
		fate, known := c.fates[pull]
		if !known {
			var err error
			fate, err = c.Fate(ctx, pull)
			if err != nil {
				return err
			}
			c.fates[pull] = fate
		}
		if fate == Open {
			continue
		}
		freed, err := c.table.release(ctx, lock.Key, Release{Pull: pull, Landed: fate == Merged})
		if _, running := errors.AsType[*HeldError](err); err != nil && !running {
			return err
		}
		c.Freed = append(c.Freed, freed...)
	}
	return nil
}

// joinQueue records the key as blocked if it still is. The same write joins its queue, so no release can be missed.
func (c *claimer) joinQueue(ctx context.Context, key Key) error {
	var held *HeldError
	err := c.table.update(ctx, c.table.address(key), func(lock *Lock, _ time.Time) error {
		held = lock.blocks(c.Owner)
		if held != nil && c.Owner.Pull != 0 && !slices.Contains(lock.Waiting, c.Owner.Pull) {
			lock.Waiting = append(lock.Waiting, c.Owner.Pull)
		}
		return nil
	})
	if newer, ok := errors.AsType[*HeldError](err); ok {
		held, err = newer, nil
	}
	if held != nil {
		c.Blocked[key] = held
	}
	return err
}

// breakDeadlock handles pull requests that wait for each other in a circle. The one that notices gives up its unapplied claims.
// Each reads the table after it has joined the queues, so at least one of them notices.
func (c *claimer) breakDeadlock(ctx context.Context) error {
	if len(c.Blocked) == 0 || c.Extra {
		return nil
	}
	locks, err := c.table.List(ctx)
	if err != nil {
		return err
	}
	var own []Key
	for _, lock := range locks {
		if lock.ClaimedBy(c.Owner.Pull) {
			own = append(own, lock.Key)
		}
	}
	// waiters are this pull request and all who wait for it, directly or through others.
	waiters := []int{c.Owner.Pull}
	for i := 0; i < len(waiters); i++ {
		for _, lock := range locks {
			for _, pull := range lock.Waiting {
				if lock.ClaimedBy(waiters[i]) && !slices.Contains(waiters, pull) {
					waiters = append(waiters, pull)
				}
			}
		}
	}
	for _, held := range c.Blocked {
		if slices.Contains(waiters, held.Holder.Pull) {
			return c.giveBack(ctx, own)
		}
	}
	return nil
}

// take claims the keys in order, and returns those that it may have newly written.
func (c *claimer) take(ctx context.Context) ([]Key, error) {
	var taken []Key
	for _, key := range c.Keys {
		if !c.held[key] {
			taken = append(taken, key)
		}
		err := c.table.update(ctx, c.table.address(key), func(lock *Lock, now time.Time) error {
			if held := lock.blocks(c.Owner); held != nil {
				return held
			}
			if lock.Claim == nil {
				lock.Claim = &Claim{Owner: c.Owner, Since: now}
			}
			lock.Claim.State = cmp.Or(c.States[key], lock.Claim.State)
			if lock.hasUnmergedApplyOf(c.Owner) {
				c.ownUnmerged = append(c.ownUnmerged, key)
			}
			lock.stopWaiting(c.Owner.Pull)
			return nil
		})
		if err != nil {
			return taken, err
		}
	}
	return taken, nil
}

// resumeApplied turns the pull request's own unmerged applies back into applied claims. It waits until every key is taken,
// since an applied claim is never given back.
func (c *claimer) resumeApplied(ctx context.Context) error {
	for _, key := range c.ownUnmerged {
		err := c.table.update(ctx, c.table.address(key), func(lock *Lock, _ time.Time) error {
			if lock.ClaimedBy(c.Owner.Pull) && lock.hasUnmergedApplyOf(c.Owner) {
				lock.Claim.Applied, lock.UnmergedApply = true, nil
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *claimer) giveBack(ctx context.Context, keys []Key) error {
	for _, key := range slices.Backward(keys) {
		freed, err := c.table.release(ctx, key, Release{Pull: c.Owner.Pull, KeepApplied: true})
		if _, held := errors.AsType[*HeldError](err); err != nil && !held {
			return err
		}
		c.Freed = append(c.Freed, freed...)
	}
	return nil
}
