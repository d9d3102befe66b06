package pull

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/projects"
)

// started has the projects where an apply began from this pull request, under either identity, and is not undone.
func (s State) started() map[ID]bool {
	started := map[ID]bool{}
	for stored := range s.projects.keys() {
		p := s.projects.get(stored)
		for _, id := range p.Member.IDs() {
			if p.Started != nil && p.Started.Command > s.Project(id).Undone {
				started[id] = true
			}
		}
	}
	return started
}

// Started returns the projects that were applied from the pull request, except those that an earlier commit has undone.
// Detection looks for them in older commits if neither tree has them. To a partial job, which generates only some stacks,
// the others' units are missing too, so it gets only those that it is to undo.
func (s State) Started(c Command, partial bool) []Project {
	v, renamed := s.view(), s.renamed()
	return slices.DeleteFunc(s.Projects(), func(p Project) bool {
		if p.Started == nil || renamed[p.Member.ID] {
			return true
		}
		row := v.row(p.Member.ID)
		undoneHere := row != nil && row.Basis == Undo && c.chose(row.ID)
		undoneEarlier := p.Started.Command <= p.Undone && p.Result.Revision != s.Head.Revision
		return undoneEarlier || (partial && !undoneHere)
	})
}

// Unmerged returns the projects where work of this pull request runs, as far as it knows.
func (s State) Unmerged() []Project {
	renamed := s.renamed()
	return slices.DeleteFunc(s.Projects(), func(p Project) bool { return !p.stillRuns() || renamed[p.Member.ID] })
}

// renamed has the projects outside the run whose states the pull request has applied since under another identity.
func (s State) renamed() map[ID]bool {
	all, latest := s.Projects(), map[projects.State]int{}
	for _, p := range all {
		if p.Started != nil && p.Started.State != "" {
			latest[p.Started.State] = max(latest[p.Started.State], p.Started.Command)
		}
	}
	renamed := map[ID]bool{}
	for _, p := range all {
		_, listed := s.members[p.Member.ID]
		if p.Started != nil && !listed && p.Started.Command < latest[p.Started.State] {
			renamed[p.Member.ID] = true
		}
	}
	return renamed
}

// HasUnrecorded reports whether an apply of format 1 may still lack its record of what is deployed.
func (s State) HasUnrecorded() bool {
	for id := range s.projects.keys() {
		if started := s.projects.get(id).Started; started != nil && started.Unrecorded {
			return true
		}
	}
	return false
}

func (p Project) stillRuns() bool {
	if p.Started == nil {
		return false
	}
	undone := p.Started.Command <= p.Undone && p.Result.Phase != Skipped
	return !undone && p.Result.Cause.Kind != Overwritten && !p.AppliedAsIs()
}

// Under returns the projects whose applies took the lock of an identity: its own, and one that moved from there.
func (s State) Under(id ID) []ID {
	ids := []ID{id}
	for stored := range s.projects.keys() {
		if former := s.projects.get(stored).Member.Former; former != nil && *former == id {
			ids = append(ids, stored)
		}
	}
	return ids
}

// Called returns the pull request's name for the project under an identity's lock.
func (s State) Called(id ID) string {
	name := id.Dir
	for _, own := range s.Under(id) {
		name = cmp.Or(s.Project(own).Member.Name, name)
	}
	return name
}

// AppliedAsIs reports whether the pull request applied the branch's own files, as one that undoes drift does. Closing it leaves nothing behind.
func (p Project) AppliedAsIs() bool {
	return p.Result.Phase == Applied && p.Member.Basis == Named && p.Member.Change == projects.None && len(p.Result.Saw) == 0
}

// Consequence is what a close, a merge or a reopening means for one project's record of what is deployed.
type Consequence struct {
	// Pull and Row are for Deployment.After. The row has no name if the pull request once applied the project, and its merge does not have it.
	Pull ci.Pull
	Row  Row
	// unrecorded is set for an apply that the record has yet to hear of.
	unrecorded *Deployment
	// Ends is an identity whose record ends with the merge, since another project has its state now.
	Ends *ID
	// onlyOwn is true if the pull request has applied under that identity, so that another's record there is a later one.
	onlyOwn bool
}

// On returns the record as it has to be.
func (c Consequence) On(d Deployment) Deployment {
	if applied := c.unrecorded; applied != nil && d.Pull != c.Pull.Number {
		d.ID, d.Name, d.Origin, d.State, d.Uses = applied.ID, applied.Name, applied.Origin, applied.State, applied.Uses
		d.Inputs, d.DigestVersion, d.Destroyed = "", 0, applied.Destroyed
	}
	return d.After(c.Pull, c.Row)
}

// End returns the record of Ends as it has to be.
func (c Consequence) End(d Deployment) Deployment {
	if c.onlyOwn && d.Pull != c.Pull.Number {
		return d
	}
	return Deployment{}
}

// unrecorded returns nil unless work of the project runs that no record knows. Its time was not kept, so it gets the present one.
func (p Project) unrecorded(number int, at time.Time) *Deployment {
	if !p.stillRuns() || !p.Started.Unrecorded {
		return nil
	}
	return &Deployment{
		ID: p.Member.ID, Name: p.Member.Name, Origin: Origin{Commit: p.Started.Head, Pull: number, At: at}, State: p.Started.State,
		Uses: p.Result.DependsOn, Destroyed: p.Member.Change == projects.Removed && p.Result.Phase.InPlace(),
	}
}

// Consequences are for the projects whose records depend on the pull request's fate.
func (s State) Consequences(now Situation, at time.Time) []Consequence {
	var rows []Row
	if now.Finishable() && s.Head.Revision == now.Revision() {
		rows = s.Rows()
	}
	inRun := map[ID]bool{}
	for _, row := range rows {
		inRun[row.ID] = true
	}
	for _, p := range s.Projects() {
		if p.Started != nil && !inRun[p.Member.ID] {
			rows = append(rows, Row{Member: Member{ID: p.Member.ID}})
		}
	}
	all, renamed := make([]Consequence, len(rows)), s.renamed()
	for i, row := range rows {
		fated := now.Pull
		fated.State = now.Fate()
		if fated.State == ci.PullClosed && s.Project(row.ID).AppliedAsIs() {
			fated.State = ci.PullMerged // The branch has these files already.
		}
		all[i] = Consequence{Pull: fated, Row: row, Ends: s.movedAway(row), unrecorded: s.Project(row.ID).unrecorded(now.Number, at)}
		// The record of a project's identity at the base stays until the merge.
		if added := s.Project(row.ID).Member.Change == projects.Added; renamed[row.ID] && (added || now.Finishable()) {
			all[i].Ends = &row.ID
		}
		all[i].onlyOwn = all[i].Ends != nil && s.Project(*all[i].Ends).Started != nil
	}
	return all
}

func (s State) movedAway(row Row) *ID {
	p := s.Project(row.ID)
	notDestroyed := row.Change == projects.Removed && row.Phase != Applied
	madeAnew := p.Started != nil && p.Started.FromNothing
	switch {
	case notDestroyed && s.heir(p.Result).Name != "":
		return &row.ID
	case notDestroyed || madeAnew || !row.Phase.InPlace():
		return nil
	}
	return row.Former
}
