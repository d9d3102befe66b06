// Package job is furrow in a CI job: it reads the event, trusts only the default branch's policy, checks out the merged tree,
// drives the engine and publishes. It never asks which forge it is on.
//
// Each command is a function of a session. A session has small parts with one task each, none of which sees the session:
// the checkout, the gatekeeper, the locks, the publisher and the retirement. All of them share the pullRequest.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/git"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects/config"
)

// Repo is the job's git checkout.
type Repo interface {
	Authorize(key, value string)
	// Fetch returns the commit of each ref.
	Fetch(ctx context.Context, refs ...string) ([]string, error)
	// Merge checks out head merged into base, and returns that commit.
	Merge(ctx context.Context, base, head string) (string, error)
	Checkout(ctx context.Context, commit string) error
	// Before returns the branch's tip from before head landed on it.
	Before(ctx context.Context, landed, head string) (string, error)
	ReadFile(ctx context.Context, commit, name string) ([]byte, error)
}

// Job is one CI job, with all that it reaches.
type Job struct {
	engine.Voice
	CI   ci.Job
	Repo Repo
	// Detect works on the checkout as it is.
	Detect func(context.Context, engine.Detection) (engine.Tree, error)
	// Brief reports whether the checkout's own furrow.yml keeps plan text out of comments.
	Brief func() bool
	// Table opens the lock table that the settings or the environment name. It returns nil when none is named.
	Table   func(context.Context, config.Locks) (*lockstore.Table, error)
	Discard func(context.Context, config.Locks, pull.SavedPlan)
	// Alert, if set, posts a message about drift.
	Alert func(ctx context.Context, text string) error
	// Approves reports whether a comment is `furrow approve`.
	Approves func(body string) bool
}

// Part is which piece of a run a job is.
type Part int

// The parts. Fanning out makes one Fanout job, any number of Worker jobs and one Gather job of a Whole.
const (
	Whole Part = iota
	Fanout
	Worker
	Gather
)

// Request is what a CI job is asked to do.
type Request struct {
	// Request has no verb when the event alone decides.
	pull.Request
	// Mistake is set instead for a comment that is meant for furrow and cannot be understood. Usage explains the grammar.
	Mistake error
	Usage   string

	Part Part
	// MaxJobs is for Fanout. Zero chooses by the number of projects.
	MaxJobs int
	// Run names the run, where the CI's own name does not. Job counts its jobs from 1.
	Run string
	Job int
	// In is the only environment whose projects the job may run, if set.
	In *string
}

// Result is what a CI job came to.
type Result struct {
	// Report holds this job's own outcomes.
	report.Report
	// Fanout is the jobs that are to do the rest.
	Fanout ci.Fanout
}

// ErrNoTable refuses work that has to be kept apart from other runs.
var ErrNoTable = errors.New("CI needs a lock table, since a lock on the runner's disk protects nothing: " +
	"set FURROW_LOCK_TABLE, or `locks.table` in the default branch's furrow.yml, and create it with `furrow locks init`")

// Handle does what the job's event, or the command given with it, asks for.
func (j *Job) Handle(ctx context.Context, request Request) (Result, error) {
	event := j.CI.Event
	asked := request.Verb != "" || request.Mistake != nil
	number := cmp.Or(request.Pull, event.Pull)
	later := request.Part == Worker || request.Part == Gather
	request.Run = cmp.Or(request.Run, j.CI.Run)
	laterJobOfRun := later && request.Run != ""
	switch {
	case request.Verb == pull.VerbDrift:
		return j.drift(ctx, request, false)
	case asked:
	case number == 0 && (event.Kind == ci.Scheduled || laterJobOfRun):
		return j.drift(ctx, request, !later)
	case later && number != 0:
	case event.Kind == ci.Queued:
		return j.queue(ctx)
	case number == 0 || !slices.Contains([]ci.EventKind{ci.Updated, ci.Closed, ci.Stopped}, event.Kind):
		j.Note(fmt.Sprintf("Nothing to do for this %s event.", event.Name))
		return Result{}, nil
	}
	if number == 0 {
		return Result{}, fmt.Errorf("the %s event names no pull request: add --pull NUMBER", event.Name)
	}
	var earlier error
	if !asked && !later && len(event.Merged) > 1 {
		// One run can fan out for one pull request, so the others of the same push are done here.
		whole := request
		whole.Part = Whole
		for _, merged := range event.Merged[:len(event.Merged)-1] {
			_, err := j.handlePull(ctx, whole, merged, false)
			earlier = errors.Join(earlier, err)
		}
	}
	result, err := j.handlePull(ctx, request, number, asked)
	if earlier != nil && len(result.Fanout.Jobs) > 0 {
		j.Warn(earlier) // The jobs have to start, and the other pull requests have their comments.
		earlier = nil
	}
	return result, errors.Join(err, earlier)
}

func (j *Job) handlePull(ctx context.Context, request Request, number int, asked bool) (Result, error) {
	found, err := j.CI.Host.Pull(ctx, number)
	if err != nil {
		return Result{}, err
	}
	s := newSession(j.pullRequest(found), request, asked)
	defer s.close()
	err = dispatch(ctx, s)
	if errors.Is(err, pull.ErrOutdated) && s.command.Verb == pull.VerbPlan {
		j.Note(report.Sentence(pull.ErrOutdated.Error()))
		return Result{}, nil
	}
	if conflict, ok := errors.AsType[*git.ConflictError](err); ok {
		err = pull.Refuse(report.Sentence(conflict.Error()))
	}
	if err != nil && !s.answered {
		answerError(context.WithoutCancel(ctx), s, err)
	}
	s.result.Commit = s.now.Head
	return s.result, err
}
