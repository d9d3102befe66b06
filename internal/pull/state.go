// Package pull holds every rule of a pull request's life, as a state machine with no I/O: it has no context, clock,
// network, git or process. A laptop and a check for drift use the same rules on a state that is kept in memory.
//
// State.Step is the only writer. State.Next says what to do, State.Verdict what to publish, and Gates who may ask.
package pull

import (
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/projects"
)

// ID identifies a project.
type ID = projects.ID

// Revision is what a plan is a plan of. The target branch's tip may move: input digests say whether that matters.
type Revision struct {
	Head   string
	Branch string
}

// RevisionOf returns the revision that the forge has.
func RevisionOf(p ci.Pull) Revision { return Revision{Head: p.Head, Branch: p.Base} }

// State is all that is recorded of one pull request. It is a value: Step and With return a new one.
// Each exported field is one stored item, and so is each project.
type State struct {
	Head      Head
	Roster    Roster
	Published Published

	projects index[ID, *Project]
	// members indexes the roster. added and removed have those with that change.
	members        map[ID]Member
	added, removed []ID
	// upstreams has, for each reader, the projects whose items name it or once did.
	upstreams index[ID, []ID]
	// atState has, for each location of a state, the projects whose items have it or once did.
	atState index[projects.State, []ID]
}

// Head is small, since it is read before each write. A job whose revision it no longer has writes nothing.
type Head struct {
	Revision
	// Salt keeps fingerprints from being looked up in a table.
	Salt string
	// Pushes counts the revisions, and Commands the commands that wrote.
	Pushes, Commands int
	// Ended is true once a closed or merged pull request has given up its locks, until its next command.
	Ended bool
	// MergeRun names the CI run that has done the work of the merge, or has dealt it out.
	MergeRun string
	// Dealt are the runs of the merged pull request whose jobs have yet to report.
	Dealt []Deal
}

// Deal is a fanned-out run, by the CI's name for it.
type Deal struct {
	Run string
	At  time.Time
}

// Roster is what detection found.
type Roster struct {
	Revision
	// Command is the number of the command that detected.
	Command int
	// BaseCommit is the target branch's tip at that time.
	BaseCommit string
	// Landed is true once the members are those of the merge itself.
	Landed bool
	// Brief is true when the head's own furrow.yml keeps plan text out of comments.
	Brief bool

	Members []Member
	// Absent are readers that some project's item still names, and that the tree no longer has.
	Absent []ID

	Problems []string
	// Disputes are problems that only the later jobs of a fanned-out plan could find. They last until the next plan.
	Disputes []string
	Warnings []string

	// Commits are all the heads that were ever detected, oldest first.
	Commits []Commit
}

// Commit is a head of the pull request.
type Commit struct {
	Revision
	// Opaque is a digest of the pull request's own changes to files that are neither documentation nor inputs.
	Opaque string
}

// Basis is why a project is a member of a pull request's run.
type Basis string

// The bases.
const (
	Affected Basis = "affected"
	// Joined reads outputs that change.
	Joined Basis = "joined"
	// Named was asked for by a command, for this revision only.
	Named Basis = "named"
	// Unsure looks unaffected under the placeholders of discover.env. The job with the real variables decides.
	Unsure Basis = "unsure"
	// Undo was applied from the pull request, which no longer affects it.
	Undo Basis = "undo"
)

// Member is a project in the run, with all that a job must know of it without detecting.
type Member struct {
	ID
	Name    string
	Change  projects.Change
	Reasons []string
	Basis   Basis
	// Via names the upstream that joined it.
	Via    string
	Former *ID
	// Unit is true for Terragrunt, and Stack is the root stack that generates it, if one does.
	Unit  bool
	Stack string

	// Environment, Order and Stacks serve a job that does not generate every stack. Stacks are those that its apply needs.
	Environment string
	Order       int
	Stacks      []string

	// TreeInputs is the start of the digest of its files when the roster was made, or empty if that job could not tell.
	TreeInputs string
	// Sketch takes its place where that job had placeholders for the project's variables.
	Sketch string
	// Hooked is a digest of what the change makes before_discovery hand to the project. It may hold credentials, so it is no part of the inputs.
	Hooked string
	// Due is the number of the last command that asked for a plan. No older result counts as finished.
	Due int
}

// Project is the progress of one project.
type Project struct {
	// Member is as it was at the last write.
	Member Member
	Result Result

	// Started is the last apply that began from this pull request.
	Started *Start
	// Undone is the number of the command that took back what Started applied, or that left it so on purpose.
	Undone int
	// Generation counts the applies that have ended, and Disturbed has the readers of the outputs that they changed.
	Generation int
	Disturbed  map[ID]Disturbance

	// Plans and Code tell approvals which plans, and which input files, are the same as before.
	Plans, Code Lineage
	// Before is the change set at the previous push.
	Before string
}

