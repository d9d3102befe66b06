// Package projects finds a repository's projects, their inputs and their graph, and says which a change affects.
package projects

import (
	"github.com/furrow-ci/furrow/internal/layout"
	"github.com/furrow-ci/furrow/projects/config"
)

// DefaultWorkspace is the workspace of a project that lists none.
const DefaultWorkspace = "default"

// ID identifies a project within its repository. It is not the name, so a rename frees no lock.
type ID struct {
	// Dir is the real path from the repository root, "." for the root itself.
	Dir       string `json:"dir"`
	Workspace string `json:"workspace"`
	// Backend is a short digest of backend_config, or empty. ${env:NAME} and ${root} go into it unexpanded,
	// so that it is the same in every job.
	Backend string `json:"backend,omitempty"`
}

// Change says what a pull request does to a project.
type Change string

// The kinds of change.
const (
	Added    Change = "added"
	Modified Change = "modified"
	Removed  Change = "removed"
	None     Change = "none"
)

// Project is one state: a folder, a workspace and the settings to run them.
type Project struct {
	ID
	Name string
	// Each is what the wildcard of its entry's each matched, or empty.
	Each string
	// ListsWorkspaces means that furrow.yml names its workspace, even if that is the default one.
	ListsWorkspaces bool
	// Unit is true for a Terragrunt unit and false for a plain root.
	Unit bool
	// Source is the folder of a unit's local module, from the repository root, or empty.
	Source string
	// Stack is the folder of the root stack that generates the unit, or empty.
	Stack string
	// Binary is a unit's terraform_binary where it is set and known.
	Binary string
	// RequiredVersions are the required_version of its local modules.
	RequiredVersions []string
	// Settings are merged and expanded, never with discover.env. A plain root's Tool is always set.
	// A unit's is set only by furrow.yml. ${root} is the working tree's root, for removed projects too.
	Settings config.Settings

	Change Change
	// Reasons are chains from a changed file to the project: "modules/net/main.tf, through modules/app".
	Reasons []string
	// SharedOnly is true for a modified project that is reached only through files that are not its own.
	SharedOnly bool
	// Former is the project's other identity at the base: it moved and kept its state, or its backend_config changed.
	Former *ID
	// FormerState is where a modified project's state was at the base, if the change has moved that location. Else it is empty.
	FormerState State

	// State is where the state lives, as far as the files tell.
	State State
	// S3 is nil unless the state is in an s3 backend.
	S3 *S3Backend
	// Protected is true for a unit whose exclude block forbids destroy.
	Protected bool
	// Needs are the keys of furrow.yml that a plain root seems to lack: var_files, backend_config and workspaces.
	// They stop nothing, since a job may give the same by other means.
	Needs []string
	// Suggestion is for Advice. It is nil when there are no Needs.
	Suggestion *layout.Suggestion
	// Upstreams form no cycle.
	Upstreams []Upstream
	// FormerUpstreams are the removed projects that it had an edge to at the base, whether or not it still has.
	FormerUpstreams []*Project
	// LeftOutReaders name the projects that read a removed one at the base, and that the change takes out of discovery.
	LeftOutReaders []string
	// Problem is why the project must not run: a file that does not parse, a cycle, or a state that another
	// project has too. It names the remedy.
	Problem error
}

// State is the location of a state, workspace included, in a form that can be compared and shown.
// It holds no credential, and is empty when the files do not tell.
type State string

// S3Backend is what an s3 backend needs access to. What the files do not tell is empty.
type S3Backend struct{ Bucket, Region, LockTable, KMSKey, Role string }

// Upstream is an edge to a project that goes first.
type Upstream struct {
	Project *Project
	// Outputs are the outputs that the dependent reads by name. AllOutputs means that it may read any.
	// An edge with neither only gives order.
	Outputs    []string
	AllOutputs bool
	// RemoteStates are the dependent's terraform_remote_state blocks that read its state.
	RemoteStates []RemoteState
	// Dependency is true for an edge from a Terragrunt dependency block, whose outputs Terragrunt fetches.
	Dependency bool
	// Mocks are the paths of the leaves of mock_outputs, each starting with an output's name. They go below
	// the name only under a deep merge. MocksUnknown means that there are mocks whose paths cannot be evaluated.
	Mocks        [][]string
	MocksUnknown bool
	// AlwaysMocked means that Terragrunt never fetches the real outputs (skip_outputs, enabled = false),
	// and that the unit reads a mock all the same.
	AlwaysMocked bool
	// Disabled means that it is AlwaysMocked because of enabled = false, and not because of skip_outputs.
	Disabled bool
	// MergesMocks means that Terragrunt may merge mocks into the real outputs when it plans.
	MergesMocks bool
}

// RemoteState describes the instances of a terraform_remote_state block that read one state.
// Its texts have a zero byte for each part that the files do not tell.
type RemoteState struct {
	Block, Backend, Workspace string
	// Settings are those that locate the state, by their dotted names in config. They may hold credentials.
	Settings map[string]string
	// Sole is true if every block of that name in the repository reads this state. With Fetches, a fetched module may have another.
	Sole, Fetches bool
}

// ReadsOutputs is false for an edge that only gives order.
func (u Upstream) ReadsOutputs() bool { return u.AllOutputs || len(u.Outputs) > 0 }

// Selector picks projects. Values of one field are alternatives, and the fields narrow each other.
type Selector struct {
	// Names are globs.
	Names []string `json:"names,omitempty"`
	// Dirs start at the repository root, and select that folder and all below it.
	Dirs         []string `json:"dirs,omitempty"`
	Workspaces   []string `json:"workspaces,omitempty"`
	Environments []string `json:"environments,omitempty"`
}

// Empty reports whether the selector names nothing.
func (s Selector) Empty() bool {
	return len(s.Names)+len(s.Dirs)+len(s.Workspaces)+len(s.Environments) == 0
}
