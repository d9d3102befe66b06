package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/lockstore"
)

// retirement is the clean-up of a pull request that was closed or merged.
type retirement struct {
	*pullRequest
	// asked is true after a person's command. mergeRun is set in the job that has done the work of the merge.
	asked    bool
	mergeRun string
}

// awaited reports whether another job is still to work on the pull request, and so has to do the clean-up.
func (r retirement) awaited(ctx context.Context, by pull.Closer) (bool, error) {
	head, err := r.records.Head(ctx)
	by.At = time.Now()
	if err != nil || !r.now.Awaited(head, by) {
		return false, err
	}
	r.Note(fmt.Sprintf("#%d is merged, and keeps its locks until it is applied.", r.now.Number))
	return true, nil
}

// retire releases all that an ended pull request holds, and says what it leaves behind. Its records stay for 90 days.
// A merged one keeps the saved plans that may still be applied.
func (r retirement) retire(ctx context.Context) error {
	// What is deployed comes first, so that whoever takes a lock next hears of what was merged and not applied.
	state, err := r.noteDeployed(ctx)
	asIs := func(key lockstore.Key) bool { return state.Project(pull.ID(key)).AppliedAsIs() }
	freed, releaseErr := locks{r.pullRequest}.release(ctx, lockstore.Release{Match: asIs, Landed: true}, lockstore.Release{Landed: r.now.Finishable()})
	r.Note(fmt.Sprintf("#%d is %s. Locks released: %d.", r.now.Number, r.now.State, len(freed)))
	if err != nil {
		return errors.Join(err, releaseErr)
	}
	if state.Head.Commands == 0 {
		return errors.Join(releaseErr, r.records.Deactivate(ctx))
	}
	if slices.ContainsFunc(state.Rows(), func(row pull.Row) bool { return row.Phase == pull.Applying }) {
		// The release has waited for that apply.
		state, err = r.noteDeployed(ctx)
		if err != nil {
			return errors.Join(err, releaseErr)
		}
	}
	err = errors.Join(r.tellLeft(ctx, state), locks{r.pullRequest}.dropUnusedPlanFiles(ctx, state))
	if releaseErr == nil || isRefusal(releaseErr) {
		err = errors.Join(err, r.records.End(ctx, r.mergeRun))
	}
	return errors.Join(releaseErr, err)
}

// revive keeps the records of a pull request that was reopened.
func (r retirement) revive(ctx context.Context) error {
	if r.now.State != ci.PullOpen {
		return nil
	}
	if head, err := r.records.Head(ctx); err != nil || !head.Ended {
		return err
	}
	if _, err := r.noteDeployed(ctx); err != nil {
		return err
	}
	return r.records.Revive(ctx)
}

// noteDeployed brings the records of what is deployed in line with the pull request's fate. It returns the state that it read.
func (r retirement) noteDeployed(ctx context.Context) (pull.State, error) {
	state, err := r.load(ctx)
	if err != nil {
		return state, err
	}
	for _, c := range state.Consequences(r.now, time.Now()) {
		err := r.trust.deployments().Update(ctx, c.Row.ID, c.On)
		if err == nil && c.Ends != nil {
			err = r.trust.deployments().Update(ctx, *c.Ends, c.End)
		}
		if err != nil {
			return state, err
		}
	}
	return state, nil
}

func (r retirement) tellLeft(ctx context.Context, state pull.State) error {
	if r.now.Fate() == ci.PullClosed {
		return r.tellStillRunning(ctx, state)
	}
	if !r.now.Finishable() || state.Head.Revision != r.now.Revision() {
		return nil
	}
	left := pull.Unfinished(state.Rows())
	switch {
	case len(left) > 0:
		return r.replyOnce(ctx, "merged", ci.Upsert, r.notice("Merged with changes left to apply",
			"Not applied: "+namesOf(left)+". The plan comment has the plans.",
			"To finish, comment here what the plan comment says, which is usually `furrow apply`. "+
				"Where an approval is missing, a reviewer comments `furrow approve` first.",
			"Until then, every other plan of these projects includes these changes."))
	case r.asked || r.now.AppliesOnMerge():
		return r.replyOnce(ctx, "merged", ci.Amend, r.notice("Merged, and finished since", "Nothing is left to apply."))
	}
	return nil
}

func (r retirement) tellStillRunning(ctx context.Context, state pull.State) error {
	var names []string
	for _, p := range state.Unmerged() {
		names = append(names, p.Member.Name)
	}
	if len(names) == 0 {
		return nil
	}
	if r.now.State == ci.PullMerged {
		return r.replyOnce(ctx, "merged", ci.Upsert, r.notice("Merged into another branch after an apply",
			"What this pull request applied to "+report.Names(names...)+" still runs, and `"+r.now.DefaultBranch+"` does not describe it.",
			"Until `"+r.now.Base+"` is merged too, `furrow status` lists these projects, and their plans say that they would undo this work."))
	}
	// Somebody may apply over this work while it is closed, from a laptop too, and it must not be green if it is reopened.
	retractErr := r.recordsOf(r.trust, r.now.Number, "Closed after an apply").Retract(ctx, state.Head.Revision)
	name := fmt.Sprint("closed ", state.Head.Commands)
	return errors.Join(retractErr, r.replyOnce(ctx, name, ci.Upsert, r.notice("Closed after an apply",
		"What this pull request applied to "+report.Names(names...)+" still runs, and `"+r.now.Base+"` does not describe it.",
		"To undo it, reopen this pull request, push a commit that takes its changes back, and apply the plans that furrow then posts.",
		"To keep it, reopen and merge. Until then, `furrow status` lists these projects.")))
}
