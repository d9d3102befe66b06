package lockstore

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// One state can be reached under two keys, as when a folder is renamed. So each state has a record of the key that last began an apply on it.
// An apply under another key takes that key's lease too, and moves the record while it has both.

// cover is a lease's hold on a state.
type cover struct {
	// record is as it was read.
	record Record
	// twin is the lease on the key that the record names, or nil if there is no other.
	twin *Lease
	// current is true if the record names one of the lease's own keys.
	current bool
}

// ErrStateTaken refuses an apply whose state another key has begun to apply since Cover.
var ErrStateTaken = errors.New("another project has begun an apply on the same state: give the command again")

// Cover extends the lease to the state at a location, ahead of BeginApply. It returns a *HeldError if the key that last applied there is held.
func (l *Lease) Cover(location string) error {
	record, err := l.table.Read(l.ctx, l.table.At("state", fmt.Sprintf("%x", sha256.Sum256([]byte(location)))))
	if err != nil {
		return err
	}
	l.cover = &cover{record: record}
	if record.JSON == nil {
		return nil
	}
	var last Key
	if json.Unmarshal(record.JSON, &last) != nil {
		return damaged(Item{Address: record.Address})
	}
	if slices.Contains(l.items, l.table.address(last)) {
		l.cover.current = true
		return nil
	}
	// It does not wait, since it has a key already and another run may be waiting for that.
	l.cover.twin, err = l.table.Lease(l.ctx, LeaseRequest{Owner: l.run.Owner, Job: l.run.Job, Keys: []Key{last}, AtOnce: true})
	if held, isHeld := errors.AsType[*HeldError](err); isHeld {
		held.Twin = true
	}
	return err
}

// takeOver makes the state that of the lease's first key.
func (l *Lease) takeOver() error {
	c := l.cover
	if c == nil || c.current {
		return nil
	}
	if c.twin != nil {
		if err := c.twin.endUnmergedApply(); err != nil {
			return err
		}
	}
	key, err := json.Marshal(l.Found[0].Key)
	if err != nil {
		return err
	}
	return l.table.Update(l.ctx, c.record.Address, func(record *Record) error {
		ownWrite := slices.Equal(record.JSON, key) // Its reply was lost.
		if record.Revision != c.record.Revision && !ownWrite {
			return ErrStateTaken
		}
		record.Format, record.JSON = RecordFormat, key
		return nil
	})
}

// endUnmergedApply is what BeginApply does to a twin.
func (l *Lease) endUnmergedApply() error {
	return l.table.update(l.ctx, l.items[0], func(lock *Lock, now time.Time) error {
		if err := l.mayApply(lock, now); err != nil {
			return err
		}
		if !lock.hasUnmergedApplyOf(l.run.Owner) {
			lock.UnmergedApply = nil
		}
		return nil
	})
}
