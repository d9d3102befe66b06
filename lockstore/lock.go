package lockstore

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The formats of a lock have the same fields. A furrow that knows only the first counts a lock of the second as held.
const (
	firstFormat = 1
	// Format is the newest that this build reads. A lock has it only while it is guarded.
	Format = 2
)

// Key names what a lock protects, within a repository.
type Key struct {
	Dir       string `json:"dir"`
	Workspace string `json:"workspace"`
	// Backend tells apart the states that one folder reaches through different backend settings.
	Backend string `json:"backend,omitempty"`
}

// String is the name of the key's item. A workspace holds no "#", so no two keys share one.
// Bytes that are not UTF-8 are replaced as JSON replaces them, so that a stored key equals the one asked for.
func (k Key) String() string { return string([]rune(k.Dir + "#" + k.Workspace + "#" + k.Backend)) }

func compareKeys(a, b Key) int { return strings.Compare(a.String(), b.String()) }

// Owner is a pull request, or with no Pull a person at a laptop.
type Owner struct {
	Pull int    `json:"pull,omitempty"`
	URL  string `json:"url,omitempty"`
	// Who is the pull request's author, or user@host.
	Who string `json:"who,omitempty"`
}

func (o Owner) is(other Owner) bool {
	return o.Pull == other.Pull && (o.Pull != 0 || o.Who == other.Who)
}

func (o Owner) String() string {
	if o.Pull == 0 {
		return o.Who
	}
	return fmt.Sprintf("#%d", o.Pull)
}

// Claim reserves a project for a pull request, with no live process.
type Claim struct {
	Owner
	Since time.Time `json:"since"`
	// State is where the project's state lives, if that is known. Two folders can name one.
	State string `json:"state,omitempty"`
	// Applied is true once an apply has started under the claim.
	Applied bool `json:"applied,omitempty"`
}

// Run is a lease as the table stores it.
type Run struct {
	Owner
	Token string `json:"token"`
	// Job leads to the log of the job that holds the lease.
	Job      string    `json:"job,omitempty"`
	Applying bool      `json:"applying,omitempty"`
	Since    time.Time `json:"since"`
	Expires  time.Time `json:"expires"`
	// StateKept is true for an interrupted apply whose state is kept in the table.
	StateKept bool `json:"state_kept,omitempty"`
}

// Lock is all that is stored about one key. One item holds it, so every rule is decided in one conditional write.
type Lock struct {
	Format int `json:"format"`
	Key
	Claim *Claim `json:"claim,omitempty"`
	Lease *Run   `json:"lease,omitempty"`
	// Interrupted is an apply that never reported its end. It blocks every run, its owner's too, since it may still be going on.
	Interrupted *Run `json:"interrupted,omitempty"`
	// UnmergedApply is a pull request that applied here and gave up its claim without merging.
	UnmergedApply *Owner `json:"mark,omitempty"`
	// AppliedTo is the location of the state that the last apply began on. It means nothing once the lock shows no trace of that apply.
	AppliedTo string `json:"applied_to,omitempty"`
	// Waiting are the pull requests to tell when the key comes free.
	Waiting []int `json:"waiting,omitempty"`
}

// expire ends a lease whose time has passed. Every read calls it, so no rule ever sees an expired lease.
func (l *Lock) expire(now time.Time) {
	if l.Lease == nil || now.Before(l.Lease.Expires) {
		return
	}
	if l.Lease.Applying {
		l.Interrupted = l.Lease
	}
	l.Lease = nil
}

// Held reports whether the lock stands in anybody's way.
func (l *Lock) Held() bool {
	return l.Format > Format || l.Claim != nil || l.Lease != nil || l.Interrupted != nil
}

// guarded reports whether the lock has something that a furrow of the first format would handle wrongly. It cannot take the green
// from a pull request whose records it cannot read, and it would forget that a state is kept.
func (l *Lock) guarded() bool {
	return l.UnmergedApply != nil || (l.Interrupted != nil && l.Interrupted.StateKept)
}

