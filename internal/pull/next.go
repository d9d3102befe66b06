package pull

import (
	"cmp"
	"slices"

	"github.com/furrow-ci/furrow/projects"
)

// Action is one piece of work.
type Action struct {
	Kind    ActionKind
	Project *projects.Project
	Row     Row
	Scope   Scope
	// Cause is set for Hold.
	Cause Cause
}

// ActionKind is what to do with a project.
type ActionKind int

// The kinds of action.
const (
	// TryKeep sees whether the last push's result still holds.
	TryKeep ActionKind = iota
	MakePlan
	// ApplyPlan applies the reviewed plan, or else posts a plan for review.
	ApplyPlan
	// Hold answers without doing anything.
	Hold
)

// Visit is what one command has done with a project so far.
type Visit int

// The visits.
const (
	Unvisited Visit = iota
	Busy
	NotKept
	WasKept
	// WasPlanned has its planned outputs at hand.
	WasPlanned
	WasApplied
	WasHeld
	// Broke is a failure in this command.
	Broke
	// WasDealt is left to another job.
	WasDealt
)

// Visits are by project.
type Visits map[ID]Visit

func (v Visit) open() bool { return v == Unvisited || v == NotKept }

// unplanned reports whether this job has not run the project's plan.
func (v Visit) unplanned() bool { return v.open() || v == WasKept }

// Next returns the actions that can start now, in order. The command is over when there is none, and none is busy.
func (s State) Next(c Command, g *Graph, visits Visits) []Action {
	n := &scheduler{view: s.view(), command: c, graph: g, visits: visits}
	if c.Verb == VerbApply {
		return n.applies()
	}
	return n.plans()
}

type scheduler struct {
	*view
	command Command
	graph   *Graph
	visits  Visits
}

// plans goes in the order of the graph, and through projects that have no work too.
func (n *scheduler) plans() []Action {
	wanted := n.wantedPlans()
	var actions []Action
	later := map[ID]bool{}
	for _, p := range n.graph.Order {
		waits := slices.ContainsFunc(p.Upstreams, func(edge projects.Upstream) bool { return later[edge.Project.ID] })
		kind, isWanted := wanted[p.ID]
		later[p.ID] = waits || isWanted || n.visits[p.ID] == Busy
		if isWanted && !waits {
			actions = append(actions, n.action(kind, p))
		}
	}
	return actions
}

func (n *scheduler) wantedPlans() map[ID]ActionKind {
	c := n.command
	wanted := map[ID]ActionKind{}
	for _, p := range slices.Backward(n.graph.Order) {
		visit := n.visits[p.ID]
		if _, neededByReader := wanted[p.ID]; !neededByReader {
			switch {
			case !n.wantsPlan(p):
				continue
			case visit == Unvisited && !c.Dealt && n.keepable(c, p.ID):
				wanted[p.ID] = TryKeep
				continue
			}
			wanted[p.ID] = MakePlan
		}
		// A preview needs planned outputs, which only a plan in this very job has.
		for _, upstream := range Upstreams(p) {
			row := n.changing(c, p, upstream)
			needed := row != nil && row.Phase != Applying
			if needed && n.visits[upstream.ID].unplanned() && c.Runs(upstream) {
				wanted[upstream.ID] = MakePlan
			}
		}
	}
	return wanted
}

func (n *scheduler) wantsPlan(p *projects.Project) bool {
	visit := n.visits[p.ID]
	if n.command.chose(p.ID) && visit.open() {
		return true
	}
	if !visit.unplanned() || !n.command.Runs(p) || n.command.Verb != VerbPlan {
		return false
	}
	if n.outdatedBy(p, WasPlanned, WasKept) {
		return true
	}
	// Planning afresh takes the readers along, whatever they found before.
	row := n.row(p.ID)
	if !n.command.Asked || row == nil || row.Phase == Skipped {
		return false
	}
	return slices.ContainsFunc(Upstreams(p), func(upstream *projects.Project) bool {
		return n.visits[upstream.ID] == WasPlanned && n.changing(n.command, p, upstream) != nil
	})
}

// outdatedBy reports whether p is in the run with no result that counts, after such a visit to one of its upstreams.
func (n *scheduler) outdatedBy(p *projects.Project, visits ...Visit) bool {
	visited := slices.ContainsFunc(p.Upstreams, func(edge projects.Upstream) bool {
		return edge.ReadsOutputs() && slices.Contains(visits, n.visits[edge.Project.ID])
	})
	if !visited {
		return false
	}
	row := n.row(p.ID)
	return row != nil && row.Revision == (Revision{})
}

func (n *scheduler) action(kind ActionKind, p *projects.Project) Action {
	action := Action{Kind: kind, Project: p, Row: Row{Member: n.graph.Member(p, Named)}}
	if row := n.row(p.ID); row != nil {
		action.Row = *row
	}
	if n.command.Verb == VerbPlan && n.command.chose(p.ID) {
		action.Scope = n.command.Scope
	} else if action.Row.Plan != nil {
		action.Scope = action.Row.Plan.Scope
	}
	return action
}

