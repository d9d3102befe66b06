package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

func apply(ctx context.Context, s *session) error {
	rows, err := s.passGates(ctx)
	if err != nil {
		return err
	}
	inEnvironment := s.command.In != nil || len(s.command.Selector.Environments) > 0
	if inEnvironment && !s.command.Dealing {
		// The job has one environment's variables, and may be unable to generate the others' stacks.
		stacks := []string{}
		for _, row := range rows {
			stacks = append(stacks, row.Stacks...)
		}
		s.checkout.stacks = &stacks
	}
	outcome, err := runApplies(ctx, s, rows)
	if err != nil && len(outcome.Replies) == 0 {
		s.finishAnyway(ctx)
		return err
	}
	if len(outcome.Dealt) == 0 {
		return answerApply(ctx, s, outcome.Replies)
	}
	if err := deal(ctx, s, outcome); err != nil {
		return err
	}
	s.publisher().announce(ctx, pull.Choose(outcome.Dealt))
	return nil
}

// runApplies claims and applies. An open pull request is checked out already. rows are those that passed the gates.
func runApplies(ctx context.Context, s *session, rows []pull.Row) (none engine.Outcome, err error) {
	if _, err := s.begin(ctx); err != nil {
		return none, err
	}
	d := newDriver(s)
	if err := prepareApply(ctx, s, d, rows); err != nil {
		return none, err
	}
	// A close from here on finds the claims and takes them away, which stops every apply that has not begun.
	now, err := s.CI.Host.Pull(ctx, s.now.Number)
	if err != nil {
		return none, err
	}
	if now.State != s.now.State || now.Draft || pull.RevisionOf(now) != s.command.Revision {
		return none, pull.Refuse("The pull request was closed or changed while the job was getting ready. Nothing was applied.")
	}
	defer d.watch(ctx)()
	return s.run(ctx, d)
}

// prepareApply gets the tree and the claims.
func prepareApply(ctx context.Context, s *session, d *driver, rows []pull.Row) error {
	if s.now.State == ci.PullOpen {
		if err := s.enrol(ctx); err != nil {
			return err
		}
		return d.claimToApply(ctx, s.records.State().Covered(s.command, s.checkout.graph()))
	}
	// The claims come first and the tip after them, so that no apply of an older tip can follow one of a newer.
	if err := d.claimToApply(ctx, s.command.Gated(rows)); err != nil {
		return err
	}
	return s.detectTip(ctx)
}

// answerApply replies with the result, and publishes what the apply has left.
func answerApply(ctx context.Context, s *session, replies []pull.Row) error {
	lasting := context.WithoutCancel(ctx)
	state, answer := s.records.State(), &s.result.Report
	answer.Commit = s.now.Head
	leftOut := s.command.LeftOut(state.Rows())
	if len(leftOut) > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Left out: %s. The plan comment says how to apply or skip each.", namesOf(leftOut)))
	}
	draw := func(style report.Style) string {
		style.PlanComment = new(s.publisher().whole(state))
		return report.Reply("Apply", *answer, style)
	}
	if len(replies) == 0 {
		lines := slices.Concat(answer.Problems, answer.Warnings)
		if len(leftOut) == 0 {
			lines = slices.Insert(lines, 0, nothingLeft)
		}
		draw = s.notice("Nothing to apply", lines...)
	}
	var postErr error
	if s.command.Run != "" {
		postErr = s.replyOnce(lasting, s.command.Run, ci.Upsert, draw) // A job that is run again completes the same reply.
	} else if s.command.Asked || len(replies)+len(leftOut) > 0 {
		postErr = s.reply(lasting, draw)
	}
	s.answered = postErr == nil
	verdict, err := s.finish(lasting)
	if err == nil && verdict.Reached() && !answer.Has(report.Failed) {
		err = afterApply(lasting, s, verdict)
	}
	if errors.Is(err, pull.ErrOutdated) && !s.CI.ResultIsCheck {
		err = nil // The newer commit's job draws the comment.
	}
	err = errors.Join(postErr, err, context.Cause(ctx))
	if err == nil && state.Stuck(s.command, replies) {
		return pull.Refuse("Nothing was applied. Each selected project waits for another one, or has to be named with -p.")
	}
	return err
}

const nothingLeft = "No selected project has changes left to apply at this commit."

func afterApply(ctx context.Context, s *session, verdict pull.Verdict) error {
	if s.CI.ResultIsCheck && s.records.State().Owes(verdict, s.command.In) {
		return pull.Refuse("Projects are left to apply, so this job must not pass yet. The plan comment says what is next.")
	}
	return automerge(ctx, s, verdict)
}

// automerge merges the pull request, if the verdict and the gates allow it.
func automerge(ctx context.Context, s *session, verdict pull.Verdict) error {
	if !verdict.MayMerge(s.now) {
		return nil
	}
	// The gates are left out when there is nothing left to apply, and a merge needs them as much.
	state := s.records.State()
	unmet := report.Unmet(pull.Admission(s.now, pull.VerbSkip))
	if facts, err := s.gatekeeper.facts(ctx, state.Rows(), ""); err != nil {
		unmet = append(unmet, report.Sentence(err.Error()))
	} else {
		unmet = append(unmet, report.Unmet(pull.Reviews(facts, state, state.Rows()))...)
	}
	if len(unmet) > 0 {
		s.Note("Not merged. " + unmet[0])
		return nil
	}
	err := s.CI.Host.Merge(ctx, s.now.Pull, ci.MergeMethod(s.now.Policy.MergeMethod))
	if errors.Is(err, ci.ErrMergeLater) {
		s.Note(report.Sentence(err.Error()))
		return nil
	}
	if err != nil {
		s.answered = false
		return fmt.Errorf("everything is applied, but the automatic merge failed, so merge by hand: %w", err)
	}
	// A merge made with the job's token starts no job, so this one does the merge's work.
	s.checkout.close()
	merged := *s.Job
	merged.CI.Event = ci.Event{Kind: ci.Closed, DefaultBranch: s.now.DefaultBranch, Actor: s.command.Actor}
	_, err = merged.handlePull(ctx, Request{Run: s.request.Run}, s.now.Number, false)
	return err
}
