package pull

import (
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/projects"
)

// A removed project is not destroyed while another's state may still use it. The files tell of most users, and the records of
// what is deployed tell of those that run other files than the tree's.

// user finds a project that uses a removed one, by the files. It has no Kind if there is none.
func (v *view) user(g *Graph, p *projects.Project) Cause {
	if p.Change != projects.Removed {
		return Cause{}
	}
	if len(p.LeftOutReaders) > 0 {
		return Cause{Kind: UsedByLeftOut, Project: p.LeftOutReaders[0]}
	}
	for _, other := range slices.Concat(g.Dependents(p), g.users[p.ID]) {
		row := v.row(other.ID)
		neverDeployed := row != nil && row.EmptyState
		stillReads := slices.ContainsFunc(other.Upstreams, func(edge projects.Upstream) bool { return edge.Project == p && edge.ReadsOutputs() })
		unapplied := row != nil && !row.Phase.InPlace()
		switch {
		case neverDeployed:
		case other.Change != projects.Removed && (stillReads || unapplied):
			return Cause{Kind: StillUsed, Project: other.Name}
		case other.Change == projects.Removed && row != nil && row.Phase == Skipped && !v.replaced(other.ID):
			return Cause{Kind: UsedBySkipped, Project: other.Name}
		}
	}
	return Cause{}
}

// replaced reports whether the project's state is now that of another, which is in place.
func (v *view) replaced(id ID) bool {
	successor := v.heir(v.Project(id).Result)
	if i := slices.IndexFunc(v.Roster.Members, func(member Member) bool { return member.Former != nil && *member.Former == id }); i >= 0 {
		successor = v.Roster.Members[i]
	}
	row := v.row(successor.ID)
	return row != nil && row.Phase.InPlace()
}

// Users returns the records that used a removed project when they were applied, except those that the tree's files speak for.
func (g *Graph) Users(removed *projects.Project, all []Deployment, inputs func(*projects.Project) string) []Deployment {
	return slices.DeleteFunc(slices.Clone(all), func(record Deployment) bool {
		if record.Destroyed || !slices.Contains(record.Uses, removed.Name) {
			return true
		}
		p := g.Project(record.ID)
		return p != nil && p.Change != projects.Removed && record.Standing(true, inputs(p)) == Current
	})
}

// stillUsedBy has no Kind if this pull request has applied all of the users.
func (s State) stillUsedBy(users []Deployment) Cause {
	v := s.view()
	for _, record := range users {
		row := v.row(record.ID)
		if inPlace := row != nil && row.Phase.InPlace(); inPlace || v.replaced(record.ID) {
			continue
		}
		cause := Cause{Kind: UsedWhenApplied, Project: record.Name}
		if record.PullState == ci.PullOpen && record.Lease != s.Project(record.ID).Result.Lease {
			cause.Pulls = []int{record.Pull}
		}
		return cause
	}
	return Cause{}
}
