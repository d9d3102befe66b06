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
// An apply reads the record, and then that key's lock. When it begins, it writes its own lock, and then the record if that has not changed.
// Of two applies, the second therefore sees the first's lock or loses the write.

// cover is what a lease has read of a state.
type cover struct {
	state  string
	record Record
	// twin has the other key's lock, if that still shows its apply to the state.
	twin []Lock
}

// lastApply is a state's record.
type lastApply struct {
	Key
	Token string `json:"token"`
}

// ErrStateTaken refuses an apply whose state another key has begun to apply since Cover.
var ErrStateTaken = errors.New("another project has begun an apply on the same state: give the command again")

// Cover extends the lease to the state at a location, ahead of BeginApply. It returns a *HeldError if another key's apply still holds that state.
func (l *Lease) Cover(state string) error {
	record, err := l.table.Read(l.ctx, l.table.At("state", fmt.Sprintf("%x", sha256.Sum256([]byte(state)))))
	l.cover = cover{state: state, record: record}
	if err != nil || record.JSON == nil {
		return err
	}
	var last lastApply
	if json.Unmarshal(record.JSON, &last) != nil {
		return damaged(Item{Address: record.Address})
	}
	if slices.Contains(l.items, l.table.address(last.Key)) {
		return nil
	}
	twin, err := l.table.Look(l.ctx, []Key{last.Key})
	if err != nil || twin[0].AppliedTo != state {
		return err
	}
	l.cover.twin = twin
	if held := twin[0].holdsState(l.run.Owner); held != nil {
		held.Twin = true
		return held
	}
	return nil
}

// holdsState says why the lock's last apply keeps owner from its state. A claim under which nothing was applied may be for another state.
func (l *Lock) holdsState(owner Owner) *HeldError {
	switch {
	case l.Interrupted != nil:
		return l.interruption()
	case l.Lease != nil && l.Lease.Applying:
		return &HeldError{Key: l.Key, Reason: Running, Holder: l.Lease.Owner, Since: l.Lease.Since}
	case l.Claim != nil && l.Claim.Applied:
		return l.blocks(owner)
	}
	return nil
}

// takeOver makes the lease's first key the last to apply its state, and ends another's unmerged apply under the key before it.
func (l *Lease) takeOver() error {
	if l.cover.state == "" {
		return nil
	}
	own, err := json.Marshal(lastApply{l.Found[0].Key, l.run.Token})
	if err != nil {
		return err
	}
	err = l.table.Update(l.ctx, l.cover.record.Address, func(record *Record) error {
		replyWasLost := slices.Equal(record.JSON, own)
		if record.Revision != l.cover.record.Revision && !replyWasLost {
			return ErrStateTaken
		}
		record.Format, record.JSON = RecordFormat, own
		return nil
	})
	if err != nil || len(l.cover.twin) == 0 {
		return err
	}
	key := l.cover.twin[0].Key
	overwritten, exists := l.Overwrites()[key]
	if !exists {
		return nil
	}
	return l.table.update(l.ctx, l.table.address(key), func(lock *Lock, _ time.Time) error {
		if lock.hasUnmergedApplyOf(overwritten) {
			lock.UnmergedApply = nil
		}
		return nil
	})
}