func (l *Lock) empty() bool { return !l.Held() && l.UnmergedApply == nil && len(l.Waiting) == 0 }

// ClaimedBy reports whether that pull request has the claim.
func (l *Lock) ClaimedBy(pull int) bool { return l.Claim != nil && l.Claim.Pull == pull }

func (l *Lock) hasUnmergedApplyOf(owner Owner) bool {
	return l.UnmergedApply != nil && l.UnmergedApply.is(owner)
}

func (l *Lock) stopWaiting(pull int) {
	l.Waiting = slices.DeleteFunc(l.Waiting, func(waiting int) bool { return waiting == pull })
}

func (l *Lock) interruption() *HeldError {
	run := l.Interrupted
	return &HeldError{Key: l.Key, Reason: Interrupted, Holder: run.Owner, Since: run.Since, StateKept: run.StateKept}
}

// blocks says why owner may not claim the key, however long it waits. A live lease is no such reason.
func (l *Lock) blocks(owner Owner) *HeldError {
	switch {
	case l.Format > Format:
		return &HeldError{Key: l.Key, Reason: Newer}
	case l.Interrupted != nil && !l.Interrupted.is(owner):
		return l.interruption()
	case l.Claim != nil && !l.Claim.is(owner):
		return &HeldError{Key: l.Key, Reason: Claimed, Holder: l.Claim.Owner, Since: l.Claim.Since}
	}
	return nil
}

// blocksRun says why the request may not have a lease, however long it waits.
func (l *Lock) blocksRun(request LeaseRequest) *HeldError {
	held := l.blocks(request.Owner)
	switch {
	case held != nil && held.Reason == Newer:
		return held
	case request.Purpose == Repairing:
		return nil
	case l.Interrupted != nil:
		return l.interruption()
	case request.Purpose == Looking:
		return nil
	}
	return held
}

// Reason is why a key cannot be had.
type Reason int

// The reasons.
const (
	Claimed Reason = iota
	Running
	Interrupted
	Newer
	// SameState is another key's claim on the same state.
	SameState
	// Needed is a free key that the holder of another needs too.
	Needed
)

// HeldError says who holds a key, and why it cannot be had.
type HeldError struct {
	Key    Key
	Reason Reason
	Holder Owner
	Since  time.Time
	// StateKept is as in Run.
	StateKept bool
	// Twin is true if Key is not the project's own, but the last to apply its state.
	Twin bool
}

func (e *HeldError) Error() string {
	if !e.Twin {
		return e.why()
	}
	text := fmt.Sprintf("its state was last applied from `%s`, which is locked: %s", e.Key.Dir, e.why())
	switch {
	case e.Reason != Interrupted:
		return text
	case e.Holder.Pull != 0:
		return fmt.Sprintf("%s, as a comment on %s", text, e.Holder)
	}
	return text + ", for that folder"
}

func (e *HeldError) why() string {
	if e.StateKept {
		return fmt.Sprintf("an apply of %s could not save its state, so furrow has kept the state: "+
			"push it with `furrow state restore`, as furrow's reply to that apply says", e.Holder)
	}
	switch e.Reason {
	case Running:
		return fmt.Sprintf("a run of %s is still working on it: try again when that has ended", e.Holder)
	case Interrupted:
		return fmt.Sprintf("an apply of %s was interrupted, or has lost the lock table: "+
			"make sure that its job has ended, check the state, then free it with `furrow unlock --force`", e.Holder)
	case SameState:
		return fmt.Sprintf("%s holds the same state under another project: wait until that pull request has ended, "+
			"or, if this project is a copy, give it a backend key of its own", e.Holder)
	case Needed:
		return fmt.Sprintf("%s needs it too and holds another project of this change, so it goes first", e.Holder)
	case Newer:
		return "its lock was written by a newer furrow and counts as held: upgrade furrow"
	default:
		return fmt.Sprintf("%s holds it until that pull request is merged or closed, or somebody comments `furrow unlock` there", e.Holder)
	}
}
