package job_test

import (
	"context"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/job"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/lockstore/memory"
	"github.com/furrow-ci/furrow/projects"
	"github.com/furrow-ci/furrow/projects/config"
)

// meter counts what passes to and from the table.
type meter struct {
	memory.Store
	requests, bytes atomic.Int64
}

func (m *meter) count(items ...lockstore.Item) {
	m.requests.Add(1)
	for _, item := range items {
		m.bytes.Add(int64(len(item.Name) + len(item.Data)))
	}
}

func (m *meter) Get(ctx context.Context, at lockstore.Address) (lockstore.Item, error) {
	item, err := m.Store.Get(ctx, at)
	m.count(item)
	return item, err
}

func (m *meter) List(ctx context.Context, prefix lockstore.Address) ([]lockstore.Item, error) {
	items, err := m.Store.List(ctx, prefix)
	m.count(items...)
	return items, err
}

func (m *meter) Put(ctx context.Context, item lockstore.Item, previous string) error {
	m.count(item)
	return m.Store.Put(ctx, item, previous)
}

func (m *meter) Delete(ctx context.Context, at lockstore.Address, revision string) error {
	m.count()
	return m.Store.Delete(ctx, at, revision)
}

// farm is a repository of many projects, whose forge, git and tool answer at once. One pull request changes them all.
type farm struct {
	ci.Host
	ci.People
	job.Repo
	engine.Tree

	policy string
	graph  *pull.Graph
	meter  meter

	mu      sync.Mutex
	state   ci.PullState
	applied int
}

func newFarm(count int, policy string) *farm {
	var all []*projects.Project
	for i := range count {
		name := fmt.Sprintf("live/region-%d/service-%d", i%10, i)
		id := pull.ID{Dir: name, Workspace: projects.DefaultWorkspace}
		all = append(all, &projects.Project{ID: id, Name: name, Change: projects.Modified, Reasons: []string{"modules/service/main.tf"}})
	}
	return &farm{policy: policy, graph: pull.NewGraph(all), state: ci.PullOpen}
}

func (f *farm) Pull(_ context.Context, number int) (ci.Pull, error) {
	return ci.Pull{Number: number, State: f.state, Head: "head", Base: "main", DefaultBranch: "main", MergeCommit: "merge"}, nil
}

func (*farm) CanWrite(context.Context, string) (bool, error)            { return true, nil }
func (*farm) Reviews(context.Context, int) ([]ci.Review, error)         { return nil, nil }
func (*farm) Comments(context.Context, int) ([]ci.Comment, error)       { return nil, nil }
func (*farm) Post(context.Context, ci.Post) (ci.Posted, error)          { return ci.Posted{}, nil }
func (*farm) SetStatus(context.Context, ci.Status) error                { return nil }
func (*farm) Fetch(_ context.Context, refs ...string) ([]string, error) { return refs, nil }
func (*farm) Checkout(context.Context, string) error                    { return nil }
func (*farm) Before(context.Context, string, string) (string, error)    { return "base", nil }
func (f *farm) Survey() pull.Survey                                     { return pull.Survey{Graph: f.graph} }
func (*farm) Parallelism() int                                          { return 8 }
func (*farm) Inputs(p *projects.Project) string                         { return p.Name }
func (*farm) Ready(context.Context, *projects.Project) error            { return nil }
func (*farm) Close()                                                    {}

func (f *farm) ReadFile(_ context.Context, _, name string) ([]byte, error) {
	if name != "furrow.yml" {
		return nil, fs.ErrNotExist
	}
	return []byte(f.policy), nil
}

// checkout keeps the Merge of git apart from that of the forge.
type checkout struct{ *farm }

func (checkout) Merge(context.Context, string, string) (string, error) { return "merge", nil }

type forge struct{ *farm }

func (forge) Merge(context.Context, ci.Pull, ci.MergeMethod) error { return nil }

type instantPlan struct {
	*farm
	name string
}

func (f *farm) Plan(_ context.Context, order engine.Order) engine.Plan {
	return instantPlan{f, order.Project.Name}
}

func (p instantPlan) Finding() pull.Finding {
	text := strings.Repeat("  ~ tags = "+p.name+"\n", 20)
	detail := pull.Detail{Changes: &plan.Counts{Change: 1}, Text: text}
	return pull.Finding{Planned: true, State: projects.State("s3://states/" + p.name), Fingerprint: plan.Fingerprint{Sum: p.name}, Detail: detail}
}

func (instantPlan) Save(context.Context) (*pull.SavedPlan, error) { return nil, nil }
func (instantPlan) Discard(context.Context, pull.SavedPlan)       {}
func (instantPlan) Close() string                                 { return "" }

