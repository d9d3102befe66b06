package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/lockstore"
)

// The functions here keep the truth up to date, and hold the promises against it. mu is held in all of them.

func unquote(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // Anything else fulfils nothing.
	return text
}

// readHead notes which commit a skip is for.
func (p *process) readHead() {
	for project, name := range projectNames {
		names := p.request.Selector.Names
		if p.request.Verb == pull.VerbSkip && (len(names) == 0 || names[0] == name) {
			p.pull.skipAsked[atHead{p.head, project}] = true
		}
	}
}

func (p *process) plannedAs(project int, text string, previewed bool) {
	pr := p.pull
	if pr == nil {
		return
	}
	pr.first[p.head] = slices.Clone(pr.first[p.head])
	if p.early {
		pr.first[p.head] = append(pr.first[p.head], text)
	}
	if p.head != pr.Head {
		return
	}
	_, edited := p.edits[pr.Head][project]
	switch {
	case text == "":
		pr.owes[project] = false
	case !previewed && (edited || pr.live[project]):
		pr.owes[project] = true
	}
	p.checkGreen()
}

// applyBegan holds "it applies what was reviewed, or nothing".
func (p *process) applyBegan(project int, finding pull.Finding) {
	pr, name := p.pull, projectNames[project]
	p.say("    %s APPLIES %s", p, finding.Text)
	p.tally["apply"]++
	p.applying[project] = true
	for _, other := range p.pulls {
		if other != pr && other.live[project] {
			// A reader that it did not edit loses nothing: every apply reads the same upstream outputs.
			_, edited := p.edits[other.Head][project]
			other.live[project] = false
			other.owes[project] = other.owes[project] || edited
			p.tally["overwrite"]++
		}
	}
	if finding.Previewed {
		p.breaks("%s applies a preview of %s", p, name)
	}
	if pr != nil {
		expected := false
		for commit := range pr.approvedEarly {
			expected = expected || slices.Contains(pr.first[commit], finding.Text) && finding.Changes.Destroy == 0
		}
		if !pr.approved[finding.Text] && !expected {
			p.breaks("%s applies %s, which nobody has approved", p, finding.Text)
		}
		if pr.skipped[atHead{p.head, project}] && !pr.named[project] {
			p.breaks("%s applies %s, which was skipped", p, name)
		}
		if p.policy.onMerge && pr.State == ci.PullOpen {
			p.breaks("%s applies %s before the merge", p, name)
		}
		pr.owes[project], pr.live[project] = true, pr.State != ci.PullMerged
	}
	p.checkGreen()
}

func (p *process) applyEnded(project int, end pull.Ending) {
	p.say("    %s has ended its apply of %s, complete: %t", p, projectNames[project], end.Complete)
	p.applying[project] = false
	pr := p.pull
	if pr == nil || !end.Complete {
		return
	}
	// An apply of an older head leaves the newer one's work, if that is other code.
	pr.owes[project] = p.edits[p.head][project] != p.edits[pr.Head][project]
	if reader := project + 1; reader <= app && len(end.Changed) > 0 && p.cloud[reader].read != p.upstreamOutput(reader) {
		pr.owes[reader] = true
	}
}

func (p *process) skipConfirmed(project int) {
	pr := p.pull
	p.tally["skip"]++
	pr.skipped[atHead{p.head, project}] = true
	other := p.working[project]
	sameCommit := other != nil && other.pull == pr && other.head == p.head
	if sameCommit && other.applying[project] && !pr.named[project] {
		p.breaks("%s confirms a skip of %s while %s applies it", p, projectNames[project], other)
	}
}

func (w *world) green(p *pullRequest) bool { return w.statuses[p.Head+" furrow/apply"] == ci.Success }

// checkGreen holds "a green status is true".
func (w *world) checkGreen() {
	for _, p := range w.pulls {
		if !w.green(p) || p.State == ci.PullClosed {
			continue
		}
		for project, name := range projectNames {
			if job := w.working[project]; job != nil && job.pull == p && job.applying[project] {
				w.breaks("#%d is green while %s applies %s", p.Number, job, name)
			}
			if p.owes[project] && !p.skipAsked[atHead{p.Head, project}] && p.State == ci.PullOpen && !w.policy.onMerge {
				w.breaks("#%d is green while %s has work left", p.Number, name)
			}
		}
	}
}

