package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/fanout"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/projects"
)

func dealerOf(tree engine.Tree, request Request, number int) fanout.Dealer {
	return fanout.Dealer{Graph: tree.Survey().Graph, Pull: number, MaxJobs: request.MaxJobs, Parallelism: tree.Parallelism()}
}

// dealOut stores the run with its jobs, and returns what the CI has to start.
func dealOut(ctx context.Context, records *store.Pull, dealer fanout.Dealer, run pull.Run, dealt []*projects.Project) (jobs ci.Fanout, err error) {
	dealer.State = records.State()
	dealer.Earlier, err = records.Run(ctx, run.Name)
	if err == nil {
		jobs, err = dealer.Deal(&run, dealt)
	}
	if err != nil {
		return jobs, err
	}
	return jobs, records.SaveRun(ctx, run)
}

func newRun(name string, t *trust, command pull.Command, survey pull.Survey, decided []pull.Row) pull.Run {
	command.Run = rand.Text()
	return pull.Run{Name: name, Fetched: t.fetched, Command: command, Decided: decided, Problems: survey.Problems, Warnings: survey.Warnings}
}

// deal leaves the projects to other jobs, and the publishing to the job after them.
func deal(ctx context.Context, s *session, outcome engine.Outcome) error {
	run := newRun(s.request.Run, s.trust, s.command, s.checkout.survey(), outcome.Replies)
	jobs, err := dealOut(ctx, s.records, dealerOf(s.checkout.tree, s.request, s.now.Number), run, outcome.Dealt)
	if err == nil && s.mergeLease != nil {
		err = s.records.Record(ctx, pull.DealtOut{Deal: pull.Deal{Run: run.Name, At: time.Now()}, MergeRun: s.mergeRun})
	}
	if err != nil {
		s.releaseIfEnded(ctx)
		return err
	}
	s.result.Fanout.Jobs, s.result.Fanout.Report = jobs.Jobs, jobs.Report
	return nil
}

// resume takes up the command that the run's first job let through. The run has no jobs if that left nothing to do.
func resume(ctx context.Context, s *session) (pull.Run, error) {
	if s.now.Fork {
		return pull.Run{}, pull.Refuse(fromFork)
	}
	if err := s.open(ctx); err != nil {
		return pull.Run{}, err
	}
	run, err := s.records.Run(ctx, s.request.Run)
	if len(run.Jobs) > 0 {
		run.Command.Disposable = true
		s.command = run.Command
	}
	return run, err
}

// work does one job's part of a run. Its results go to the table, and the run's last job publishes them.
func work(ctx context.Context, s *session) error {
	s.answered = true
	run, err := resume(ctx, s)
	if err != nil {
		return err
	}
	own, command, err := fanout.Part(run, s.request.Job)
	if err != nil {
		return err
	}
	s.command, s.checkout.stacks = command, &own.Stacks
	if command.Verb.Repairs() {
		return s.saveResult(ctx, s.records, s.request, pull.JobResult{Run: command.Run}, repairTask(ctx, s))
	}
	outcome, err := runTasks(ctx, s, own)
	if err == nil {
		err = disagreement(s, own)
	}
	replies := slices.Clone(outcome.Replies)
	for i := range replies {
		if command.Verb == pull.VerbPlan {
			replies[i].Text = "" // The project's item has it.
		}
	}
	if err != nil {
		s.releaseIfEnded(ctx)
	}
	return s.saveResult(ctx, s.records, s.request, pull.JobResult{Run: command.Run, Replies: replies}, err)
}

// saveResult stores how a job of a run ended, and returns that.
func (j *Job) saveResult(ctx context.Context, records *store.Pull, request Request, result pull.JobResult, failure error) error {
	failure = errors.Join(failure, context.Cause(ctx))
	result.Job = request.Job
	if failure != nil {
		result.Error = j.Masker.Mask(report.Sentence(failure.Error()))
	}
	return errors.Join(failure, records.SaveJobResult(context.WithoutCancel(ctx), request.Run, result))
}

