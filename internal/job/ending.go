package job

import (
	"cmp"
	"context"
	"errors"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
)

// ended is the job that a close or a merge starts.
func ended(ctx context.Context, s *session) error {
	if s.now.State == ci.PullOpen || s.now.Fork {
		s.Note("Nothing to release: the pull request is open again, or comes from a fork.")
		return nil
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	// A stop job may have neither a checkout nor the projects' credentials.
	if !s.now.Finishable() || s.CI.Event.Kind == ci.Stopped {
		return s.retire(ctx, pull.Closer{Bystander: true})
	}
	if err := s.takeMergeLease(ctx); err != nil {
		return err
	}
	head, err := s.records.Head(ctx)
	if err != nil {
		return err
	}
	s.mergeRun = cmp.Or(s.request.Run, s.CI.URL)
	if head.MergeRun != "" && head.MergeRun != s.mergeRun {
		s.Note("Another run has done the work of this merge.")
		return nil
	}
	return merged(ctx, s)
}

// merged applies what merging is to apply, and else plans what the merge has left.
func merged(ctx context.Context, s *session) error {
	var refusal error
	if s.now.AppliesOnMerge() {
		s.command.Verb, s.command.Written = pull.VerbApply, s.now.MergedAt
		s.command.Actor = cmp.Or(s.now.MergedBy, s.command.Actor)
		err := apply(ctx, s)
		stoppedAtGates := isRefusal(err) && s.command.Chosen == nil
		if !stoppedAtGates {
			return orRetire(ctx, s, err)
		}
		refusal = err
		answerError(ctx, s, refusal)
	}
	s.command.Verb = pull.VerbPlan
	if err := preparePlan(ctx, s); err != nil {
		return orRetire(ctx, s, err)
	}
	err := planChosen(ctx, s, s.records.State().Unplanned(s.checkout.graph()))
	s.answered = s.answered || refusal != nil
	if len(s.result.Fanout.Jobs) > 0 {
		return err
	}
	return errors.Join(refusal, orRetire(ctx, s, err))
}

// orRetire releases the claims after an error that kept the merge's job from getting that far. Running the job again does the rest.
func orRetire(ctx context.Context, s *session, err error) error {
	if err != nil && !s.records.State().Head.Ended {
		s.mergeRun = ""
		s.Warn(s.retirement().retire(context.WithoutCancel(ctx)))
	}
	return err
}
