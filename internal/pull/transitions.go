package pull

import (
	"errors"
	"maps"
)

var (
	// ErrApplying refuses to skip a project whose apply has begun.
	ErrApplying = errors.New("its apply has begun")
	// ErrSuperseded stops an apply whose project was skipped, applied or planned anew at the last moment.
	ErrSuperseded = errors.New("it was skipped or planned again just before the apply, so nothing was applied")
)

func projectItem(id ID) Item { return Item{Kind: ProjectItem, Project: id} }

// Concluded is a plan that came to its end, or that could not start.
type Concluded struct {
	Command Command
	Member  Member
	Result  Result
	// Leased is true under the project's lease. An apply that the item still shows is then known to be over.
	Leased bool
	// Unreported is true for the failure of a job that stored no result. It replaces nothing that the job did record.
	Unreported bool
	// Fulfilled is the ID of a preview, if this is its real plan and fulfils it.
	Fulfilled string
}

// Item implements Event.
func (e Concluded) Item() Item { return projectItem(e.Member.ID) }

func (e Concluded) step(s State) ([]Write, error) {
	c, before := e.Command, s.Project(e.Member.ID)
	if s.Head.Revision != c.Revision {
		return nil, ErrOutdated
	}
	previous := before.Result
	current := previous.Revision == c.Revision
	// An apply holds the lease, so what it finds is the latest. Only a person's skip can overtake it.
	late := previous.Command > c.Number && (c.Verb != VerbApply || !e.Leased)
	takesSkipBack := c.Verb == VerbPlan && !c.Selector.Empty() && c.chose(e.Member.ID) && previous.Command <= c.Number
	staysSkipped := previous.Phase == Skipped && !takesSkipBack
	stillApplying := previous.Phase == Applying && !e.Leased
	recorded := e.Unreported && previous.Run == c.Run
	standsAsItIs := current && (late || staysSkipped || recorded)
	if stillApplying || standsAsItIs {
		return nil, nil
	}
	result, p := e.Result, before
	if previous.Phase == Applying {
		p.disturb(previous.Readers, "")
		result.Alerts = append([]Cause{{Kind: WasInterrupted}}, result.Alerts...)
	}
	fulfils := previous.Plan != nil && previous.Plan.ID == e.Fulfilled
	if fulfils && current && result.Phase == NoChanges {
		p.disturb(previous.Readers, e.Fulfilled) // The previews that were made on this one still hold.
	}
	if fulfils && result.Plan != nil && result.State == previous.State {
		p.Plans.Sum = PlanSum(*result.Plan, result.State) // The lineage goes on, and so do the preview's approvals.
	}
	if current && previous.Phase == Applied && result.Phase == NoChanges {
		// Finding nothing left to do does not hide that the work was done here.
		result.Phase, result.Detail, result.Lease = Applied, previous.Detail, previous.Lease
	}
	p.set(s, c, e.Member, result)
	p.follow(s.Head.Salt)
	// A job of the first run can be run again. What it finds then is not what early approvers expected.
	firstAtCommit := !current || previous.KeptFrom != ""
	if c.First && firstAtCommit {
		p.expect(c, s.Published)
	}
	return replacing(before, p), nil
}

// set stores result as the project's, and stamps it with the command.
func (p *Project) set(s State, c Command, member Member, result Result) {
	previous := p.Result
	result.Revision, result.Command, result.Run = c.Revision, c.Number, c.Run
	if previous.Revision == c.Revision {
		result.Command = max(c.Number, previous.Command)
	} else {
		p.Before = previous.ChangeSet
	}
	switch {
	case s.Head.Pushes < 2 || result.ChangeSet == "":
	case p.Before == "":
		result.Since = SinceNew
	case p.Before == result.ChangeSet:
		result.Since = SinceSame
	default:
		result.Since = SinceChanged
	}
	if member.Basis == Undo {
		p.Undone = 0
		if result.Phase.Finished() {
			p.Undone = result.Command
		}
	}
	p.Member, p.Result = member, result
}

// disturb counts an apply, and voids its readers' results. plan is the ID of the plan whose outputs came true, if any.
func (p *Project) disturb(readers map[ID]Member, plan string) {
	p.Generation++
	if len(readers) > 0 {
		p.Disturbed = cloned(p.Disturbed)
	}
	for id, reader := range readers {
		p.Disturbed[id] = Disturbance{Reader: reader, Generation: p.Generation, Plan: plan}
	}
}