func runTasks(ctx context.Context, s *session, own pull.Job) (none engine.Outcome, err error) {
	switch {
	case s.command.Revision != s.now.Revision():
		return none, pull.ErrOutdated
	case s.now.State != ci.PullOpen && !s.now.Finishable():
		return none, refuseUnmet(pull.Unmet{Gate: pull.NotOpen})
	}
	state, err := s.loadOnly(ctx, own.Reads)
	if err != nil {
		return none, err
	}
	if s.now.State == ci.PullMerged && !state.Roster.Landed {
		return none, pull.Refuse("The pull request was merged after the command was given. Give the command again.")
	}
	if s.command.Verb == pull.VerbPlan {
		if err := preparePlan(ctx, s); err != nil {
			return none, err
		}
		return runPlans(ctx, s)
	}
	if s.now.State == ci.PullOpen {
		if err := s.checkout.merge(ctx, s.command); err != nil {
			return none, err
		}
	}
	rows := state.Tasks(s.command)
	if err := stillAllowed(ctx, s, state, rows); err != nil {
		return none, err
	}
	return runApplies(ctx, s, rows)
}

// stillAllowed checks again what can be taken back while a job waits for its environment: the reviews and the claims.
func stillAllowed(ctx context.Context, s *session, state pull.State, rows []pull.Row) error {
	if len(rows) == 0 {
		return nil
	}
	// A plan that has changed since is not applied in any case, so only those that passed the gates are judged again.
	passed := state.Passed(s.command, rows)
	unmet := report.Unmet(pull.Admission(s.now, pull.VerbApply))
	if len(passed) > 0 {
		_, closed := s.gatekeeper.closed(ctx, state, s.command, passed)
		unmet = append(unmet, closed...)
	}
	lost, err := s.locks.lostClaim(ctx, rows)
	if err != nil {
		return err
	}
	if lost {
		unmet = append(unmet, "Its projects were unlocked after the command was given. Comment `furrow apply` again.")
	}
	if len(unmet) > 0 {
		return pull.Refuse(strings.Join(unmet, " "))
	}
	return nil
}

func disagreement(s *session, own pull.Job) error {
	survey := s.checkout.survey()
	if len(survey.Problems) > 0 {
		return errors.New(strings.Join(survey.Problems, "\n"))
	}
	names := fanout.Disagreements(s.records.State(), s.command, own, survey.Graph, s.now.State == ci.PullOpen)
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("this job and the one that fanned out disagree about %s: "+
		"make `discover.env` give the same units as the real variables", report.Names(names...))
}

// gather publishes the joint result of a run's jobs. A job that stored no result has failed.
func gather(ctx context.Context, s *session) error {
	run, err := resume(ctx, s)
	s.answered = err != nil || len(run.Jobs) == 0
	if err != nil {
		return err
	}
	if len(run.Jobs) == 0 {
		s.Note("This run has no jobs to report on.")
		return nil
	}
	if s.command.Revision != s.now.Revision() && s.command.Verb == pull.VerbPlan {
		s.releaseIfEnded(ctx)
		return pull.ErrOutdated
	}
	if _, err := s.load(ctx); err != nil {
		return err
	}
	results, err := s.records.JobResults(ctx, run.Name)
	if err != nil {
		return err
	}
	gathered := fanout.Gather(run, results)
	if s.command.Verb.Repairs() {
		return repairFailure(gathered)
	}
	replies := gathered.Replies
	for _, failed := range gathered.Unreported {
		reply, void := fanout.Salvage(s.records.State(), s.command, failed)
		if void {
			if err := s.records.Record(ctx, pull.Concluded{Command: s.command, Member: reply.Member, Result: reply.Result, Unreported: true}); err != nil {
				return err
			}
			reply.Result = s.records.State().Project(reply.ID).Result
		}
		replies = append(replies, reply)
	}
	pull.SortRows(replies)
	s.result.Report = s.Report(replies, slices.Concat(run.Problems, gathered.Problems), run.Warnings)
	if s.command.Verb == pull.VerbApply {
		s.now.Head, s.now.Base = s.command.Head, s.command.Branch // The reply is owed even if there is a newer commit.
		return answerApply(ctx, s, replies)
	}
	if err := s.records.Record(ctx, pull.Disputed{Command: s.command, Problems: gathered.Problems}); err != nil {
		return err
	}
	_, err = s.finish(ctx)
	return err
}
