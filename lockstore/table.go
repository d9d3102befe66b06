package lockstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Timings govern leases.
type Timings struct {
	// Life is how long a lease lasts without renewal. The renewal and stopping times are fractions of it.
	Life time.Duration
	// Wait is how long a run waits for another's lease.
	Wait time.Duration
}

// DefaultTimings free a killed plan within a minute, and wait long enough for most applies.
func DefaultTimings() Timings { return Timings{Life: time.Minute, Wait: 30 * time.Minute} }

// Table is one repository's part of a store.
type Table struct {
	Store      Store
	Repository string
	Timings    Timings
	// Ended, if set, reports whether an apply recorded its end although its lease was never given back.
	Ended func(ctx context.Context, key Key, apply Run) (bool, error)
}

func (t *Table) address(key Key) Address { return Address{Partition: t.Repository, Name: key.String()} }

// List returns every stored lock in the order of keys, those that hold only an unmerged apply too.
func (t *Table) List(ctx context.Context) ([]Lock, error) {
	items, err := t.Store.List(ctx, Address{Partition: t.Repository})
	if err != nil {
		return nil, err
	}
	locks := make([]Lock, len(items))
	for i, item := range items {
		if locks[i], err = t.decode(ctx, item); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// Look returns the locks of some keys, at a cost that does not depend on how many others there are.
func (t *Table) Look(ctx context.Context, keys []Key) ([]Lock, error) {
	locks := make([]Lock, len(keys))
	for i, key := range keys {
		item, err := t.Store.Get(ctx, t.address(key))
		if err != nil {
			return nil, err
		}
		item.Address = t.address(key)
		if locks[i], err = t.decode(ctx, item); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// decode leaves out an interrupted apply that is known to have ended.
func (t *Table) decode(ctx context.Context, item Item) (Lock, error) {
	lock, err := decodeLock(item)
	if err != nil || lock.Interrupted == nil || t.Ended == nil {
		return lock, err
	}
	ended, err := t.Ended(ctx, lock.Key, *lock.Interrupted)
	if ended {
		lock.Interrupted = nil
	}
	return lock, err
}

type versioned struct {
	Format int `json:"format"`
}

// formatOf reads the one field that every version of every record has.
func formatOf(item Item) (int, error) {
	var version versioned
	if err := json.Unmarshal(item.Data, &version); err != nil || version.Format < 1 {
		return 0, damaged(item)
	}
	return version.Format, nil
}

func damaged(item Item) error {
	return fmt.Errorf("the lock table's item %q of %q is not a furrow record: repair or delete it", item.Name, item.Partition)
}

func decodeLock(item Item) (Lock, error) {
	lock := Lock{Format: firstFormat}
	if parts := strings.Split(item.Name, "#"); len(parts) >= 3 {
		last := len(parts) - 1
		lock.Key = Key{Dir: strings.Join(parts[:last-1], "#"), Workspace: parts[last-1], Backend: parts[last]}
	}
	if item.Revision == "" {
		return lock, nil
	}
	var err error
	lock.Format, err = formatOf(item)
	if err != nil || lock.Format > Format {
		return lock, err
	}
	if json.Unmarshal(item.Data, &lock) != nil {
		return lock, damaged(item)
	}
	lock.expire(item.ReadAt)
	return lock, nil
}

// rewrite is the one way to write: read, decide, and write if nobody else has. No data means no item.
// A write whose reply is lost can look like a conflict, so decide must be safe to run on its own result.
func (t *Table) rewrite(ctx context.Context, at Address, expires time.Time, decide func(Item) ([]byte, error)) error {
	return t.Retry(ctx, func() error {
		item, err := t.Store.Get(ctx, at)
		if err != nil {
			return err
		}
		item.Address = at
		data, err := decide(item)
		switch {
		case err != nil:
			return err
		case bytes.Equal(data, item.Data):
			return nil
		case data == nil:
			return t.Store.Delete(ctx, at, item.Revision)
		}
		return t.Store.Put(ctx, Item{Address: at, Revision: rand.Text(), Data: data, Expires: expires}, item.Revision)
	})
}

// Retry repeats try for as long as it meets ErrConflict, with ever longer pauses.
func (t *Table) Retry(ctx context.Context, try func() error) error {
	for longest := 10 * time.Millisecond; ; longest = min(2*longest, time.Second) {
		if err := try(); !errors.Is(err, ErrConflict) {
			return err
		}
		// The clock's last digits serve as a random number, which a simulation can repeat.
		if err := pause(ctx, time.Duration(time.Now().UnixNano())%longest); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}

// keepPullLease removes the item of a pull request's own lease, if the last job to hold it was killed.
const keepPullLease = 24 * time.Hour

// update changes one lock. now is the store's time.
func (t *Table) update(ctx context.Context, at Address, change func(lock *Lock, now time.Time) error) error {
	var expires time.Time
	if at.Partition != t.Repository {
		expires = time.Now().Add(keepPullLease)
	}
	return t.rewrite(ctx, at, expires, func(item Item) ([]byte, error) {
		lock, err := t.decode(ctx, item)
		if err != nil {
			return nil, err
		}
		if lock.Format > Format {
			return nil, lock.blocks(Owner{})
		}
		wasGuarded := lock.guarded()
		if err := change(&lock, item.ReadAt.UTC()); err != nil {
			return nil, err
		}
		switch {
		case lock.empty():
			return nil, nil
		case !lock.guarded():
			lock.Format = firstFormat
		case !wasGuarded: // What the first format itself wrote stays readable to it.
			lock.Format = Format
		}
		return json.Marshal(lock)
	})
}

// await repeats try while another run's lease is in its way, up to the time limit. It tells waiting once.
func (t *Table) await(ctx context.Context, waiting func(*HeldError), try func() error) error {
	limit := time.Now().Add(t.Timings.Wait)
	for length := t.Timings.Life / 600; ; length = min(2*length, t.Timings.Life/20) {
		err := try()
		held, ok := errors.AsType[*HeldError](err)
		if !ok || held.Reason != Running || !time.Now().Before(limit) {
			return err
		}
		if waiting != nil {
			waiting(held)
			waiting = nil
		}
		if err := pause(ctx, length); err != nil {
			return err
		}
	}
}
