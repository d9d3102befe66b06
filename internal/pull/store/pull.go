// Package store keeps the state of package pull in the lock table, or in memory, and carries out the writes of its steps.
// The stored formats are private and versioned: format2.go has today's, and format1.go reads the one before.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// Effects carry out the writes that reach beyond the table.
type Effects struct {
	// Confirm returns pull.ErrOutdated if the forge has another revision.
	Confirm func(context.Context, pull.Revision) error
	// SetPending sets furrow/apply to pending.
	SetPending func(context.Context, pull.Revision) error
	Discard    func(context.Context, pull.SavedPlan)
	// Prepare masks a row, and cuts it to about room bytes.
	Prepare func(row pull.Row, room int) pull.Row
}

// Pull is one pull request's records, with this job's latest view of them. It is safe for concurrent use.
type Pull struct {
	// Merged makes all that it writes expire, since a merged pull request is never reopened. Set it before the first use.
	Merged bool

	table   *lockstore.Table
	number  int
	effects Effects

	migrating sync.Mutex

	mu    sync.Mutex
	state pull.State
	// written are the projects that this job has stored.
	written []pull.ID
}

// Open makes no request.
func Open(table *lockstore.Table, number int, effects Effects) *Pull {
	return &Pull{table: table, number: number, effects: effects}
}

func (p *Pull) at(name string) lockstore.Address { return p.table.At(strconv.Itoa(p.number), name) }

const projectPrefix = "result#"

// address keeps the names of format 1, so that an older furrow meets these items and asks for an upgrade.
func (p *Pull) address(item pull.Item) lockstore.Address {
	switch item.Kind {
	case pull.HeadItem:
		return p.at("ledger#")
	case pull.RosterItem:
		return p.at("roster#")
	case pull.PublishedItem:
		return p.at("published#")
	}
	return p.at(projectPrefix + lockstore.Key(item.Project).String())
}

var headItem = pull.Item{Kind: pull.HeadItem}

// State is what was last read or written.
func (p *Pull) State() pull.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

// Head reads the head alone.
func (p *Pull) Head(ctx context.Context) (pull.Head, error) {
	record, err := p.table.Read(ctx, p.address(headItem))
	if err != nil {
		return pull.Head{}, err
	}
	head, err := decode(headItem, record)
	return head.(pull.Head), err
}

// Load reads everything. It writes nothing, so it is safe for another pull request's records too.
func (p *Pull) Load(ctx context.Context) (pull.State, error) { return p.LoadOnly(ctx, nil) }

