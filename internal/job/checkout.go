package job

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
)

// checkout is the job's working tree, and what detection has found in it. Only detect runs any of the pull request's code.
type checkout struct {
	*pullRequest
	// commit is what it is at, and base what that is compared with.
	base, commit string
	// tree is nil until detect. stacks, if set, are the only ones to generate.
	tree   engine.Tree
	stacks *[]string
}

// merge checks out the head merged into the target branch's tip.
func (c *checkout) merge(ctx context.Context, command pull.Command) error {
	base := "refs/heads/" + c.now.Base
	if c.now.Base == c.trust.branch {
		base = c.trust.commit // It was fetched a moment ago.
	}
	// Every job of a plan works on the same commit. An apply's job may start days later, and like any apply takes the
	// base as it is then: its fingerprints decide whether that is still what was reviewed.
	if command.Dealt && command.Verb == pull.VerbPlan {
		base = command.BaseCommit
	}
	return c.mergeInto(ctx, base, c.now.Head)
}

func (c *checkout) mergeInto(ctx context.Context, base, head string) error {
	commits, err := c.Repo.Fetch(ctx, base, head)
	if err != nil {
		return err
	}
	c.close()
	c.base = commits[0]
	c.commit, err = c.Repo.Merge(ctx, c.base, head)
	return err
}

// moveTo keeps the detection that there is, if it is of these commits.
func (c *checkout) moveTo(ctx context.Context, base, commit string) error {
	if c.base == base && c.commit == commit {
		return nil
	}
	c.close()
	c.base, c.commit = base, commit
	return c.Repo.Checkout(ctx, commit)
}

// moveToMerge checks out what the merge of the pull request made, and compares it with the branch from just before.
func (c *checkout) moveToMerge(ctx context.Context) error {
	before, after := c.now.ForkPoint, cmp.Or(c.now.MergeCommit, c.now.Head)
	_, err := c.Repo.Fetch(ctx, after, c.now.Head, cmp.Or(before, after))
	fastForward := after == c.now.Head && before != ""
	if err == nil && !fastForward {
		before, err = c.Repo.Before(ctx, after, c.now.Head)
	}
	if err != nil {
		return err
	}
	return c.moveTo(ctx, before, after)
}

// moveToTip checks out the branch that the pull request was merged into, as it is now.
func (c *checkout) moveToTip(ctx context.Context) error {
	base := c.records.State().Roster.BaseCommit
	commits, err := c.Repo.Fetch(ctx, "refs/heads/"+c.now.Base, base)
	if err != nil {
		return err
	}
	return c.moveTo(ctx, base, commits[0])
}

// detect looks at the checkout, unless that is done.
func (c *checkout) detect(ctx context.Context, command pull.Command) (err error) {
	if c.tree != nil {
		return nil
	}
	// The head may ask for brief comments too, and that has to hold for an error of detection.
	c.details = c.details && !c.Brief()
	detection := c.detection(c.trust, command.Verb, c.base, c.commit)
	detection.Env = []string{"FURROW_PULL=" + strconv.Itoa(c.now.Number), "FURROW_COMMIT=" + c.now.Head}
	detection.Pull, detection.Stacks, detection.Dealing = c.now.Number, c.stacks, command.Dealing
	detection.Started = c.records.State().Started(command, c.stacks != nil)
	if command.Verb.WritesState() {
		detection.Applies, detection.Session = true, fmt.Sprintf("furrow-apply-pr%d-%s", c.now.Number, command.Actor)
	}
	c.tree, err = c.Detect(ctx, detection)
	return err
}

// survey is zero before detect.
func (c *checkout) survey() pull.Survey {
	if c.tree == nil {
		return pull.Survey{}
	}
	return c.tree.Survey()
}

func (c *checkout) graph() *pull.Graph { return c.survey().Graph }

func (c *checkout) close() {
	if c.tree != nil {
		c.tree.Close()
	}
	c.tree = nil
}
