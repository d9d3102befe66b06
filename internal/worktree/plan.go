package worktree

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/planstore"
	"github.com/furrow-ci/furrow/internal/proc"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/internal/runner"
	"github.com/furrow-ci/furrow/projects"
)

// projectPlan is one plan of one project, with the session that can apply it.
type projectPlan struct {
	tree    *Tree
	project *projects.Project
	session *runner.Session
	planned *runner.Planned
	finding pull.Finding
}

// Plan implements engine.Tree.
func (t *Tree) Plan(ctx context.Context, order engine.Order) engine.Plan {
	m := &projectPlan{tree: t, project: order.Project}
	err := m.plan(ctx, order)
	if err == nil {
		err = m.examine(ctx, order)
	}
	t.unapplied.set(m.project, m.unapplied(err))
	if err != nil {
		var detail pull.Detail
		m.finding.Failure, detail = failure(m.session, err)
		if lack, lacks := errors.AsType[*runner.NoOutputsError](err); lacks {
			m.finding.Empty, m.finding.MaybeEmpty = lack.Empty, lack.MaybeEmpty
		}
		m.finding.Errors, m.finding.Diagnostics = detail.Errors, detail.Diagnostics
		if advice := m.project.Advice(); advice != "" && m.planned == nil && m.finding.Failure.Kind == pull.Errored {
			m.finding.Failure.Text += ". " + advice
		}
	}
	if m.session != nil {
		m.finding.Note = m.session.Note()
	}
	return m
}

// identityName is the project's role, or else the job's. It is empty on a laptop, where one identity plans and applies.
func (t *Tree) identityName(p *projects.Project) string {
	if role := t.role(p); role != "" || t.detection.Pull == 0 {
		return role
	}
	return t.caller()
}

func (m *projectPlan) plan(ctx context.Context, order engine.Order) (err error) {
	bucket, err := m.tree.bucket(m.project)
	if err != nil {
		return err
	}
	m.session, err = m.tree.open(ctx, m.project)
	if err != nil {
		return err
	}
	scope := runner.Scope{Targets: order.Scope.Targets, Replace: order.Scope.Replace, Existing: order.Looking, Keep: order.Save && bucket != nil}
	if len(order.Pending) > 0 {
		scope.Pending, scope.Unapplied = order.Pending, m.tree.unapplied.all()
		m.finding.Previewed = true
	}
	if order.Saved != nil {
		temp, err := proc.NewTempDir("furrow-saved-")
		if err != nil {
			return err
		}
		defer temp.Remove()
		scope.Saved = filepath.Join(temp.Path, "bundle")
		if err := m.plans().Get(ctx, planstore.Ref(*order.Saved), scope.Saved); err != nil {
			return err
		}
	}
	m.planned, err = m.session.Plan(ctx, scope)
	if planned := m.planned; planned != nil {
		f := &m.finding
		f.Planned, f.State, f.EmptyState, f.Fleeting = true, planned.State, planned.EmptyState, planned.Fleeting
		f.Created, f.Objects, f.Changing = planned.Created(), planned.Objects(), planned.ChangedOutputs
		f.Changes, f.Losses, f.Text, f.FailedChecks = &planned.Counts, planned.Losses, planned.Text, planned.FailedChecks
	}
	return err
}

// examine fingerprints the plan, and runs the policy's checks on one that could be applied.
func (m *projectPlan) examine(ctx context.Context, order engine.Order) error {
	t, f := m.tree, &m.finding
	inputs, err := t.setOf(m.project).InputDigest(m.project)
	if err != nil {
		return err
	}
	files, err := t.setOf(m.project).InputFiles(m.project)
	if err != nil {
		return err
	}
	reads, err := m.session.Reads(ctx, m.planned)
	if err != nil {
		return err
	}
	appliable := true
	for _, mock := range reads.Mocks {
		f.Mocks = append(f.Mocks, mockCause(mock))
		appliable = appliable && mock.Chosen
	}
	around := plan.Context{
		Inputs: inputs, Files: files, Upstream: reads.Outputs, Planned: reads.Planned, Tool: m.planned.Tool, Providers: m.planned.Providers,
		Fetched: m.planned.Fetched, Hidden: m.planned.Hidden,
	}
	f.Fingerprint = m.planned.Fingerprint(order.Salt, around)
	if f.Previewed {
		f.Shape, f.Awaited = m.planned.Shape(order.Salt, around), strings.Join(m.session.Awaited(), "; ")
	}
	if order.Preview != nil && !f.Previewed {
		f.Unfulfilled = m.planned.Departures(order.Salt, around, order.Preview.Shape)
	}
	f.ChangeSet, f.Providers = f.Fingerprint.ChangeSet, m.providerChanges()
	hasWork := m.planned.Counts.Any() || len(order.Scope.Targets) > 0
	if order.Looking || !appliable || !hasWork {
		return nil
	}
	f.Identity = t.identityName(m.project)
	if len(t.checks()) == 0 {
		return nil
	}
	root, err := t.checkRoot()
	if err != nil {
		return err
	}
	return m.session.Check(ctx, t.checks(), root, t.Env)
}