// checkQueued holds the same of a queue's commit that has passed while nothing was applied.
func (w *world) checkQueued(p *pullRequest, base, commit string) {
	w.tally["queue passed"]++
	for project, version := range w.trees[commit] {
		affected := version != w.trees[base][project]
		excused := w.policy.onMerge || p.skipAsked[atHead{p.Head, project}]
		if affected && !excused && w.cloud[project].version != version {
			w.breaks("the queue passes #%d while %s has work left", p.Number, projectNames[project])
		}
	}
}

// observer is a table that takes no time and meets no fault.
func (w *world) observer() *lockstore.Table {
	table := &lockstore.Table{Store: w.items, Repository: repository}
	table.Ended = store.Deployments{Table: table}.Ended
	return table
}

func (w *world) locks() []lockstore.Lock {
	locks, err := w.observer().List(context.Background())
	if err != nil {
		w.breaks("the locks cannot be read: %v", err)
	}
	return locks
}

// checkLocks holds "no lock outlives its pull request". Before a sweep, a lost event or a job in trouble may have left one.
func (w *world) checkLocks(swept bool) {
	for _, lock := range w.locks() {
		if lock.Lease != nil {
			w.breaks("a lease on %s is left", lock.Dir)
		}
		if run := lock.Interrupted; run != nil {
			w.checkInterrupted(lock.Key, *run)
			continue
		}
		if lock.Claim == nil {
			continue
		}
		p := w.pulls[lock.Claim.Pull-1]
		excused := p.eventLost || slices.ContainsFunc(w.processes, func(job *process) bool { return job.pull == p && job.troubled })
		if p.State != ci.PullOpen && (swept || !excused) {
			w.breaks("the claim on %s has outlived #%d", lock.Dir, p.Number)
		}
	}
}

// checkInterrupted allows no block for an apply that has recorded its end.
func (w *world) checkInterrupted(key lockstore.Key, run lockstore.Run) {
	w.tally["interrupted"]++
	deployed, err := store.Deployments{Table: w.observer()}.Get(context.Background(), pull.ID(key))
	if err == nil && deployed.Lease == run.Token && !deployed.LeaseEnded.IsZero() {
		w.breaks("only force clears the lock on %s, although its apply has recorded its end", key.Dir)
	}
}

// checkDeployed holds "nothing that was deployed is forgotten".
func (w *world) checkDeployed() {
	for project, version := range w.trees[w.main] {
		record, err := store.Deployments{Table: w.observer()}.Get(context.Background(), idOf(project))
		real, standing := w.cloud[project], record.Standing(version != 0, inputsOf(version))
		w.tally["status "+string(standing)]++
		switch {
		case err != nil:
			w.breaks("the record of %s cannot be read: %v", projectNames[project], err)
		case standing == pull.Current && (real.version != version || real.partial):
			w.breaks("%s counts as current, but the branch has v%d and %+v runs", projectNames[project], version, real)
		case standing == "" && real != resources{}:
			w.breaks("%s is forgotten, and %+v still runs", projectNames[project], real)
		}
	}
}

// misdated returns a record that expires although its pull request is open, or that stays for good although it has ended.
func (w *world) misdated() string {
	active, _ := store.Active(context.Background(), w.observer()) // The observer meets no fault.
	for _, p := range w.pulls {
		// If the job of a reopening is lost, only unmerged work leads the scheduled job to it. The plans alone are no loss.
		hasLock := slices.ContainsFunc(w.locks(), func(lock lockstore.Lock) bool {
			return lock.ClaimedBy(p.Number) || (lock.UnmergedApply != nil && lock.UnmergedApply.Pull == p.Number)
		})
		if p.State == ci.PullOpen && !hasLock && !slices.Contains(active, p.Number) {
			continue
		}
		items, _ := w.items.List(context.Background(), w.observer().At(strconv.Itoa(p.Number), ""))
		for _, item := range items {
			kind, _, _ := strings.Cut(item.Name, "#")
			needed := p.State == ci.PullOpen && slices.Contains([]string{"ledger", "roster", "published", "result"}, kind)
			if item.Expires.IsZero() != needed {
				return fmt.Sprintf("%s of #%d, which is %s, has the expiry %v", item.Name, p.Number, p.State, item.Expires)
			}
		}
	}
	return ""
}