// LoadOnly is Load with the items of only some projects, if only is set. The others look unplanned.
func (p *Pull) LoadOnly(ctx context.Context, only *[]pull.ID) (pull.State, error) {
	state, _, err := p.load(ctx, only)
	if err != nil {
		return state, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	return state, nil
}

// load also returns the records that it read.
func (p *Pull) load(ctx context.Context, only *[]pull.ID) (pull.State, map[lockstore.Address]lockstore.Record, error) {
	var writes []pull.Write
	read := map[lockstore.Address]lockstore.Record{}
	for _, kind := range []pull.ItemKind{pull.HeadItem, pull.RosterItem, pull.PublishedItem} {
		item := pull.Item{Kind: kind}
		record, err := p.table.Read(ctx, p.address(item))
		if err != nil {
			return pull.State{}, nil, err
		}
		write, err := decode(item, record)
		if err != nil {
			return pull.State{}, nil, err
		}
		writes, read[record.Address] = append(writes, write), record
	}
	head := read[p.address(headItem)]
	if head.Format == 1 {
		only = nil // Its ledger speaks of all projects.
	}
	records, err := p.readProjects(ctx, only)
	if err != nil {
		return pull.State{}, nil, err
	}
	for _, record := range records {
		write, err := decode(pull.Item{Kind: pull.ProjectItem}, record)
		if err != nil {
			return pull.State{}, nil, err
		}
		writes, read[record.Address] = append(writes, write), record
	}
	state := pull.State{}.With(writes...)
	if head.Format == 1 {
		state, err = fromLedger(head, records, state)
	}
	return state, read, err
}

func (p *Pull) readProjects(ctx context.Context, only *[]pull.ID) (records []lockstore.Record, err error) {
	if only == nil {
		return p.table.ReadAll(ctx, p.at(projectPrefix))
	}
	for _, id := range *only {
		record, err := p.table.Read(ctx, p.address(pull.Item{Kind: pull.ProjectItem, Project: id}))
		if err != nil {
			return nil, err
		}
		if record.JSON != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// read gets an item, and then the head. So a job that still finds its revision there has read the item before any newer job wrote it.
func (p *Pull) read(ctx context.Context, item pull.Item) (lockstore.Record, []pull.Write, error) {
	record, err := p.table.Read(ctx, p.address(item))
	if err != nil {
		return record, nil, err
	}
	headRecord := record
	if item != headItem {
		headRecord, err = p.table.Read(ctx, p.address(headItem))
		if err != nil {
			return record, nil, err
		}
	}
	if headRecord.Format == 1 {
		if err := p.migrate(ctx); err != nil {
			return record, nil, err
		}
		return record, nil, lockstore.ErrConflict
	}
	head, headErr := decode(headItem, headRecord)
	write, err := decode(item, record)
	return record, []pull.Write{head, write}, errors.Join(headErr, err)
}

// Refresh reads one project again, since another job may have worked on it.
func (p *Pull) Refresh(ctx context.Context, id pull.ID) (state pull.State, err error) {
	err = p.table.Retry(ctx, func() error {
		_, found, err := p.read(ctx, pull.Item{Kind: pull.ProjectItem, Project: id})
		if err == nil {
			state = p.adopt(found...)
		}
		return err
	})
	return state, err
}

func (p *Pull) adopt(writes ...pull.Write) pull.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = p.state.With(writes...)
	return p.state
}

// Record steps the state with an event, on fresh reads, and carries out the writes. After a conflict it steps again.
func (p *Pull) Record(ctx context.Context, event pull.Event) error {
	return p.table.Retry(ctx, func() error {
		record, found, err := p.read(ctx, event.Item())
		if err != nil {
			return err
		}
		state := p.adopt(found...)
		after, writes, err := state.Step(event)
		if err != nil {
			return err
		}
		record.Expires = time.Time{}
		staysEnded := state.Head.Ended && after.Head.Ended
		if staysEnded || p.Merged {
			record.Expires = time.Now().Add(keepEnded)
		}
		for _, write := range writes {
			if err := p.carryOut(ctx, record, write); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *Pull) carryOut(ctx context.Context, record lockstore.Record, write pull.Write) error {
	switch write := write.(type) {
	case pull.Retract:
		return p.Retract(ctx, write.Revision)
	case pull.Confirm:
		return p.effects.Confirm(ctx, write.Revision)
	case pull.Fence:
		head, err := p.Head(ctx)
		if err == nil && head.Revision != write.Revision {
			return pull.ErrOutdated
		}
		return err
	case pull.Discard:
		p.effects.Discard(ctx, write.SavedPlan)
		return nil
	}
	written, err := p.put(ctx, record, write)
	if err != nil {
		return err
	}
	p.adopt(written)
	if project, isProject := written.(pull.Project); isProject {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.written = append(p.written, project.Member.ID)
	}
	return nil
}

// MaskAgain rewrites the items of this job that hold a value which a later plan showed to be secret.
func (p *Pull) MaskAgain(ctx context.Context) error {
	state := p.State()
	for _, id := range p.written {
		project := state.Project(id)
		row := pull.Row{Member: project.Member, Result: project.Result}
		if reflect.DeepEqual(row2(row), row2(p.effects.Prepare(row, mostRoom))) {
			continue
		}
		err := p.table.Retry(ctx, func() error {
			record, found, err := p.read(ctx, pull.Item{Kind: pull.ProjectItem, Project: id})
			if err == nil {
				_, err = p.put(ctx, record, found[len(found)-1])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// put stores an item in the record's place, and returns it as it was stored.
func (p *Pull) put(ctx context.Context, record lockstore.Record, write pull.Write) (written pull.Write, err error) {
	err = fit(func(room int) error {
		written = write
		if project, isProject := write.(pull.Project); isProject {
			row := p.effects.Prepare(pull.Row{Member: project.Member, Result: project.Result}, room)
			project.Member, project.Result = row.Member, row.Result
			written = project
		}
		record.Format = lockstore.RecordFormat
		record.JSON, err = encode(written)
		if err != nil {
			return err
		}
		return p.table.Write(ctx, record)
	})
	return written, err
}

// mostRoom is generous, since plans compress well.
const mostRoom = 8 * lockstore.MaxData

// fit calls write with ever less room for text, until its record fits an item.
func fit(write func(room int) error) (err error) {
	for room := mostRoom; room > lockstore.MaxData/16; room /= 4 {
		err = write(room)
		if !errors.Is(err, lockstore.ErrTooLarge) {
			break
		}
	}
	return err
}

// project reads one project's item alone, and migrates nothing.
func (p *Pull) project(ctx context.Context, id pull.ID) (project pull.Project, format int, err error) {
	item := pull.Item{Kind: pull.ProjectItem, Project: id}
	record, err := p.table.Read(ctx, p.address(item))
	if err != nil {
		return project, 0, err
	}
	found, err := decode(item, record)
	return found.(pull.Project), record.Format, err
}

// DropPlanFile gives up the project's saved plan, if it has one. It leaves records of format 1 as they are, for the furrow that wrote them.
func (p *Pull) DropPlanFile(ctx context.Context, id pull.ID) error {
	project, format, err := p.project(ctx, id)
	saved := project.Result.Saved()
	switch {
	case err != nil || saved == nil:
		return err
	case format == 1:
		p.effects.Discard(ctx, *saved)
		return nil
	}
	return p.Record(ctx, pull.PlanFileDropped{ID: id, Saved: *saved})
}

// unmarshal leaves the zero value for a record that does not exist.
func unmarshal[T any](record lockstore.Record) (value T, err error) {
	if record.JSON != nil && json.Unmarshal(record.JSON, &value) != nil {
		return value, fmt.Errorf("the lock table's item %q of %q is not a furrow record: repair or delete it", record.Name, record.Partition)
	}
	return value, nil
}

// marshal makes value the record's content.
func marshal[T any](record *lockstore.Record, value T) (err error) {
	record.Format = lockstore.RecordFormat
	record.JSON, err = json.Marshal(value)
	return err
}

func remove(ctx context.Context, table *lockstore.Table, at lockstore.Address) error {
	return table.Update(ctx, at, func(record *lockstore.Record) error {
		record.JSON = nil
		return nil
	})
}
