package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

var (
	histories = flag.Uint64("histories", 5000, "how many histories to play")
	replay    = flag.Uint64("seed", 0, "play only this history, and print it")
)

// opening is a state that histories start from. It is reached once, without faults.
type opening struct {
	policy policy
	steps  func(*world)
}

func plannedAndApproved(w *world, edits map[int]int) *pullRequest {
	var p *pullRequest
	w.do(func() { p = w.open(edits) })
	w.do(func() { w.approve(p) })
	return p
}

func applied(w *world, edits map[int]int) *pullRequest {
	p := plannedAndApproved(w, edits)
	w.do(func() { w.comment(p, pull.Request{Verb: pull.VerbApply}) })
	return p
}

var openings = []opening{
	{steps: func(w *world) { plannedAndApproved(w, map[int]int{app: 100}) }},
	{steps: func(w *world) { plannedAndApproved(w, map[int]int{db: 100, solo: 102}) }},
	{steps: func(w *world) { applied(w, map[int]int{solo: 100}) }},
	{steps: func(w *world) {
		first := applied(w, map[int]int{solo: 100})
		w.do(func() { w.comment(first, pull.Request{Verb: pull.VerbUnlock}) })
		plannedAndApproved(w, map[int]int{solo: 102})
	}},
	{policy: policy{lockOnApply: true}, steps: func(w *world) {
		plannedAndApproved(w, map[int]int{app: 100})
		plannedAndApproved(w, map[int]int{app: 102})
	}},
	{policy: policy{automerge: true}, steps: func(w *world) { plannedAndApproved(w, map[int]int{solo: 100}) }},
	{policy: policy{onMerge: true}, steps: func(w *world) { plannedAndApproved(w, map[int]int{app: 100}) }},
	{policy: policy{onMerge: true}, steps: func(w *world) {
		plannedAndApproved(w, map[int]int{db: 100})
		plannedAndApproved(w, map[int]int{solo: 0})
	}},
	{steps: func(*world) {}},
}

// openingLength is more than any opening takes.
const openingLength = time.Hour

func open(t *testing.T) []*world {
	worlds := make([]*world, len(openings))
	for i, o := range openings {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(o.policy)
			w.random, w.calm, w.verbose = rand.New(rand.NewPCG(0, 0)), true, true
			w.do(w.schedule) // One check for drift adopts the repository.
			o.steps(w)
			w.versions = 200
			if w.broken != "" || time.Since(epoch) > openingLength {
				t.Fatalf("opening %d: %s\n%s", i, w.broken, strings.Join(w.script, "\n"))
			}
			worlds[i] = w
		})
	}
	return worlds
}

// do takes a step, and waits until all jobs have ended.
func (w *world) do(step func()) {
	time.Sleep(2 * time.Second)
	w.locked(step)
	w.running.Wait()
}

func (w *world) step() {
	if len(w.pulls) == 0 || len(w.pulls) < 3 && w.random.IntN(12) == 0 {
		w.open(w.edit(map[int]int{}, 1+w.random.IntN(2)))
		return
	}
	p := w.pulls[max(len(w.pulls)-1-pick(w, 0, 0, 0, 1, 2), 0)]
	project := w.someProject(p)
	selector := pick(w, pull.Request{}, pull.Request{}, pull.Request{Selector: only(project)})
	say := func(verb pull.Verb) func() {
		return func() {
			selector.Verb = verb
			selector.Destroy = verb == pull.VerbApply && !selector.Selector.Empty() && project == solo && w.edits[p.Head][solo] == 0
			w.comment(p, selector)
		}
	}
	apply, approve := say(pull.VerbApply), func() { w.approve(p) }
	steps := []func(){
		say(pull.VerbPlan), say(pull.VerbSkip), apply, approve, w.rerun,
		pick(w, say(pull.VerbUnlock), w.schedule, func() { w.laptop(project) }, func() { w.drift(project) }, func() { w.drift(project) }),
	}
	push := func() { w.push(p, w.edit(w.edits[p.Head], w.random.IntN(2))) }
	end := func(merge bool) func() { return func() { w.end(p, merge, pick(w, 0, 1, 1, 1, 2)) } }
	switch {
	case p.State == ci.PullClosed:
		steps = append(steps, func() { w.reopen(p) }, func() { w.reopen(p) })
	case p.State == ci.PullMerged:
	case w.policy.onMerge:
		steps = append(steps, push, end(true), end(true), end(true), end(false))
	default:
		steps = append(steps, apply, apply, apply, push, push, pick(w, end(true), end(false), func() { w.enqueue(p) }))
	}
	pick(w, steps...)()
}

func (w *world) someProject(p *pullRequest) int {
	for range 3 {
		project := w.random.IntN(projectCount)
		if _, edited := w.edits[p.Head][project]; edited {
			return project
		}
	}
	return w.random.IntN(projectCount)
}

// drift changes the world behind furrow's back: a value that the next plan reads, or a resource that somebody breaks by hand.
func (w *world) drift(project int) {
	if w.random.IntN(2) == 0 {
		w.outside[project]++
		w.say("a value outside the repository changes for %s", projectNames[project])
	} else if w.working[project] == nil && w.cloud[project].version != 0 {
		w.cloud[project].read += 1000
		w.say("somebody changes %s by hand", projectNames[project])
	}
}

