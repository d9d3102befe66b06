package job

import (
	"context"
	"errors"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

// skip finishes the selected projects at this head, and applies nothing.
func skip(ctx context.Context, s *session) error {
	rows, err := s.passGates(ctx)
	if err != nil {
		return err
	}
	seen := s.records.State()
	if seen.Predates(s.command) {
		return pull.Refuse("The plans of this commit were not yet published when the command was given. Review them, then comment `furrow skip` again. " +
			"If there are none and no job is running, comment `furrow plan` first.")
	}
	if _, err := s.begin(ctx); err != nil {
		return err
	}
	var skipped, applying []pull.Row
	for _, row := range pull.Unfinished(rows) {
		err := s.records.Record(ctx, pull.SkipAsked{Command: s.command, Member: row.Member, Seen: seen.Project(row.ID).Result})
		switch {
		case errors.Is(err, pull.ErrApplying):
			applying = append(applying, row)
		case err != nil:
			return err
		default:
			skipped = append(skipped, pull.Row{Member: row.Member, Result: s.records.State().Project(row.ID).Result})
		}
	}
	answerErr := answerSkip(ctx, s, skipped, applying)
	verdict, err := s.finish(ctx)
	if err == nil && verdict.Reached() {
		err = automerge(ctx, s, verdict)
	}
	return errors.Join(answerErr, err)
}

func answerSkip(ctx context.Context, s *session, skipped, applying []pull.Row) (err error) {
	s.result.Report = s.Report(skipped, nil, nil)
	s.result.Commit = s.now.Head
	if len(skipped) > 0 {
		err = s.reply(ctx, func(style report.Style) string { return report.Reply("Skip", s.result.Report, style) })
	} else if len(applying) == 0 {
		err = s.reply(ctx, s.notice("Nothing to skip", nothingLeft))
	}
	if len(applying) > 0 {
		return pull.Refuse(namesOf(applying) + " cannot be skipped, since an apply has begun and has not reported its end. " +
			"Wait for it. If its job is over, check the state, then comment `furrow unlock --force` and `furrow plan`.")
	}
	s.answered = err == nil
	return err
}
