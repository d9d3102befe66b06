package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
)

// show replies with the recorded plans, and plans again, without recording, those that were cut to fit their records.
func show(ctx context.Context, s *session) error {
	state, err := s.load(ctx)
	if err != nil {
		return err
	}
	if state.Head.Revision != s.command.Revision {
		return pull.Refuse(report.NoPlan)
	}
	rows, err := s.command.Select(state.Rows(), s.command.In)
	if err != nil {
		return err
	}
	// The job that fans out has no project's credentials.
	if !s.command.Dealing {
		if err := fillIn(ctx, s, state, rows); err != nil {
			return err
		}
	}
	shown := s.Report(rows, state.Problems(), state.Roster.Warnings)
	shown.Commit = s.now.Head
	for _, outcome := range shown.Outcomes {
		s.Console.Done(outcome, "")
	}
	s.result.Report = shown
	return s.reply(ctx, func(style report.Style) string { return report.Full("Plan", shown, style) })
}

func fillIn(ctx context.Context, s *session, state pull.State, rows []pull.Row) (err error) {
	c := s.command
	c.Number, c.Chosen = state.Head.Commands+1, map[pull.ID]pull.Choice{}
	for _, row := range rows {
		if row.Cut && !row.Phase.Finished() {
			c.Chosen[row.ID] = pull.Choice{}
		}
	}
	if len(c.Chosen) == 0 {
		return nil
	}
	if s.now.State == ci.PullMerged {
		err = s.checkout.moveToTip(ctx)
	} else {
		err = s.checkout.merge(ctx, s.command)
	}
	if err == nil {
		err = s.detect(ctx)
	}
	if err != nil {
		return fmt.Errorf("the plans were too long to store in full, and planning them again failed: %w", err)
	}
	e := s.engine(nil)
	e.Records, e.Saves, e.Console = store.InMemory(state), false, progressOnly{s.Console}
	outcome, err := e.Run(ctx, c)
	for _, fresh := range outcome.Replies {
		i := slices.IndexFunc(rows, func(row pull.Row) bool { return row.ID == fresh.ID })
		if i < 0 {
			continue
		}
		if fresh.ChangeSet != rows[i].ChangeSet {
			fresh.Alerts = append(fresh.Alerts, pull.Cause{Kind: pull.NotRecorded})
		}
		rows[i] = fresh
	}
	return err
}

// progressOnly shows progress, and leaves the results to its caller.
type progressOnly struct{ engine.Console }

func (progressOnly) Done(report.Outcome, string) {}
