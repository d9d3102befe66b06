package projects

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/furrow-ci/furrow/internal/layout"
	"github.com/furrow-ci/furrow/internal/tfmodule"
	"github.com/furrow-ci/furrow/internal/tree"
	"github.com/furrow-ci/furrow/projects/config"
	"github.com/furrow-ci/furrow/tgstacks"
)

// maxReasons is how many reasons a project lists.
const maxReasons = 20

// compare gives the head's projects their Change, and returns the removed ones.
func (d *detector) compare() (removed []*node) {
	formers := d.match()
	d.dropEmptied(formers)
	owned := map[string]bool{}
	versions := slices.DeleteFunc(slices.Clone(d.changes.edited), func(name string) bool { return !isVersionFile(name) })
	for _, now := range d.head.projects() {
		then := formers[now]
		result := d.impactOn(now, then, owned)
		if then == nil {
			now.Change = Added
			now.setReasons(result)
			continue
		}
		d.compareRuns(now, then, versions, &result)
		if len(result.reasons) > 0 {
			now.Change, now.SharedOnly = Modified, !result.own
			now.setReasons(result)
		}
	}
	for _, then := range d.base.projects() {
		if then.successor != nil {
			continue
		}
		result := d.impactOn(nil, then, owned)
		if d.isRemoved(then) {
			then.Change = Removed
			then.setReasons(result)
			removed = append(removed, then)
		}
	}
	d.noteUnowned(owned)
	slices.Sort(d.set.Excluded)
	return removed
}

func (n *node) setReasons(result impact) {
	n.Reasons = result.reasons
	if len(n.Reasons) == 0 {
		n.Reasons = []string{"furrow.yml"}
	}
	if more := len(n.Reasons) - maxReasons; more > 1 {
		n.Reasons = append(n.Reasons[:maxReasons], fmt.Sprintf("and %d more files", more))
	}
}

// match returns the base's node for each project of the head that has one: in its folder, or else with its state.
func (d *detector) match() map[*node]*node {
	formers := map[*node]*node{}
	join := func(then *node, candidates []*node, same func(now *node) bool) {
		i := slices.IndexFunc(candidates, func(now *node) bool { return now.role == listed && formers[now] == nil && same(now) })
		if i >= 0 && then.successor == nil {
			then.successor = candidates[i]
			formers[candidates[i]] = then
		}
	}
	for _, same := range []func(now, then *node) bool{
		func(now, then *node) bool { return now.ID == then.ID },
		func(now, then *node) bool { return now.Each == then.Each && now.resolved.Name == then.resolved.Name },
		func(now, then *node) bool {
			return now.Each == then.Each && (now.resolved.Name == "" || then.resolved.Name == "")
		},
	} {
		for _, then := range d.base.projects() {
			if f := d.head.folders[then.Dir]; f != nil {
				join(then, f.nodes, func(now *node) bool { return now.Workspace == then.Workspace && same(now, then) })
			}
		}
	}
	byLocation := map[location][]*node{}
	for _, now := range d.head.nodes {
		byLocation[now.location] = append(byLocation[now.location], now)
	}
	for _, then := range d.base.projects() {
		if then.successor == nil && then.location.distinctive() {
			join(then, byLocation[then.location], func(now *node) bool { return now.State != "" || movedUnchanged(then, now) })
		}
	}
	return formers
}

// dropEmptied keeps a folder whose last match of each was deleted from becoming a new project of its own.
func (d *detector) dropEmptied(formers map[*node]*node) {
	for _, now := range d.head.projects() {
		f := d.base.folders[now.Dir]
		if f == nil || len(f.nodes) == 0 || now.Each != "" || formers[now] != nil {
			continue
		}
		keepsMatch := slices.ContainsFunc(f.nodes, func(then *node) bool { return !d.lostMatch(then) })
		if !keepsMatch && !d.changes.touchConfig() {
			now.role = helper
		}
	}
}

// lostMatch reports whether the change deletes the file or folder for which each gave the project.
func (d *detector) lostMatch(then *node) bool {
	return then.Each != "" && !d.head.Has(then.resolved.Each.Path)
}