// obstacle is what stands before a project. The zero value is nothing.
type obstacle struct {
	// busy is true while something before it has yet to end.
	busy bool
	// name is a project that has to be applied first, and is not.
	name   string
	failed bool
	// dealtTo is set if it was dealt to a job of this environment, which can go on with its dependents there.
	dealtTo *string
}

// join returns the obstacle to name, of two. A failure comes first.
func (a obstacle) join(b obstacle) obstacle {
	busy := a.busy || b.busy
	onlyBFailed := b.failed && !a.failed
	sameJob := a.dealtTo != nil && b.dealtTo != nil && *a.dealtTo == *b.dealtTo
	switch {
	case a.name == "" || onlyBFailed:
		a = b
	case b.name != "" && a.dealtTo != nil && !sameJob:
		a = b
		a.dealtTo = nil
	}
	a.busy = busy
	return a
}

// applies goes by rank and then by the graph, or for a destroy the other way round.
func (n *scheduler) applies() []Action {
	var actions []Action
	var lower obstacle
	passedOn := map[ID]obstacle{}
	for _, level := range n.levels() {
		next := lower
		for _, p := range level {
			met := lower
			for _, earlier := range n.before(p) {
				met = met.join(passedOn[earlier.ID])
			}
			if !met.busy {
				if action, needed := n.applyAction(p, met); needed {
					actions = append(actions, action)
					met.busy = true
				}
			}
			passedOn[p.ID] = met.join(n.obstacle(p))
			next = next.join(passedOn[p.ID])
		}
		lower = next
	}
	return actions
}

func (n *scheduler) before(p *projects.Project) []*projects.Project {
	if n.command.Destroy {
		return n.graph.Dependents(p)
	}
	return Upstreams(p)
}

// levels groups the living projects, or for a destroy the removed ones and then those that read them.
// It has a stub for each member that this job has not generated, since that still goes before higher ranks.
func (n *scheduler) levels() [][]*projects.Project {
	destroy := n.command.Destroy
	rank := map[*projects.Project]int{}
	var line []*projects.Project
	add := func(p *projects.Project, order int) {
		if (p.Change == projects.Removed) == destroy {
			line = append(line, p)
			rank[p] = order
		}
	}
	for _, p := range n.graph.Order {
		add(p, n.graph.rank[p.ID])
	}
	for _, member := range n.Roster.Members {
		if n.graph.Project(member.ID) == nil {
			add(member.Stub(), member.Order)
		}
	}
	slices.SortStableFunc(line, func(a, b *projects.Project) int { return cmp.Compare(rank[a], rank[b]) })
	if destroy {
		slices.Reverse(line)
	}
	var levels [][]*projects.Project
	for i, p := range line {
		if i == 0 || rank[p] != rank[line[i-1]] {
			levels = append(levels, nil)
		}
		levels[len(levels)-1] = append(levels[len(levels)-1], p)
	}
	return levels
}

func (n *scheduler) obstacle(p *projects.Project) obstacle {
	switch n.visits[p.ID] {
	case Busy:
		return obstacle{busy: true}
	case Broke:
		return obstacle{name: p.Name, failed: true}
	case WasDealt:
		return obstacle{name: p.Name, dealtTo: &p.Settings.Environment}
	}
	row := n.row(p.ID)
	if row == nil || row.Phase.Finished() {
		return obstacle{}
	}
	notChosen := row.ByName && row.EmptyState && !n.command.chose(p.ID)
	leftOut := row.Cause.Kind == NeverDeployed && n.command.LeavesOut(*row)
	if notChosen || leftOut {
		return obstacle{} // A project that was never deployed holds nothing back.
	}
	return obstacle{name: p.Name}
}

// applyAction decides what an apply does with one project of the repository. For most that is nothing.
func (n *scheduler) applyAction(p *projects.Project, met obstacle) (Action, bool) {
	c, row := n.command, n.row(p.ID)
	if row == nil || n.visits[p.ID] != Unvisited || n.graph.Project(p.ID) == nil {
		return Action{}, false
	}
	hold := func(kind Kind, project string) (Action, bool) {
		action := n.action(Hold, p)
		action.Cause = Cause{Kind: kind, Project: project}
		return action, true
	}
	if met.dealtTo != nil && *met.dealtTo == p.Settings.Environment {
		met = obstacle{}
	}
	covered := c.covers(*row, p)
	outdated := n.outdatedBy(p, WasApplied, WasPlanned, Broke)
	switch {
	case row.Phase.Finished() && covered && row.Phase != NoChanges:
		return hold(NothingLeft, "")
	case row.Phase.Finished(), !covered && !outdated:
		return Action{}, false
	case met.failed:
		return hold(AfterFailure, met.name)
	case !c.Runs(p):
		return hold(OtherEnvironment, "")
	case covered && met.name == "":
		if user := n.user(n.graph, p); user.Kind != "" {
			return hold(user.Kind, user.Project)
		}
		return n.action(ApplyPlan, p), true
	case outdated:
		return n.action(MakePlan, p), true
	}
	return hold(AfterUnapplied, met.name)
}
