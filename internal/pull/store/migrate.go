package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// migrate writes a pull request of format 1 again in today's. The head goes last, so a job that dies here leaves the rest to the next.
// It returns lockstore.ErrConflict if another job has written meanwhile.
func (p *Pull) migrate(ctx context.Context) error {
	p.migrating.Lock()
	defer p.migrating.Unlock()
	head, err := p.table.Read(ctx, p.address(headItem))
	if err != nil || head.Format != 1 {
		return err
	}
	state, read, err := p.load(ctx, nil)
	if err != nil || read[head.Address].Format != 1 {
		return err
	}
	var conflict error
	for _, write := range itemsOf(state) {
		if _, isHead := write.(pull.Head); isHead && conflict != nil {
			return conflict
		}
		// Jobs that start together all get here. Each goes on past the others' writes, so that none has to read everything again for each.
		if err := p.rewrite(ctx, read, write); errors.Is(err, lockstore.ErrConflict) {
			conflict = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

func itemsOf(state pull.State) (writes []pull.Write) {
	for _, project := range state.Projects() {
		writes = append(writes, project)
	}
	return append(writes, state.Roster, state.Published, state.Head)
}

// rewrite stores an item in the place of the record that was read, unless that has it already.
func (p *Pull) rewrite(ctx context.Context, read map[lockstore.Address]lockstore.Record, write pull.Write) error {
	at := p.address(itemOf(write))
	encoded, err := encode(write)
	if err != nil || bytes.Equal(encoded, read[at].JSON) {
		return err
	}
	_, err = p.put(ctx, lockstore.Record{Address: at, Revision: read[at].Revision}, write)
	return err
}

func itemOf(write pull.Write) pull.Item {
	switch write := write.(type) {
	case pull.Roster:
		return pull.Item{Kind: pull.RosterItem}
	case pull.Published:
		return pull.Item{Kind: pull.PublishedItem}
	case pull.Project:
		return pull.Item{Kind: pull.ProjectItem, Project: write.Member.ID}
	}
	return headItem
}
