package pull

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/projects/config"
)

// Lapse is why an approval that was given does not cover a project.
type Lapse int

// The lapses.
const (
	NoLapse Lapse = iota
	// PlanIsNewer is a plan that changed, or that joined the run, after the approval.
	PlanIsNewer
	// CodeIsNewer is input files that changed, or a deletion that the plan gained, after the approval.
	CodeIsNewer
	// NeverPlanned is an approval of another commit, which furrow has not detected.
	NeverPlanned
	// OpaqueChange is a later change to a file whose effect furrow cannot know.
	OpaqueChange
)

// Approvals returns the approvals that the rows lack. Projects that lack the same are named together.
func Approvals(facts Facts, s State, rows []Row) []Unmet {
	if len(rows) == 0 {
		rows = []Row{{}}
	}
	var all []Unmet
	index := map[string]int{}
	for _, row := range rows {
		for _, unmet := range s.lacks(facts, row) {
			key := fmt.Sprint(unmet)
			if _, known := index[key]; !known {
				index[key] = len(all)
				all = append(all, unmet)
			}
			if row.Name != "" {
				all[index[key]].Projects = append(all[index[key]].Projects, row.Name)
			}
		}
	}
	return all
}

func (s State) lacks(facts Facts, row Row) (unmet []Unmet) {
	approvers, lapse := s.Approvers(facts, row)
	count := Unmet{Gate: TooFewApprovals, Have: len(approvers), Need: facts.Policy.Approvals, Lapse: lapse}
	among := func(names []string) int {
		return len(slices.DeleteFunc(slices.Clone(approvers), func(user string) bool { return !facts.among(user, names) }))
	}
	changes := row.Name != "" && row.Phase != NoChanges
	for _, restriction := range facts.Policy.Restrict {
		if !changes || !row.under(restriction) {
			continue
		}
		if restriction.Approvals > count.Need {
			count.Need, count.Dir = restriction.Approvals, restriction.Dir
		}
		have, need := among(restriction.Approvers), max(restriction.Approvals, 1)
		if len(restriction.Approvers) > 0 && have < need {
			unmet = append(unmet, Unmet{Gate: NoNamedApprover, Dir: restriction.Dir, Who: restriction.Approvers, Have: have, Need: need, Lapse: lapse})
		}
	}
	for _, id := range row.IDs() {
		for _, owners := range facts.Owners[id.Dir] {
			if have := among(owners.Names); changes && have < owners.Need {
				unmet = append(unmet, Unmet{Gate: NoOwnerApproval, Who: owners.Names, Have: have, Need: owners.Need, Lapse: lapse})
			}
		}
	}
	if count.Have < count.Need {
		unmet = slices.Insert(unmet, 0, count)
	}
	return unmet
}

// Approvers returns the people whose approval covers the row, and why somebody else's does not.
func (s State) Approvers(facts Facts, row Row) (approvers []string, lapse Lapse) {
	lapses := map[string]Lapse{}
	for _, review := range facts.decisive() {
		if !review.Approved {
			continue
		}
		user := Handle(review.User)
		if why := s.lapse(facts.Policy, review, row); why != NoLapse {
			lapses[user] = why
		} else if !slices.Contains(approvers, user) {
			approvers = append(approvers, user)
		}
	}
	for user, why := range lapses {
		if !slices.Contains(approvers, user) {
			lapse = max(lapse, why)
		}
	}
	slices.Sort(approvers)
	return approvers, lapse
}

func (s State) lapse(policy config.Policy, review ci.Review, row Row) Lapse {
	hasPlan := s.storedPlan(row.ID) != nil
	ofPlan := hasPlan && policy.Review != config.ReviewCode
	reviewed := s.reviewed(review)
	if ofPlan && s.opaque(reviewed) == "" && reviewed != s.Head.Revision {
		// Its commit never got a job, so it is of the plans that the comment had, like an approval by comment.
		review.Commit = ""
		reviewed = s.reviewed(review)
	}
	if lapse := s.lapseSince(reviewed); lapse != NoLapse {
		return lapse
	}
	item := s.Project(row.ID)
	saw := func(lineage Lineage) bool { return s.Published.showedAt(lineage.ID, review.At) }
	early := !s.Published.showedCommitBy(reviewed.Head, review.At)
	expected := func(lineage Lineage) bool { return early && slices.Contains(lineage.Expected, reviewed.Head) }
	stored := item.Result
	loses := hasPlan && stored.Changes != nil && stored.Changes.Destroy > 0
	if ofPlan {
		safeToExpect := expected(item.Plans) && !loses
		if saw(item.Plans) || safeToExpect {
			return NoLapse
		}
		return PlanIsNewer
	}
	// With no plan there is nothing to apply. The approval is then for running the project's code with the apply's role.
	sameCode := stored.Revision == s.Head.Revision && (saw(item.Code) || expected(item.Code))
	laterMerges := hasPlan && s.Roster.Landed && !strings.HasPrefix(stored.Inputs, row.TreeInputs)
	sameCommit := reviewed == s.Head.Revision && !loses && !laterMerges
	if sameCode || sameCommit {
		return NoLapse
	}
	return CodeIsNewer
}

