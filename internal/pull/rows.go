package pull

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/projects"
)

// Row is a member with the result that counts for it now. A void result leaves the row Unplanned or Waiting.
type Row struct {
	Member
	Result
}

// Project returns a project's item as it is stored, whether or not it still counts.
func (s State) Project(id ID) Project {
	if p := s.projects.get(id); p != nil {
		return *p
	}
	return Project{}
}

// Projects returns every stored item, in a fixed order.
func (s State) Projects() []Project {
	var all []Project
	for _, id := range sortedIDs(s.projects.keys()) {
		all = append(all, *s.projects.get(id))
	}
	return all
}

func sortedIDs(ids iter.Seq[ID]) []ID { return slices.SortedFunc(ids, compareIDs) }

func compareIDs(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Backend, b.Backend))
}

// Detected reports whether the roster is that of the current revision.
func (s State) Detected() bool { return s.Roster.Revision == s.Head.Revision && s.Roster.Command > 0 }

// Row returns false for a project that is not in the run.
func (s State) Row(id ID) (Row, bool) {
	row := s.view().row(id)
	if row == nil {
		return Row{}, false
	}
	return *row, true
}

// Rows returns the run, by name.
func (s State) Rows() []Row {
	v := s.view()
	var inRun []*Row // A row is too large to move about while sorting.
	for id := range s.known() {
		if row := v.row(id); row != nil {
			inRun = append(inRun, row)
		}
	}
	slices.SortFunc(inRun, compareRows)
	rows := make([]Row, len(inRun))
	for i, row := range inRun {
		rows[i] = *row
	}
	return rows
}

// SortRows sorts by name.
func SortRows(rows []Row) {
	slices.SortFunc(rows, func(a, b Row) int { return compareRows(&a, &b) })
}

func compareRows(a, b *Row) int { return cmp.Or(cmp.Compare(a.Name, b.Name), compareIDs(a.ID, b.ID)) }

// known has every project that could be in the run.
func (s State) known() map[ID]bool {
	known := make(map[ID]bool, len(s.members))
	for _, ids := range []iter.Seq[ID]{maps.Keys(s.members), s.projects.keys(), s.upstreams.keys()} {
		for id := range ids {
			known[id] = true
		}
	}
	return known
}

// Unfinished returns the rows that have work left.
func Unfinished(rows []Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Phase.Finished() })
}

// NamesOf returns the rows' names.
func NamesOf(rows []Row) (names []string) {
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return names
}

// view works out rows, each once. Whether a row counts depends on its upstreams' rows.
type view struct {
	State
	// rows has nil for a project that is not in the run.
	rows map[ID]*Row
}

func (s State) view() *view { return &view{State: s, rows: map[ID]*Row{}} }

func (v *view) row(id ID) *Row {
	if row, known := v.rows[id]; known {
		return row
	}
	v.rows[id] = nil // The graphs of two bases could together form a cycle.
	if member, inRun := v.member(id); inRun {
		v.rows[id] = &Row{Member: member, Result: v.result(member)}
	}
	return v.rows[id]
}

func (v *view) member(id ID) (Member, bool) {
	if member, listed := v.members[id]; listed && v.Detected() {
		return member, true
	}
	if p := v.projects.get(id); p != nil && p.Result.Phase == Applying {
		return p.Member, true
	}
	if slices.Contains(v.Roster.Absent, id) {
		return Member{}, false
	}
	for _, upstream := range v.upstreams.get(id) {
		if disturbance, disturbed := v.projects.get(upstream).Disturbed[id]; disturbed {
			return disturbance.Reader, true
		}
		if pending := v.pending(upstream); pending != nil {
			if reader, reads := pending.Readers[id]; reads {
				return reader, true
			}
		}
	}
	return Member{}, false
}

// pending returns the upstream's row if it has a plan that is not applied yet.
func (v *view) pending(id ID) *Row {
	if row := v.row(id); row != nil && row.Plan != nil {
		return row
	}
	return nil
}