func joined(readers, more map[ID]Member) map[ID]Member {
	if len(readers) == 0 {
		return more
	}
	readers = maps.Clone(readers)
	maps.Copy(readers, more)
	return readers
}

// replacing writes a project's item. It retracts the status if work is open again, and discards a plan file that is left over.
func replacing(before, after Project) []Write {
	writes := []Write{after}
	reopens := before.Result.Phase.Finished() && !after.Result.Phase.Finished()
	if reopens && before.Result.Revision == after.Result.Revision {
		writes = retracting(after.Result.Revision, after)
	}
	if saved := before.Result.Saved(); saved != nil && !after.Result.Names(*saved) {
		writes = append(writes, Discard{*saved})
	}
	return writes
}

// Saved returns the result's plan file, or nil.
func (r Result) Saved() *SavedPlan {
	if r.Plan == nil {
		return nil
	}
	return r.Plan.Saved
}

// Names reports whether the plan file is the result's.
func (r Result) Names(saved SavedPlan) bool { return r.Saved() != nil && *r.Saved() == saved }

// Kept carries a result over a push that changed nothing for it.
type Kept struct {
	Command Command
	Member  Member
	// Result is the one that Keeps was asked about.
	Result Result
}

// Item implements Event.
func (e Kept) Item() Item { return projectItem(e.Member.ID) }

func (e Kept) step(s State) ([]Write, error) {
	if s.Head.Revision != e.Command.Revision {
		return nil, ErrOutdated
	}
	p := s.Project(e.Member.ID)
	if !sameResult(p.Result, e.Result) {
		return nil, nil
	}
	result := p.Result
	if result.KeptFrom == "" {
		result.KeptFrom = result.Head
	}
	p.set(s, e.Command, e.Member, result)
	if e.Command.First {
		p.expect(e.Command, s.Published)
	}
	return []Write{p}, nil
}

func sameResult(a, b Result) bool {
	return a.Revision == b.Revision && a.Command == b.Command && a.Phase == b.Phase && a.At.Equal(b.At)
}

// SkipAsked finishes a project without applying it.
type SkipAsked struct {
	Command Command
	Member  Member
	// Seen is the stored result that the gates saw.
	Seen Result
}

// Item implements Event.
func (e SkipAsked) Item() Item { return projectItem(e.Member.ID) }

func (e SkipAsked) step(s State) ([]Write, error) {
	c, before := e.Command, s.Project(e.Member.ID)
	previous := before.Result
	finishedMeanwhile := previous.Revision == c.Revision && previous.Phase.Finished() && !sameResult(previous, e.Seen)
	switch {
	case s.Head.Revision != c.Revision:
		return nil, ErrOutdated
	case previous.Phase == Applying:
		return nil, ErrApplying
	case finishedMeanwhile:
		return nil, nil
	}
	p := before
	skipped := Result{Phase: Skipped, Cause: Cause{Kind: SkippedBy, Text: c.Actor}}
	skipped.State, skipped.Addresses, skipped.Objects = previous.State, previous.Addresses, previous.Objects
	p.set(s, c, e.Member, skipped)
	return replacing(before, p), nil
}

// ApplyBegan records, before the apply, all that must be known if the job dies in it.
type ApplyBegan struct {
	Command Command
	Member  Member
	// Plan is the ID of the reviewed plan, and Readers are those of the plan that is about to be applied.
	Plan    string
	Readers map[ID]Member
	Lease   string
	// Stray is true for a project that only the tree of its last apply has.
	Stray bool
}

// Item implements Event.
func (e ApplyBegan) Item() Item { return projectItem(e.Member.ID) }

func (e ApplyBegan) step(s State) ([]Write, error) {
	c, p := e.Command, s.Project(e.Member.ID)
	result := p.Result
	hasReviewedPlan := result.Revision == c.Revision && result.Plan != nil && result.Plan.ID == e.Plan
	switch {
	case s.Head.Revision != c.Revision:
		return nil, ErrOutdated
	case result.Phase == Applying && result.Lease == e.Lease:
		return []Write{Fence{c.Revision}}, nil // The reply to the write was lost.
	case result.Phase == Applying || !hasReviewedPlan:
		return nil, ErrSuperseded
	}
	start := Start{Head: c.Head, BaseCommit: c.BaseCommit, State: result.State}
	if e.Stray && p.Started != nil {
		start.Head, start.BaseCommit = p.Started.Head, p.Started.BaseCommit
	}
	earlierFromNothing := p.Started != nil && p.Started.FromNothing
	start.FromNothing = result.EmptyState || earlierFromNothing
	result.Phase, result.Cause, result.Alerts = Applying, Cause{}, nil
	result.Lease, result.Readers = e.Lease, joined(result.Readers, e.Readers)
	p.set(s, c, e.Member, result)
	start.Command = p.Result.Command
	p.Started, p.Undone = &start, 0
	return []Write{p, Fence{c.Revision}}, nil
}

