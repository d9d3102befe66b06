package pull

import (
	"slices"
	"strings"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/projects"
)

// Deployment is what is known to run of one project, apart from any pull request.
type Deployment struct {
	ID
	Name string
	// Inputs is the digest of the files that were last applied in full, or found to need no change. It is empty after a part of an apply.
	Inputs string
	// DigestVersion is that of Inputs. Digests of two versions that differ say nothing.
	DigestVersion int
	Origin
	State projects.State
	// Destroyed is true once its resources are gone.
	Destroyed bool
	Unapplied Unapplied

	// Lease is the token under which the last apply began, and LeaseEnded when that reported its end.
	Lease      string
	LeaseEnded time.Time
	// Over is the Mark from before the applies of Origin's pull request.
	Over string
	// Uses names the upstreams whose values its state may hold.
	Uses []string
}

// Mark changes when an apply begins, and when it ends. It is empty if there has been none.
func (d Deployment) Mark() string {
	if d.Lease == "" {
		return ""
	}
	return d.Lease + " " + d.LeaseEnded.UTC().Format(time.RFC3339Nano)
}

// Unapplied are the pull requests that were merged with changes to a project, which nothing has applied since.
type Unapplied struct {
	Pulls []int
	// At is the time of the last of those merges, and Inputs is the start of the digest of the files that it left.
	At     time.Time
	Inputs string
}

// in reports whether the files of a plan are known to have all of the changes.
func (u Unapplied) in(plan Premises) bool {
	sameFiles := u.Inputs != "" && strings.HasPrefix(plan.Inputs, u.Inputs)
	return len(u.Pulls) == 0 || sameFiles || plan.Fetched.After(u.At)
}

// Origin says where a deployment came from.
type Origin struct {
	Commit string
	// Pull is zero for a laptop and for a check for drift. PullState is what furrow last heard of it.
	Pull      int
	PullState ci.PullState
	Applier   string
	Approvers []string
	At        time.Time
}

// Entry is one apply in a project's history.
type Entry struct {
	ID
	Name string
	Origin
	// Job leads to the log.
	Job     string
	Changes plan.Counts
	// Phase is Applying for an apply that never reported its end.
	Phase Phase
}

// Began is the record while an apply runs. If the job dies, the project's resources are still not forgotten.
func (d Deployment) Began(member Member, planned Result, origin Origin, lease string) Deployment {
	over := d.Mark()
	if d.Pull == origin.Pull {
		over = d.Over
	}
	uses := slices.Concat(d.Uses, planned.DependsOn)
	slices.Sort(uses)
	return Deployment{
		ID: member.ID, Name: member.Name, DigestVersion: projects.DigestVersion, Origin: origin, State: planned.State,
		Unapplied: d.Unapplied, Lease: lease, Over: over, Uses: slices.Compact(uses),
	}
}

// Ended is the record after an apply.
func (d Deployment) Ended(member Member, result Result) Deployment {
	if !result.Ends(d.Lease) {
		return d
	}
	d.LeaseEnded, d.At = result.At, result.At
	if result.Phase == Applied {
		d.Inputs, d.Uses = result.Inputs, result.DependsOn
		d.Destroyed = member.Change == projects.Removed
	}
	if result.Phase == Applied && d.Unapplied.in(result.Premises) {
		d.Unapplied = Unapplied{}
	}
	return d
}

// Confirmed is the record after a plan of a branch's own files found no changes. A later apply or check knows better than that plan.
func (d Deployment) Confirmed(member Member, result Result, origin Origin) Deployment {
	outdated := d.Lease != result.Deployed || d.At.After(origin.At) || !d.Unapplied.in(result.Premises)
	if outdated || result.Inputs == "" {
		return d
	}
	destroyed := member.Change == projects.Removed
	same := d.Inputs == result.Inputs && d.DigestVersion == projects.DigestVersion && d.Destroyed == destroyed
	if same && d.PullState != ci.PullClosed {
		d.Unapplied = Unapplied{}
		return d
	}
	return Deployment{
		ID: member.ID, Name: member.Name, Inputs: result.Inputs, DigestVersion: projects.DigestVersion, Origin: origin,
		State: result.State, Destroyed: destroyed, Lease: d.Lease, LeaseEnded: d.LeaseEnded, Over: d.Mark(), Uses: result.DependsOn,
	}
}

