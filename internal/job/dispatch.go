package job

import (
	"context"
	"fmt"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

const fromFork = "The pull request comes from a fork, whose code furrow never runs. Push the branch to this repository and open it from there."

// dispatch finds the command in the event.
func dispatch(ctx context.Context, s *session) error {
	switch s.request.Part { // The other parts start from the event.
	case Worker:
		return work(ctx, s)
	case Gather:
		return gather(ctx, s)
	}
	c, event, open := &s.command, s.CI.Event, s.now.State == ci.PullOpen
	// A clean-up job is started by whoever ended the pull request, and needs no access check.
	cleanUp := event.Kind == ci.Stopped && c.Verb == pull.VerbUnlock && !open
	endEvent := !c.Asked && (event.Kind == ci.Closed || event.Kind == ci.Stopped)
	if cleanUp || endEvent {
		return ended(ctx, s)
	}
	if !c.Asked {
		c.Verb = pull.VerbPlan
	}
	olderCommit := event.Kind == ci.Updated && event.Commit != "" && event.Commit != s.now.Head
	switch {
	case olderCommit && c.Verb == pull.VerbPlan:
		return pull.ErrOutdated
	case olderCommit && c.Verb != pull.VerbUnlock:
		return pull.Refuse("This job is for an older commit than the pull request's head. Use the newest pipeline.")
	case !c.Asked && !open:
		s.Note("The pull request is no longer open, so there is nothing to plan.")
		return nil
	}
	err := runCommand(ctx, s)
	// A merged pull request holds claims only while one of its commands is at work.
	brokeOff := err != nil && c.Number != 0 && !s.records.State().Head.Ended
	if brokeOff && s.now.State == ci.PullMerged {
		s.finishAnyway(ctx)
	}
	return err
}

func runCommand(ctx context.Context, s *session) error {
	s.unmet = admit(ctx, s)
	traits, unknown := s.command.Verb.Traits()
	refusedLater := traits.Gated && !s.now.Fork // A gated command lists all that is unmet.
	switch {
	case len(s.unmet) > 0 && !refusedLater:
		return pull.Refuse(s.unmet...)
	case s.request.Mistake != nil:
		return pull.Mistake{Err: s.request.Mistake}
	case unknown != nil:
		return unknown
	case s.command.Verb == pull.VerbHelp:
		return s.reply(ctx, func(style report.Style) string { return report.Usage("", s.request.Usage, style) })
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	if s.now.Finishable() && traits.Lease == pull.Work && len(s.unmet) == 0 {
		if err := s.takeMergeLease(ctx); err != nil {
			return err
		}
	}
	switch s.command.Verb {
	case pull.VerbPlan:
		return plan(ctx, s)
	case pull.VerbApply:
		return apply(ctx, s)
	case pull.VerbSkip:
		return skip(ctx, s)
	case pull.VerbShow:
		return show(ctx, s)
	case pull.VerbApprove:
		return approve(ctx, s)
	case pull.VerbUnlock:
		return unlock(ctx, s)
	case pull.VerbUnlockState, pull.VerbRestore:
		return repair(ctx, s)
	}
	return fmt.Errorf("`%s` is not a command for a pull request", s.command.Verb)
}

// admit checks what every command needs, before any of the pull request's code runs.
func admit(ctx context.Context, s *session) (unmet []string) {
	event := s.CI.Event
	if s.command.Asked {
		allowed, err := s.CI.Host.CanWrite(ctx, event.Actor)
		switch {
		case err != nil:
			unmet = append(unmet, fmt.Sprintf("The access of `%s` cannot be checked: %v.", event.Actor, err))
		case !allowed:
			unmet = append(unmet, fmt.Sprintf("`%s` has no write access to this repository. Ask somebody who has to give the command.", event.Actor))
		case event.Kind == ci.Commented:
			s.Warn(s.CI.Host.Acknowledge(ctx, event.Comment))
		}
	}
	if s.now.Fork {
		unmet = append(unmet, fromFork)
	}
	return unmet
}
