package job

import (
	"context"
	"errors"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/projects"
)

func plan(ctx context.Context, s *session) error {
	// A comment has its reaction instead. This write also shows a missing permission before anything is locked.
	if !s.command.Asked {
		if err := s.setPlanStatus(ctx, ci.Pending, "Planning"); err != nil {
			return err
		}
	}
	if s.now.Finishable() && s.command.Selector.Empty() {
		state, err := s.load(ctx)
		if err != nil {
			return err
		}
		if state.Roster.Landed && state.Verdict(s.now).Finished() {
			return pull.Refuse("The pull request is merged, and nothing is left to apply. Open a new one.")
		}
	}
	if err := preparePlan(ctx, s); err != nil {
		return err
	}
	chosen, beyond, err := s.records.State().ToPlan(s.command.Request, s.checkout.survey())
	if err != nil {
		return err
	}
	if beyond && s.now.State != ci.PullOpen {
		return pull.Refuse("The pull request is merged, and the selector names projects that it did not change. Open a new one.")
	}
	if beyond {
		s.Note(report.Beyond)
	}
	return planChosen(ctx, s, chosen)
}

// preparePlan gets the tree and the roster.
func preparePlan(ctx context.Context, s *session) error {
	if s.now.Finishable() {
		if err := s.enrolMerge(ctx); err != nil {
			return err
		}
		return s.detectTip(ctx)
	}
	if s.now.State != ci.PullOpen {
		return refuseUnmet(pull.Unmet{Gate: pull.NotOpen})
	}
	if err := s.checkout.merge(ctx, s.command); err != nil {
		return errors.Join(err, s.retirement().revive(ctx)) // It may have been reopened with a conflict.
	}
	if _, err := s.begin(ctx); err != nil {
		return err
	}
	return s.enrol(ctx)
}

func planChosen(ctx context.Context, s *session, chosen []*projects.Project) error {
	s.command.Chosen = pull.Choose(chosen)
	if err := s.records.Record(ctx, pull.Requested{Command: s.command, Graph: s.checkout.graph()}); err != nil {
		return err
	}
	outcome, err := runPlans(ctx, s)
	if err != nil {
		s.releaseIfEnded(ctx)
		return err
	}
	if s.command.Dealing && !s.now.AppliesOnMerge() {
		s.result.Fanout.Manual = dealerOf(s.checkout.tree, s.request, s.now.Number).ApplyJobs(s.records.State().Rows())
	}
	if len(outcome.Dealt) > 0 {
		return deal(ctx, s, outcome)
	}
	_, err = s.finish(context.WithoutCancel(ctx))
	return errors.Join(err, context.Cause(ctx))
}

// runPlans claims the chosen projects, where a plan does, and plans them.
func runPlans(ctx context.Context, s *session) (engine.Outcome, error) {
	d := newDriver(s)
	if err := d.claimToPlan(ctx); err != nil {
		return engine.Outcome{}, err
	}
	return s.run(ctx, d)
}
