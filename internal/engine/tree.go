package engine

import (
	"context"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/projects"
	"github.com/furrow-ci/furrow/projects/config"
)

// Tree is a detected working tree, with the tools that run in it. It is safe for concurrent use.
type Tree interface {
	Survey() pull.Survey
	Parallelism() int
	// Inputs is the digest of a project's files, or empty where this job cannot tell.
	Inputs(p *projects.Project) string
	// Ready says why a project cannot even be planned. It remembers its answer.
	Ready(ctx context.Context, p *projects.Project) error
	// Plan never returns nil: a failure is part of the finding.
	Plan(ctx context.Context, order Order) Plan
	// Repair pushes a state, or releases the tool's own lock.
	Repair(ctx context.Context, p *projects.Project, repair Repair) error
	Close()
}

// Detection says which trees to compare, and on whose behalf.
type Detection struct {
	// Base is empty to compare with nothing. Head is the working tree's commit, or empty for its files as they are.
	Base, Head string
	// Stacks, if set, are the only ones to generate.
	Stacks *[]string
	Env    []string
	// ListOnly promises that no project will run.
	ListOnly bool
	// Applies chooses the projects' apply roles, and Session names the session of a role.
	Applies bool
	Session string
	// Dealing is true in the job that fans out.
	Dealing bool

	// The rest is for CI. Trusted is the default branch's commit, whose Checks and Locks count.
	Trusted    string
	Checks     []string
	Locks      config.Locks
	Repository string
	Pull       int
	// Started are the applied projects to look for in older commits, if neither tree has them.
	Started []pull.Project
}

// Order says how to plan.
type Order struct {
	Project *projects.Project
	Scope   pull.Scope
	Salt    string
	// Looking creates no workspace and runs no policy check, since the plan will not be applied.
	Looking bool
	// Pending are the upstreams whose planned outputs it has to read.
	Pending []*projects.Project
	// Preview is the preview whose shape the plan has to fulfil, if any.
	Preview *pull.Plan
	// Save gets the plan ready for Plan.Save. Saved is a plan file to take in place of planning.
	Save  bool
	Saved *pull.SavedPlan
}

// Plan is one plan, with its files.
type Plan interface {
	Finding() pull.Finding
	// Save uploads it. It returns nil where plans are not kept.
	Save(ctx context.Context) (*pull.SavedPlan, error)
	// Discard deletes what Save uploaded.
	Discard(ctx context.Context, saved pull.SavedPlan)
	// Apply calls begin at the last moment, and its error stops the apply.
	Apply(ctx context.Context, begin func() error) pull.Ending
	// Close removes its files, and returns what is worth logging.
	Close() (log string)
}

// Repair has either a state to push, or the ID of a lock to release.
type Repair struct {
	State  []byte
	LockID string
}
