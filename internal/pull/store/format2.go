package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// These structs are format 2. Users' tables hold records of this shape, so a field is never renamed or given another meaning.
// Where one converts straight to a type of package pull, the compiler refuses a change there that is not made here too.

type revision struct {
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
}

type head struct {
	revision
	Salt     string `json:"salt"`
	Pushes   int    `json:"pushes"`
	Commands int    `json:"commands"`
	Ended    bool   `json:"ended,omitempty"`
	MergeRun string `json:"merge_run,omitempty"`
	Dealt    []deal `json:"dealt,omitempty"`
}

type deal struct {
	Run string    `json:"run"`
	At  time.Time `json:"at"`
}

type roster struct {
	revision
	Command    int           `json:"command"`
	BaseCommit string        `json:"base_commit"`
	Landed     bool          `json:"landed,omitempty"`
	Brief      bool          `json:"brief,omitempty"`
	Members    []member      `json:"members,omitempty"`
	Absent     []projects.ID `json:"absent,omitempty"`
	Problems   []string      `json:"problems,omitempty"`
	Disputes   []string      `json:"disputes,omitempty"`
	Warnings   []string      `json:"warnings,omitempty"`
	Commits    []commit      `json:"commits,omitempty"`
}

type commit struct {
	revision
	Opaque string `json:"opaque,omitempty"`
}

type member struct {
	pull.ID
	Name        string          `json:"name"`
	Change      projects.Change `json:"change"`
	Reasons     []string        `json:"reasons,omitempty"`
	Basis       pull.Basis      `json:"basis,omitempty"`
	Via         string          `json:"via,omitempty"`
	Former      *projects.ID    `json:"former,omitempty"`
	Unit        bool            `json:"unit,omitempty"`
	Stack       string          `json:"stack,omitempty"`
	Environment string          `json:"environment,omitempty"`
	Order       int             `json:"order,omitempty"`
	Stacks      []string        `json:"stacks,omitempty"`
	TreeInputs  string          `json:"inputs,omitempty"`
	Sketch      string          `json:"sketch,omitempty"`
	Hooked      string          `json:"hooked,omitempty"`
	Due         int             `json:"due,omitempty"`
}

type published struct {
	Times   map[string]time.Time `json:"times,omitempty"`
	Commits []showing            `json:"commits,omitempty"`
	Gaps    map[string][]gap     `json:"gaps,omitempty"`
}

type gap struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

type showing struct {
	revision
	At time.Time `json:"at"`
}

type project struct {
	row
	Started    *start        `json:"started,omitempty"`
	Undone     int           `json:"undone,omitempty"`
	Generation int           `json:"generation,omitempty"`
	Disturbed  []disturbance `json:"disturbed,omitempty"`
	Plans      lineage       `json:"plans,omitzero"`
	Code       lineage       `json:"code,omitzero"`
	Before     string        `json:"before,omitempty"`
}

type start struct {
	Command     int            `json:"command"`
	Head        string         `json:"head"`
	BaseCommit  string         `json:"base_commit"`
	FromNothing bool           `json:"from_nothing,omitempty"`
	State       projects.State `json:"state,omitempty"`
	Unrecorded  bool           `json:"unrecorded,omitempty"`
}

type disturbance struct {
	Reader     member `json:"reader"`
	Generation int    `json:"generation"`
	Plan       string `json:"plan,omitempty"`
}

type lineage struct {
	ID     string   `json:"id"`
	Sum    string   `json:"sum"`
	First  string   `json:"first,omitempty"`
	Losses []string `json:"losses,omitempty"`
	// Later are the expected commits after First.
	Later []string `json:"later,omitempty"`
}

func head2(h pull.Head) head {
	return head{revision(h.Revision), h.Salt, h.Pushes, h.Commands, h.Ended, h.MergeRun, mapped(h.Dealt, func(d pull.Deal) deal { return deal(d) })}
}

func (h head) open() pull.Head {
	return pull.Head{
		Revision: pull.Revision(h.revision), Salt: h.Salt, Pushes: h.Pushes, Commands: h.Commands,
		Ended: h.Ended, MergeRun: h.MergeRun, Dealt: mapped(h.Dealt, func(d deal) pull.Deal { return pull.Deal(d) }),
	}
}

func roster2(r pull.Roster) roster {
	return roster{
		revision: revision(r.Revision), Command: r.Command, BaseCommit: r.BaseCommit, Landed: r.Landed, Brief: r.Brief,
		Members: mapped(r.Members, member2), Absent: r.Absent, Problems: r.Problems, Disputes: r.Disputes, Warnings: r.Warnings,
		Commits: mapped(r.Commits, func(c pull.Commit) commit { return commit{revision(c.Revision), c.Opaque} }),
	}
}

func (r roster) open() pull.Roster {
	return pull.Roster{
		Revision: pull.Revision(r.revision), Command: r.Command, BaseCommit: r.BaseCommit, Landed: r.Landed, Brief: r.Brief,
		Members: mapped(r.Members, member.open), Absent: r.Absent, Problems: r.Problems, Disputes: r.Disputes, Warnings: r.Warnings,
		Commits: mapped(r.Commits, func(c commit) pull.Commit { return pull.Commit{Revision: pull.Revision(c.revision), Opaque: c.Opaque} }),
	}
}