func (p instantPlan) Apply(_ context.Context, begin func() error) pull.Ending {
	if err := begin(); err != nil {
		return pull.Ending{Failure: pull.Cause{Kind: pull.Errored, Text: err.Error()}}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applied++
	return pull.Ending{Started: true, Complete: true}
}

type silence struct{}

func (silence) Note(string)                 {}
func (silence) Step(string, string)         {}
func (silence) Done(report.Outcome, string) {}

func (f *farm) table() *lockstore.Table {
	return &lockstore.Table{Store: &f.meter, Repository: "r", Timings: lockstore.Timings{Life: time.Hour, Wait: time.Hour}}
}

func (f *farm) run(t testing.TB, kind ci.EventKind, request job.Request) job.Result {
	j := &job.Job{
		Voice: engine.Voice{Console: silence{}, Masker: &report.Masker{}}, Repo: checkout{f},
		CI:     ci.Job{Run: "run", Event: ci.Event{Kind: kind, Pull: 1}, Host: forge{f}, People: f, CommentLimit: 65536},
		Detect: func(context.Context, engine.Detection) (engine.Tree, error) { return f, nil },
		Brief:  func() bool { return false },
		Table:  func(context.Context, config.Locks) (*lockstore.Table, error) { return f.table(), nil },
	}
	result, err := j.Handle(t.Context(), request)
	expect.NoError(t, err)
	return result
}

// planned also has another pull request hold that many other locks.
func planned(t testing.TB, count, others int, mode config.ApplyMode) *farm {
	f := newFarm(count, fmt.Sprintf("policy: {approvals: 0, apply: %s}", mode))
	claim := lockstore.Request{Owner: lockstore.Owner{Pull: 2}}
	for i := range others {
		claim.Keys = append(claim.Keys, lockstore.Key{Dir: fmt.Sprint("other/", i), Workspace: projects.DefaultWorkspace})
	}
	_, err := f.table().Claim(t.Context(), claim)
	expect.NoError(t, err)
	f.run(t, ci.Updated, job.Request{})
	f.meter.requests.Store(0)
	f.meter.bytes.Store(0)
	return f
}

func (f *farm) apply(t testing.TB, mode config.ApplyMode) {
	if mode == config.ApplyOnMerge {
		f.state = ci.PullMerged
		f.run(t, ci.Closed, job.Request{})
	} else {
		f.run(t, ci.Updated, job.Request{Request: pull.Request{Verb: pull.VerbApply}})
	}
	expect.Equal(t, f.applied, len(f.graph.Order))
}

var modes = []config.ApplyMode{config.Default().Policy.Apply, config.ApplyOnMerge}

func TestTheTableIsUsedInStepWithTheProjects(t *testing.T) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			const others = 10_000
			few, many, crowded := planned(t, 100, 0, mode), planned(t, 1000, 0, mode), planned(t, 100, others, mode)
			for _, f := range []*farm{few, many, crowded} {
				f.apply(t, mode)
				t.Logf("%d projects: %d requests, %d bytes", f.applied, f.meter.requests.Load(), f.meter.bytes.Load())
			}
			const mostGrowth = 11
			if many.meter.requests.Load() > mostGrowth*few.meter.requests.Load() || many.meter.bytes.Load() > mostGrowth*few.meter.bytes.Load() {
				t.Errorf("ten times the projects took more than %d times the requests or the bytes", mostGrowth)
			}
			// The locks are listed a few times for each job, and never for each project.
			const mostBytesForEachLock = 1000
			extra := crowded.meter.bytes.Load() - few.meter.bytes.Load()
			if crowded.meter.requests.Load() > few.meter.requests.Load()+5 || extra > others*mostBytesForEachLock {
				t.Errorf("%d other locks took %d more bytes", others, extra)
			}
		})
	}
}

func TestFanningOutReadsLittleMoreThanOneJob(t *testing.T) {
	const count, others, jobs = 300, 10_000, 20
	mode := modes[0]
	one, many := planned(t, count, others, mode), planned(t, count, others, mode)
	one.apply(t, mode)
	dealt := many.run(t, ci.Updated, job.Request{Request: pull.Request{Verb: pull.VerbApply}, Part: job.Fanout, MaxJobs: jobs})
	expect.Equal(t, len(dealt.Fanout.Jobs), jobs)
	for i := range jobs {
		many.run(t, ci.Updated, job.Request{Part: job.Worker, Job: i + 1})
	}
	many.run(t, ci.Updated, job.Request{Part: job.Gather})
	expect.Equal(t, many.applied, count)
	t.Logf("one job: %d bytes; %d jobs: %d bytes", one.meter.bytes.Load(), jobs, many.meter.bytes.Load())
	if many.meter.bytes.Load() > 2*one.meter.bytes.Load() {
		t.Errorf("%d jobs took more than twice the bytes of one", jobs)
	}
}

// The simulation runs one call at a time, so this is where the race detector sees projects and jobs side by side.
func TestParallelAppliesLoseNoResult(t *testing.T) {
	const count, jobs = 48, 3
	f := planned(t, count, 0, modes[0])
	f.run(t, ci.Updated, job.Request{Request: pull.Request{Verb: pull.VerbApply}, Part: job.Fanout, MaxJobs: jobs})
	var running sync.WaitGroup
	for i := range jobs {
		running.Go(func() { f.run(t, ci.Updated, job.Request{Part: job.Worker, Job: i + 1}) })
	}
	running.Wait()
	joint := f.run(t, ci.Updated, job.Request{Part: job.Gather})
	expect.Equal(t, f.applied, count)
	expect.Equal(t, report.Verdict(joint.Report), "48 projects applied")
	planned(t, count, 0, config.ApplyOnMerge).apply(t, config.ApplyOnMerge)
}

func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	expect.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkApply(b *testing.B) {
	for _, mode := range modes {
		for _, count := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", mode, count), func(b *testing.B) {
				var f *farm
				var cpu time.Duration
				for b.Loop() {
					b.StopTimer()
					f = planned(b, count, 0, mode)
					runtime.GC()
					before := cpuTime(b)
					b.StartTimer()
					f.apply(b, mode)
					cpu += cpuTime(b) - before
				}
				b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s")
				b.ReportMetric(float64(f.meter.requests.Load()), "requests")
				b.ReportMetric(float64(f.meter.bytes.Load()), "table-bytes")
			})
		}
	}
}
