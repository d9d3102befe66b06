package store

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// These structs read format 1, which kept a pull request in one ledger, and each result as the sentences that were shown.

type ledger1 struct {
	revision
	Salt       string               `json:"salt"`
	BaseCommit string               `json:"base_commit"`
	Runs       int                  `json:"runs"`
	Pushes     int                  `json:"pushes"`
	Landed     bool                 `json:"landed"`
	Brief      bool                 `json:"brief"`
	Rows       []row1               `json:"rows"`
	Problems   []string             `json:"problems"`
	Disputes   []string             `json:"disputes"`
	Warnings   []string             `json:"warnings"`
	Started    []start1             `json:"started"`
	Published  map[string]time.Time `json:"published"`
}

type row1 struct {
	Outcome     outcome1     `json:"outcome"`
	Basis       pull.Basis   `json:"basis"`
	Former      *projects.ID `json:"former"`
	Environment string       `json:"environment"`
	Order       int          `json:"order"`
	Stacks      []string     `json:"stacks"`
	// Round voids the results of lower rounds, since an upstream was applied.
	Round int `json:"round"`
}

type start1 struct {
	projects.ID
	Former     *projects.ID `json:"former"`
	Name       string       `json:"name"`
	Head       string       `json:"head"`
	BaseCommit string       `json:"base_commit"`
}

type result1 struct {
	revision
	Round   int      `json:"round"`
	Number  int      `json:"number"`
	Batch   string   `json:"batch"`
	Outcome outcome1 `json:"outcome"`
	Plan    *struct {
		planned
		NewLosses bool `json:"new_losses"`
	} `json:"plan"`
	State      projects.State `json:"state"`
	EmptyState bool           `json:"empty_state"`
	Changing   []string       `json:"changing"`
	Inputs     string         `json:"inputs"`
	Before     string         `json:"before"`
}

type outcome1 struct {
	projects.ID
	Name    string          `json:"name"`
	Change  projects.Change `json:"change"`
	Status  string          `json:"status"`
	Message string          `json:"message"`
	Alerts  []string        `json:"alerts"`
	Holder  *holder         `json:"holder"`
	ByName  bool            `json:"by_name"`
	detail
}

func (o outcome1) row() pull.Row {
	quote := func(text string) pull.Cause { return pull.Cause{Kind: pull.Quoted, Text: text} }
	row := pull.Row{
		Member: pull.Member{ID: o.ID, Name: o.Name, Change: o.Change, Reasons: o.Reasons},
		Result: pull.Result{Phase: pull.Phase(o.Status), Alerts: mapped(o.Alerts, quote), ByName: o.ByName, Detail: o.open()},
	}
	if o.Message != "" || o.Holder != nil {
		row.Cause = quote(o.Message)
		row.Cause.Holder = (*pull.Holder)(o.Holder)
	}
	switch {
	case o.Status == "stale":
		row.Phase, row.Cause = pull.Planned, pull.Cause{Kind: pull.Changed, Text: o.Message}
	case strings.HasPrefix(o.Message, "An apply began and has not reported its end"):
		row.Phase, row.Cause = pull.Applying, pull.Cause{} // Format 1 had no other sign of it.
	}
	return row
}

func (r result1) project() pull.Project {
	row := r.Outcome.row()
	result := row.Result
	result.Revision, result.Command, result.Run = pull.Revision(r.revision), r.Number, r.Batch
	// The digest of the inputs is left out, since it would pass for one of today's that differs.
	result.State, result.EmptyState, result.Changing = r.State, r.EmptyState, r.Changing
	p := pull.Project{Member: row.Member, Before: r.Before}
	if r.Plan != nil {
		result.Plan = r.Plan.open()
		result.Plan.Format1 = true
		p.Plans = pull.Lineage{ID: r.Plan.ID, Sum: pull.PlanSum(*result.Plan, r.State)}
		p.Code = pull.Lineage{ID: r.Plan.ID, Sum: r.Inputs}
		if !r.Plan.NewLosses {
			p.Code.Expected = []string{r.Head}
		}
	}
	p.Result = result
	return p
}

func (l ledger1) head() pull.Head {
	return pull.Head{Revision: pull.Revision(l.revision), Salt: l.Salt, Pushes: l.Pushes, Commands: l.Runs + 1}
}

// fromLedger completes a state whose head is of format 1. records are its projects' items.
func fromLedger(record lockstore.Record, records []lockstore.Record, state pull.State) (pull.State, error) {
	l, err := unmarshal[ledger1](record)
	if err != nil {
		return state, err
	}
	for _, s := range l.Started {
		p := state.Project(s.ID)
		p.Member.ID, p.Member.Name, p.Member.Former = s.ID, s.Name, s.Former
		p.Started = &pull.Start{Command: 1, Head: s.Head, BaseCommit: s.BaseCommit, State: p.Result.State, Unrecorded: true}
		state = state.With(p)
	}
	// rounds leaves out the results that an earlier migration has got to, since they are right as they are.
	rounds := map[pull.ID]int{}
	for _, record := range records {
		if record.Format != 1 {
			continue
		}
		stored, err := unmarshal[result1](record)
		if err != nil {
			return state, err
		}
		rounds[stored.Outcome.ID] = stored.Round
	}
	roster := l.roster()
	for i, listed := range l.Rows {
		p := state.Project(listed.Outcome.ID)
		if listed.Basis == pull.Undo && p.Result.Revision == roster.Revision && p.Result.Phase.Finished() {
			p.Undone = max(p.Result.Command, 1)
			state = state.With(p)
		}
		if listed.Round > 0 {
			state = disturb(state, l, roster.Members[i])
		}
		if round, old := rounds[listed.Outcome.ID]; old && listed.Round > 0 {
			state = placeInRound(state, l, listed.Outcome.ID, round >= listed.Round)
		}
	}
	return state.With(roster, l.published()), nil
}

