package pull

import (
	"slices"

	"github.com/furrow-ci/furrow/ci"
)

// Verdict is what to publish of a state.
type Verdict struct {
	Plan, Apply ci.StatusState
	Why         Why
	// Left are the rows that have work left, of Total.
	Left  []Row
	Total int
	// Claims says what becomes of each member's claim. Any other is released, unless an apply began under it.
	Claims map[ID]ClaimFate
}

// Why explains furrow/apply.
type Why int

// The explanations.
const (
	WorkLeft Why = iota
	ApplyFailed
	PlanIncomplete
	AllFinished
	MergeApplies
	// MergeNeedsApproval and ApprovalLapsed are MergeApplies with approvals missing.
	MergeNeedsApproval
	ApprovalLapsed
)

// ClaimFate is what becomes of a claim.
type ClaimFate int

// The fates.
const (
	ReleaseUnapplied ClaimFate = iota
	KeepClaim
	// ReleaseUndone has taken back all that it applied. ReleaseAbandoned leaves that as it is.
	ReleaseUndone
	ReleaseAbandoned
)

// Verdict gives both statuses, and the claims to keep.
func (s State) Verdict(now Situation) Verdict {
	rows := s.Rows()
	v := Verdict{Plan: s.planStatus(rows), Apply: ci.Pending, Left: Unfinished(rows), Total: len(rows), Claims: map[ID]ClaimFate{}}
	unpublished := slices.ContainsFunc(v.Left, func(row Row) bool { return row.Plan != nil && s.Published.Times[row.Plan.ID].IsZero() })
	readyToMerge := now.State == ci.PullOpen && v.Plan == ci.Success && !unpublished
	switch {
	case len(s.Problems()) > 0:
		v.Why = PlanIncomplete
	case len(v.Left) == 0:
		v.Why = AllFinished
	case now.AppliesOnMerge() && readyToMerge:
		v.Why = MergeApplies
	case slices.ContainsFunc(v.Left, Row.applyFailed):
		v.Why = ApplyFailed
	}
	// Statuses belong to the commit, which another pull request may aim at a branch that furrow does apply to.
	passes := v.Why == AllFinished || v.Why == MergeApplies
	if passes && now.Allowed() {
		v.Apply = ci.Success
	}
	for _, row := range rows {
		for _, id := range row.IDs() {
			v.Claims[id] = row.claimFate(now)
		}
	}
	return v
}

// Lacking corrects the promise that merging applies for the approvals that are missing.
// The forge's own rules can ask for an approval, but they cannot tell that one has lapsed.
func (v Verdict) Lacking(unmet []Unmet) Verdict {
	switch {
	case v.Why != MergeApplies || len(unmet) == 0:
	case slices.ContainsFunc(unmet, func(u Unmet) bool { return u.Lapse != NoLapse }):
		v.Why, v.Apply = ApprovalLapsed, ci.Pending
	default:
		v.Why = MergeNeedsApproval
	}
	return v
}

// MayPass reports whether furrow/apply could be green once the comment is written.
func (s State) MayPass(now Situation) bool {
	return now.AppliesOnMerge() || len(Unfinished(s.Rows())) == 0
}

func (s State) planStatus(rows []Row) ci.StatusState {
	if len(s.Problems()) > 0 {
		return ci.Failure
	}
	status := ci.Success
	for _, row := range rows {
		newPlanDue := row.Revision == s.Head.Revision && row.Command < row.Due
		switch {
		case row.Phase == Failed || row.Phase == Locked:
			return ci.Failure
		case row.Phase == Skipped:
		case row.Phase == Unplanned || newPlanDue:
			status = ci.Pending
		}
	}
	return status
}

func (r Row) applyFailed() bool {
	failedInApply := r.Phase == Failed && r.Lease != ""
	return failedInApply || slices.ContainsFunc(r.Alerts, func(alert Cause) bool { return alert.Kind == LastApplyFailed })
}

func (r Row) claimFate(now Situation) ClaimFate {
	switch {
	case r.Basis == Undo && r.Phase == Skipped:
		return ReleaseAbandoned
	case r.Basis == Undo && r.Phase.Finished():
		return ReleaseUndone
	case r.Phase == Locked:
		return KeepClaim // It keeps its place in the queue, draft or not.
	case r.Phase == NoChanges || r.Cause.Kind == Unfit || !now.MayClaim():
		return ReleaseUnapplied
	}
	return KeepClaim
}

// Reached is false for the zero verdict.
func (v Verdict) Reached() bool { return v.Claims != nil }

// Finished reports whether nothing is left to apply.
func (v Verdict) Finished() bool { return v.Why == AllFinished }

// MayMerge reports whether furrow merges the pull request, once it has passed the gates too.
func (v Verdict) MayMerge(now Situation) bool {
	automatic := now.Policy.Automerge && now.State == ci.PullOpen && !now.AppliesOnMerge()
	return automatic && v.Finished() && v.Total > 0
}

// Owes reports whether work is left that a job answers for. A job of one environment also answers for the readers
// that applies have disturbed elsewhere, since their own job may have passed already.
func (s State) Owes(v Verdict, in *string) bool {
	return v.Why == PlanIncomplete || slices.ContainsFunc(v.Left, func(row Row) bool {
		return in == nil || row.Environment == *in || s.disturbed(row.ID)
	})
}
