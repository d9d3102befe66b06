package projects

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/furrow-ci/furrow/internal/hcleval"
	"github.com/furrow-ci/furrow/internal/tree"
	"github.com/furrow-ci/furrow/projects/config"
	"github.com/furrow-ci/furrow/tgstacks"
)

// linker finds the edges within one tree.
type linker struct {
	*detector
	side     *side
	graph    *graph
	projects []*node
	byState  map[State][]*node
	// vague are the projects whose locations are partly known.
	vague []*node
	// outsiders are the upstreams that are no projects, by their folders.
	outsiders map[string]*Project
}

func (d *detector) link(nodes []*node) error {
	g := &graph{edges: map[*Project][]edge{}}
	var errs []error
	for _, s := range d.sides() {
		l := d.newLinker(s, g, nodes)
		for _, n := range nodes {
			if n.side != s {
				continue
			}
			err := l.linkAll(n)
			isNew := err != nil && !slices.ContainsFunc(errs, func(earlier error) bool { return earlier.Error() == err.Error() })
			if s == d.head && isNew {
				errs = append(errs, err)
			}
		}
		if s == d.base && slices.ContainsFunc(nodes, func(n *node) bool { return n.Change == Removed }) {
			l.linkFormer()
		}
	}
	return errors.Join(append(errs, g.finish(d.set.Projects, d.warn))...)
}

// newLinker takes the nodes of the whole set, from both trees.
func (d *detector) newLinker(s *side, g *graph, nodes []*node) *linker {
	l := &linker{detector: d, side: s, graph: g, projects: s.projects(), byState: map[State][]*node{}, outsiders: map[string]*Project{}}
	for _, n := range l.projects {
		if n.State != "" {
			l.byState[n.State] = append(l.byState[n.State], n)
		} else if n.location.distinctive() {
			l.vague = append(l.vague, n)
		}
	}
	// A living project may still read the state of a removed one.
	for _, n := range nodes {
		if n.side != s && n.State != "" && l.byState[n.State] == nil {
			l.byState[n.State] = []*node{n}
		}
	}
	return l
}

func (l *linker) linkAll(n *node) error {
	for _, dependency := range n.unit.Dependencies {
		l.linkDependency(n, dependency)
	}
	unmatched := l.linkRemoteStates(n)
	return l.linkDependsOn(n, unmatched || n.fetches())
}

// fetches reports whether the project has code that is not in the repository.
func (n *node) fetches() bool { return n.unit.Module.Fetches || len(n.unit.Fetched) > 0 }

// linkFormer gives the living projects the removed ones that they had an edge to at the base, and the removed ones the readers that are left out.
func (l *linker) linkFormer() {
	l.graph = &graph{edges: map[*Project][]edge{}}
	for _, then := range l.projects {
		if then.Change == Removed {
			continue
		}
		living := then.successor != nil && then.successor.role == listed
		_ = l.linkAll(then) // A fault of the base is not this change's.
		for _, e := range l.graph.edges[then.Project] {
			switch {
			case e.Project.Change != Removed:
			case living:
				then.successor.FormerUpstreams = append(then.successor.FormerUpstreams, e.Project)
			case e.ReadsOutputs() && then.staysDeployed:
				e.Project.LeftOutReaders = append(e.Project.LeftOutReaders, then.label())
			}
		}
	}
}

// project returns the set's project for a node of either tree, or nil.
func (l *linker) project(n *node) *Project {
	if n.successor != nil {
		n = n.successor
	}
	if l.nodes[n.Project] == nil {
		return nil
	}
	return n.Project
}

// counterparts narrows one folder's projects to those that n depends on: of its environment, and then of its workspace.
func counterparts(nodes []*node, n *node) []*node {
	narrow := func(keep func(*node) bool) bool {
		kept := slices.DeleteFunc(slices.Clone(nodes), func(other *node) bool { return !keep(other) })
		if len(kept) > 0 {
			nodes = kept
		}
		return len(kept) > 0
	}
	environment := cmp.Or(n.Each, n.Workspace)
	narrow(func(other *node) bool { return other.Each == environment })
	for _, wanted := range []string{n.Workspace, environment, DefaultWorkspace} {
		if narrow(func(other *node) bool { return other.Workspace == wanted }) {
			break
		}
	}
	return nodes
}