// checks are the default branch's in CI, and the working tree's on a laptop.
func (t *Tree) checks() []string {
	if t.detection.Trusted == "" {
		return t.Set.Config.Policy.Checks
	}
	return t.detection.Checks
}

func mockCause(mock runner.Mock) pull.Cause {
	cause := pull.Cause{Kind: pull.Mocked, Project: mock.Upstream.Name, Names: []string{mock.Output}}
	if mock.Chosen {
		cause.Kind = pull.ChosenMock
	} else if mock.Skipped {
		cause.Kind = pull.NeverFetched
	}
	return cause
}

func (m *projectPlan) providerChanges() (changes []pull.ProviderChange) {
	for _, change := range report.ProviderChanges(m.project.Dir, m.planned.Providers, m.tree.Set.BaseFile) {
		changes = append(changes, pull.ProviderChange(change))
	}
	return changes
}

// failure turns the runner's typed errors into a cause. session may be nil.
func failure(session *runner.Session, err error) (cause pull.Cause, detail pull.Detail) {
	if err == nil {
		return cause, detail
	}
	cause = pull.Cause{Kind: pull.Errored, Text: err.Error()}
	if locked, isLocked := errors.AsType[*runner.StateLockedError](err); isLocked {
		cause.Kind, cause.Names = pull.StateLocked, []string{locked.ID}
	}
	if lack, lacks := errors.AsType[*runner.NoOutputsError](err); lacks {
		cause.Kind, cause.Names = pull.NoUpstream, lack.Missing
	}
	if impossible, isImpossible := errors.AsType[*runner.NoPreviewError](err); isImpossible {
		cause = pull.Cause{Kind: pull.NoPreview, Project: impossible.Upstream.Name, Text: impossible.Reason}
	}
	if errors.Is(err, runner.ErrNoWorkspace) {
		cause = pull.Cause{Kind: pull.NoWorkspace}
	}
	step, isStep := errors.AsType[*runner.StepError](err)
	if !isStep || session == nil {
		return cause, detail
	}
	detail.Errors, detail.Diagnostics = step.Output, plan.Diagnostics(step.Output)
	for i, diagnostic := range detail.Diagnostics {
		located := &detail.Diagnostics[i]
		located.File = session.Locate(diagnostic.File)
		if located.File == "" && diagnostic.File != "" {
			// The same name may belong to another file of the repository.
			located.Summary = fmt.Sprintf("%s (line %d of the fetched or generated %s)", located.Summary, located.Line, diagnostic.File)
			located.Line = 0
		}
	}
	return cause, detail
}

func (m *projectPlan) Finding() pull.Finding { return m.finding }

func (m *projectPlan) plans() *planstore.Store { return m.tree.Plans(m.tree.detection.Locks) }

// Save gives each upload a key of its own, so a record's object never changes.
func (m *projectPlan) Save(ctx context.Context) (*pull.SavedPlan, error) {
	bucket, err := m.tree.bucket(m.project)
	if bucket == nil {
		return nil, err
	}
	key := fmt.Sprintf("%s%s/%d/%s", planstore.Prefix, m.tree.detection.Repository, m.tree.detection.Pull, rand.Text())
	ref, err := m.plans().Put(ctx, *bucket, key, m.session.Bundle())
	if err != nil {
		return nil, err
	}
	return (*pull.SavedPlan)(&ref), nil
}

func (m *projectPlan) Discard(ctx context.Context, saved pull.SavedPlan) {
	m.tree.Discard(ctx, m.tree.detection.Locks, saved)
}

func (m *projectPlan) Apply(ctx context.Context, begin func() error) pull.Ending {
	applied, err := m.session.Apply(ctx, begin)
	if applied.Started {
		m.tree.unapplied.set(m.project, nil)
	}
	end := pull.Ending{Started: applied.Started, Complete: applied.Complete, Changed: m.planned.ChangedOutputs}
	end.Failure, end.Detail = failure(m.session, err)
	if end.Failure.Kind == pull.NoUpstream || end.Failure.Kind == pull.NoWorkspace {
		end.Failure = pull.Cause{Kind: pull.Errored, Text: err.Error()}
	}
	end.Text, end.Note = applied.Text, m.session.Note()
	if !applied.Complete {
		end.Completed = plan.Completed(applied.Text)
	}
	if applied.Outputs != nil {
		end.Changed = differing(m.planned.Outputs, applied.Outputs)
		end.AsPlanned = len(m.planned.PlannedOutputs.Disagreeing(applied.Outputs)) == 0
	}
	_, end.StateMoved = errors.AsType[*runner.StateMovedError](err)
	if unsaved, isUnsaved := errors.AsType[*runner.UnsavedError](err); isUnsaved && applied.Started {
		end.Unpushed, end.Unsaved = true, unsaved.State
		if unsaved.File != "" {
			end.Failure.Names = []string{unsaved.File}
		}
	}
	return end
}

func differing(before, after plan.Outputs) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return bytes.Equal(before[name], after[name]) })
}

func (m *projectPlan) Close() (log string) {
	if m.session == nil {
		return ""
	}
	log = m.session.HookOutput()
	if m.tree.Verbose {
		log += m.session.Trace()
	}
	if err := m.session.Close(); err != nil {
		log += "The plan's files could not be removed: " + err.Error() + "\n"
	}
	return log
}