// hasCode is false for a root that furrow.yml declares before its first Terraform file. It cannot have had a state.
func (n *node) hasCode() bool {
	return n.Unit || slices.ContainsFunc(slices.Collect(maps.Keys(n.side.tree.List(n.Dir))), tfmodule.IsConfig)
}

// compareRuns adds the reasons that are not input files.
func (d *detector) compareRuns(now, then *node, versions []string, result *impact) {
	if now.ID != then.ID {
		now.Former = &then.ID
	}
	if now.Dir != then.Dir {
		result.reasons = slices.Insert(result.reasons, 0, "moved from "+then.Dir)
		result.own = true
	}
	stateMoved := now.State != "" && then.State != "" && now.State != then.State
	if stateMoved && then.hasCode() {
		now.FormerState = then.State
		d.warn("the state of %s was at %s and is now looked for at %s: unless it has been migrated, the plan starts from nothing",
			now.label(), then.State, now.State)
	}
	for _, name := range versions {
		if tree.Within(tree.Parent(name), now.Dir) && now.pinned(path.Base(name)) != then.pinned(path.Base(name)) {
			result.add([]string{name}, false)
		}
	}
	variable, exportDiffers := differing(now.variables, d.head.realEnv, d.base.realEnv)
	switch {
	case d.baseFault != nil, d.base.generation.Failed[now.folder.stack] != "":
		result.add([]string{"the base cannot be read"}, false)
	case exportDiffers:
		result.add([]string{variable + ", which " + beforeDiscovery + " exports"}, false)
	case now.Settings.Tool != then.Settings.Tool && now.namedTool == "" && then.namedTool == "":
		result.add([]string{"the repository's files now show " + now.Settings.Tool + " as its tool"}, false)
	case now.Dir == then.Dir && !runAlike(now.Settings, then.Settings):
		result.add([]string{"furrow.yml, through the project's settings"}, now.folder.declared)
	}
}

// runAlike disregards when and where a project runs.
func runAlike(a, b config.Settings) bool {
	a.Order, b.Order = 0, 0
	a.Runner, b.Runner = nil, nil
	return reflect.DeepEqual(a, b)
}

// label names a project before it has its name.
func (n *node) label() string { return config.ShortDir(n.Dir) + n.resolved.Suffix }

// isRemoved tells a deletion from the other ways in which a project of the base can be none at the head.
func (d *detector) isRemoved(then *node) bool {
	head, f := d.head, d.head.folders[then.Dir]
	if d.baseFault != nil || head.generation.Failed[then.folder.stack] != "" {
		return false
	}
	wasSingle := then.Each == "" && !then.ListsWorkspaces
	if now := f.first(); wasSingle && now != nil && now.Each != "" {
		d.noteSplit(then)
		return false
	}
	if then.State != "" {
		if i := slices.IndexFunc(head.nodes, func(now *node) bool { return now.State == then.State && now.role == listed }); i >= 0 {
			then.successor = head.nodes[i]
			d.warn("%s is no longer a project, but %s has its state, so there is nothing to destroy", then.label(), head.nodes[i].label())
			return false
		}
	}
	uncovered := !then.folder.declared && !head.config.Discover.Covers(then.Dir)
	leftOut := f != nil && slices.ContainsFunc(f.nodes, func(now *node) bool { return now.role == excluded })
	movedOut := f == nil && d.movedOutOfDiscovery(then)
	if uncovered || leftOut || movedOut {
		d.set.Excluded = append(d.set.Excluded, then.label())
		then.staysDeployed = movedOut || !d.isDeleted(then)
		return false
	}
	if !d.isDeleted(then) {
		d.warn("%s is no longer a project, though its files are still there: whatever it has deployed stays", then.label())
		then.staysDeployed = true
		return false
	}
	return true
}

// isDeleted reports whether the change deletes what made a project of the base: its unit block, its match of each, its workspace or its files.
func (d *detector) isDeleted(then *node) bool {
	head, f := d.head, d.head.folders[then.Dir]
	if stack := then.folder.stack; stack != "" && f == nil {
		return head.stacks[stack] != nil || !head.has(tree.Join(stack, tgstacks.StackFile))
	}
	stillMatched := f != nil && slices.ContainsFunc(f.nodes, func(now *node) bool { return now.Each == then.Each })
	if then.Each != "" && !stillMatched {
		// A mistake in the glob must not destroy anything.
		return d.lostMatch(then) || !head.hasConfig(then.Dir)
	}
	now := f.first()
	stillListed := now != nil && now.role == listed
	lostWorkspace := stillListed && !slices.Contains(now.resolved.Workspaces, then.Workspace)
	switch {
	case then.Each != "":
		return lostWorkspace && then.ListsWorkspaces
	case stillListed:
		// Where each has taken the place of a list, a workspace that it misses may be an oversight.
		return lostWorkspace && then.listsWorkspace() && now.Each == "" && now.resolved.Problem == nil
	}
	return !head.hasConfig(then.Dir)
}