func (l *linker) linkDependency(n *node, dependency tgstacks.Dependency, labels ...string) {
	f := l.side.folders[dependency.Dir]
	if f == nil && l.linkStack(n, dependency) {
		return
	}
	e := edge{Upstream: Upstream{
		Outputs: dependency.Outputs.Names, AllOutputs: dependency.Outputs.All, Dependency: dependency.Fetched,
		AlwaysMocked: dependency.AlwaysMocked, Disabled: dependency.Disabled, MergesMocks: dependency.MergesMocks,
	}}
	e.Mocks, e.MocksUnknown = dependency.Mocks(labels...)
	linked := false
	if f != nil {
		for _, upstream := range counterparts(f.nodes, n) {
			e.Project = l.project(upstream)
			if e.Project != nil {
				l.graph.add(n.Project, e)
				linked = true
			}
		}
	}
	if linked {
		return
	}
	exists := f != nil || !filepath.IsLocal(dependency.Dir) || slices.ContainsFunc(l.side.filesIn(dependency.Dir), tgstacks.IsUnitFile)
	failedStack := l.side.failedStackOf(dependency.Dir)
	switch {
	case e.AlwaysMocked || e.Dependency && exists:
		e.Project = l.outsider(dependency.Dir, n)
		l.graph.add(n.Project, e)
	case exists:
	case failedStack != "":
		n.refuse(fmt.Errorf("it depends on %s, whose stack %s cannot be generated: fix that first", dependency.Dir, failedStack))
	case e.Dependency:
		n.refuse(fmt.Errorf("it depends on %s, which is not a unit: correct the path, or remove the dependency", dependency.Dir))
	case l.concerns(n):
		l.warn("%s depends on %s, which is not a unit, so that gives no order", n.Name, dependency.Dir)
	}
}

// outsider returns a unit that is not run as a project, but whose outputs have to be read to rule out mocks.
func (l *linker) outsider(dir string, dependent *node) *Project {
	var candidates []*node
	for _, r := range l.side.config.ResolveIn(l.side, dir) {
		candidates = append(candidates, &node{Project: &Project{ID: ID{Workspace: r.Workspace}, Each: r.Each.Value}, resolved: r})
	}
	resolved := counterparts(candidates, dependent)[0].resolved
	name := dir + resolved.Suffix
	if l.outsiders[name] == nil {
		p := &Project{ID: ID{Dir: dir, Workspace: resolved.Workspace, Backend: resolved.Backend}, Name: name, Unit: true, Change: None}
		p.Each, p.ListsWorkspaces = resolved.Each.Value, resolved.ListsWorkspaces
		p.Settings, p.Problem = resolved.Settings.Expand(config.Scope{Root: l.Repo.Root, Dir: dir, Workspace: p.Workspace, Getenv: l.side.realEnv})
		if n := l.side.folders[dir].first(); n != nil {
			p.Source, p.Binary = n.Source, n.Binary
		}
		l.outsiders[name] = p
	}
	return l.outsiders[name]
}

// linkStack links to each unit of the stack in the dependency's folder, and reports whether there is one.
// Its outputs are those of its units, each under the labels of the blocks that lead to it.
func (l *linker) linkStack(n *node, dependency tgstacks.Dependency) bool {
	owner, _ := tgstacks.Owner(l.side.stackDirs, dependency.Dir+"/"+tgstacks.StackFile)
	stack := l.side.stacks[owner]
	if stack == nil || l.side.generation.Failed[owner] != "" || !l.side.has(tree.Join(dependency.Dir, tgstacks.StackFile)) {
		return false
	}
	depth := len(stack.PartOf(dependency.Dir).Names)
	for _, upstream := range l.side.nodes {
		inStack := upstream.folder.stack == owner && tree.Within(dependency.Dir, upstream.Dir)
		if !inStack || upstream != upstream.folder.nodes[0] || upstream.Dir == n.Dir {
			continue
		}
		labels := stack.PartOf(upstream.Dir).Names
		labels = labels[min(depth, len(labels)):]
		readByLabel := dependency.Outputs.Read() && (len(labels) == 0 || slices.Contains(dependency.Outputs.Names, labels[0]))
		onUnit := dependency
		onUnit.Dir = upstream.Dir
		onUnit.Outputs = hcleval.Watch{All: dependency.Outputs.All || readByLabel}
		l.linkDependency(n, onUnit, labels...)
	}
	return true
}

