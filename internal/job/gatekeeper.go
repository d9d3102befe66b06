package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
)

// gatekeeper asks the forge for what the gates need. Approvals are read anew each time, and never stored.
type gatekeeper struct{ *pullRequest }

// closed returns a sentence for each gate that keeps the command from the rows. One that cannot be checked is closed.
func (g gatekeeper) closed(ctx context.Context, state pull.State, command pull.Command, rows []pull.Row) (pull.Facts, []string) {
	facts, err := g.facts(ctx, rows, command.Actor)
	if err != nil {
		return facts, []string{report.Sentence(err.Error())}
	}
	return facts, report.Unmet(pull.Gates(facts, state, command, rows))
}

// lacking returns the approvals that the plans still need.
func (g gatekeeper) lacking(ctx context.Context, state pull.State) ([]pull.Unmet, error) {
	rows := state.ToApprove(g.now.Policy)
	if len(rows) == 0 {
		return nil, nil
	}
	facts, err := g.facts(ctx, rows, "")
	if err != nil {
		return nil, err
	}
	return pull.Approvals(facts, state, rows), nil
}

// facts fetches what the gates of the rows need. actor may be empty.
func (g gatekeeper) facts(ctx context.Context, rows []pull.Row, actor string) (pull.Facts, error) {
	facts := pull.Facts{Situation: g.now, Teams: map[string][]string{}}
	var err error
	facts.Reviews, err = g.reviews(ctx)
	if err != nil {
		return facts, err
	}
	if g.now.Policy.CodeOwners {
		facts.Owners, err = g.owners(ctx, rows)
		if err != nil {
			return facts, err
		}
	}
	var reviewers []string
	for _, review := range facts.Reviews {
		if review.Approved {
			reviewers = append(reviewers, pull.Handle(review.User))
		}
	}
	slices.Sort(reviewers)
	approvers, appliers := facts.Groups(rows)
	if err := g.askTeams(ctx, facts, approvers, slices.Compact(reviewers)); err != nil || actor == "" {
		return facts, err
	}
	return facts, g.askTeams(ctx, facts, appliers, []string{pull.Handle(actor)})
}

// askTeams notes which of the users are in each of the names that is a team's.
func (g gatekeeper) askTeams(ctx context.Context, facts pull.Facts, names, users []string) error {
	for _, team := range names {
		bare := !strings.Contains(team, "/")
		mayBeGroup := g.CI.BareTeams && !strings.Contains(team, "@") && !slices.Contains(users, team)
		if bare && !mayBeGroup {
			continue
		}
		for _, user := range users {
			member, err := g.CI.People.InTeam(ctx, user, team)
			if err != nil && bare {
				break // It is a person's name. Were it a group's, the gate would only stay closed.
			}
			if err != nil {
				return fmt.Errorf("the members of `%s` cannot be checked: %w", team, err)
			}
			if member {
				facts.Teams[team] = append(facts.Teams[team], user)
			}
		}
	}
	return nil
}

// reviews are those of people with write access, with each `furrow approve` that was never edited.
func (g gatekeeper) reviews(ctx context.Context) ([]ci.Review, error) {
	reviews, err := g.CI.Host.Reviews(ctx, g.now.Number)
	if err != nil {
		return nil, fmt.Errorf("the reviews cannot be checked: %w", err)
	}
	// With no commit, a review cannot be told from an approval by comment, which covers more.
	reviews = slices.DeleteFunc(reviews, func(review ci.Review) bool { return review.Approved && review.Commit == "" })
	comments, err := g.CI.People.Comments(ctx, g.now.Number)
	if err != nil {
		return nil, fmt.Errorf("the approvals by comment cannot be checked: %w", err)
	}
	for _, comment := range comments {
		if !comment.Edited && !comment.Ours && g.Approves(comment.Body) {
			reviews = append(reviews, ci.Review{User: comment.User, Approved: true, At: comment.At})
		}
	}
	canWrite := map[string]bool{pull.Handle(g.now.Author): false}
	for _, review := range reviews {
		if _, known := canWrite[pull.Handle(review.User)]; known {
			continue
		}
		canWrite[pull.Handle(review.User)], err = g.CI.Host.CanWrite(ctx, review.User)
		if err != nil {
			return nil, fmt.Errorf("the access of reviewer `%s` cannot be checked: %w", review.User, err)
		}
	}
	return slices.DeleteFunc(reviews, func(review ci.Review) bool { return !canWrite[pull.Handle(review.User)] }), nil
}
