package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/lockstore/memory"
)

func newTable() *lockstore.Table {
	return &lockstore.Table{Store: &memory.Store{}, Repository: "r", Timings: lockstore.Timings{Life: time.Minute, Wait: time.Minute}}
}

func open(table *lockstore.Table) *store.Pull {
	return store.Open(table, 1, store.Effects{Prepare: func(row pull.Row, _ int) pull.Row { return row }})
}

func TestTheRecordsOfAnEndedPullRequestLast90Days(t *testing.T) {
	const day = 24 * time.Hour
	for name, test := range map[string]struct {
		reopened bool
		wait     time.Duration
		kept     bool
	}{
		"before":   {wait: 89 * day, kept: true},
		"after":    {wait: 91 * day},
		"reopened": {reopened: true, wait: 91 * day, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, table := t.Context(), newTable()
				records := open(table)
				expect.NoError(t, records.Activate(ctx))
				expect.NoError(t, records.Put(ctx, filled[pull.Head](), filled[pull.Roster](), filled[pull.Project]()))
				expect.NoError(t, records.End(ctx, ""))
				if test.reopened {
					expect.NoError(t, records.Revive(ctx))
					expect.NoError(t, records.Record(ctx, pull.Commanded{Revision: filled[pull.Revision]()}))
				}
				active, err := store.Active(ctx, table)
				expect.NoError(t, err)
				expect.Equal(t, len(active) == 1, test.reopened)
				time.Sleep(test.wait)
				state, err := records.Load(ctx)
				expect.NoError(t, err)
				expect.Equal(t, []bool{state.Head.Salt != "", state.Roster.Landed, len(state.Projects()) > 0}, []bool{test.kept, test.kept, test.kept})
			})
		})
	}
}

func TestNothingIsWrittenUnlessGreenIsTakenAwayFirst(t *testing.T) {
	ctx, table, down := t.Context(), newTable(), errors.New("the forge is down")
	revision := pull.Revision{Head: "head"}
	applied := pull.Project{Member: pull.Member{ID: someID}, Result: pull.Result{Revision: revision, Phase: pull.Applied}}
	expect.NoError(t, open(table).Put(ctx, pull.Head{Revision: revision}, applied))

	records := store.Open(table, 1, store.Effects{SetPending: func(context.Context, pull.Revision) error { return down }})
	expect.Error(t, records.Record(ctx, pull.AboutToBeOverwritten{ID: someID}), down.Error())
	state, err := records.Load(ctx)
	expect.NoError(t, err)
	expect.Equal(t, state.Project(someID), applied)
}

func TestAnUnsavedStateOpensOnlyWithItsKey(t *testing.T) {
	ctx, table := t.Context(), newTable()
	unsaved := store.Unsaved{Table: table}
	state := make([]byte, 3*lockstore.MaxData)
	_, _ = rand.Read(state) // It never fails.
	key, err := unsaved.Keep(ctx, store.Kept{ID: someID, Lease: "lease"}, state)
	expect.NoError(t, err)

	kept, err := unsaved.Find(ctx, someID)
	expect.NoError(t, err)
	_, err = unsaved.Open(ctx, kept, []string{rand.Text()})
	expect.Error(t, err, store.ErrWrongKey.Error())
	opened, err := unsaved.Open(ctx, kept, []string{rand.Text(), key})
	expect.NoError(t, err)
	expect.Equal(t, bytes.Equal(opened, state), true)

	expect.NoError(t, unsaved.Drop(ctx, kept))
	for _, group := range []string{"unsaved", "unsaved#lease"} {
		left, err := table.ReadAll(ctx, table.At(group, ""))
		expect.NoError(t, err)
		expect.Equal(t, len(left), 0)
	}
}