func (l ledger1) published() pull.Published {
	published := pull.Published{Times: l.Published}
	if times := slices.SortedFunc(maps.Values(l.Published), time.Time.Compare); len(times) > 0 {
		published.Commits = []pull.Showing{{Revision: pull.Revision(l.revision), At: times[0]}}
	}
	return published
}

func (l ledger1) roster() pull.Roster {
	roster := pull.Roster{
		Revision: pull.Revision(l.revision), BaseCommit: l.BaseCommit, Landed: l.Landed, Brief: l.Brief,
		Disputes: l.Disputes, Warnings: l.Warnings, Commits: []pull.Commit{{Revision: pull.Revision(l.revision)}},
		Problems: slices.DeleteFunc(slices.Clone(l.Problems), func(problem string) bool { return slices.Contains(l.Disputes, problem) }),
	}
	if l.BaseCommit != "" {
		roster.Command = max(l.Runs, 1)
	}
	for _, listed := range l.Rows {
		member := listed.Outcome.row().Member
		member.Basis, member.Former, member.Environment = listed.Basis, listed.Former, listed.Environment
		member.Order, member.Stacks = listed.Order, listed.Stacks
		roster.Members = append(roster.Members, member)
	}
	return roster
}

// disturber returns the project whose apply disturbed a row. Format 1 does not say which that was, so the first stands for it.
// With no apply, the merge had voided the row.
func (l ledger1) disturber(reader pull.ID) (pull.ID, bool) {
	for _, started := range l.Started {
		if started.ID != reader {
			return started.ID, true
		}
	}
	return pull.ID{}, false
}

// disturb carries over a row that was disturbed.
func disturb(state pull.State, l ledger1, reader pull.Member) pull.State {
	own := state.Project(reader.ID)
	own.Member = reader
	id, applied := l.disturber(reader.ID)
	if !applied {
		return state.With(own)
	}
	upstream := state.Project(id)
	disturbed := map[pull.ID]pull.Disturbance{reader.ID: {Reader: reader, Generation: 1}}
	maps.Copy(disturbed, upstream.Disturbed)
	upstream.Generation, upstream.Disturbed = 1, disturbed
	return state.With(upstream, own)
}

// placeInRound lets a disturbed row's result count only if it has seen the disturbance.
func placeInRound(state pull.State, l ledger1, reader pull.ID, seen bool) pull.State {
	own := state.Project(reader)
	upstream, applied := l.disturber(reader)
	switch {
	case applied && seen:
		own.Result.Saw = map[pull.ID]int{upstream: 1}
	case !applied && !seen && own.Result.Phase != pull.Skipped:
		own.Result = pull.Result{}
	}
	return state.With(own)
}

type batch1 struct {
	revision
	ID         string            `json:"id"`
	Run        string            `json:"run"`
	Made       time.Time         `json:"made"`
	Number     int               `json:"number"`
	BaseCommit string            `json:"base_commit"`
	Verb       pull.Verb         `json:"verb"`
	Selector   projects.Selector `json:"selector"`
	Scope      scope             `json:"scope"`
	Destroy    bool              `json:"destroy"`
	First      bool              `json:"first"`
	Asked      bool              `json:"asked"`
	Written    time.Time         `json:"written"`
	Shares     []job             `json:"shares"`
	Decided    struct {
		Outcomes []outcome1 `json:"outcomes"`
		Problems []string   `json:"problems"`
		Warnings []string   `json:"warnings"`
	} `json:"decided"`
}

func (b batch1) open() pull.Run {
	stored := run{
		revision: b.revision, ID: b.ID, Name: b.Run, Made: b.Made, Number: b.Number, BaseCommit: b.BaseCommit,
		Verb: b.Verb, Selector: b.Selector, Scope: b.Scope, Destroy: b.Destroy, First: b.First, Asked: b.Asked, Written: b.Written,
		Jobs: b.Shares, Problems: b.Decided.Problems, Warnings: b.Decided.Warnings,
	}.open()
	stored.Decided = mapped(b.Decided.Outcomes, outcome1.row)
	return stored
}

type receipt1 struct {
	Batch    string     `json:"batch"`
	Job      int        `json:"job"`
	Outcomes []outcome1 `json:"outcomes"`
	Error    string     `json:"error"`
}

func (r receipt1) open() pull.JobResult {
	return pull.JobResult{Run: r.Batch, Job: r.Job, Replies: mapped(r.Outcomes, outcome1.row), Error: r.Error}
}