// After is the record once a pull request that has the project in its run has been merged, closed or reopened.
func (d Deployment) After(now ci.Pull, row Row) Deployment {
	others := slices.DeleteFunc(slices.Clone(d.Unapplied.Pulls), func(number int) bool { return number == now.Number })
	if d.Pull == now.Number {
		d.PullState = now.State
		appliedItsHead := row.Phase == Applied && d.Commit == now.Head
		if now.State == ci.PullMerged && appliedItsHead && now.MergeCommit != "" {
			d.Commit = now.MergeCommit
		}
	}
	switch {
	case now.State != ci.PullMerged || row.Name == "":
		return d
	case row.Basis == Unsure && row.Phase == NoChanges && row.Changes == nil:
		return d // It turned out not to be affected, so no plan ran.
	case row.Phase.InPlace():
		origin := Origin{Commit: now.MergeCommit, Pull: now.Number, PullState: now.State, At: now.MergedAt}
		if row.At.After(origin.At) {
			origin.At = row.At
		}
		if now.MergedAt.After(row.Fetched) {
			row.Fetched = now.MergedAt // The result still counts, so it is of the files of the merge.
		}
		d.Unapplied.Pulls = others
		return d.Confirmed(row.Member, row.Result, origin)
	case slices.Contains(d.Unapplied.Pulls, now.Number):
		return d
	}
	d.ID, d.Name = row.ID, row.Name
	d.Unapplied.Pulls = append(others, now.Number)
	if !now.MergedAt.Before(d.Unapplied.At) {
		d.Unapplied.At, d.Unapplied.Inputs = now.MergedAt, row.TreeInputs
	}
	moved := row.Cause.Kind == NewLocation || row.Cause.Kind == Copy
	if moved && d.State == "" {
		d.State = projects.State(row.Cause.Text) // Later pull requests must not make the second copy either.
	}
	return d
}

// Standing is how a branch's project compares with what is deployed.
type Standing string

// The standings.
const (
	Current  Standing = "current"
	Behind   Standing = "behind"
	Ahead    Standing = "ahead"
	Orphaned Standing = "orphaned"
	Unknown  Standing = "unknown"
)

// Standing compares the record with the branch's inputs. It is empty for a project that is gone from both.
func (d Deployment) Standing(onBranch bool, inputs string) Standing {
	recorded := !d.At.IsZero()
	unmerged := d.Pull != 0 && d.PullState != ci.PullMerged
	neverSeen := !recorded && len(d.Unapplied.Pulls) == 0
	sameInputs := inputs != "" && inputs == d.Inputs
	canCompare := inputs != "" && d.DigestVersion == projects.DigestVersion
	switch {
	case !onBranch && (d.Destroyed || neverSeen):
		return ""
	case !onBranch && unmerged && d.PullState == ci.PullOpen:
		return Ahead
	case !onBranch:
		return Orphaned
	case len(d.Unapplied.Pulls) > 0 && !unmerged:
		return Behind // Its own files may be the same, if it is an upstream that has changed.
	case sameInputs && !d.Destroyed:
		return Current
	case unmerged:
		return Ahead
	case !recorded || !canCompare:
		return Unknown
	}
	return Behind
}

// Standing compares a project's record with the surveyed tree. inputs are needed only for a project that the tree has.
func (s Survey) Standing(id ID, record Deployment, inputs func(*projects.Project) string) Standing {
	if p := s.Graph.Project(id); p != nil {
		return record.Standing(true, inputs(p))
	}
	standing := record.Standing(false, "")
	if standing == Orphaned && len(s.Problems) > 0 {
		return Unknown // It may be a unit of a stack that cannot be generated.
	}
	return standing
}
