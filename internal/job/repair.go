package job

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/fanout"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/projects"
)

// repair is `state restore` and `unlock --state`. Both run one project's code with the apply's role.
func repair(ctx context.Context, s *session) error {
	if s.command.Dealing && s.command.Key != "" {
		return pull.Refuse("The key is never stored, so it cannot be handed to another job. Leave out `--key`: that job reads it from furrow's comment.")
	}
	var row pull.Row
	var err error
	if s.command.Verb == pull.VerbRestore {
		row, err = checkOutApplied(ctx, s)
	} else {
		row, err = checkOutReviewed(ctx, s)
	}
	if err == nil {
		err = s.detect(ctx)
	}
	if err != nil {
		return err
	}
	p := s.checkout.graph().Project(row.ID)
	if p == nil {
		return fmt.Errorf("`%s` is no longer a project", row.Name)
	}
	if s.command.Dealing {
		return deal(ctx, s, engine.Outcome{Dealt: []*projects.Project{p}})
	}
	return repairProject(ctx, s, p)
}

func repairProject(ctx context.Context, s *session, p *projects.Project) error {
	if s.command.Verb == pull.VerbUnlockState {
		if err := s.engine(nil).UnlockState(ctx, p, s.command.StateLock); err != nil {
			return err
		}
		line := fmt.Sprintf("Released the lock on the state of `%s`. Comment `furrow plan`.", p.Name)
		return s.reply(ctx, s.notice("The state is unlocked", line))
	}
	keys, err := stateKeys(ctx, s)
	if err == nil {
		err = s.engine(nil).Restore(ctx, p, keys)
	}
	if err != nil {
		return err
	}
	s.releaseIfEnded(ctx)
	line := fmt.Sprintf("The backend has the state of `%s` now. Comment `furrow plan`.", p.Name)
	return s.reply(ctx, s.notice("The state is restored", line))
}

// repairTask is the one job of a fanned-out repair. It answers by itself, unless it fails.
func repairTask(ctx context.Context, s *session) error {
	if s.command.Verb == pull.VerbUnlockState && s.command.Revision != s.now.Revision() {
		return pull.ErrOutdated
	}
	if _, err := s.load(ctx); err != nil {
		return err
	}
	return repair(ctx, s)
}

// repairFailure is what the last job of a fanned-out repair has to tell, or nil.
func repairFailure(gathered fanout.Gathered) error {
	if len(gathered.Unreported) == 0 {
		return nil
	}
	return errors.New(gathered.Unreported[0].Cause.Text)
}

func onlyRow(rows []pull.Row) (pull.Row, error) {
	if len(rows) != 1 {
		return pull.Row{}, pull.Refuse(fmt.Sprintf("This command takes one project, and the selector matches %d. Name it with -p.", len(rows)))
	}
	return rows[0], nil
}

// checkOutReviewed gets the tree that an apply would have, under the same gates.
func checkOutReviewed(ctx context.Context, s *session) (pull.Row, error) {
	rows, err := s.passGates(ctx)
	if err == nil && s.now.State == ci.PullMerged {
		err = s.checkout.moveToTip(ctx)
	}
	if err != nil {
		return pull.Row{}, err
	}
	return onlyRow(rows)
}

// checkOutApplied gets the very tree that was applied. That has passed its gates, so the pull request may have moved on, or ended.
func checkOutApplied(ctx context.Context, s *session) (none pull.Row, err error) {
	state, err := s.load(ctx)
	if err != nil {
		return none, err
	}
	var rows []pull.Row
	for _, p := range state.Projects() {
		if p.Started != nil {
			rows = append(rows, pull.Row{Member: p.Member})
		}
	}
	rows, err = s.command.Select(rows, nil)
	if err != nil {
		return none, err
	}
	row, err := onlyRow(rows)
	if err != nil {
		return none, err
	}
	facts, err := s.gatekeeper.facts(ctx, rows, s.command.Actor)
	if err != nil {
		return none, err
	}
	if unmet := pull.Appliers(facts, s.command.Actor, rows); len(unmet) > 0 {
		return none, refuseUnmet(unmet...)
	}
	started := state.Project(row.ID).Started
	return row, s.checkout.mergeInto(ctx, started.BaseCommit, started.Head)
}

var keyInComment = regexp.MustCompile(regexp.QuoteMeta(keyLead) + "`([A-Z2-7]{26})`")

// stateKeys are the one that was given, or else those in the comments, newest first.
func stateKeys(ctx context.Context, s *session) (keys []string, err error) {
	if s.command.Key != "" {
		return []string{s.command.Key}, nil
	}
	comments, err := s.CI.People.Comments(ctx, s.now.Number)
	for _, comment := range slices.Backward(comments) {
		if found := keyInComment.FindStringSubmatch(comment.Body); found != nil {
			keys = append(keys, found[1])
		}
	}
	return keys, err
}
