package store

import (
	"context"
	"strconv"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

const (
	runPrefix = "batch#"
	jobPrefix = "receipt#"
	// keepRuns is longer than a forge lets a job wait for its environment, or be run again.
	keepRuns = 35 * 24 * time.Hour
)

type run struct {
	revision
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Made       time.Time         `json:"made"`
	Number     int               `json:"number,omitempty"`
	BaseCommit string            `json:"base_commit,omitempty"`
	Verb       pull.Verb         `json:"verb"`
	Selector   projects.Selector `json:"selector,omitzero"`
	Scope      scope             `json:"scope,omitzero"`
	Destroy    bool              `json:"destroy,omitempty"`
	StateLock  string            `json:"state_lock,omitempty"`
	First      bool              `json:"first,omitempty"`
	Asked      bool              `json:"asked,omitempty"`
	Actor      string            `json:"actor,omitempty"`
	Written    time.Time         `json:"written,omitzero"`
	Jobs       []job             `json:"jobs"`
	Decided    []row             `json:"decided,omitempty"`
	Problems   []string          `json:"problems,omitempty"`
	Warnings   []string          `json:"warnings,omitempty"`
	Offset     int               `json:"offset,omitempty"`
}

type job struct {
	Environment string     `json:"environment,omitempty"`
	Stacks      []string   `json:"stacks,omitempty"`
	Tasks       []task     `json:"tasks"`
	Runner      []string   `json:"runner,omitempty"`
	Reads       *[]pull.ID `json:"reads,omitempty"`
}

type task struct {
	pull.ID
	Name      string   `json:"name"`
	Plan      string   `json:"plan,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
}

type jobResult struct {
	Run     string `json:"run"`
	Job     int    `json:"job"`
	Replies []row  `json:"replies,omitempty"`
	Error   string `json:"error,omitempty"`
}

func run2(r pull.Run) run {
	c := r.Command
	return run{
		revision: revision(c.Revision), ID: c.Run, Name: r.Name, Made: r.Fetched, Number: c.Number, BaseCommit: c.BaseCommit,
		Verb: c.Verb, Selector: c.Selector, Scope: scope(c.Scope), Destroy: c.Destroy, StateLock: c.StateLock,
		First: c.First, Asked: c.Asked, Actor: c.Actor, Written: c.Written,
		Jobs: mapped(r.Jobs, func(j pull.Job) job {
			return job{j.Environment, j.Stacks, mapped(j.Tasks, func(t pull.Task) task { return task{t.ID, t.Name, t.Plan, t.Approvers} }), j.Runner, j.Reads}
		}),
		Decided: mapped(r.Decided, row2), Problems: r.Problems, Warnings: r.Warnings, Offset: r.Offset,
	}
}

func (r run) open() pull.Run {
	return pull.Run{
		Name: r.Name, Fetched: r.Made, Offset: r.Offset,
		Command: pull.Command{
			Request:  pull.Request{Verb: r.Verb, Selector: r.Selector, Scope: pull.Scope(r.Scope), Destroy: r.Destroy, StateLock: r.StateLock},
			Revision: pull.Revision(r.revision), Number: r.Number, Run: r.ID, BaseCommit: r.BaseCommit,
			Actor: r.Actor, Asked: r.Asked, First: r.First, Written: r.Written,
		},
		Jobs: mapped(r.Jobs, job.open), Decided: mapped(r.Decided, row.open), Problems: r.Problems, Warnings: r.Warnings,
	}
}

func (j job) open() pull.Job {
	return pull.Job{Environment: j.Environment, Stacks: j.Stacks, Runner: j.Runner, Reads: j.Reads, Tasks: mapped(j.Tasks, func(t task) pull.Task {
		return pull.Task{ID: t.ID, Name: t.Name, Choice: pull.Choice{Plan: t.Plan, Approvers: t.Approvers}}
	})}
}

// prepared masks the rows, and cuts them to fit room together.
func (p *Pull) prepared(rows []pull.Row, room int) []pull.Row {
	return mapped(rows, func(row pull.Row) pull.Row {
		// A reply is only shown, so it needs none of what the rules read.
		row.Plan, row.Readers, row.Addresses, row.Objects = nil, nil, nil, nil
		row.Premises = pull.Premises{KeptFrom: row.KeptFrom}
		return p.effects.Prepare(row, room/len(rows))
	})
}

// replace stores a record that expires by itself.
func replace[T any](ctx context.Context, table *lockstore.Table, at lockstore.Address, value T, keep time.Duration) error {
	return table.Update(ctx, at, func(record *lockstore.Record) error {
		record.Expires = time.Now().Add(keep)
		return marshal(record, value)
	})
}

// SaveRun stores a fanned-out run. Those of a check for drift belong to pull request 0.
func (p *Pull) SaveRun(ctx context.Context, whole pull.Run) error {
	return fit(func(room int) error {
		cut := whole
		cut.Decided = p.prepared(whole.Decided, room)
		return replace(ctx, p.table, p.at(runPrefix+whole.Name), run2(cut), keepRuns)
	})
}

// Run returns one with no jobs if there is none of that name.
func (p *Pull) Run(ctx context.Context, name string) (pull.Run, error) {
	record, err := p.table.Read(ctx, p.at(runPrefix+name))
	if err != nil {
		return pull.Run{}, err
	}
	if record.Format == 1 {
		stored, err := unmarshal[batch1](record)
		return stored.open(), err
	}
	stored, err := unmarshal[run](record)
	return stored.open(), err
}

// SaveJobResult stores how one of a run's jobs ended.
func (p *Pull) SaveJobResult(ctx context.Context, name string, result pull.JobResult) error {
	return fit(func(room int) error {
		stored := jobResult{result.Run, result.Job, mapped(p.prepared(result.Replies, room), row2), result.Error}
		return replace(ctx, p.table, p.at(jobPrefix+name+"#"+strconv.Itoa(result.Job)), stored, keepRuns)
	})
}

// JobResults returns those that were stored under a run's name, for any time that it fanned out.
func (p *Pull) JobResults(ctx context.Context, name string) ([]pull.JobResult, error) {
	records, err := p.table.ReadAll(ctx, p.at(jobPrefix+name+"#"))
	if err != nil {
		return nil, err
	}
	results := make([]pull.JobResult, len(records))
	for i, record := range records {
		results[i], err = openJobResult(record)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func openJobResult(record lockstore.Record) (pull.JobResult, error) {
	if record.Format == 1 {
		stored, err := unmarshal[receipt1](record)
		return stored.open(), err
	}
	stored, err := unmarshal[jobResult](record)
	return pull.JobResult{Run: stored.Run, Job: stored.Job, Replies: mapped(stored.Replies, row.open), Error: stored.Error}, err
}
