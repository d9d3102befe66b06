package job

import (
	"context"
	"errors"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

const (
	planStatus  = "furrow/plan"
	applyStatus = "furrow/apply"
	planMarker  = "<!-- furrow:plan -->"
)

func replyMarker(name string) string { return "<!-- furrow:reply " + name + " -->" }

// drawing is a comment that has yet to get its style.
type drawing func(report.Style) string

func (j *Job) style(marker string, details bool) report.Style {
	return report.Style{Marker: marker, Limit: j.CI.CommentLimit, Details: details, MoreURL: j.CI.URL, Advice: j.CI.Advice}
}

func (j *Job) notice(title string, lines ...string) drawing {
	masked := make([]string, len(lines))
	for i, line := range lines {
		masked[i] = j.Masker.Mask(line)
	}
	return func(style report.Style) string { return report.Notice(j.Masker.Mask(title), masked, style) }
}

func applyPending(why string) ci.Status {
	return ci.Status{Name: applyStatus, State: ci.Pending, Description: why}
}

func (j *Job) setStatus(ctx context.Context, number int, commit string, status ci.Status) error {
	status.Pull, status.Commit, status.URL = number, commit, j.CI.URL
	return j.CI.Host.SetStatus(ctx, status)
}

func namesOf(rows []pull.Row) string { return report.Names(pull.NamesOf(rows)...) }

func refuseUnmet(unmet ...pull.Unmet) error { return pull.Refuse(report.Unmet(unmet)...) }

func isRefusal(err error) bool {
	_, refused := errors.AsType[*pull.Refusal](err)
	return refused
}

// answerError tells the pull request why nothing, or not everything, was done. The job's log has it in any case.
func answerError(ctx context.Context, s *session, err error) {
	subject := "`furrow " + string(s.command.Verb) + "`"
	if s.command.Verb == "" {
		subject = "The release of its locks"
	}
	draw := func(style report.Style) string {
		failure := report.Report{Commit: s.now.Head, Problems: []string{s.Masker.Mask(err.Error())}}
		return report.Reply(subject+" failed", failure, style)
	}
	if refusal, ok := errors.AsType[*pull.Refusal](err); ok {
		draw = s.notice(subject+" was refused", refusal.Reasons...)
	}
	if _, ok := errors.AsType[pull.Mistake](err); ok {
		draw = func(style report.Style) string {
			return report.Usage(s.Masker.Mask(report.Sentence(err.Error())), s.request.Usage, style)
		}
	}
	if s.command.Asked || s.command.Verb != pull.VerbPlan || s.now.State != ci.PullOpen {
		s.Warn(s.reply(ctx, draw))
		return
	}
	// A push that cannot be planned takes the place of the old plan, so that each push does not add a comment.
	if failure := s.publisher().publishFailure(ctx, draw); failure != nil && failure.Error() != err.Error() {
		s.Warn(failure)
	}
}
