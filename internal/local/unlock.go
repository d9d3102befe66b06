package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/lockstore"
)

// Table opens the table that the working tree names, or else the local one.
func (l *Laptop) Table(ctx context.Context) (*lockstore.Table, error) {
	settings, err := l.Config()
	if err != nil {
		return nil, err
	}
	shared, err := l.Shared(ctx, settings.Locks)
	return cmp.Or(shared, l.Local), err
}

// Unlock is the operator's release. A laptop cannot write on pull requests, so it returns lines that say whom to tell.
func (l *Laptop) Unlock(ctx context.Context, request pull.Request) (lines []string, err error) {
	if request.Pull == 0 && !request.Force {
		return nil, errors.New("say whose locks to release: --pull NUMBER for a pull request's, or --force for anybody's")
	}
	if request.Pull == 0 && request.Selector.Empty() {
		return nil, errors.New("say which locks to release by force: -p NAME, -d DIR or --pull NUMBER. For all of them, use -d with the repository's root")
	}
	table, err := l.Table(ctx)
	if err != nil {
		return nil, err
	}
	locks, err := table.List(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := l.holdersRows(ctx, table, locks, request)
	if err != nil {
		return nil, err
	}
	match, err := engine.MatchLocks(locks, rows, request.Selector)
	if err != nil {
		return nil, err
	}
	freed, err := table.Release(ctx, lockstore.Release{Pull: request.Pull, Force: request.Force, Match: match, Waiting: l.Waiting("unlock")})
	lines = engine.Released(freed)
	for i, key := range freed {
		for _, number := range key.Waiting {
			lines[i] += fmt.Sprintf(" #%d was waiting for it: comment `furrow plan` there.", number)
		}
		l.Warn(l.dropPlanFile(ctx, table, key))
	}
	if err != nil || !request.Force {
		return lines, engine.StillLocked(err)
	}
	givenUp, err := GiveUp(ctx, table, l.Voice, l.Who, func(lock lockstore.Lock) bool {
		return match(lock.Key) && (request.Pull == 0 || request.Pull == lock.UnmergedApply.Pull)
	})
	if err == nil && request.Pull != 0 && request.Selector.Empty() {
		err = recordsOf(table, request.Pull, l.Voice, nil).Deactivate(ctx) // The forge may have deleted it. Its next command undoes this.
	}
	return append(lines, givenUp...), err
}

// holdersRows know the projects' names, which locks do not.
func (l *Laptop) holdersRows(ctx context.Context, table *lockstore.Table, locks []lockstore.Lock, request pull.Request) (rows []pull.Row, err error) {
	read := map[int]bool{0: true}
	for _, lock := range locks {
		holder := lock.UnmergedApply
		if lock.Claim != nil {
			holder = &lock.Claim.Owner
		}
		if holder == nil || read[holder.Pull] || len(request.Selector.Names) == 0 {
			continue
		}
		read[holder.Pull] = true
		state, err := recordsOf(table, holder.Pull, l.Voice, nil).Load(ctx)
		if err != nil {
			return nil, err
		}
		rows = append(rows, state.Rows()...)
	}
	return rows, nil
}

func (l *Laptop) dropPlanFile(ctx context.Context, table *lockstore.Table, key lockstore.Freed) error {
	settings, err := l.Config()
	if err != nil || key.Holder.Pull == 0 {
		return err
	}
	discard := func(ctx context.Context, saved pull.SavedPlan) { l.Discard(ctx, settings.Locks, saved) }
	return store.Open(table, key.Holder.Pull, store.Effects{Discard: discard, Prepare: l.Masker.ForStoring}).DropPlanFile(ctx, pull.ID(key.Key))
}

// GiveUp voids the unmerged work on the matching locks, on purpose, so that a laptop may apply over it.
func GiveUp(ctx context.Context, table *lockstore.Table, voice engine.Voice, who string, match func(lockstore.Lock) bool) (lines []string, err error) {
	locks, err := table.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, lock := range locks {
		if lock.UnmergedApply == nil || !match(lock) {
			continue
		}
		event := pull.AboutToBeOverwritten{ID: pull.ID(lock.Key), By: who, Forced: true}
		if err := recordsOf(table, lock.UnmergedApply.Pull, voice, nil).Overwrite(ctx, event); err != nil {
			return lines, err
		}
		lines = append(lines, fmt.Sprintf("Gave up what %s applied to `%s`. Comment `furrow plan` there, to correct its status.",
			lock.UnmergedApply, engine.Label(lock.Key)))
	}
	return lines, nil
}
