package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
)

// pullRequest is one pull request as a job sees it, with its records and its comments. It knows of no command and no checkout.
type pullRequest struct {
	*Job
	// now is the pull request as the forge last had it.
	now pull.Situation
	// trust and records are nil until use.
	trust   *trust
	records *store.Pull
	// details is false where plan text is kept out of comments.
	details bool
}

func (j *Job) pullRequest(found ci.Pull) *pullRequest {
	found.DefaultBranch = cmp.Or(found.DefaultBranch, j.CI.Event.DefaultBranch)
	if found.State == ci.PullMerged && found.Base == found.DefaultBranch {
		found.Fork = false // Its code is the default branch's own now, and only that branch is checked out.
	}
	return &pullRequest{Job: j, now: pull.Situation{Pull: found}}
}

// use puts the pull request under the default branch's policy.
func (p *pullRequest) use(t *trust) *pullRequest {
	p.trust, p.now.Policy, p.details = t, t.Policy, t.Comment.Details
	p.records = p.recordsOf(t, p.now.Number, "Waiting for a plan")
	p.records.Merged = p.now.State == ci.PullMerged
	return p
}

func (p *pullRequest) load(ctx context.Context) (pull.State, error) { return p.loadOnly(ctx, nil) }

func (p *pullRequest) loadOnly(ctx context.Context, only *[]pull.ID) (pull.State, error) {
	state, err := p.records.LoadOnly(ctx, only)
	p.details = p.details && !state.Roster.Brief
	return state, err
}

func (p *pullRequest) owner() lockstore.Owner {
	return lockstore.Owner{Pull: p.now.Number, URL: p.now.URL, Who: p.now.Author}
}

// reply adds a comment of its own.
func (p *pullRequest) reply(ctx context.Context, draw drawing) error {
	return p.replyOnce(ctx, rand.Text(), ci.Reply, draw)
}

// replyOnce writes the one comment of that name, however many jobs do so.
func (p *pullRequest) replyOnce(ctx context.Context, name string, mode ci.PostMode, draw drawing) error {
	return p.post(ctx, ci.Post{Pull: p.now.Number, Mode: mode, Marker: replyMarker(name)}, draw)
}

// tellEach posts one comment on each of some other pull requests, about all of its projects. It returns those that could not be told.
// What it tells of has happened, so it goes on if the job is being cancelled.
func (p *pullRequest) tellEach(ctx context.Context, names map[int][]string, draw func(names string) drawing) (untold []int) {
	for _, number := range slices.Sorted(maps.Keys(names)) {
		post := ci.Post{Pull: number, Mode: ci.Reply, Marker: replyMarker(rand.Text())}
		if err := p.post(context.WithoutCancel(ctx), post, draw(report.Names(slices.Compact(names[number])...))); err != nil {
			p.Warn(err)
			untold = append(untold, number)
		}
	}
	return untold
}

func (p *pullRequest) post(ctx context.Context, post ci.Post, draw drawing) error {
	post.Body = draw(p.style(post.Marker, p.details))
	_, err := p.CI.Host.Post(ctx, post)
	return err
}

func (p *pullRequest) setPlanStatus(ctx context.Context, state ci.StatusState, text string) error {
	return p.setStatus(ctx, p.now.Number, p.now.Head, ci.Status{Name: planStatus, State: state, Description: text})
}
