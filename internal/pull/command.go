package pull

import (
	"fmt"
	"slices"
	"time"

	"github.com/furrow-ci/furrow/projects"
)

// Verb is what a request asks for.
type Verb string

// The verbs.
const (
	VerbPlan    Verb = "plan"
	VerbApply   Verb = "apply"
	VerbShow    Verb = "show"
	VerbSkip    Verb = "skip"
	VerbApprove Verb = "approve"
	VerbUnlock  Verb = "unlock"
	// VerbUnlockState is `unlock --state`.
	VerbUnlockState Verb = "unlock --state"
	VerbRestore     Verb = "state restore"
	VerbHelp        Verb = "help"
	VerbList        Verb = "list"
	VerbDrift       Verb = "drift"
	// VerbQueue checks a merge queue's commit.
	VerbQueue Verb = "queue"
)

// Traits are what the rules need to know of a verb.
type Traits struct {
	// Gated verbs need approvals, and an open or merged pull request that may be applied.
	Gated bool
	// Writes is true for the verbs that change a pull request's recorded results.
	Writes bool
	// Lease says what kind each project's work needs.
	Lease LeaseKind
}

// LeaseKind is how a verb uses a project's lease.
type LeaseKind int

// The kinds of lease.
const (
	NoLease LeaseKind = iota
	// Look is not stopped by claims, and creates no workspace.
	Look
	Work
	// Repair is not stopped by an interrupted apply either.
	Repair
)

var traits = map[Verb]Traits{
	VerbPlan:        {Writes: true, Lease: Work},
	VerbApply:       {Gated: true, Writes: true, Lease: Work},
	VerbSkip:        {Gated: true, Writes: true},
	VerbShow:        {Lease: Look},
	VerbApprove:     {},
	VerbUnlock:      {},
	VerbUnlockState: {Gated: true, Lease: Repair},
	VerbRestore:     {Lease: Repair},
	VerbHelp:        {},
	VerbList:        {},
	VerbDrift:       {Lease: Look},
	VerbQueue:       {Lease: Look},
}

// Traits returns an error for an unknown verb.
func (v Verb) Traits() (Traits, error) {
	found, known := traits[v]
	if !known {
		return found, fmt.Errorf("there is no command `%s`", v)
	}
	return found, nil
}

// Request is what a person asked for, in a comment or on the command line.
type Request struct {
	Verb     Verb
	Selector projects.Selector
	Scope    Scope
	// Destroy applies removed projects, and only those. Force evicts other holders.
	Destroy, Force bool
	// StateLock is the ID of Terraform's own lock. Key opens an unsaved state.
	StateLock, Key string
	// Pull names the pull request where no event does.
	Pull int
	// Base and All belong to the laptop.
	Base string
	All  bool
}

// Empty reports whether the plan is of the whole project, as it is.
func (s Scope) Empty() bool { return len(s.Targets)+len(s.Replace) == 0 }

// Command is a request that was admitted.
type Command struct {
	Request
	Revision
	// Number orders the commands of a pull request. Run is the ID of a fanned-out run.
	Number int
	Run    string
	// BaseCommit is what the head is merged into.
	BaseCommit string
	Actor      string
	// Asked is true for a person's command, and false for what an event starts by itself.
	Asked bool
	// First is true for the first automatic run of a commit.
	First bool
	// Written is when the command was given, by the forge's clock. It is zero where no event says.
	Written time.Time
	// Disposable is true where the checkout ends with the job.
	Disposable bool

	// Chosen are the projects that the command covers.
	Chosen map[ID]Choice
	// In, if set, is the only environment whose projects the job may run.
	In *string
	// Dealing is true in the job that leaves the work to others, and Dealt in those others.
	Dealing, Dealt bool
}

// Choice is what the gates saw of one project.
type Choice struct {
	// Plan is the ID of the only plan that may be applied, or empty.
	Plan      string
	Approvers []string
}

