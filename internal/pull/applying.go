package pull

import "time"

// Ending is what an apply left behind.
type Ending struct {
	Lease string
	At    time.Time
	// Started is false when nothing was touched, and Complete is true when the tool succeeded.
	Started, Complete bool
	// Failure has no Kind if the apply and its hooks passed.
	Failure Cause
	// Changed names the outputs that differ now. AsPlanned is true if they are what the plan said.
	Changed   []string
	AsPlanned bool
	// StateMoved is true for a saved plan that the tool refused.
	StateMoved bool
	// Unpushed is true when the state did not reach the backend. Unsaved is that state, or nil if it could not be had.
	Unpushed bool
	Unsaved  []byte

	Detail
}

// Ended makes the event for the end of the attempt's apply.
func (a Attempt) Ended(c Command, g *Graph, end Ending) ApplyEnded {
	planned := a.Result
	result := Result{Phase: Applied, Lease: end.Lease, Premises: planned.Premises, State: planned.State, Objects: planned.Objects, Detail: planned.Detail}
	result.At, result.Deployed = end.At, end.Lease
	result.Text, result.Reviewed, result.Note = end.Text, planned.Text, end.Note
	result.Errors, result.Diagnostics, result.Completed = end.Errors, end.Diagnostics, end.Completed
	if end.Failure.Kind != "" {
		result.Phase, result.Cause = Failed, end.Failure
	} else if len(a.Scope.Targets) > 0 {
		result.Phase = Unplanned // The rest needs a plan of its own.
	}
	readers := g.readers(a.Project, end.Changed)
	return ApplyEnded{Command: c, Member: a.Member, Result: result, Readers: readers, AsPlanned: end.Complete && end.AsPlanned}
}

// Ends reports whether the result is the end of the apply under that lease. An apply whose state is not saved has not ended.
func (r Result) Ends(lease string) bool {
	return r.Lease == lease && r.Phase != Applying && r.Cause.Kind != UnsavedState
}

// LeavesWork reports whether what is left needs a plan of its own, since a plan is used once. A state that was not pushed cannot be planned on.
func (e Ending) LeavesWork(ended Result) bool {
	return !e.Unpushed && (!e.Complete || ended.Phase == Unplanned)
}
