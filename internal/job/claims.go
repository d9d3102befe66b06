package job

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// claims are one command's. They are taken together at its start, and one by one for the readers that join.
type claims struct {
	locks
	checkout *checkout
	command  pull.Command
	// take is false where the command only looks at who holds what.
	take bool

	mu sync.Mutex
	// held has nil for a project that was asked for and is not blocked.
	held map[pull.ID]*lockstore.HeldError
}

// ask claims all of the rows or none, and returns what blocks each that is blocked.
func (c *claims) ask(ctx context.Context, rows []pull.Row, request lockstore.Request) (map[pull.ID]*lockstore.HeldError, error) {
	request.Owner, request.Fate, request.States = c.owner(), c.fate, map[lockstore.Key]string{}
	graph := c.checkout.graph() // A merged pull request claims before it detects.
	for _, row := range rows {
		request.Keys = append(request.Keys, engine.Keys(row.Member)...)
		state := c.records.State().Project(row.ID).Result.State
		if graph != nil && graph.Project(row.ID) != nil {
			state = cmp.Or(graph.Project(row.ID).State, state)
		}
		request.States[lockstore.Key(row.ID)] = string(state)
	}
	blocked := map[pull.ID]*lockstore.HeldError{}
	if len(rows) == 0 {
		return blocked, nil
	}
	grant, err := c.trust.table.Claim(ctx, request)
	c.afterRelease(ctx, grant.Freed)
	for _, row := range rows {
		for _, key := range engine.Keys(row.Member) {
			if held := grant.Blocked[key]; held != nil {
				blocked[row.ID] = held
			}
		}
	}
	return blocked, err
}

// claimToPlan claims the chosen projects, where a plan does. If one is blocked, the plan goes on with no new claim.
func (c *claims) claimToPlan(ctx context.Context) error {
	tree, graph, take := c.checkout.tree, c.checkout.graph(), c.now.ClaimsOnPlan()
	rows := c.records.State().ToClaim(c.command, graph)
	fit := make([]bool, len(rows))
	var asking errgroup.Group
	asking.SetLimit(tree.Parallelism())
	for i, row := range rows {
		asking.Go(func() error {
			fit[i] = tree.Ready(ctx, graph.Project(row.ID)) == nil // It may have to ask the tool.
			return nil
		})
	}
	_ = asking.Wait() // None returns an error.
	var wanted []pull.Row
	for i, row := range rows {
		if fit[i] {
			wanted = append(wanted, row)
		}
	}
	blocked, err := c.ask(ctx, wanted, lockstore.Request{LookOnly: !take || c.command.Dealt, Extra: c.command.Dealt})
	c.take = take && len(blocked) == 0
	for _, row := range wanted {
		c.held[row.ID] = blocked[row.ID]
	}
	return err
}

// claimToApply takes the claims that the rows lack. Those that are not blocked go ahead,
// unless a pull request that blocks this one needs them too: then each would be left with half.
func (c *claims) claimToApply(ctx context.Context, wanted []pull.Row) error {
	c.take = true
	// A look at all locks and every unfinished project comes first, to find all rivals. A fanned-out run has had that.
	rows := wanted
	if !c.command.Dealt {
		rows = pull.Unfinished(c.records.State().Rows())
	}
	for look := !c.command.Dealt; ; look = false {
		blocked, err := c.ask(ctx, rows, lockstore.Request{LookOnly: look, Extra: !look})
		if err == nil {
			err = c.blockRivals(ctx, wanted, blocked)
		}
		if err != nil {
			return err
		}
		before := len(wanted)
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(row pull.Row) bool {
			c.held[row.ID] = blocked[row.ID]
			return blocked[row.ID] != nil
		})
		if !look && len(wanted) == before {
			return nil
		}
		rows = wanted
	}
}

func (c *claims) blockRivals(ctx context.Context, wanted []pull.Row, blocked map[pull.ID]*lockstore.HeldError) error {
	rivals := map[int]*lockstore.HeldError{}
	for _, held := range blocked {
		if held.Reason == lockstore.Claimed {
			rivals[held.Holder.Pull] = held
		}
	}
	for _, number := range slices.Sorted(maps.Keys(rivals)) {
		rival, err := c.recordsOf(c.trust, number, "").Load(ctx)
		if err != nil {
			return err
		}
		held, own := rivals[number], c.records.State()
		for _, row := range wanted {
			if blocked[row.ID] == nil && own.Needs(rival, row.ID) {
				blocked[row.ID] = &lockstore.HeldError{Key: lockstore.Key(row.ID), Reason: lockstore.Needed, Holder: held.Holder, Since: held.Since}
			}
		}
	}
	return nil
}

// Claim implements engine.Driver.
func (c *claims) Claim(ctx context.Context, p *projects.Project) error {
	c.mu.Lock()
	held, asked := c.held[p.ID]
	c.mu.Unlock()
	if !asked {
		row := pull.Row{Member: pull.Member{ID: p.ID, Former: p.Former}}
		dealsPlans := c.command.Dealing && c.command.Verb == pull.VerbPlan
		blocked, err := c.ask(ctx, []pull.Row{row}, lockstore.Request{Extra: true, LookOnly: !c.take || dealsPlans})
		if err != nil {
			return err
		}
		held = blocked[p.ID]
	}
	if held != nil {
		return held
	}
	return nil
}
