// Package engine is the one loop that plans and applies: it asks package pull what is next, takes the lease,
// runs the tool and records the event. A laptop, a CI job, a fanned-out job and a check for drift all use it.
package engine

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// Records hold the state: a pull request's in the table, or one in memory.
type Records interface {
	State() pull.State
	Refresh(ctx context.Context, id pull.ID) (pull.State, error)
	Record(ctx context.Context, event pull.Event) error
}

// Driver is what differs between a laptop and CI. Its methods are called concurrently.
type Driver interface {
	// Claim returns a *lockstore.HeldError if another pull request stands in the project's way.
	Claim(ctx context.Context, p *projects.Project) error
	// Overwrite runs before an apply over another pull request's unmerged work. Its error cancels the apply.
	Overwrite(ctx context.Context, other lockstore.Owner, id pull.ID) error
	// Applying runs just before each apply.
	Applying(ctx context.Context)
	// Unsaved gets the only copy of the key to a state that could not be pushed.
	Unsaved(ctx context.Context, name, key string)
}

// Engine runs commands on one tree.
type Engine struct {
	Voice
	Tree    Tree
	Records Records
	Driver  Driver
	// Table gives the leases. With Deploys it also has the records of what is deployed.
	Table   *lockstore.Table
	Deploys bool
	Owner   lockstore.Owner
	// Origin is where an apply, or a clean check for drift, comes from. Job leads to its log.
	Origin pull.Origin
	Job    string
	// Fetched is a time whose merges are all in the tree, if one is known.
	Fetched time.Time
	// Saves keeps plan files in their bucket, where there is one. Holds keeps them here, for an apply by this engine.
	Saves, Holds bool

	mu sync.Mutex
	// ready are the plans that Holds keeps.
	ready map[pull.ID]*attempt
}

// Outcome is what one command came to.
type Outcome struct {
	// Replies are by name. They are not masked, and not always what is recorded.
	Replies []pull.Row
	// Dealt are the projects that are left to other jobs.
	Dealt []*projects.Project
}

// done is how one action ended.
type done struct {
	visit pull.Visit
	// reply has no name if there is nothing to say.
	reply pull.Row
	log   string
	// outdated is true when the pull request has a newer revision.
	outdated bool
}

// run is one command.
type run struct {
	*Engine
	command pull.Command
	traits  pull.Traits
	graph   *pull.Graph
	// deployed reads all records of what is deployed, once.
	deployed func() ([]pull.Deployment, error)
}

// Run does all that the command asks for. It returns pull.ErrOutdated, with the replies so far, if the pull request has moved on.
func (e *Engine) Run(ctx context.Context, command pull.Command) (Outcome, error) {
	traits, err := command.Verb.Traits()
	if err != nil {
		return Outcome{}, err
	}
	r := &run{Engine: e, command: command, traits: traits, graph: e.Tree.Survey().Graph}
	r.deployed = sync.OnceValues(func() ([]pull.Deployment, error) { return e.deployments().All(ctx) })
	type ended struct {
		project *projects.Project
		done
	}
	var outcome Outcome
	var queue []pull.Action
	endings, busy := make(chan ended), 0
	visits, replies := pull.Visits{}, map[pull.ID]pull.Row{}
	for {
		if len(queue) == 0 && err == nil {
			queue = e.Records.State().Next(command, r.graph, visits)
			for _, action := range queue {
				visits[action.Project.ID] = pull.Busy
			}
		}
		for len(queue) > 0 && busy < e.Tree.Parallelism() {
			action := queue[0]
			queue = queue[1:]
			busy++
			go func() { endings <- ended{action.Project, r.perform(ctx, action)} }()
		}
		if busy == 0 {
			break
		}
		end := <-endings
		busy--
		visits[end.project.ID] = end.visit
		if end.visit == pull.WasDealt {
			outcome.Dealt = append(outcome.Dealt, end.project)
		}
		if end.reply.Name != "" {
			replies[end.project.ID] = end.reply
			e.Done(end.reply, end.log)
		}
		if end.outdated {
			queue, err = nil, pull.ErrOutdated
		}
	}
	outcome.Replies = e.Records.State().Replies(replies, visits)
	slices.SortFunc(outcome.Dealt, func(a, b *projects.Project) int { return strings.Compare(a.Name, b.Name) })
	return outcome, err
}

func (e *Engine) deployments() store.Deployments { return store.Deployments{Table: e.Table} }

// Close removes the plans that are still ready.
func (e *Engine) Close() {
	for id := range e.ready {
		e.take(id).close()
	}
}

func (e *Engine) keepReady(a *attempt) {
	e.take(a.Project.ID).close()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ready == nil {
		e.ready = map[pull.ID]*attempt{}
	}
	e.ready[a.Project.ID] = a
}

// take returns nil if no plan of the project is ready.
func (e *Engine) take(id pull.ID) *attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	a := e.ready[id]
	delete(e.ready, id)
	return a
}
