package pull

import (
	"slices"
	"strings"
	"time"
)

// Cause says why a project is in its phase, or what a reviewer must know of it. Package report makes it a sentence.
type Cause struct {
	Kind Kind
	// Project is the name of the other project that it is about.
	Project string
	// Names are outputs, addresses or projects, as the kind says.
	Names []string
	// Pulls are other pull requests.
	Pulls  []int
	Holder *Holder
	// Text comes from outside: an error's own words, a user's name or an ID.
	Text string
}

// Holder is who keeps a project from running.
type Holder struct {
	Pull     int
	URL, Who string
	Since    time.Time
}

// Kind is one of the causes below. Its value is stored.
type Kind string

// Why a project failed or is locked. Text has the error.
const (
	// Unfit could not even be planned: a file does not parse, or a tool is missing. It needs no claim.
	Unfit Kind = "unfit"
	// Errored is any step that failed.
	Errored Kind = "error"
	// StateLocked has the ID of Terraform's own lock in Names.
	StateLocked Kind = "state_locked"
	// Held is another's claim or lease.
	Held Kind = "held"
	// SharedState has the other project, and the state's location in Text.
	SharedState Kind = "shared_state"
	// StateTakenOver is a removed project whose state is now another's.
	StateTakenOver Kind = "state_taken_over"
	// FleetingState would be lost with the job.
	FleetingState Kind = "fleeting_state"
	// UnsavedState did not reach the backend, and is kept in the table.
	UnsavedState Kind = "unsaved_state"
	// Unreported is a fanned-out job that stored no result.
	Unreported Kind = "unreported"
	// Unrecorded is an apply whose end could not be stored.
	Unrecorded Kind = "unrecorded"
)

// Why a project waits, or has only a preview.
const (
	// NoUpstream is an upstream that has not got the outputs yet.
	NoUpstream Kind = "no_upstream"
	// OnPlannedOutputs is a preview. Names are the outputs that it reads, and Text names those that are still unknown.
	OnPlannedOutputs Kind = "on_planned_outputs"
	// NoPreview has the reason in Text. With none, the upstream was planned in another job.
	NoPreview Kind = "no_preview"
	// Mocked has the output for which Terragrunt used a mock.
	Mocked Kind = "mocked"
	// NeverFetched is a mock whose real outputs Terragrunt skips.
	NeverFetched Kind = "never_fetched"
	// NoWorkspace is a workspace that these credentials cannot create.
	NoWorkspace Kind = "no_workspace"
	// Overwritten has who applied over this pull request's work in Text.
	Overwritten Kind = "overwritten"
	// UpstreamChanged and InputsMoved void a result.
	UpstreamChanged Kind = "upstream_changed"
	InputsMoved     Kind = "inputs_moved"
)

// Remarks on a plan.
const (
	Targeted  Kind = "targeted"
	Replacing Kind = "replacing"
	// NeverDeployed is reached only through others, and has no state.
	NeverDeployed Kind = "never_deployed"
	// NewLocation has an empty state where its backend now points. Text is where the state was.
	NewLocation Kind = "new_location"
	// Copy has an empty state, and addresses of the removed Project.
	Copy Kind = "copy"
	// SkippedBy has the user in Text.
	SkippedBy Kind = "skipped_by"
	// Quoted is a sentence of format 1.
	Quoted Kind = "quoted"
)

// Why an apply left a project alone.
const (
	// These six make the project stale.
	// Changed has the attributes that may be unstable in Names.
	Changed       Kind = "changed"
	Unfulfilled   Kind = "unfulfilled"
	SavedUnusable Kind = "saved_unusable"
	OlderFurrow   Kind = "older_furrow"
	HadNoPlan     Kind = "had_no_plan"
	NotPublished  Kind = "not_published"
	// Offered is a real plan that follows a wait.
	Offered Kind = "offered"
	// NothingLeft was finished already.
	NothingLeft Kind = "nothing_left"
	// AfterFailure and AfterUnapplied have the project that goes first.
	AfterFailure   Kind = "after_failure"
	AfterUnapplied Kind = "after_unapplied"
	// StillUsed is a removed project, with the one that uses it.
	StillUsed Kind = "still_used"
	// UsedBySkipped and UsedByLeftOut are StillUsed by a project whose resources stay, although furrow will no longer manage them.
	UsedBySkipped Kind = "used_by_skipped"
	UsedByLeftOut Kind = "used_by_left_out"
	// UsedWhenApplied is StillUsed by a record of what is deployed. Pulls has the other open pull request that applied it, if one did.
	UsedWhenApplied Kind = "used_when_applied"
	// OtherEnvironment is a reader that this job may not run.
	OtherEnvironment Kind = "other_environment"
)

// Alerts.
const (
	WasInterrupted Kind = "was_interrupted"
	// Undoes has the pull request whose unmerged apply the plan would undo.
	Undoes Kind = "undoes"
	// Includes has the pull requests that were merged and not applied.
	Includes Kind = "includes"
	// Occupied is a new project whose state is not empty.
	Occupied        Kind = "occupied"
	LastApplyFailed Kind = "last_apply_failed"
	// RestPlanned follows an apply that left something to do.
	RestPlanned Kind = "rest_planned"
	// OtherIdentity has the identities of the plan and of the apply in Names.
	OtherIdentity Kind = "other_identity"
	// ChosenMock is the mock of a disabled dependency, which is applied.
	ChosenMock Kind = "chosen_mock"
	// NotRecorded is a plan that `show` made, and that differs from the recorded one.
	NotRecorded Kind = "not_recorded"
	// FilesChanged is a laptop's last plan of other files.
	FilesChanged Kind = "files_changed"
)

// Remarks on drift. The first two have the pull request in Pulls.
const (
	AppliedByOpenPull Kind = "applied_by_open_pull"
	AppliedUnmerged   Kind = "applied_unmerged"
	Undeployed        Kind = "undeployed"
	BehindBranch      Kind = "behind"
)

// Stale reports whether an apply was refused because its plan is not the reviewed one.
func (k Kind) Stale() bool {
	return slices.Contains([]Kind{Changed, Unfulfilled, SavedUnusable, OlderFurrow, HadNoPlan, NotPublished}, k)
}

// Refusal is a request that was understood and is not allowed.
type Refusal struct{ Reasons []string }

// Refuse returns a Refusal.
func Refuse(reasons ...string) error { return &Refusal{Reasons: reasons} }

func (r *Refusal) Error() string {
	if len(r.Reasons) == 1 {
		return r.Reasons[0]
	}
	return "refused:\n  - " + strings.Join(r.Reasons, "\n  - ")
}

// Mistake is a request that cannot be understood. Nothing runs.
type Mistake struct{ Err error }

func (m Mistake) Error() string { return m.Err.Error() }

func (m Mistake) Unwrap() error { return m.Err }
