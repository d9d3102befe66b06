package store

import (
	"context"

	"github.com/furrow-ci/furrow/internal/pull"
)

// Overwrite records the event for each project that the pull request applied under the lock of event.ID.
func (p *Pull) Overwrite(ctx context.Context, event pull.AboutToBeOverwritten) error {
	if p.State().Head.Commands == 0 {
		if _, err := p.Load(ctx); err != nil {
			return err
		}
	}
	for _, id := range p.State().Under(event.ID) {
		event.ID = id
		if err := p.Record(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