// recover uses only documented commands, once the faults have stopped.
func (w *world) recover() {
	w.calm = true
	time.Sleep(2 * time.Minute) // The leases of dead jobs expire.
	w.say("THE FAULTS STOP")
	w.checkLocks(false)
	w.checkDeployed()
	w.unlockByForce()
	if slices.ContainsFunc(w.locks(), func(lock lockstore.Lock) bool {
		return lock.Claim != nil && w.pulls[lock.Claim.Pull-1].State != ci.PullOpen
	}) {
		time.Sleep(24 * time.Hour) // Until then, the jobs of a merge may be waiting for their environments.
		w.do(w.schedule)
		w.checkLocks(true)
	}
	// One pull request is enough to show that the work can be finished, from wherever the others stand.
	if len(w.pulls) > 0 {
		w.finish(pick(w, w.pulls...))
	}
	w.checkLocks(true)
	w.checkDeployed()
	if w.misdated() != "" {
		time.Sleep(24 * time.Hour)
		w.do(w.schedule)
	}
	if record := w.misdated(); record != "" {
		w.breaks("after the scheduled job, %s", record)
	}
}

func (w *world) unlockByForce() {
	for _, lock := range w.locks() {
		if run := lock.Interrupted; run != nil {
			w.say("somebody checks the state of %s, and unlocks it by force", lock.Dir)
			w.force(lock.Key)
		}
	}
}

func (w *world) finish(p *pullRequest) {
	if p.State == ci.PullClosed {
		return
	}
	for _, other := range w.pulls {
		holds := slices.ContainsFunc(w.locks(), func(lock lockstore.Lock) bool { return lock.Claim != nil && lock.Claim.Pull == other.Number })
		if other != p && holds {
			w.do(func() { w.comment(other, pull.Request{Verb: pull.VerbUnlock}) })
		}
	}
	finished := func() bool { return w.green(p) && (!w.policy.onMerge || p.State == ci.PullMerged) }
	for round := 0; !finished() || round == 0 && p.State == ci.PullMerged; round++ {
		if round == 5 {
			w.breaks("the documented commands do not finish #%d", p.Number)
			return
		}
		w.do(func() { w.comment(p, pull.Request{Verb: pull.VerbPlan}) })
		if finished() {
			break
		}
		w.do(func() { w.approve(p) })
		if w.policy.onMerge && p.State == ci.PullOpen {
			w.do(func() { w.end(p, true, 1) })
			continue
		}
		w.do(func() { w.comment(p, pull.Request{Verb: pull.VerbApply}) })
		if !finished() && round > 0 {
			w.do(func() { w.comment(p, pull.Request{Verb: pull.VerbApply, Selector: only(solo), Destroy: true}) })
		}
	}
	w.tally["finished"]++
}

func play(t *testing.T, starts []*world, seed uint64, verbose bool) (w *world) {
	synctest.Test(t, func(*testing.T) {
		time.Sleep(openingLength)
		w = starts[seed%uint64(len(starts))].fork(seed)
		w.verbose = verbose
		for range 2 + w.random.IntN(4) {
			var pause time.Duration
			w.locked(func() {
				w.step()
				pause = time.Duration(w.random.Int64N(int64(pick(w, 3*time.Second, 12*time.Second, 3*time.Minute))))
			})
			time.Sleep(pause)
		}
		w.running.Wait()
		w.recover()
	})
	return w
}

func TestHistories(t *testing.T) {
	starts := open(t)
	if *replay != 0 {
		w := play(t, starts, *replay, true)
		if t.Log("\n" + strings.Join(w.script, "\n")); w.broken != "" {
			t.Fatal(w.broken)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // The histories keep little, and make much.
	var mu sync.Mutex
	var failed atomic.Bool
	total := tally{}
	workers := uint64(runtime.GOMAXPROCS(0))
	t.Run("seeds", func(t *testing.T) {
		for worker := range workers {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed := worker + 1; seed <= *histories; seed += workers {
					w := play(t, starts, seed, false)
					if failed.Load() {
						return
					}
					if w.broken != "" {
						failed.Store(true)
						t.Fatalf("seed %d: %s\n%s", seed, w.broken, strings.Join(play(t, starts, seed, true).script, "\n"))
					}
					mu.Lock()
					for event, count := range w.tally {
						total[event] += count
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Log(total)
	for _, event := range []string{
		"apply", "preview", "kept", "stale", "locked", "skip", "overwrite", "interrupted", "fan-out", "automerge", "finished", "queue passed", "rerun",
		"status current", "status behind", "status ahead", "status orphaned",
		string(kill), string(cancel), string(stall), string(fail), string(lose), string(outage),
	} {
		if total[event] == 0 && !t.Failed() {
			t.Errorf("no history had %q", event)
		}
	}
}

func TestASeedReplays(t *testing.T) {
	starts := open(t)
	for seed := range uint64(40) {
		first, again := play(t, starts, seed, true), play(t, starts, seed, true)
		if !slices.Equal(first.script, again.script) {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(first.script, "\n"), strings.Join(again.script, "\n"))
		}
	}
}
