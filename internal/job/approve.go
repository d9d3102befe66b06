package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
)

// approve only answers. The comment itself is the approval, and each apply reads it back.
func approve(ctx context.Context, s *session) error {
	switch {
	case s.CI.Event.Kind != ci.Commented:
		return pull.Refuse("`furrow approve` counts only as a comment on the pull request.")
	case pull.Handle(s.command.Actor) == pull.Handle(s.now.Author):
		return pull.Refuse("The author cannot approve their own pull request. Ask somebody else who has write access.")
	}
	state, err := s.load(ctx)
	if err != nil {
		return err
	}
	covered, others := state.Covers(s.now.Policy, ci.Review{User: s.command.Actor, Approved: true, At: s.command.Written})
	if len(covered) == 0 {
		return pull.Refuse("No plan was published when you wrote this, so it approves nothing. Comment again once the plan comment has the plans.")
	}
	lines := []string{fmt.Sprintf("`%s` has approved %s, for as long as the plans stay the same. Editing or deleting the comment takes that back.",
		s.command.Actor, namesOf(covered))}
	if len(others) > 0 {
		lines = append(lines, "Not covered, since they were published later: "+namesOf(others)+".")
	}
	if err := s.reply(ctx, s.notice("Approved", lines...)); err != nil {
		return err
	}
	s.answered = true
	if _, _, err := s.publisher().publish(ctx); !errors.Is(err, pull.ErrOutdated) {
		return err
	}
	return nil
}
