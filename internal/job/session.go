package job

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/git"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
)

// session is one command on one pull request, with the steps that commands share. Each command is a function of it.
type session struct {
	*pullRequest
	checkout   *checkout
	gatekeeper gatekeeper
	locks      locks

	request Request
	command pull.Command
	// unmet is what admit has against a gated command. The refusal waits for the other gates, so that it lists them all.
	unmet []string
	// mergeRun is set in the job that does the work of the merge.
	mergeRun string
	// mergeLease keeps the commands of a merged pull request apart, so that none releases the claims under which another works.
	mergeLease *lockstore.Lease

	result Result
	// answered is true once the pull request shows how the command ended.
	answered bool
}

func newSession(p *pullRequest, request Request, asked bool) *session {
	command := pull.Command{
		Request: request.Request, Revision: p.now.Revision(), Actor: p.CI.Event.Actor, Written: p.CI.Event.At, Asked: asked,
		In: request.In, Dealing: request.Part == Fanout, Disposable: true,
	}
	return &session{pullRequest: p, checkout: &checkout{pullRequest: p}, gatekeeper: gatekeeper{p}, locks: locks{p}, request: request, command: command}
}

func (s *session) publisher() publisher {
	return publisher{pullRequest: s.pullRequest, revision: s.command.Revision, awaited: s.command.Asked && s.command.Verb == pull.VerbPlan}
}

func (s *session) retirement() retirement {
	return retirement{pullRequest: s.pullRequest, asked: s.command.Asked, mergeRun: s.mergeRun}
}

// open reads the policy from the default branch, and opens the table that it names.
func (s *session) open(ctx context.Context) error {
	var head []string
	if traits, _ := s.command.Verb.Traits(); traits.Writes && s.now.State == ci.PullOpen {
		head = []string{s.now.Head} // These commands merge it next.
	}
	t, err := s.openTrust(ctx, s.now.DefaultBranch, head...)
	if err == nil {
		s.use(t)
	}
	return err
}

// takeMergeLease waits for it, unless the session has it.
func (s *session) takeMergeLease(ctx context.Context) (err error) {
	if s.mergeLease == nil {
		s.mergeLease, err = s.trust.table.MergeLease(ctx, s.now.Number, s.Waiting("merge"))
	}
	return err
}

func (s *session) close() {
	s.checkout.close()
	if s.mergeLease != nil {
		s.Warn(s.mergeLease.Close())
	}
}

// begin numbers the command, and reads all that is recorded after that. It does so once, and for a fanned-out run in its first job.
func (s *session) begin(ctx context.Context) (pull.State, error) {
	if s.command.Number != 0 {
		return s.records.State(), nil
	}
	if err := errors.Join(s.retirement().revive(ctx), s.records.Activate(ctx)); err != nil {
		return pull.State{}, err
	}
	if err := s.records.Record(ctx, pull.Commanded{Revision: s.command.Revision, Salt: rand.Text()}); err != nil {
		return pull.State{}, err
	}
	s.command.Number = s.records.State().Head.Commands
	state, err := s.load(ctx)
	if err == nil && s.now.State == ci.PullOpen && state.HasUnrecorded() {
		state, err = s.retirement().noteDeployed(ctx)
	}
	s.command.First = !s.command.Asked && s.now.State == ci.PullOpen && !state.Seen(s.command.Head)
	return state, err
}

// detect makes the checkout the command's tree.
func (s *session) detect(ctx context.Context) error {
	s.command.BaseCommit = s.checkout.base
	return s.checkout.detect(ctx, s.command)
}

// detectTip is detect on the branch that the pull request was merged into.
func (s *session) detectTip(ctx context.Context) error {
	if err := s.checkout.moveToTip(ctx); err != nil {
		return err
	}
	return s.detect(ctx)
}

// enrol makes the roster what the checkout's change affects. The jobs of a fanned-out run leave that to their first.
func (s *session) enrol(ctx context.Context) error {
	if err := s.detect(ctx); err != nil || s.command.Dealt {
		return err
	}
	state := s.records.State()
	enrolled := pull.Enrolled{Command: s.command, Survey: s.checkout.survey(), Inputs: map[pull.ID]string{}, Overtaken: map[pull.ID]bool{}}
	enrolled.Landed, enrolled.Partial = s.now.State == ci.PullMerged, s.checkout.stacks != nil
	for _, p := range state.Candidates(enrolled.Survey) {
		enrolled.Inputs[p.ID] = s.checkout.tree.Inputs(p)
		lease, finished := state.RestsOn(p.ID)
		if !finished {
			continue
		}
		deployed, err := s.trust.deployments().Get(ctx, p.ID)
		if err != nil {
			return err
		}
		enrolled.Overtaken[p.ID] = deployed.Lease != lease
	}
	return s.records.Record(ctx, enrolled)
}

// enrolMerge looks once at what the merge really changed. The branch may have moved since the last plan, or there may be no plan.
func (s *session) enrolMerge(ctx context.Context) error {
	state, err := s.begin(ctx)
	doneBefore := state.Detected() && state.Roster.Landed
	if err != nil || doneBefore {
		return err
	}
	if err := s.checkout.moveToMerge(ctx); err != nil {
		return err
	}
	return s.enrol(ctx)
}

