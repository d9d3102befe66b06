package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

// publisher draws the plan comment and both statuses from the records, one job at a time.
type publisher struct {
	*pullRequest
	// revision is the only one that it may publish.
	revision pull.Revision
	// awaited is true when a person has asked for the comment, so that it is written even with nothing in it.
	awaited bool
	// applying are shown as being applied, although their records may not say so yet.
	applying map[pull.ID]pull.Choice
}

// announce shows the projects as being applied. The apply does not depend on it.
func (p publisher) announce(ctx context.Context, applying map[pull.ID]pull.Choice) {
	// Projects are being recorded meanwhile, so the comment is drawn from a reading of its own.
	reader := *p.pullRequest
	reader.records = p.recordsOf(p.trust, p.now.Number, "Applying")
	p.pullRequest, p.applying = &reader, applying
	_, _, err := p.publish(ctx)
	p.Warn(err)
}

// publish returns the zero verdict if the records could not be read. shown is true if the comment was written.
func (p publisher) publish(ctx context.Context) (verdict pull.Verdict, shown bool, err error) {
	lease, err := p.trust.table.CommentLease(ctx, p.now.Number)
	if err != nil {
		return verdict, false, err
	}
	defer func() { p.Warn(lease.Close()) }()
	ctx = lease.Context()
	state, err := p.loadToPublish(ctx)
	if err != nil {
		return verdict, false, err
	}
	whole := p.whole(state)
	unmet, err := gatekeeper{p.pullRequest}.lacking(ctx, state)
	whole.Approvals = report.Unmet(unmet)
	if err != nil {
		whole.Approvals = []string{report.Sentence(err.Error())} // It is only advice, so it fails nothing.
	}
	for i, line := range whole.Approvals {
		whole.Approvals[i] = p.Masker.Mask(line)
	}
	for i := range whole.Outcomes {
		outcome := &whole.Outcomes[i]
		if _, isApplying := p.applying[outcome.ID]; isApplying && !outcome.Status.Finished() {
			outcome.Status, outcome.Message = report.Applying, ""
		}
	}
	postErr := p.postPlanComment(ctx, state, whole)
	shown = postErr == nil
	// The state that was read is judged, with the times that the comment has just got.
	verdict = state.With(p.records.State().Published).Verdict(p.now).Lacking(unmet)
	return verdict, shown, errors.Join(postErr, p.setStatuses(ctx, verdict, whole, shown))
}

// loadToPublish reads the state that the statuses will rest on.
func (p publisher) loadToPublish(ctx context.Context) (pull.State, error) {
	for checked := false; ; checked = true {
		state, err := p.load(ctx)
		if err == nil && state.Head.Revision != p.revision {
			err = pull.ErrOutdated
		}
		if err != nil || checked || !state.MayPass(p.now) {
			return state, err
		}
		if wasPending, err := p.records.MayTurnGreen(ctx); err != nil || !wasPending {
			return state, err
		}
	}
}

// whole is the whole pull request, as its plan comment shows it.
func (p publisher) whole(state pull.State) report.Report {
	whole := p.Report(state.Rows(), state.Problems(), state.Roster.Warnings)
	whole.Commit, whole.ApplyOnMerge = state.Head.Head, p.now.AppliesOnMerge() && p.now.State == ci.PullOpen
	return whole
}

func (p publisher) postPlanComment(ctx context.Context, state pull.State, whole report.Report) error {
	lineages := state.Lineages(state.Rows())
	// Two plans can read the same and differ in a secret. The digest makes each new plan a write, with a time of its own.
	sum := sha256.Sum256(fmt.Append(nil, lineages))
	post := ci.Post{Pull: p.now.Number, Mode: ci.Upsert, Marker: planMarker}
	post.Body = report.Comment(whole, p.style(fmt.Sprintf("%s\n<!-- %x -->", planMarker, sum[:6]), p.details))
	if len(whole.Outcomes)+len(whole.Problems)+len(whole.Warnings) == 0 && !p.awaited {
		post.Mode = ci.Amend
	}
	at := time.Now().Truncate(time.Second)
	// With nothing to say at the first push, there is no earlier comment to correct either.
	if post.Mode == ci.Upsert || state.Head.Commands > 1 {
		var err error
		at, err = p.replacePlans(ctx, post, state.Hides(lineages))
		if err != nil {
			return err
		}
	}
	return p.records.Record(ctx, pull.Posted{Revision: p.revision, Lineages: lineages, At: at})
}

// replacePlans writes the plan comment, and records which lineages have left it. The caller holds the comment lease.
func (p publisher) replacePlans(ctx context.Context, post ci.Post, hidden []string) (time.Time, error) {
	hide := func(at time.Time) error {
		if len(hidden) == 0 {
			return nil
		}
		return p.records.Record(ctx, pull.Hidden{Lineages: hidden, At: at})
	}
	if err := hide(time.Time{}); err != nil {
		return time.Time{}, err
	}
	posted, err := p.CI.Host.Post(ctx, post)
	if err != nil {
		return time.Time{}, err
	}
	at := cmp.Or(posted.At, time.Now().Truncate(time.Second))
	return at, hide(at)
}

// publishFailure says that a push could not be planned, unless there is a newer one.
func (p publisher) publishFailure(ctx context.Context, draw drawing) error {
	if p.now.Fork {
		return nil // Such a job's token cannot write.
	}
	if now, err := p.CI.Host.Pull(ctx, p.now.Number); err == nil && now.Head != p.now.Head {
		return nil
	}
	postErr := p.postFailure(ctx, draw)
	statusErr := p.setPlanStatus(ctx, ci.Failure, "Nothing could be planned")
	if statusErr == nil {
		statusErr = p.setStatus(ctx, p.now.Number, p.now.Head, applyPending("Waiting for a plan"))
	}
	return cmp.Or(postErr, statusErr)
}

// postFailure puts an error in the place of the plans. The error may be the table's own, and then only the comment is written.
func (p publisher) postFailure(ctx context.Context, draw drawing) error {
	post := ci.Post{Pull: p.now.Number, Mode: ci.Upsert, Marker: planMarker, Body: draw(p.style(planMarker, p.details))}
	var hidden []string
	if p.records != nil {
		state, _ := p.load(ctx) // A state that cannot be read hides nothing.
		hidden = state.Hides(nil)
	}
	if len(hidden) > 0 {
		lease, err := p.trust.table.CommentLease(ctx, p.now.Number)
		if err != nil {
			return err
		}
		defer func() { p.Warn(lease.Close()) }()
	}
	_, err := p.replacePlans(ctx, post, hidden)
	return err
}

// setStatuses sets furrow/apply first: it is the one that must never stay green by mistake.
func (p publisher) setStatuses(ctx context.Context, verdict pull.Verdict, whole report.Report, shown bool) error {
	apply := ci.Status{Name: applyStatus, State: verdict.Apply, Description: report.ApplyStatus(verdict)}
	if !p.now.Allowed() {
		apply.Description = "Aimed at a branch that furrow does not apply to"
	}
	if err := p.setStatus(ctx, p.now.Number, p.revision.Head, apply); err != nil {
		return err
	}
	if verdict.Apply != ci.Success {
		p.Warn(p.records.NotePending(ctx, p.revision))
	}
	if !shown && !verdict.Finished() {
		return p.setPlanStatus(ctx, ci.Failure, "The plan comment could not be written")
	}
	return p.setPlanStatus(ctx, verdict.Plan, report.Verdict(whole))
}
