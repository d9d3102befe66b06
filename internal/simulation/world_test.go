package simulation

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/lockstore/memory"
)

// The projects. db reads net's output, and app reads db's. solo stands alone in an environment of its own, and can be deleted.
const (
	net = iota
	db
	app
	solo
	projectCount
)

var projectNames = [projectCount]string{"net", "db", "app", "solo"}

// files has the version of each project's code. Version 0 is a project that does not exist.
type files [projectCount]int

// resources are what really runs of one project.
type resources struct {
	// version is the code that was applied, and read is the upstream's output that it was applied on.
	version, read int
	// partial is true after an apply that did not finish.
	partial bool
}

// output stays the same through every other version.
func (r resources) output() int { return r.version/2 + r.read }

// world is one history's repository, forge, table and cloud, with the truth about them.
type world struct {
	// mu guards all below. It is never held while time passes.
	mu     sync.Mutex
	seed   uint64
	random *rand.Rand
	policy policy

	items *memory.Store
	// trees has the files of each commit, and edits what each head changes.
	trees map[string]files
	edits map[string]map[int]int
	// parents has the main commit before each merge.
	parents  map[string]string
	main     string
	versions int
	pulls    []*pullRequest
	statuses map[string]ci.StatusState

	cloud [projectCount]resources
	// outside is a value beyond the repository that goes into a project's plan.
	outside [projectCount]int
	// working has the job whose tool is at work on each project.
	working [projectCount]*process

	processes []*process
	running   sync.WaitGroup
	// calm is true once the faults have stopped.
	calm bool

	verbose bool
	script  []string
	broken  string
	tally   tally
}

type policy struct{ onMerge, lockOnApply, automerge bool }

func (p policy) yaml() []byte {
	text := "policy:\n  approvals: 1\n"
	for setting, on := range map[string]bool{"apply: merge": p.onMerge, "lock: apply": p.lockOnApply, "automerge: true": p.automerge} {
		if on {
			text += "  " + setting + "\n"
		}
	}
	return []byte(text)
}

// tally counts what the histories have reached, so that a test can tell that they reach it all.
type tally map[string]int

func newWorld(p policy) *world {
	w := &world{
		policy: p, items: &memory.Store{}, main: "main0", versions: 2, tally: tally{},
		trees: map[string]files{"main0": {2, 2, 2, 2}}, edits: map[string]map[int]int{}, parents: map[string]string{},
		statuses: map[string]ci.StatusState{},
	}
	for project := range projectCount {
		w.cloud[project] = resources{version: 2, read: w.upstreamOutput(project)}
	}
	return w
}

// fork copies a world in which no job is running.
func (w *world) fork(seed uint64) *world {
	copied := &world{
		seed: seed, random: rand.New(rand.NewPCG(seed, 1)), policy: w.policy, items: &memory.Store{}, tally: tally{},
		trees: maps.Clone(w.trees), edits: maps.Clone(w.edits), parents: maps.Clone(w.parents), statuses: maps.Clone(w.statuses),
		main: w.main, versions: w.versions, cloud: w.cloud, script: slices.Clone(w.script),
	}
	groups := []string{"", "#deployed", "#history", "#active", "#state"}
	for _, p := range w.pulls {
		copied.pulls = append(copied.pulls, p.clone())
		groups = append(groups, fmt.Sprint("#", p.Number))
	}
	for _, group := range groups {
		items, _ := w.items.List(context.Background(), lockstore.Address{Partition: repository + group})
		for _, item := range items {
			_ = copied.items.Put(context.Background(), item, "") // The copy is empty.
		}
	}
	return copied
}

func (w *world) upstreamOutput(project int) int {
	if project == db || project == app {
		return w.cloud[project-1].output()
	}
	return 0
}

// locked runs a step of the world.
func (w *world) locked(step func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step()
}

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// say adds a line to the script.
func (w *world) say(format string, args ...any) {
	if w.verbose {
		w.script = append(w.script, fmt.Sprintf("%9.3fs  ", time.Since(epoch).Seconds())+fmt.Sprintf(format, args...))
	}
}

// breaks notes the first promise that was broken.
func (w *world) breaks(format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf(format, args...)
		w.say("BROKEN: %s", w.broken)
	}
}

func (w *world) merged(base, head string) string {
	commit := base + "+" + head
	tree := w.trees[base]
	for project, version := range w.edits[head] {
		tree[project] = version
	}
	w.trees[commit] = tree
	return commit
}

func describeEdits(edits map[int]int) string {
	var parts []string
	for _, project := range slices.Sorted(maps.Keys(edits)) {
		parts = append(parts, fmt.Sprintf("%s=v%d", projectNames[project], edits[project]))
	}
	return "{" + strings.Join(parts, " ") + "}"
}
