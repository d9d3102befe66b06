package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/projects"
)

// findStrays returns the projects that were applied from the pull request and that neither tree has now.
// Each is taken from the commit that was applied, where it counts as removed.
func (t *Tree) findStrays(ctx context.Context) map[*projects.Project]*projects.Set {
	t.followRenames()
	known := map[projects.ID]bool{}
	for _, p := range t.Set.Projects {
		for _, id := range (pull.Member{ID: p.ID, Former: p.Former}).IDs() {
			known[id] = true
		}
	}
	affected := t.Set.Affected()
	found := map[*projects.Project]*projects.Set{}
	sets := map[[2]string]*projects.Set{}
	for _, started := range t.detection.Started {
		member := started.Member
		// An affected project that has its state is planned, and that plan shows the undo.
		hasItsState := func(p *projects.Project) bool { return p.State != "" && p.State == started.Started.State }
		if slices.ContainsFunc(member.IDs(), func(id projects.ID) bool { return known[id] }) || slices.ContainsFunc(affected, hasItsState) {
			continue
		}
		commits := [2]string{started.Started.BaseCommit, started.Started.Head}
		var err error
		if sets[commits] == nil {
			sets[commits], err = t.detectSince(ctx, *started.Started)
		}
		if err == nil {
			old := sets[commits]
			i := slices.IndexFunc(old.Projects, func(p *projects.Project) bool { return p.ID == member.ID && p.Change == projects.Removed })
			if i >= 0 {
				found[old.Projects[i]] = old
				continue
			}
			err = errors.New("it was not simply deleted")
		}
		problem := fmt.Errorf("it was applied from this pull request and is no longer a project, and its undo cannot be planned (%w): "+
			"bring it back, or leave its resources as they are with `furrow skip %s`", err, report.Selector(member.Name))
		found[&projects.Project{ID: member.ID, Name: member.Name, Change: projects.None, Problem: problem}] = t.Set
	}
	relink(found, t.Set)
	return found
}

// followRenames finds the projects that the pull request added, applied and then moved with their states. The base cannot show that.
func (t *Tree) followRenames() {
	for _, started := range t.detection.Started {
		id, state := started.Member.ID, started.Started.State
		if state == "" || slices.ContainsFunc(t.Set.Projects, func(p *projects.Project) bool { return p.ID == id }) {
			continue
		}
		for _, p := range t.Set.Projects {
			if p.Change == projects.Added && p.Former == nil && p.State == state {
				p.Former = &id
			}
		}
	}
}

// relink points the strays' edges at the projects of this run, since each came with a graph of its own commit.
func relink(strays map[*projects.Project]*projects.Set, set *projects.Set) {
	byID := map[projects.ID]*projects.Project{}
	for _, p := range slices.AppendSeq(slices.Clone(set.Projects), maps.Keys(strays)) {
		byID[p.ID] = p
	}
	for stray, old := range strays {
		for i, edge := range stray.Upstreams {
			// The graphs of two commits could together form a cycle.
			if now := byID[edge.Project.ID]; now != nil && !slices.Contains(pull.Reach(pull.Upstreams, now), stray) {
				stray.Upstreams[i].Project = now
			}
		}
		for _, then := range old.Projects {
			if user := byID[then.ID]; user != nil && user != stray && slices.Contains(then.FormerUpstreams, stray) {
				user.FormerUpstreams = append(user.FormerUpstreams, stray)
			}
		}
	}
}

// detectSince compares the working tree with the tree that was applied, which the same two commits give again.
func (t *Tree) detectSince(ctx context.Context, start pull.Start) (*projects.Set, error) {
	if _, err := t.Repo.Fetch(ctx, start.BaseCommit, start.Head); err != nil {
		return nil, err
	}
	applied, err := t.Repo.Merge(ctx, start.BaseCommit, start.Head)
	if err := errors.Join(err, t.Repo.Checkout(ctx, t.detection.Head)); err != nil {
		return nil, err
	}
	return t.Discover(ctx, projects.Options{Base: applied, Head: t.detection.Head, Stacks: t.detection.Stacks, Env: t.detection.Env})
}
