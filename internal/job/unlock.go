package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

func unlock(ctx context.Context, s *session) error {
	state, err := s.load(ctx)
	if err != nil {
		return err
	}
	found, err := s.trust.table.List(ctx)
	if err != nil {
		return err
	}
	// Even by force, a comment reaches only this pull request's projects.
	rows := state.Rows()
	inRun := map[lockstore.Key]bool{}
	for _, row := range rows {
		inRun[lockstore.Key(row.ID)] = true
	}
	found = slices.DeleteFunc(found, func(lock lockstore.Lock) bool {
		ownApply := lock.Interrupted != nil && lock.Interrupted.Pull == s.now.Number
		return !lock.ClaimedBy(s.now.Number) && !ownApply && !inRun[lock.Key]
	})
	match, err := engine.MatchLocks(found, rows, s.command.Selector)
	if err != nil {
		return err
	}
	if len(state.Head.Dealt) > 0 && s.command.Selector.Empty() {
		s.Warn(s.records.Record(ctx, pull.Reported{}))
	}
	force := s.command.Force
	freed, err := s.locks.release(ctx, lockstore.Release{Match: match, Force: force, Landed: s.now.Finishable() && !force})
	s.Warn(s.locks.dropPlanFiles(ctx, func(p pull.Project) bool { return match(lockstore.Key(p.Member.ID)) }))
	lines := engine.Released(freed)
	for _, number := range tellEvicted(ctx, s, freed) {
		lines = append(lines, fmt.Sprintf("The comment on #%d could not be written, so tell its author.", number))
	}
	if refusal, ok := errors.AsType[*pull.Refusal](err); ok {
		return pull.Refuse(slices.Concat(refusal.Reasons, lines)...)
	}
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		lines = []string{"This pull request holds no such lock."}
	}
	for _, line := range lines {
		s.Note(line)
	}
	return s.reply(ctx, s.notice("Unlocked", lines...))
}

func tellEvicted(ctx context.Context, s *session, freed []lockstore.Freed) (untold []int) {
	evicted := map[int][]string{}
	for _, key := range freed {
		if holder := key.Holder.Pull; holder != s.now.Number && holder != 0 {
			evicted[holder] = append(evicted[holder], engine.Label(key.Key))
		}
	}
	return s.tellEach(ctx, evicted, func(names string) drawing {
		return s.notice("A lock was taken away", fmt.Sprintf("`%s` released this pull request's lock on %s by force, from #%d. "+
			"Comment `furrow plan` to plan and claim it again.", s.command.Actor, names, s.now.Number))
	})
}
