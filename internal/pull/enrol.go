package pull

import (
	"maps"
	"slices"

	"github.com/furrow-ci/furrow/projects"
)

// Survey is what detection found in one tree.
type Survey struct {
	Graph *Graph
	// Strays were applied from the pull request, and neither tree has them now. The graph has them as removed.
	Strays map[ID]bool
	// Unsure are the stacks that were compared with placeholders.
	Unsure []string
	// Sketches are the digests of the affected projects whose real variables this job lacks. They compare only with one another.
	Sketches map[ID]string
	// Hooked has the digests for Member.Hooked.
	Hooked             map[ID]string
	Problems, Warnings []string
	// Unreached says which stacks cannot be generated, of those that the change does not reach.
	Unreached []string
	Brief     bool
	Opaque    string
}

// Enrolled makes the roster what a detection found.
type Enrolled struct {
	Command Command
	Survey  Survey
	// Inputs has the digest of each of Candidates that could be read.
	Inputs map[ID]string
	// Overtaken are the finished projects that somebody else has applied to since.
	Overtaken map[ID]bool
	// Landed is true for the detection of the merge itself.
	Landed bool
	// OnlyChosen leaves out the affected projects that the command does not cover, as a laptop does.
	OnlyChosen bool
	// Partial is true for a job that generates only some stacks. It corrects the roster for the projects that it sees.
	Partial bool
}

// Item implements Event.
func (Enrolled) Item() Item { return Item{Kind: RosterItem} }

// Candidates are the projects that will be in the run, so that their inputs can be read before the step.
func (s State) Candidates(survey Survey) []*projects.Project {
	v, started := s.view(), s.started()
	return slices.DeleteFunc(slices.Clone(survey.Graph.Order), func(p *projects.Project) bool {
		return s.basis(p, survey, started) == "" && v.row(p.ID) == nil
	})
}

// RestsOn returns the lease of the last apply that a finished result has seen. It returns false if the project has no such result.
func (s State) RestsOn(id ID) (lease string, finished bool) {
	result := s.Project(id).Result
	return result.Deployed, result.Revision == s.Head.Revision && result.Phase.InPlace()
}

// basis is empty for a project that the roster leaves out. An upstream may still join it to the run.
func (s State) basis(p *projects.Project, survey Survey, started map[ID]bool) Basis {
	var previous Basis
	if s.Detected() {
		previous = s.members[p.ID].Basis
	}
	switch {
	case p.Change != projects.None && !survey.Strays[p.ID]:
		return Affected
	case started[p.ID] || previous == Undo:
		return Undo
	case previous == Named:
		return Named
	case slices.Contains(survey.Unsure, p.Stack):
		return Unsure
	case s.disturbed(p.ID):
		return Joined
	}
	return ""
}

func (s State) disturbed(id ID) bool { return s.disturbedBy(id) != "" }

func (s State) disturbedBy(id ID) string {
	for _, upstream := range s.upstreams.get(id) {
		if disturbance, found := s.projects.get(upstream).Disturbed[id]; found {
			return disturbance.Reader.Via
		}
	}
	return ""
}

func (e Enrolled) step(s State) ([]Write, error) {
	c, survey := e.Command, e.Survey
	if s.Head.Revision != c.Revision {
		return nil, ErrOutdated
	}
	superseded := s.Roster.Command > c.Number || s.Roster.Landed
	if s.Detected() && superseded {
		return nil, nil
	}
	roster := Roster{
		Revision: c.Revision, Command: c.Number, BaseCommit: c.BaseCommit, Landed: e.Landed, Brief: survey.Brief,
		Members: e.members(s), Problems: survey.Problems, Warnings: survey.Warnings, Commits: s.Roster.Commits,
	}
	if e.Partial {
		roster.Problems, roster.Warnings, roster.Absent = s.Roster.Problems, s.Roster.Warnings, s.Roster.Absent
	}
	wholePlan := c.Verb == VerbPlan && !c.Dealing
	if s.Detected() && !wholePlan {
		roster.Disputes = s.Roster.Disputes
	}
	// A commit's own changes stay the same, so its first digest stands, also when the base or the merge touches those files.
	if !slices.ContainsFunc(roster.Commits, func(commit Commit) bool { return commit.Revision == c.Revision }) {
		roster.Commits = append(slices.Clone(roster.Commits), Commit{Revision: c.Revision, Opaque: survey.Opaque})
	}
	for _, id := range sortedIDs(s.upstreams.keys()) {
		if survey.Graph.Project(id) == nil && len(survey.Problems) == 0 && !e.Partial {
			roster.Absent = append(roster.Absent, id)
		}
	}
	// Another job may have finished the work since this one read it, so the roster alone decides whether green is at risk.
	if s.Detected() && roster.Landed == s.Roster.Landed && sameWork(roster, s.Roster) {
		return []Write{roster}, nil
	}
	return retracting(c.Revision, roster), nil
}

