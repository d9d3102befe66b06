package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
)

// driver is CI's engine.Driver.
type driver struct {
	claims
	publisher publisher
	applying  atomic.Bool

	telling sync.Mutex
	others  map[int]*store.Pull
	// overwritten has, for each other pull request, the projects where its work is being undone.
	overwritten map[int][]string
}

func newDriver(s *session) *driver {
	return &driver{
		claims:    claims{locks: s.locks, checkout: s.checkout, command: s.command, held: map[pull.ID]*lockstore.HeldError{}},
		publisher: s.publisher(), others: map[int]*store.Pull{}, overwritten: map[int][]string{},
	}
}

// Overwrite takes the other pull request's green away, so that it cannot merge as applied.
func (d *driver) Overwrite(ctx context.Context, other lockstore.Owner, id pull.ID) error {
	records := d.other(other.Pull)
	if err := records.Overwrite(ctx, pull.AboutToBeOverwritten{ID: id, By: d.owner().String()}); err != nil {
		return fmt.Errorf("it would undo what %s applied, whose status cannot be set to pending first, so nothing was applied: %w", other, err)
	}
	name := records.State().Called(id)
	d.telling.Lock()
	defer d.telling.Unlock()
	d.overwritten[other.Pull] = append(d.overwritten[other.Pull], name)
	return nil
}

// other returns the same records of a pull request each time, so that they are read once.
func (d *driver) other(number int) *store.Pull {
	d.telling.Lock()
	defer d.telling.Unlock()
	if d.others[number] == nil {
		d.others[number] = d.recordsOf(d.trust, number, fmt.Sprintf("Undone by #%d", d.now.Number))
	}
	return d.others[number]
}

// Applying has the comment say so, once. The jobs of a fanned-out run leave that to their first.
func (d *driver) Applying(ctx context.Context) {
	if d.applying.Swap(true) || d.command.Dealt {
		return
	}
	covered := map[pull.ID]pull.Choice{}
	for _, row := range d.records.State().Covered(d.command, d.checkout.graph()) {
		covered[row.ID] = pull.Choice{}
	}
	d.publisher.announce(ctx, covered)
}

const keyLead = "The key to the kept state is "

// Unsaved puts the key where the table's readers cannot see it. It is not masked, or it would be lost.
func (d *driver) Unsaved(ctx context.Context, name, key string) {
	lines := []string{
		fmt.Sprintf("The backend did not take the state of `%s`. furrow has kept it in the lock table, encrypted.", d.Masker.Mask(name)),
		fmt.Sprintf("Once the backend works, comment `furrow state restore %s`. On a laptop, add `--key` and the key.", report.Selector(name)),
		keyLead + "`" + key + "`. It opens nothing without access to the table. Do not delete this comment until the state is restored.",
	}
	for _, line := range lines {
		d.Console.Note(line)
	}
	d.Warn(d.reply(ctx, func(style report.Style) string { return report.Notice("A state has to be restored", lines, style) }))
}

// watch tells of a cancellation at once, since the runner kills the job within seconds.
// The function that it returns ends the watch, and tells the pull requests whose work was overwritten.
func (d *driver) watch(ctx context.Context) (stop func()) {
	lasting := context.WithoutCancel(ctx)
	told := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(told)
		if d.applying.Load() {
			d.Warn(d.reply(lasting, d.notice("The apply was cancelled",
				"The job was cancelled in the middle of an apply. The tool has been interrupted, and is saving its state.",
				"If no other reply follows, the job was killed first. Check the state, then comment `furrow unlock --force` and `furrow plan`.")))
		}
	})
	return func() {
		if !unwatch() {
			<-told
		}
		d.tellOverwritten(lasting)
	}
}

func (d *driver) tellOverwritten(ctx context.Context) {
	for _, number := range slices.Sorted(maps.Keys(d.overwritten)) {
		if other, err := d.CI.Host.Pull(ctx, number); err == nil && other.State != ci.PullOpen {
			continue
		}
		// The jobs of one run share one comment, so it names the pull request and not the projects of one job.
		line := report.Explain(pull.Cause{Kind: pull.Overwritten, Text: d.owner().String()}, "")
		title := report.Names(slices.Sorted(slices.Values(d.overwritten[number]))...) + " has to be applied again"
		if d.command.Dealt {
			title = "Projects have to be applied again"
		}
		marker := replyMarker(fmt.Sprintf("overwritten by %d.%d", d.now.Number, d.command.Number))
		d.Warn(d.post(ctx, ci.Post{Pull: number, Mode: ci.Upsert, Marker: marker}, d.notice(title, line)))
	}
}