// linkRemoteStates reports whether a block may read a project of the repository that it cannot name.
func (l *linker) linkRemoteStates(n *node) (unmatched bool) {
	workDir := path.Join(l.Repo.Root, n.Dir)
	remotes := n.unit.Module.RemoteStates
	locations := make([]location, len(remotes))
	for i, remote := range remotes {
		locations[i] = locationOf(remote.Backend, l.Repo.Root, workDir, remote.Workspace)
	}
	for i, remote := range remotes {
		at := locations[i]
		upstreams, sure := l.ownersOf(at, n)
		read := describeRead(remote)
		read.Fetches = n.fetches()
		read.Sole = true
		for j, other := range remotes {
			if other.Block == remote.Block && locations[j] != at {
				read.Sole = false
			}
		}
		unmatched = unmatched || !sure
		if !sure && l.concerns(n) {
			l.warn("%s reads a remote state at %s, which cannot be matched to one project: if one of this repository has it, "+
				"name it in depends_on", n.Name, at)
		}
		for _, upstream := range upstreams {
			if p := l.project(upstream); p != nil && p != n.Project {
				reads := Upstream{Project: p, Outputs: remote.Outputs.Names, AllOutputs: remote.Outputs.All}
				reads.RemoteStates = []RemoteState{read}
				l.graph.add(n.Project, edge{Upstream: reads, soft: true})
			}
		}
	}
	return unmatched
}

// ownersOf returns the projects whose state is at the location that reader reads. If that cannot be told, sure is false.
func (l *linker) ownersOf(at location, reader *node) (owners []*node, sure bool) {
	if owners := l.byState[at.state()]; len(owners) > 0 {
		return owners, true
	}
	fullyKnown := at.state() != ""
	candidates := l.projects
	if fullyKnown {
		candidates = l.vague
	}
	owners = slices.DeleteFunc(slices.Clone(candidates), func(other *node) bool { return other == reader || !at.mayBe(other.location) })
	if len(owners) == 1 {
		return owners, true
	}
	return nil, fullyKnown && len(owners) == 0
}

// linkDependsOn gives only order, unless the project has code whose reads cannot be seen. Then it may read any output.
func (l *linker) linkDependsOn(n *node, mayHideReads bool) error {
	for _, reference := range n.resolved.DependsOn {
		targets := l.resolve(reference.Target, n)
		if len(targets) == 0 && l.Stacks == nil && !l.side.knows(reference.Target) {
			var names []string
			for _, other := range l.projects {
				names = append(names, config.ShortDir(other.Dir), other.resolved.Name)
			}
			return reference.At.Errorf("depends_on names %s, which is not a project: the nearest is %s", reference.Target,
				config.Nearest(reference.Target, slices.DeleteFunc(names, func(name string) bool { return name == "" })))
		}
		for _, upstream := range targets {
			// A glob can give a project to itself, and its workspaces to each other.
			sibling := upstream.Dir == n.Dir && upstream.resolved.Name == n.resolved.Name && !strings.Contains(path.Base(reference.Target), ":")
			if p := l.project(upstream); p != nil && p != n.Project && !sibling {
				isSeen := slices.ContainsFunc(l.graph.edges[n.Project], func(e edge) bool { return e.Project == p })
				l.graph.add(n.Project, edge{Upstream: Upstream{Project: p, AllOutputs: mayHideReads && !isSeen}, at: reference.At})
			}
		}
	}
	return nil
}

// knows reports whether a target that is no project is at least no mistake: it is excluded, or its stack failed.
func (s *side) knows(target string) bool {
	for dir := range s.folders {
		if matchesDir(target, dir) || tree.Within(target, config.ShortDir(dir)) {
			return true
		}
	}
	return slices.ContainsFunc(s.stackDirs, func(dir string) bool {
		notGenerated := s.stacks[dir] == nil || s.generation.Failed[dir] != ""
		return notGenerated && (tree.Within(dir, target) || tree.Within(target, dir))
	})
}

func matchesDir(glob, dir string) bool {
	return glob == dir || doublestar.MatchUnvalidated(glob, dir) || doublestar.MatchUnvalidated(glob, config.ShortDir(dir))
}

// resolve takes a folder, a glob or a name, and failing those, a folder above projects, as a stack's is.
func (l *linker) resolve(target string, dependent *node) (found []*node) {
	if f := l.side.folders[target]; f != nil {
		return counterparts(f.nodes, dependent)
	}
	for _, matches := range []func(*node) bool{
		func(n *node) bool { return matchesDir(target, n.Dir) || n.resolved.Name == target },
		func(n *node) bool {
			return slices.ContainsFunc([]string{n.resolved.Suffix, ":" + n.Each, ":" + n.Workspace}, func(suffix string) bool {
				return target == config.ShortDir(n.Dir)+suffix || target == n.resolved.Name+suffix
			})
		},
		func(n *node) bool { return n.below(target) },
	} {
		var inFolder []*node
		for i, n := range l.projects {
			if matches(n) {
				inFolder = append(inFolder, n)
			}
			isLastOfFolder := i+1 == len(l.projects) || l.projects[i+1].folder != n.folder
			if isLastOfFolder {
				found = append(found, counterparts(inFolder, dependent)...)
				inFolder = nil
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}