// passGates checks every gate of a gated command. For an open pull request it does so from the records, before any of its code runs.
// It returns the selected rows, and makes them the command's. A refusal lists all that is unmet.
func (s *session) passGates(ctx context.Context) ([]pull.Row, error) {
	unmet := append(s.unmet, report.Unmet(pull.Admission(s.now, s.command.Verb))...)
	var err error
	if s.now.State == ci.PullOpen {
		err = s.checkout.merge(ctx, s.command)
	} else if len(unmet) == 0 {
		err = s.enrolMerge(ctx)
	}
	if conflict, ok := errors.AsType[*git.ConflictError](err); ok {
		unmet = append(unmet, report.Sentence(conflict.Error()))
	} else if err != nil {
		return nil, err
	}
	state, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	var rows []pull.Row
	if state.Head.Revision == s.command.Revision && state.Detected() {
		rows, err = s.command.Select(state.Rows(), s.command.In)
	} else {
		unmet = append(unmet, report.NoPlan)
	}
	if err != nil && len(unmet) == 0 {
		return nil, err
	}
	gated := s.command.Gated(rows)
	var facts pull.Facts
	if len(gated) > 0 || len(unmet) > 0 {
		var closed []string
		facts, closed = s.gatekeeper.closed(ctx, state, s.command, gated)
		unmet = append(unmet, closed...)
	}
	if len(unmet) > 0 {
		return nil, pull.Refuse(unmet...)
	}
	s.command.Chosen = state.Choices(facts, rows, gated)
	return rows, nil
}

// engine returns one for the detected tree.
func (s *session) engine(d engine.Driver) *engine.Engine {
	origin := pull.Origin{Commit: s.now.Head, Pull: s.now.Number, PullState: s.now.State, Applier: s.command.Actor}
	if s.now.State == ci.PullMerged {
		origin.Commit = s.checkout.commit
	}
	return &engine.Engine{
		Voice: s.Voice, Tree: s.checkout.tree, Records: s.records, Driver: d, Table: s.trust.table, Deploys: true,
		Fetched: s.trust.fetched, Owner: s.owner(), Origin: origin, Job: s.CI.URL, Saves: true,
	}
}

// run has the engine carry out the command, and makes its replies the result.
func (s *session) run(ctx context.Context, d *driver) (engine.Outcome, error) {
	outcome, err := s.engine(d).Run(ctx, s.command)
	s.Warn(s.records.MaskAgain(context.WithoutCancel(ctx))) // A later plan may show that a value in an earlier record is secret.
	survey := s.checkout.survey()
	s.result.Report = s.Report(outcome.Replies, survey.Problems, survey.Warnings)
	return outcome, err
}

// finish publishes the records, and gives back the claims that have no more use. The verdict is zero if nothing was left to publish.
// It asks the forge after all claims were taken: a close is either seen here, or its own job sees the claims.
func (s *session) finish(ctx context.Context) (pull.Verdict, error) {
	wasOpen := s.now.State == ci.PullOpen
	now, pullErr := s.CI.Host.Pull(ctx, s.now.Number)
	if pullErr != nil {
		now = s.now.Pull
	}
	open, outdated := now.State == ci.PullOpen, pull.RevisionOf(now) != s.command.Revision
	if open && outdated {
		return pull.Verdict{}, pull.ErrOutdated
	}
	if !open {
		now.DefaultBranch, now.Fork = s.now.DefaultBranch, s.now.Fork
		s.now.Pull = now
	}
	nothingToPublish := outdated || !s.now.Finishable()
	if !open && nothingToPublish {
		return pull.Verdict{}, s.retire(ctx, pull.Closer{Bystander: wasOpen})
	}
	verdict, shown, err := s.publisher().publish(ctx)
	if shown && s.command.Verb == pull.VerbPlan {
		s.answered = true
	}
	if s.now.State != ci.PullOpen {
		return verdict, errors.Join(pullErr, err, s.retire(ctx, pull.Closer{Bystander: wasOpen, Finished: verdict.Finished()}))
	}
	if !verdict.Reached() {
		return verdict, errors.Join(pullErr, err)
	}
	if err != nil && len(s.records.State().Published.Commits) == 0 {
		clear(verdict.Claims) // Nobody can see what the claims would be for.
	}
	return verdict, errors.Join(pullErr, err, s.locks.releaseUnused(ctx, verdict))
}

// retire cleans up after a pull request that has ended, unless another job is still to work on it.
func (s *session) retire(ctx context.Context, by pull.Closer) error {
	r := s.retirement()
	if !s.now.Finishable() {
		return r.retire(ctx)
	}
	if s.request.Part == Gather {
		if err := s.records.Record(ctx, pull.Reported{Run: s.request.Run}); err != nil {
			return err
		}
	}
	awaited, err := r.awaited(ctx, by)
	if err == nil && !awaited && s.mergeLease == nil {
		if err := s.takeMergeLease(ctx); err != nil {
			return err
		}
		awaited, err = r.awaited(ctx, by) // The job that had the lease may have dealt out others.
	}
	if err != nil || awaited {
		return err
	}
	return r.retire(ctx)
}

// finishAnyway is finish for a command that has broken off with an error of its own.
func (s *session) finishAnyway(ctx context.Context) {
	if _, err := s.finish(context.WithoutCancel(ctx)); !errors.Is(err, pull.ErrOutdated) {
		s.Warn(err)
	}
}

// releaseIfEnded gives back what a command that broke off may have claimed for a pull request that has ended meanwhile.
func (s *session) releaseIfEnded(ctx context.Context) {
	if now, err := s.CI.Host.Pull(context.WithoutCancel(ctx), s.now.Number); err == nil && now.State != ci.PullOpen {
		s.finishAnyway(ctx)
	}
}