func (v *view) result(member Member) Result {
	result := v.Project(member.ID).Result
	switch {
	case result.Phase == Applying:
		return result
	case result.Revision != v.Head.Revision:
		return Result{}
	case result.Phase == Skipped:
		return result
	case result.Phase.Finished() && result.Command < member.Due:
		return Result{}
	}
	if void, isVoid := v.voidedByUpstreams(member.ID, result); isVoid {
		return void
	}
	planned := v.Project(member.ID).Member
	sketchMoved := planned.Sketch != "" && member.Sketch != "" && planned.Sketch != member.Sketch
	inputsMoved := sketchMoved || planned.Hooked != member.Hooked || !strings.HasPrefix(result.Inputs, member.TreeInputs)
	if result.Phase.Finished() && inputsMoved && result.Command < v.Roster.Command {
		return Result{Cause: Cause{Kind: InputsMoved}}
	}
	if result.Plan != nil && result.EmptyState && member.Change != projects.Removed {
		if original := v.original(result); original != nil {
			result.ByName, result.Cause = true, Cause{Kind: Copy, Project: original.Name, Text: string(original.State)}
		}
	}
	if result.Plan != nil && member.Change == projects.Removed {
		if heir := v.heir(result).Name; heir != "" {
			return Result{Revision: result.Revision, Command: result.Command, Phase: Failed, Cause: Cause{Kind: StateTakenOver, Project: heir}}
		}
	}
	return result
}

// voidedByUpstreams finds a result that was made on other outputs than its upstreams have, or are about to have.
func (v *view) voidedByUpstreams(id ID, result Result) (void Result, isVoid bool) {
	explained := result.Phase == Failed || result.Phase == Locked || result.Phase == Waiting
	for _, upstream := range v.upstreams.get(id) {
		item := v.projects.get(upstream)
		disturbance, disturbed := item.Disturbed[id]
		unseen := disturbed && result.Saw[upstream] < disturbance.Generation
		if unseen && !v.cameTrue(id, result, upstream) {
			return Result{Cause: Cause{Kind: UpstreamChanged, Project: item.Member.Name}}, true
		}
		pending := v.pending(upstream)
		if pending == nil || explained {
			continue
		}
		if _, reads := pending.Readers[id]; reads && result.After[upstream] != pending.Plan.ID {
			return Result{Phase: Waiting, Cause: Cause{Kind: NoPreview, Project: pending.Name}}, true
		}
	}
	for _, upstream := range sortedIDs(maps.Keys(result.After)) {
		pending := v.pending(upstream)
		stillPlanned := pending != nil && pending.Plan.ID == result.After[upstream]
		if !stillPlanned && !v.cameTrue(id, result, upstream) {
			return Result{Cause: Cause{Kind: UpstreamChanged, Project: v.Project(upstream).Member.Name}}, true
		}
	}
	return Result{}, false
}

// cameTrue reports whether the upstream's only apply since a preview gave the outputs that the preview was made on.
func (v *view) cameTrue(id ID, result Result, upstream ID) bool {
	disturbance := v.Project(upstream).Disturbed[id]
	surelyUnchanged := result.Phase.InPlace() && !result.Guessed
	previewed := result.Plan != nil || surelyUnchanged
	asPlanned := disturbance.Plan != "" && disturbance.Plan == result.After[upstream]
	return previewed && asPlanned && result.Saw[upstream] == disturbance.Generation-1
}

// heir returns an added project that has the state of a removed one, or some of the objects in it, since a state that is moved is often copied.
// It has no name if there is none.
func (s State) heir(removed Result) Member {
	for _, id := range s.added {
		added := s.Project(id).Result
		sameState := removed.State != "" && added.State == removed.State
		if sameState || overlap(added.Objects, removed.Objects) {
			return s.members[id]
		}
	}
	return Member{}
}

// overlap reports whether two sorted lists have an element in common.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(element string) bool {
		_, found := slices.BinarySearch(b, element)
		return found
	})
}

// original returns a removed project of which a new one may be a copy. One whose resources are not known yet counts.
func (v *view) original(result Result) *Row {
	for _, id := range v.removed {
		removed := v.row(id)
		if removed == nil || removed.Phase.InPlace() {
			continue
		}
		if overlap(result.Addresses, removed.Addresses) || len(removed.Addresses) == 0 {
			return removed
		}
	}
	return nil
}

// MayStillApply reports whether a project's stored plan is the one that its row has, in a pull request that can be finished.
func (s State) MayStillApply(now Situation, p Project) bool {
	finishable := now.Finishable() && s.Head.Revision == now.Revision()
	row, inRun := s.Row(p.Member.ID)
	return (now.State == ci.PullOpen || finishable) && inRun && row.Revision == p.Result.Revision
}
