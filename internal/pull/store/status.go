package store

import (
	"context"
	"errors"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// The item "status#" names a revision whose furrow/apply is known to be pending, and is otherwise absent.
// It spares the forge a call for each project, and it orders the jobs that write the status:
//
//   - A job that makes work unfinished writes that, and then reads this item. If it is absent, the job takes the comment lease and sets pending.
//   - A job that turns the status green holds the comment lease, deletes this item, and then reads the state.
//
// So either the second job sees the work, or the first takes the green away again.

// Pending reports whether furrow/apply is known to be pending at the revision.
func (p *Pull) Pending(ctx context.Context, at pull.Revision) (bool, error) {
	record, err := p.table.Read(ctx, p.at("status#"))
	if err != nil {
		return false, err
	}
	stored, err := unmarshal[revision](record)
	return record.JSON != nil && stored == revision(at), err
}

// NotePending follows the forge's word that the status is pending. The caller holds the comment lease.
func (p *Pull) NotePending(ctx context.Context, at pull.Revision) error {
	return replace(ctx, p.table, p.at("status#"), revision(at), keepEnded) // Without it, the forge is only asked once more.
}

// MayTurnGreen comes before the read that a green status rests on. It reports whether that read has to be made again.
// The caller holds the comment lease.
func (p *Pull) MayTurnGreen(ctx context.Context) (wasPending bool, err error) {
	err = p.table.Update(ctx, p.at("status#"), func(record *lockstore.Record) error {
		wasPending = wasPending || record.JSON != nil
		record.JSON = nil
		return nil
	})
	return wasPending, err
}

// Retract sets furrow/apply to pending, unless it is known to be.
func (p *Pull) Retract(ctx context.Context, at pull.Revision) (err error) {
	if pending, err := p.Pending(ctx, at); pending || err != nil {
		return err
	}
	lease, err := p.table.CommentLease(ctx, p.number)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lease.Close()) }()
	if pending, err := p.Pending(ctx, at); pending || err != nil {
		return err
	}
	if err := p.effects.SetPending(lease.Context(), at); err != nil {
		return err
	}
	return p.NotePending(lease.Context(), at)
}
