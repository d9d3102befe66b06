package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// keepEnded is how long the records of a closed or merged pull request last.
const keepEnded = 90 * 24 * time.Hour

// lasting are the items that an open pull request keeps for good. The head goes last, since it says that the others are still to do.
var lasting = []string{projectPrefix, "roster#", "published#", "ledger#"}

// activeGroup lists the pull requests whose records do not expire yet, since the job of a close may never start.
const activeGroup = "active"

type active struct {
	Pull int `json:"pull"`
}

// Active returns the pull requests that are not known to have ended.
func Active(ctx context.Context, table *lockstore.Table) ([]int, error) {
	records, err := table.ReadAll(ctx, table.At(activeGroup, ""))
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(records))
	for i, record := range records {
		stored, err := unmarshal[active](record)
		if err != nil {
			return nil, err
		}
		numbers[i] = stored.Pull
	}
	return numbers, nil
}

func (p *Pull) activeItem() lockstore.Address { return p.table.At(activeGroup, strconv.Itoa(p.number)) }

// Activate comes before a command's first write.
func (p *Pull) Activate(ctx context.Context) error {
	return p.table.Update(ctx, p.activeItem(), func(record *lockstore.Record) error { return marshal(record, active{p.number}) })
}

// Revive keeps the records of a reopened pull request for good again.
func (p *Pull) Revive(ctx context.Context) error {
	if err := p.Activate(ctx); err != nil {
		return err
	}
	if err := p.setExpiry(ctx, time.Time{}, lasting...); err != nil {
		return err
	}
	return p.Record(ctx, pull.Ended{})
}

// End makes every record go after 90 days. mergeRun is as in pull.Ended.
func (p *Pull) End(ctx context.Context, mergeRun string) error {
	if err := p.Record(ctx, pull.Ended{Released: true, MergeRun: mergeRun}); err != nil {
		return err
	}
	// The runs of format 1 have no expiry of their own.
	if err := p.setExpiry(ctx, time.Now().Add(keepEnded), append([]string{runPrefix, jobPrefix}, lasting...)...); err != nil {
		return err
	}
	return p.Deactivate(ctx)
}

// Deactivate has the scheduled job no longer ask about the pull request.
func (p *Pull) Deactivate(ctx context.Context) error { return remove(ctx, p.table, p.activeItem()) }

// setExpiry leaves alone the records that expire already, unless it is to keep them.
func (p *Pull) setExpiry(ctx context.Context, at time.Time, prefixes ...string) error {
	var records []lockstore.Record
	for _, prefix := range prefixes {
		found, err := p.table.ReadAll(ctx, p.at(prefix))
		if err != nil {
			return err
		}
		records = append(records, found...)
	}
	for _, record := range records {
		if record.Expires.IsZero() == at.IsZero() {
			continue
		}
		record.Expires = at
		// Whoever has written it since is at work, and sets the expiry at its own end.
		if err := p.table.Write(ctx, record); err != nil && !errors.Is(err, lockstore.ErrConflict) {
			return err
		}
	}
	return nil
}
