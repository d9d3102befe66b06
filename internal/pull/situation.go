package pull

import (
	"slices"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/projects/config"
)

// Situation is a pull request as the forge has it, under the default branch's policy.
type Situation struct {
	ci.Pull
	Policy config.Policy
}

// Revision is the pull request's on the forge.
func (s Situation) Revision() Revision { return RevisionOf(s.Pull) }

// Allowed reports whether the pull request is aimed at a branch that furrow applies to.
func (s Situation) Allowed() bool { return s.Policy.Allows(s.Base, s.DefaultBranch) }

// AppliesOnMerge reports whether merging is what applies it.
func (s Situation) AppliesOnMerge() bool { return s.Policy.Apply == config.ApplyOnMerge }

// Finishable reports whether it is merged, and what it left can still be planned and applied.
func (s Situation) Finishable() bool { return s.State == ci.PullMerged && s.Allowed() }

// Fate is its state, as far as what is deployed goes. A merge into a branch that furrow does not apply to counts as a close.
func (s Situation) Fate() ci.PullState {
	if s.State == ci.PullMerged && !s.Allowed() {
		return ci.PullClosed
	}
	return s.State
}

// MayClaim reports whether it may hold claims under which no apply has begun.
func (s Situation) MayClaim() bool { return !s.Draft && s.Allowed() }

// ClaimsOnPlan reports whether a plan takes claims. A merged pull request takes them only to apply.
func (s Situation) ClaimsOnPlan() bool {
	return s.MayClaim() && s.Policy.Lock == config.LockOnPlan && s.State == ci.PullOpen
}

// HoldsClaims reports whether others have to respect its claims. head is needed only for a merged one.
func (s Situation) HoldsClaims(head Head) bool {
	awaitsItsApply := s.Finishable() && s.AppliesOnMerge() && !head.Ended
	return s.State == ci.PullOpen || awaitsItsApply
}

// Closer is a job that could clean up after a merged pull request.
type Closer struct {
	// Bystander is true for a job that would not have started the merge's apply: a stop job, or one from before the merge.
	Bystander bool
	// Finished is true if it has seen that nothing is left to apply.
	Finished bool
	At       time.Time
}

// patience is how long a run's jobs may wait for their environments before others take them for lost.
const patience = 24 * time.Hour

// Awaited reports whether the job has to leave the clean-up to another, which is still to work under the claims.
func (s Situation) Awaited(head Head, by Closer) bool {
	mergeIsToApply := by.Bystander && s.AppliesOnMerge() && head.MergeRun == ""
	jobsMayStart := !by.Finished && slices.ContainsFunc(head.Dealt, func(deal Deal) bool { return by.At.Sub(deal.At) < patience })
	return s.Finishable() && (mergeIsToApply || jobsMayStart)
}
