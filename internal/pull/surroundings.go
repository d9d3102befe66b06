package pull

import (
	"slices"

	"github.com/furrow-ci/furrow/projects"
)

// Surroundings are what the table knows of a project, beside the pull request's own records.
type Surroundings struct {
	// Pull is the pull request that plans, or zero.
	Pull     int
	Deployed Deployment
	// InFolder are the records of the project's folder. They are needed only where Attempt.SeeksState.
	InFolder []Deployment
	// AppliedBy are the pull requests that have applied under their claims, and LeftBy those that gave up the claim after that.
	AppliedBy, LeftBy []int
	// Held is another's claim, which does not keep a plan from being shown.
	Held Cause
}

// SeeksState reports whether the plan found an empty state, so that the records have to say whether the real one is elsewhere.
func (a Attempt) SeeksState() bool { return a.EmptyState && a.Project.Change != projects.Removed }

func (s Surroundings) others(pulls []int) []int {
	return slices.DeleteFunc(slices.Clone(pulls), func(number int) bool { return number == s.Pull })
}

// unmerged returns the other pull requests whose work still runs although they gave up their claims.
// A merge or a check for drift may have found since that the branch has the same.
func (s Surroundings) unmerged() []int {
	return slices.DeleteFunc(s.others(s.LeftBy), func(number int) bool { return number != s.Deployed.Pull && !s.Deployed.At.IsZero() })
}

// addTo adds the surroundings to a result.
func (s Surroundings) addTo(r Result, c Command, g *Graph, a Attempt) Result {
	changes := r.Changes != nil && r.Changes.Any()
	if c.Verb == VerbDrift {
		r.Alerts = nil
		if r.Phase == Planned {
			r.Cause = s.drift(r)
		}
	} else if unmerged := s.unmerged(); changes && len(unmerged) > 0 {
		r.Alerts = slices.Insert(r.Alerts, 0, Cause{Kind: Undoes, Pulls: unmerged[:1]})
	}
	if s.Deployed.State != "" && s.Deployed.State == r.State {
		r.Alerts = slices.DeleteFunc(r.Alerts, func(alert Cause) bool { return alert.Kind == Occupied })
	}
	if elsewhere := s.elsewhere(g, a); r.Phase == Planned && elsewhere != "" {
		r.ByName, r.Cause = true, Cause{Kind: NewLocation, Text: string(elsewhere)}
	}
	if unapplied := s.others(s.Deployed.Unapplied.Pulls); changes && len(unapplied) > 0 {
		r.Alerts = slices.Insert(r.Alerts, 0, Cause{Kind: Includes, Pulls: unapplied})
	}
	if s.Held.Kind != "" {
		r.Phase, r.Cause = Locked, s.Held
	}
	return r
}

// elsewhere returns where the records of the project's folder have its state, if that is not where the plan has found none.
func (s Surroundings) elsewhere(g *Graph, a Attempt) projects.State {
	for _, record := range s.InFolder {
		own := record.ID == a.Project.ID || g.Project(record.ID) == nil
		if own && !record.Destroyed && record.State != "" && record.State != a.State {
			return record.State
		}
	}
	return ""
}

func (s Surroundings) drift(r Result) Cause {
	applied, unmerged := s.others(s.AppliedBy), s.unmerged()
	canCompare := s.Deployed.Inputs != "" && s.Deployed.DigestVersion == projects.DigestVersion
	switch {
	case len(applied) > 0:
		return Cause{Kind: AppliedByOpenPull, Pulls: applied[:1]}
	case len(unmerged) > 0:
		return Cause{Kind: AppliedUnmerged, Pulls: unmerged[:1]}
	case r.EmptyState:
		return Cause{Kind: Undeployed}
	case canCompare && s.Deployed.Inputs != r.Inputs:
		return Cause{Kind: BehindBranch}
	}
	return Cause{}
}
