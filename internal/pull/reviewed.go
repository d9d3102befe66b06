package pull

import (
	"cmp"
	"slices"

	"github.com/furrow-ci/furrow/projects"
)

// An apply asks three things, all under the project's lease: whether the project is Withheld, which plan was Reviewed,
// and after it has planned again, what Weigh makes of the two.

// Withheld returns the project's row. It is true if the apply has to leave the project alone, and the row is then the reply.
// users are from Graph.Users.
func (s State) Withheld(c Command, p *projects.Project, users []Deployment) (Row, bool) {
	row, inRun := s.Row(p.ID)
	if !inRun {
		return row, true
	}
	if row.Phase.Finished() {
		return row.Held(Cause{Kind: NothingLeft}), true
	}
	if cause := s.stillUsedBy(users); cause.Kind != "" {
		return row.Held(cause), true
	}
	// A void plan and a preview need a real plan in any case, so those go on.
	appliable := s.storedPlan(p.ID) != nil && row.Plan != nil && row.Phase != Preview
	if appliable && s.Reviewed(c, p.ID) == nil {
		row.Phase, row.Cause = Planned, Cause{Kind: NotPublished}
		return row, true
	}
	return row, false
}

// Held is the reply for a row that an apply leaves alone. Its record stays as it is.
func (r Row) Held(cause Cause) Row {
	r.Cause, r.Text, r.Alerts = cause, "", nil
	switch cause.Kind {
	case NothingLeft:
		r.Changes, r.Losses = nil, nil
	case AfterFailure:
		r.Phase = Skipped
	default:
		r.Phase = Waiting
	}
	return r
}

// Reviewed returns the result whose plan the apply may take, or nil. That plan was published before the command, and passed its gates.
func (s State) Reviewed(c Command, id ID) *Result {
	result := s.Project(id).Result
	if result.Plan == nil || result.Revision != c.Revision || result.Phase == Applying {
		return nil
	}
	_, published := s.Published.Times[result.Plan.ID]
	inTime := published && (c.Written.IsZero() || !s.Published.cameAfter(result.Plan.ID, c.Written))
	if !inTime || c.Chosen[id].Plan != result.Plan.ID {
		return nil
	}
	return &result
}

// Ruling is what an apply does with the plan that it has just got.
type Ruling int

// The rulings.
const (
	// Offer records and posts the result for review, in the place of the earlier one.
	Offer Ruling = iota
	// Abort applies nothing and records nothing.
	Abort
	Proceed
)

// Weigh holds an apply's plan against the reviewed one, which may be nil. It returns the result to go on with.
// mask has been applied to the names in the reviewed fingerprint.
func (s State) Weigh(c Command, g *Graph, a Attempt, reviewed *Result, mask func(string) string) (Ruling, Result) {
	fresh := a.Result
	if fresh.Phase != Planned {
		return Offer, fresh
	}
	if reviewed == nil {
		row, _ := s.Row(a.Project.ID)
		return Offer, fresh.because(row.unreviewed())
	}
	if obstacle := s.unappliable(c, g, a); obstacle.Kind != "" {
		return Abort, Result{Phase: Failed, Cause: obstacle}
	}
	cause, differs := a.departure(*reviewed, mask)
	if a.Unusable.Kind != "" {
		cause = a.Unusable
	}
	if cause.Kind == "" {
		fresh.Text = cmp.Or(reviewed.Text, fresh.Text)
		return Proceed, fresh
	}
	fresh.Differs = differs
	then, now := reviewed.Plan.Identity, a.Identity
	if then != now && then != "" && now != "" {
		fresh.Alerts = append(slices.Clone(fresh.Alerts), Cause{Kind: OtherIdentity, Names: []string{then, now}})
	}
	return Offer, fresh.because(cause)
}

// because gives an offered plan its cause. One that has to be named keeps the reason for that, unless it is stale.
func (r Result) because(cause Cause) Result {
	if !r.ByName || cause.Kind.Stale() {
		r.Cause = cause
	}
	return r
}

// unreviewed is the cause for a plan that an apply made because the row had none.
func (r Row) unreviewed() Cause {
	waited := r.Phase == Waiting || r.Phase == Preview || r.Cause.Kind == UpstreamChanged || r.Basis == Joined
	if waited {
		return Cause{Kind: Offered}
	}
	return Cause{Kind: HadNoPlan}
}

// unappliable says why a plan must not be applied even if it is the reviewed one. It has no Kind if it may be.
func (s State) unappliable(c Command, g *Graph, a Attempt) Cause {
	if c.Disposable && a.Fleeting {
		return Cause{Kind: FleetingState}
	}
	if a.Project.Change == projects.Removed {
		if heir := s.heir(Result{State: a.State, Objects: a.objects(s.Head.Salt)}).Name; heir != "" {
			return Cause{Kind: StateTakenOver, Project: heir}
		}
	}
	return s.sharedState(g, a.Project, a.State)
}

// departure says how the plan departs from the reviewed one. It has no Kind if the plan may be applied in that one's place.
func (a Attempt) departure(reviewed Result, mask func(string) string) (cause Cause, differs []string) {
	if a.Result.State != reviewed.State {
		differs = []string{"the location of the state"}
	}
	now, then := a.Fingerprint, reviewed.Plan.Fingerprint
	switch {
	case reviewed.Plan.Format1:
		return Cause{Kind: OlderFurrow}, nil
	case reviewed.Plan.Shape != nil:
		if len(a.Unfulfilled)+len(differs) > 0 {
			return Cause{Kind: Unfulfilled}, slices.Concat(a.Unfulfilled, differs)
		}
	case now.Sum != then.Sum || len(differs) > 0:
		now = now.Masked(mask)
		return Cause{Kind: Changed, Names: now.UnstableAttributes(then)}, slices.Concat(now.Diff(then), differs)
	}
	return Cause{}, nil
}

// AsSaved judges a saved plan as a fresh one would be, against the inputs, upstream outputs and versions of now.
// It says why the plan cannot be used, and has no Kind if it can.
func (a Attempt) AsSaved(reviewed Result) Cause {
	if a.Result.Phase == Planned && a.Result.State == reviewed.State && a.Fingerprint.Sum == reviewed.Plan.Fingerprint.Sum {
		return Cause{}
	}
	if len(a.Diagnostics) > 0 {
		return Cause{Kind: SavedUnusable, Text: a.Diagnostics[0].Summary}
	}
	return Cause{Kind: SavedUnusable, Text: a.Result.Cause.Text}
}

// Previewed returns the project's last plan if that is a preview, which a plan of this scope may fulfil. Otherwise it returns nil.
func (s State) Previewed(id ID, scope Scope) *Plan {
	plan := s.Project(id).Result.Plan
	if plan == nil || plan.Shape == nil || !plan.Scope.Empty() || !scope.Empty() {
		return nil
	}
	return plan
}