func member2(m pull.Member) member { return member(m) }

func (m member) open() pull.Member { return pull.Member(m) }

func published2(p pull.Published) published {
	commits := mapped(p.Commits, func(s pull.Showing) showing { return showing{revision(s.Revision), s.At} })
	return published{p.Times, commits, mappedLists(p.Gaps, func(g pull.Gap) gap { return gap(g) })}
}

func (p published) open() pull.Published {
	open := func(s showing) pull.Showing { return pull.Showing{Revision: pull.Revision(s.revision), At: s.At} }
	gaps := mappedLists(p.Gaps, func(g gap) pull.Gap { return pull.Gap(g) })
	return pull.Published{Times: p.Times, Gaps: gaps, Commits: mapped(p.Commits, open)}
}

func lineage2(l pull.Lineage) lineage {
	stored := lineage{ID: l.ID, Sum: l.Sum, Losses: l.Losses}
	for i, commit := range l.Expected {
		if i == 0 {
			stored.First = commit
		} else {
			stored.Later = append(stored.Later, commit)
		}
	}
	return stored
}

func (l lineage) open() pull.Lineage {
	opened := pull.Lineage{ID: l.ID, Sum: l.Sum, Losses: l.Losses}
	if l.First != "" {
		opened.Expected = append([]string{l.First}, l.Later...)
	}
	return opened
}

func project2(p pull.Project) project {
	return project{
		row: row2(pull.Row{Member: p.Member, Result: p.Result}), Started: (*start)(p.Started), Undone: p.Undone, Generation: p.Generation,
		Disturbed: listed(p.Disturbed, func(_ pull.ID, d pull.Disturbance) disturbance {
			return disturbance{member(d.Reader), d.Generation, d.Plan}
		}),
		Plans: lineage2(p.Plans), Code: lineage2(p.Code), Before: p.Before,
	}
}

func (p project) open() pull.Project {
	row := p.row.open()
	return pull.Project{
		Member: row.Member, Result: row.Result, Started: (*pull.Start)(p.Started), Undone: p.Undone, Generation: p.Generation,
		Disturbed: keyed(p.Disturbed, func(d disturbance) (pull.ID, pull.Disturbance) {
			return d.Reader.ID, pull.Disturbance{Reader: d.Reader.open(), Generation: d.Generation, Plan: d.Plan}
		}),
		Plans: p.Plans.open(), Code: p.Code.open(), Before: p.Before,
	}
}

func encode(write pull.Write) ([]byte, error) {
	switch write := write.(type) {
	case pull.Head:
		return json.Marshal(head2(write))
	case pull.Roster:
		return json.Marshal(roster2(write))
	case pull.Published:
		return json.Marshal(published2(write))
	case pull.Project:
		return json.Marshal(project2(write))
	}
	return nil, fmt.Errorf("%T is not an item", write)
}

// decode gives the zero item for a record that does not exist.
func decode(item pull.Item, record lockstore.Record) (pull.Write, error) {
	switch {
	case item.Kind == pull.HeadItem && record.Format == 1:
		stored, err := unmarshal[ledger1](record)
		return stored.head(), err
	case item.Kind == pull.HeadItem:
		stored, err := unmarshal[head](record)
		return stored.open(), err
	case item.Kind == pull.RosterItem:
		stored, err := unmarshal[roster](record)
		return stored.open(), err
	case item.Kind == pull.PublishedItem:
		stored, err := unmarshal[published](record)
		return stored.open(), err
	case record.JSON == nil:
		return pull.Project{Member: pull.Member{ID: item.Project}}, nil
	case record.Format == 1:
		stored, err := unmarshal[result1](record)
		return stored.project(), err
	}
	stored, err := unmarshal[project](record)
	return stored.open(), err
}

func mapped[From, To any](all []From, convert func(From) To) []To {
	var converted []To
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}

func mappedLists[From, To any](all map[string][]From, convert func(From) To) map[string][]To {
	if len(all) == 0 {
		return nil
	}
	converted := make(map[string][]To, len(all))
	for key, list := range all {
		converted[key] = mapped(list, convert)
	}
	return converted
}

// listed turns a map into a list, in a fixed order.
func listed[From, To any](all map[pull.ID]From, convert func(pull.ID, From) To) []To {
	var ids []pull.ID
	for id := range all {
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(a, b pull.ID) int { return strings.Compare(lockstore.Key(a).String(), lockstore.Key(b).String()) })
	return mapped(ids, func(id pull.ID) To { return convert(id, all[id]) })
}

func keyed[From, To any](all []From, convert func(From) (pull.ID, To)) map[pull.ID]To {
	if len(all) == 0 {
		return nil
	}
	converted := make(map[pull.ID]To, len(all))
	for _, one := range all {
		id, value := convert(one)
		converted[id] = value
	}
	return converted
}