// ApplyCancelled takes back an ApplyBegan after which the tool did not start.
type ApplyCancelled struct {
	Before Project
	Lease  string
}

// Item implements Event.
func (e ApplyCancelled) Item() Item { return projectItem(e.Before.Member.ID) }

func (e ApplyCancelled) step(s State) ([]Write, error) {
	if result := s.Project(e.Before.Member.ID).Result; result.Phase != Applying || result.Lease != e.Lease {
		return nil, nil
	}
	return []Write{e.Before}, nil
}

// ApplyEnded is recorded even if there is a newer commit, whose job must know what was disturbed.
type ApplyEnded struct {
	Command Command
	Member  Member
	Result  Result
	// Readers read outputs that the apply changed. AsPlanned is true if it changed them as its plan said.
	Readers   map[ID]Member
	AsPlanned bool
}

// Item implements Event.
func (e ApplyEnded) Item() Item { return projectItem(e.Member.ID) }

func (e ApplyEnded) step(s State) ([]Write, error) {
	before := s.Project(e.Member.ID)
	p, result := before, e.Result
	own, applying := before.Result.Lease == result.Lease, before.Result.Phase == Applying
	recordedAlready := own && !applying
	anotherHasBegun := !own && applying // That takes a forced unlock.
	if recordedAlready || anotherHasBegun {
		return nil, nil
	}
	if !own {
		// Whatever was planned after the forced unlock was planned on a state that was still changing.
		p.disturb(e.Readers, "")
		p.Result = Result{Revision: before.Result.Revision, Command: before.Result.Command}
		return replacing(before, p), nil
	}
	if e.AsPlanned && before.Result.Plan != nil {
		// An unknown output may have turned out as it was. Its readers' previews hold all the same.
		p.disturb(joined(before.Result.Readers, e.Readers), before.Result.Plan.ID)
	} else {
		p.disturb(e.Readers, "")
	}
	if result.Phase == Applied {
		p.Plans = Lineage{}
	}
	p.set(s, e.Command, e.Member, result)
	return replacing(before, p), nil
}

// AboutToBeOverwritten voids what a pull request has applied, before somebody else applies over it.
type AboutToBeOverwritten struct {
	ID ID
	// By is the other pull request, or a person at a laptop.
	By string
	// Forced is true for `unlock --force` on a laptop, which cannot set the status. The person is told to correct it.
	Forced bool
}

// Item implements Event.
func (e AboutToBeOverwritten) Item() Item { return projectItem(e.ID) }

func (e AboutToBeOverwritten) step(s State) ([]Write, error) {
	before := s.Project(e.ID)
	previous := before.Result
	recordsExpired := s.Head.Revision == (Revision{})
	switch {
	case recordsExpired, previous.Phase == Skipped, previous.Phase == Applying && e.Forced, before.Member.Name == "" && e.Forced:
		return nil, nil
	case !previous.Phase.Finished() && !e.Forced:
		return []Write{Retract{s.Head.Revision}}, nil
	}
	p := before
	p.Undone = 0
	p.Result = Result{Revision: previous.Revision, Command: previous.Command, Phase: Waiting, Cause: Cause{Kind: Overwritten, Text: e.By}}
	if e.Forced {
		return []Write{p}, nil
	}
	return retracting(s.Head.Revision, p), nil
}

// PlanFileDropped gives up a saved plan. The apply then plans again, and compares fingerprints.
type PlanFileDropped struct {
	ID    ID
	Saved SavedPlan
}

// Item implements Event.
func (e PlanFileDropped) Item() Item { return projectItem(e.ID) }

func (e PlanFileDropped) step(s State) ([]Write, error) {
	p := s.Project(e.ID)
	if !p.Result.Names(e.Saved) {
		return nil, nil
	}
	plan := *p.Result.Plan
	plan.Saved = nil
	p.Result.Plan = &plan
	return []Write{Discard{e.Saved}, p}, nil
}