// Start is an apply that began, with the two commits whose merge was applied.
type Start struct {
	Command          int
	Head, BaseCommit string
	// FromNothing is true if one of the pull request's applies began on an empty state.
	FromNothing bool
	// State is where it applied. A later result may not know.
	State projects.State
	// Unrecorded is true for an apply of format 1, which left no record of what is deployed.
	Unrecorded bool
}

// Disturbance voids the results that a reader got before an upstream's apply.
type Disturbance struct {
	Reader     Member
	Generation int
	// Plan is the ID of the plan that was applied, if its outputs came out as planned. Previews on that plan stay valid.
	Plan string
}

// Phase is where a project stands. docs/architecture.md draws the transitions.
type Phase string

// The phases.
const (
	Unplanned Phase = ""
	Planned   Phase = "planned"
	// Preview is a plan on outputs that do not exist yet.
	Preview Phase = "preview"
	Waiting Phase = "waiting"
	Locked  Phase = "locked"
	Failed  Phase = "failed"
	// Applying has begun and has not reported its end.
	Applying  Phase = "applying"
	Applied   Phase = "applied"
	NoChanges Phase = "no_changes"
	Skipped   Phase = "skipped"
)

// Finished reports whether nothing is left to apply.
func (p Phase) Finished() bool { return p.InPlace() || p == Skipped }

// InPlace reports whether the planned code is what runs.
func (p Phase) InPlace() bool { return p == Applied || p == NoChanges }

// Result is how the last work on a project ended.
type Result struct {
	Revision
	// Command is the number of the command that wrote it, and Run the fanned-out run, if it was one.
	Command int
	Run     string

	Phase  Phase
	Cause  Cause
	Alerts []Cause
	// ByName is true when a bare apply leaves the project out.
	ByName bool
	// Plan is nil when there is nothing that may be applied.
	Plan *Plan
	// Guessed is true for a unit that showed no changes on placeholders. The real outputs may still give some.
	Guessed bool
	// Lease is the token of the lease under which it is, or was, applied.
	Lease string

	Premises
	State      projects.State
	EmptyState bool
	// Addresses has a digest of each resource that a first apply would create, or that a removed project has.
	Addresses []string
	// Objects has a digest of each real object in the state of an added or a removed project.
	Objects []string
	// Changing names the outputs that the plan changes, and Readers are the projects that read them.
	Changing []string
	Readers  map[ID]Member

	Detail
}

// Premises are what a result rests on. It counts only while they hold.
type Premises struct {
	At time.Time
	// KeptFrom is the commit that was planned, if a later push kept the result.
	KeptFrom string
	// Fetched is a time whose merges are all in the files. It is zero on a laptop.
	Fetched time.Time
	// Inputs is the digest of the project's files, and Context that of what else a kept plan needs to be the same.
	Inputs, Context string
	// Deployed is the lease of the last apply to the project, from anywhere.
	Deployed string
	// After has the ID of each upstream plan whose outputs it was made on.
	After map[ID]string
	// Saw has the Generation of each upstream that had been applied.
	Saw map[ID]int
}

// Plan is a plan that may be applied once it has been published and approved.
type Plan struct {
	// ID stays the same for as long as planning again gives the same plan.
	ID          string
	Fingerprint plan.Fingerprint
	Scope       Scope
	// Shape is set for a preview. The real plan has to fulfil it.
	Shape []byte
	// Identity is the cloud identity that made the plan, if furrow chose one.
	Identity string
	Saved    *SavedPlan
	// Format1 is true for a fingerprint of format 1, which equals none of today's.
	Format1 bool
}

// Scope narrows or widens a plan, as Terraform's -target and -replace do.
type Scope struct{ Targets, Replace []string }

// SavedPlan names a plan file in a bucket.
type SavedPlan struct{ Bucket, Region, Key, Digest string }

// Detail is what people are shown of a result. No rule reads its sentences.
type Detail struct {
	AllReasons, DependsOn []string
	// Needs are the keys of furrow.yml that the project seems to lack.
	Needs []string

	Changes   *plan.Counts
	Losses    []plan.Loss
	ChangeSet string
	Since     Since
	Differs   []string
	Providers []ProviderChange
	// Completed are the addresses that a failed apply finished.
	Completed    []string
	FailedChecks []plan.FailedCheck

	// Text is the plan, or after an apply the apply's output. Reviewed is then the plan.
	Text, Reviewed string
	Errors         string
	Diagnostics    []plan.Diagnostic
	Note           string
	// Cut is true when it was shortened to fit its item.
	Cut bool
}

// Since compares a plan with that of the previous push. It is empty on the first push.
type Since string

// The comparisons.
const (
	SinceNew     Since = "new"
	SinceChanged Since = "changed"
	SinceSame    Since = "same"
)

// ProviderChange is a provider whose version differs from the base's lock file.
type ProviderChange struct{ Provider, From, To string }