// noteSplit warns of a project that each has replaced with one for every environment.
func (d *detector) noteSplit(then *node) {
	if then.State == "" {
		d.warn("%s is now one project for each of its environments", then.label())
		return
	}
	d.warn("%s is now one project for each of its environments: if it has deployed anything with the state %s, that stays", then.label(), then.State)
}

func (s *side) hasConfig(dir string) bool {
	return slices.ContainsFunc(s.filesIn(dir), isProjectFile)
}

// listsWorkspace tells a listed default workspace from the one that a folder has when it lists none.
func (n *node) listsWorkspace() bool {
	return n.Workspace != DefaultWorkspace || len(n.resolved.Workspaces) > 1
}

// setupFolder is written by `furrow init`, and applied by hand.
const setupFolder = "furrow-setup"

func (d *detector) noteUnowned(owned map[string]bool) {
	for _, s := range d.sides() {
		for _, stack := range s.stacks {
			for _, input := range stack.Inputs {
				for hit := range d.changes.hits(input) {
					owned[hit.Name] = true
				}
			}
		}
	}
	for _, name := range d.changes.edited {
		isEditedCode := d.changes.paths[name].isEdit() && isConfiguration(name)
		hidden := path.Base(name)[0] == '.' && path.Base(name) != tgstacks.LockFile
		if isEditedCode && !owned[name] && !hidden && !tree.Within(setupFolder, name) {
			d.set.Unowned = append(d.set.Unowned, name)
		}
	}
}

// assignNames gives each project the first of its names that no other has. Names from furrow.yml go first.
func assignNames(nodes []*node) {
	taken := map[string]bool{}
	assign := func(n *node, choices ...string) {
		free := slices.IndexFunc(choices, func(name string) bool { return !taken[name] })
		n.Name = choices[max(free, 0)]
		taken[n.Name] = true
	}
	labels := map[string]int{}
	for _, n := range nodes {
		labels[n.label()]++
		if n.resolved.Name != "" {
			given := n.resolved.Name + n.resolved.Suffix
			assign(n, given, n.Dir+"/"+given)
		}
	}
	for _, n := range nodes {
		full := n.Dir + n.resolved.Suffix
		switch {
		case n.resolved.Name != "":
		case labels[n.label()] > 1:
			assign(n, full, "./"+full)
		default:
			assign(n, n.label(), full, "./"+full)
		}
	}
}

// checkStates refuses the projects that have one state.
func (d *detector) checkStates() {
	byState := map[State][]*Project{}
	for _, p := range d.set.Projects {
		if p.State != "" && p.Change != Removed {
			byState[p.State] = append(byState[p.State], p)
		}
	}
	for state, sharing := range byState {
		for i, p := range sharing {
			if other := sharing[(i+1)%len(sharing)]; other != p {
				p.refuse(sharedState(p, other, state))
			}
		}
	}
}

func sharedState(p, other *Project, state State) error {
	if slices.Contains(p.Needs, layout.Workspaces) {
		return fmt.Errorf("in the default workspace, it would share the state %s with %s. Its real states are most likely in other workspaces.\n%s",
			state, other.Name, p.Advice())
	}
	return fmt.Errorf("%s and %s have one state, %s, so each would undo the other: give one of them a location of its own, "+
		"or set its workspaces or backend_config in furrow.yml, or exclude it there if it is never deployed", p.Name, other.Name, state)
}

// refuse keeps an earlier Problem, unless that is only about this job's environment.
func (p *Project) refuse(problem error) {
	switch p.Problem.(type) { //nolint:errorlint // These are never wrapped.
	case nil, *PlaceholderError, *SettingError:
		p.Problem = problem
	}
}