// lapseSince finds a change since the reviewed revision that voids an approval for every project.
func (s State) lapseSince(reviewed Revision) Lapse {
	then := s.opaque(reviewed)
	switch {
	case reviewed == s.Head.Revision:
		return NoLapse
	case reviewed.Head == "":
		return PlanIsNewer
	case then == "":
		return NeverPlanned
	case then != s.opaque(s.Head.Revision):
		return OpaqueChange
	}
	return NoLapse
}

// reviewed returns what a review was of. The comment of that time gives the target branch, and the commit of a review that names none.
func (s State) reviewed(review ci.Review) Revision {
	reviewed := Revision{Branch: s.Head.Branch}
	for i, showing := range s.Published.Commits {
		if review.At.After(showing.At) {
			reviewed = showing.Revision
		} else if i == 0 {
			reviewed.Branch = showing.Branch
		}
	}
	reviewed.Head = cmp.Or(review.Commit, reviewed.Head)
	return reviewed
}

// opaque is empty for a commit that was never detected.
func (s State) opaque(of Revision) string {
	for _, commit := range s.Roster.Commits {
		if commit.Revision == of {
			return commit.Opaque
		}
	}
	return ""
}

// Choices returns what the gates saw of each selected row. Only the gated ones, which they judged, get a plan.
func (s State) Choices(facts Facts, selected, gated []Row) map[ID]Choice {
	choices := make(map[ID]Choice, len(selected))
	for _, row := range selected {
		choices[row.ID] = Choice{}
	}
	for _, row := range gated {
		var choice Choice
		choice.Approvers, _ = s.Approvers(facts, row)
		if plan := s.storedPlan(row.ID); plan != nil {
			choice.Plan = plan.ID
		}
		choices[row.ID] = choice
	}
	return choices
}

// storedPlan returns the project's plan of this revision, also if an upstream has made its row void. The apply checks it in any case.
func (s State) storedPlan(id ID) *Plan {
	if stored := s.Project(id).Result; stored.Revision == s.Head.Revision && stored.Phase != Applying {
		return stored.Plan
	}
	return nil
}

// Passed returns the rows whose plans are still those that passed the command's gates.
func (s State) Passed(c Command, rows []Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		plan := s.storedPlan(row.ID)
		return plan == nil || plan.ID != c.Chosen[row.ID].Plan
	})
}

// ToApprove returns the rows whose plans the policy may want approved.
func (s State) ToApprove(policy config.Policy) []Row {
	if policy.Approvals == 0 && len(policy.Restrict) == 0 && !policy.CodeOwners {
		return nil
	}
	return slices.DeleteFunc(s.Rows(), func(row Row) bool { return row.Plan == nil || row.Phase == Applying })
}

// Covers splits the unfinished rows by whether one approval covers them.
func (s State) Covers(policy config.Policy, approval ci.Review) (covered, others []Row) {
	for _, row := range Unfinished(s.Rows()) {
		if s.lapse(policy, approval, row) == NoLapse {
			covered = append(covered, row)
		} else {
			others = append(others, row)
		}
	}
	return covered, others
}

var (
	documentEndings = []string{".md", ".markdown", ".mdx", ".rst", ".adoc", ".png", ".jpg", ".jpeg", ".gif", ".svg"}
	documentNames   = []string{"readme", "license", "licence", "notice", "changelog", "contributing"}
)

// IsDocumentation reports whether a file is there for people to read.
func IsDocumentation(file string) bool {
	name := strings.ToLower(path.Base(file))
	return slices.Contains(documentEndings, path.Ext(name)) || slices.Contains(documentNames, strings.TrimSuffix(name, ".txt"))
}

// Opaque is the digest for Commit.Opaque.
func Opaque(files, beforeDiscovery []string) string {
	return short(fmt.Sprintf("%q %q", files, beforeDiscovery))
}