func (e Enrolled) members(s State) []Member {
	graph, started := e.Survey.Graph, s.started()
	var members []Member
	for _, p := range graph.Order {
		basis := s.basis(p, e.Survey, started)
		previous, listed := s.members[p.ID]
		if e.Partial && listed {
			members = append(members, e.rechecked(previous))
			continue
		}
		notChosen := e.OnlyChosen && !e.Command.chose(p.ID)
		leftToWholeJob := e.Partial && basis != Affected
		if basis == "" || notChosen || leftToWholeJob {
			continue
		}
		member := graph.Member(p, basis)
		member.TreeInputs = shortened(e.Inputs[p.ID])
		member.Sketch = shortened(e.Survey.Sketches[p.ID])
		member.Hooked = s.hooked(e.Survey, p.ID)
		member.Due = s.members[p.ID].Due
		if e.Overtaken[p.ID] {
			member.Due = e.Command.Number
		}
		if basis == Joined {
			member.Via = s.disturbedBy(p.ID)
		}
		members = append(members, member)
	}
	// While a stack cannot be generated, its units are unknown rather than gone.
	incomplete := e.Partial || len(e.Survey.Problems) > 0
	for _, member := range s.Roster.Members {
		if incomplete && graph.Project(member.ID) == nil {
			members = append(members, member)
		}
	}
	return members
}

// rechecked leaves alone all that only a job with every stack can know of a member.
func (e Enrolled) rechecked(member Member) Member {
	if inputs := e.Inputs[member.ID]; inputs != "" {
		member.TreeInputs = shortened(inputs)
	}
	if e.Overtaken[member.ID] {
		member.Due = e.Command.Number
	}
	return member
}

func (s State) hooked(survey Survey, id ID) string {
	if survey.Hooked[id] == "" {
		return ""
	}
	return short(s.Head.Salt, survey.Hooked[id])
}

// shortened returns the start of a digest, since thousands of members have to fit one item.
func shortened(digest string) string { return digest[:min(len(digest), 16)] }

func sameWork(a, b Roster) bool {
	type work struct {
		inputs, sketch, hooked string
		due                    int
	}
	of := func(roster Roster) map[ID]work {
		all := make(map[ID]work, len(roster.Members))
		for _, member := range roster.Members {
			all[member.ID] = work{member.TreeInputs, member.Sketch, member.Hooked, member.Due}
		}
		return all
	}
	return len(a.Problems) == len(b.Problems) && maps.Equal(of(a), of(b))
}

// Seen reports whether a commit was detected before. Only a commit's first run counts as what its early approvers meant.
func (s State) Seen(head string) bool {
	return slices.ContainsFunc(s.Roster.Commits, func(commit Commit) bool { return commit.Head == head })
}

// Requested is a command that is about to plan its chosen projects. From here on their finished results no longer count.
type Requested struct {
	Command Command
	Graph   *Graph
}

// Item implements Event.
func (Requested) Item() Item { return Item{Kind: RosterItem} }

func (e Requested) step(s State) ([]Write, error) {
	c := e.Command
	if s.Head.Revision != c.Revision || !s.Detected() {
		return nil, ErrOutdated
	}
	roster := s.Roster
	// A merged pull request is not detected again, and a plan of nothing has no jobs to report. Either would keep its disputes for good.
	inOneJobAfterMerge := roster.Landed && !c.Dealing
	if c.Asked && (inOneJobAfterMerge || len(c.Chosen) == 0) {
		roster.Disputes = nil
	}
	if len(c.Chosen) == 0 && len(roster.Disputes) == len(s.Roster.Disputes) {
		return nil, nil
	}
	roster.Members = slices.Clone(roster.Members)
	for _, p := range e.Graph.Order {
		if _, listed := s.members[p.ID]; c.chose(p.ID) && !listed {
			roster.Members = append(roster.Members, e.Graph.Member(p, Named))
		}
	}
	for i := range roster.Members {
		member := &roster.Members[i]
		if !c.chose(member.ID) {
			continue
		}
		// A merged pull request plans the branch's tip, where a later merge may have removed the project or brought it back.
		if p := e.Graph.Project(member.ID); p != nil && (p.Change == projects.Removed) != (member.Change == projects.Removed) {
			member.Change = p.Change
		}
		member.Due = max(member.Due, c.Number)
	}
	return retracting(c.Revision, roster), nil
}

// Disputed is the end of a fanned-out plan, with the problems that its jobs found.
type Disputed struct {
	Command  Command
	Problems []string
}

// Item implements Event.
func (Disputed) Item() Item { return Item{Kind: RosterItem} }

func (e Disputed) step(s State) ([]Write, error) {
	c := e.Command
	if s.Head.Revision != c.Revision {
		return nil, ErrOutdated
	}
	roster := s.Roster
	roster.Disputes = e.Problems
	if !c.Selector.Empty() {
		// A plan of some projects says nothing about the others' problems.
		roster.Disputes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Problems, s.Roster.Disputes))))
	}
	switch {
	case s.Roster.Command > c.Number || slices.Equal(roster.Disputes, s.Roster.Disputes):
		return nil, nil
	case len(roster.Disputes) == 0:
		return []Write{roster}, nil
	}
	return retracting(c.Revision, roster), nil
}

// Problems are the errors that belong to no project.
func (s State) Problems() []string {
	if !s.Detected() {
		return []string{"This commit has not been planned yet. Comment `furrow plan` if no job is running."}
	}
	return slices.Concat(s.Roster.Problems, s.Roster.Disputes)
}