// Choose covers projects for a command that has no gates.
func Choose(chosen []*projects.Project) map[ID]Choice {
	choices := make(map[ID]Choice, len(chosen))
	for _, p := range chosen {
		choices[p.ID] = Choice{}
	}
	return choices
}

func (c Command) chose(id ID) bool {
	_, chosen := c.Chosen[id]
	return chosen
}

// previews reports whether dependents follow their upstreams' plans.
func (c Command) previews() bool { return c.Verb != VerbDrift && c.Verb != VerbQueue }

// Repairs reports whether the verb repairs one project's state.
func (v Verb) Repairs() bool { return traits[v].Lease == Repair }

// WritesState reports whether the verb needs the apply's role.
func (v Verb) WritesState() bool { return v == VerbApply || v.Repairs() }

// Environment is the CI environment in which the verb runs a project.
func (v Verb) Environment(p *projects.Project) string {
	if v.WritesState() {
		return p.Settings.Environment
	}
	return p.Settings.PlanEnvironment
}

// Runs reports whether this job may run the project. One that is in an environment never runs another's.
func (c Command) Runs(p *projects.Project) bool {
	if c.In != nil {
		return c.Verb.Environment(p) == *c.In
	}
	return len(c.Selector.Environments) == 0 || slices.Contains(c.Selector.Environments, p.Settings.Environment)
}

// LeavesOut reports whether an apply leaves the project alone because it has to be asked for.
func (r Request) LeavesOut(row Row) bool {
	switch {
	case row.Change == projects.Removed:
		return !r.Destroy
	case row.Cause.Kind == Copy || row.Cause.Kind == NewLocation:
		return len(r.Selector.Names) == 0
	}
	return row.ByName && r.Selector.Empty() && !r.All
}

// covers reports whether an apply is for the row. A bare one also covers what joined the run after the gates.
func (c Command) covers(row Row, p *projects.Project) bool {
	joinedSince := c.Selector.Empty() && !c.Dealt && c.Runs(p)
	return (c.chose(row.ID) || joinedSince) && !c.LeavesOut(row)
}

// Select narrows rows by the request's selector, and for an apply by --destroy. in, if set, is the job's environment.
func (r Request) Select(rows []Row, in *string) ([]Row, error) {
	stubs := make([]*projects.Project, len(rows))
	byID := make(map[ID]Row, len(rows))
	for i, row := range rows {
		stubs[i], byID[row.ID] = row.Stub(), row
	}
	picked, err := r.Selector.Pick(stubs)
	if err != nil {
		return nil, Mistake{err}
	}
	var chosen, removed []Row
	for _, stub := range picked {
		row := byID[stub.ID]
		if in != nil && row.Environment != *in {
			continue
		}
		chosen = append(chosen, row)
		if row.Change == projects.Removed {
			removed = append(removed, row)
		}
	}
	onlyRemoved := len(removed) > 0 && len(removed) == len(chosen)
	switch {
	case r.Verb != VerbApply:
	case r.Destroy && len(removed) == 0:
		return nil, Refuse("`--destroy` applies only to removed projects, and the selector matches none. To destroy a project, delete its folder.")
	case r.Destroy:
		return removed, nil
	case !r.Selector.Empty() && onlyRemoved:
		return nil, Refuse("The selected projects are removed. Add `--destroy` to destroy their resources.")
	}
	return chosen, nil
}

// Stub is as much of the project as selectors need.
func (m Member) Stub() *projects.Project {
	p := &projects.Project{ID: m.ID, Name: m.Name, Change: m.Change, Former: m.Former}
	p.Settings.Environment = m.Environment
	return p
}

// IDs are the identities whose locks the project needs: its own, and the one that it moved from.
func (m Member) IDs() []ID {
	if m.Former != nil {
		return []ID{m.ID, *m.Former}
	}
	return []ID{m.ID}
}
