package pull

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/furrow-ci/furrow/projects"
)

// ErrOutdated ends a job whose commit is no longer the pull request's head.
var ErrOutdated = errors.New("the pull request has a newer commit, so this job stops")

// Event is something that happened. Each changes at most one item.
type Event interface {
	// Item is the stored item that it may change. The driver reads that item, and then the head, just before the step.
	Item() Item
	step(State) ([]Write, error)
}

// Item names a stored item.
type Item struct {
	Kind ItemKind
	// Project is set for a ProjectItem.
	Project ID
}

// ItemKind is a part of State.
type ItemKind int

// The kinds of item.
const (
	HeadItem ItemKind = iota
	RosterItem
	PublishedItem
	ProjectItem
)

// Write is an effect of a step: a Head, Roster, Published or Project to store, or one of the four below.
// The driver carries them out in order, and stops at the first that fails.
type Write interface{ write() }

// Retract sets furrow/apply to pending, unless it is known to be. It stands before a write that would make green false.
// It stands after that write too, for a job that turned the status green in between.
type Retract struct{ Revision }

// Confirm asks the forge whether this is still the pull request's revision.
type Confirm struct{ Revision }

// Fence reads the head again. Either it shows a newer revision, or that revision's job will see the write before it.
type Fence struct{ Revision }

// Discard deletes a plan file that no record names any more.
type Discard struct{ SavedPlan }

func (Head) write()      {}
func (Roster) write()    {}
func (Published) write() {}
func (Project) write()   {}
func (Retract) write()   {}
func (Confirm) write()   {}
func (Fence) write()     {}
func (Discard) write()   {}

// Blank is a state for a run that is kept in memory.
func Blank(revision Revision, salt string) State {
	return State{}.With(Head{Revision: revision, Salt: salt, Pushes: 1})
}

// Step is the only writer. An illegal move is an error, and one that comes too late has no writes.
func (s State) Step(event Event) (State, []Write, error) {
	writes, err := event.step(s)
	if err != nil {
		return s, nil, err
	}
	return s.With(writes...), writes, nil
}

// With returns the state with these items in place of its own. The driver also uses it for what it reads.
func (s State) With(writes ...Write) State {
	for _, write := range writes {
		switch item := write.(type) {
		case Head:
			s.Head = item
		case Published:
			s.Published = item
		case Roster:
			s.setRoster(item)
		case Project:
			s.setProject(&item)
		}
	}
	return s
}

// cloned is never nil.
func cloned[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

func (s *State) setProject(p *Project) {
	id := p.Member.ID
	s.projects = s.projects.with(id, p)
	for _, reader := range p.readers() {
		s.upstreams = listing(s.upstreams, reader, id)
	}
	if p.Result.State != "" {
		s.atState = listing(s.atState, p.Result.State, id)
	}
}

func (s *State) setRoster(roster Roster) {
	s.Roster = roster
	s.members = make(map[ID]Member, len(roster.Members))
	s.added, s.removed = nil, nil
	for _, member := range roster.Members {
		s.members[member.ID] = member
		switch member.Change {
		case projects.Added:
			s.added = append(s.added, member.ID)
		case projects.Removed:
			s.removed = append(s.removed, member.ID)
		}
	}
}

func (p Project) readers() []ID {
	return slices.AppendSeq(slices.Collect(maps.Keys(p.Result.Readers)), maps.Keys(p.Disturbed))
}

func retracting(revision Revision, write Write) []Write {
	return []Write{Retract{revision}, write, Retract{revision}}
}

// Commanded numbers a command, and moves the head to its revision. From then on, jobs for other revisions write nothing.
type Commanded struct {
	Revision
	// Salt is used if the pull request has none yet.
	Salt string
}

// Item implements Event.
func (Commanded) Item() Item { return Item{Kind: HeadItem} }

func (e Commanded) step(s State) ([]Write, error) {
	head := s.Head
	head.Commands++
	head.Ended = false
	if head.Salt == "" {
		head.Salt = e.Salt
	}
	if head.Revision == e.Revision {
		return []Write{head}, nil
	}
	head.Revision = e.Revision
	head.Pushes++
	if s.Head.Revision == (Revision{}) {
		return []Write{head}, nil
	}
	// The forge is asked between the read and the write, so an older job can never take the head from a newer.
	return []Write{Confirm{e.Revision}, head}, nil
}

// Ended is a closed or merged pull request whose work is over. The zero value takes that back.
type Ended struct {
	Released bool
	// MergeRun is set by the run that did the work of the merge.
	MergeRun string
}

// Item implements Event.
func (Ended) Item() Item { return Item{Kind: HeadItem} }

func (e Ended) step(s State) ([]Write, error) {
	head := s.Head
	head.Ended, head.MergeRun, head.Dealt = e.Released, cmp.Or(e.MergeRun, head.MergeRun), nil
	if head.Ended == s.Head.Ended && head.MergeRun == s.Head.MergeRun && len(s.Head.Dealt) == 0 {
		return nil, nil
	}
	return []Write{head}, nil
}

// DealtOut is a merged pull request's command that leaves its work to the jobs of a run.
type DealtOut struct {
	Deal
	// MergeRun is as in Ended.
	MergeRun string
}

// Item implements Event.
func (DealtOut) Item() Item { return Item{Kind: HeadItem} }

func (e DealtOut) step(s State) ([]Write, error) {
	head := s.Head.without(e.Run)
	head.Ended, head.MergeRun, head.Dealt = false, cmp.Or(e.MergeRun, head.MergeRun), append(head.Dealt, e.Deal)
	return []Write{head}, nil
}

// Reported is the last job of such a run. With no Run it is an unlock, which gives up all of them.
type Reported struct{ Run string }

// Item implements Event.
func (Reported) Item() Item { return Item{Kind: HeadItem} }

func (e Reported) step(s State) ([]Write, error) {
	head := s.Head.without(e.Run)
	if e.Run == "" {
		head.Dealt = nil
	}
	if len(head.Dealt) == len(s.Head.Dealt) {
		return nil, nil
	}
	return []Write{head}, nil
}

func (h Head) without(run string) Head {
	h.Dealt = slices.DeleteFunc(slices.Clone(h.Dealt), func(deal Deal) bool { return deal.Run == run })
	return h
}
