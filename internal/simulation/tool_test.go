package simulation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/projects"
)

func idOf(project int) pull.ID {
	return pull.ID{Dir: projectNames[project], Workspace: projects.DefaultWorkspace}
}

func indexOf(id pull.ID) int { return slices.Index(projectNames[:], id.Dir) }

// tree is a detected checkout, with a fake tool that works on the world's cloud.
type tree struct {
	*process
	files  files
	survey pull.Survey
	// planned has what each project that this process has planned is about to be. mu guards it.
	planned map[int]resources
}

func (p *process) detect(ctx context.Context, detection engine.Detection) (engine.Tree, error) {
	t := &tree{process: p, planned: map[int]resources{}, survey: pull.Survey{Strays: map[pull.ID]bool{}, Opaque: "none"}}
	var base files
	err := p.call(ctx, "git detect", func() error {
		t.files, base = p.trees[detection.Head], p.trees[detection.Head]
		if detection.Base != "" {
			base = p.trees[detection.Base]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var all []*projects.Project
	for i, version := range t.files {
		found := &projects.Project{ID: idOf(i), Name: projectNames[i], Change: projects.None}
		switch {
		case version == 0 && base[i] == 0:
			if !slices.ContainsFunc(detection.Started, func(started pull.Project) bool { return started.Member.ID == found.ID }) {
				continue
			}
			found.Change, t.survey.Strays[found.ID] = projects.Removed, true
		case version == 0:
			found.Change = projects.Removed
		case base[i] == 0:
			found.Change = projects.Added
		case version != base[i]:
			found.Change = projects.Modified
		}
		if i == db || i == app {
			found.Upstreams = []projects.Upstream{{Project: all[i-1], Outputs: []string{"out"}}}
		}
		if i == solo {
			found.Settings.Environment, found.Settings.PlanEnvironment = "prod", "prod"
		}
		all = append(all, found)
	}
	t.survey.Graph = pull.NewGraph(all)
	return t, nil
}

func inputsOf(version int) string { return "v" + strconv.Itoa(version) + "." }

func (t *tree) Survey() pull.Survey                            { return t.survey }
func (t *tree) Parallelism() int                               { return 2 }
func (t *tree) Inputs(p *projects.Project) string              { return inputsOf(t.files[indexOf(p.ID)]) }
func (t *tree) Ready(context.Context, *projects.Project) error { return nil }
func (t *tree) Close()                                         {}

func (t *tree) Repair(context.Context, *projects.Project, engine.Repair) error { return nil }

// work has the tool at work on a project for a while, between two calls at which a fault can strike.
// A tool that is interrupted, or whose job is killed, first finishes the resource that it is on.
func (t *tree) work(ctx context.Context, project int, name string, length time.Duration, begin func()) error {
	began := false
	err := t.call(ctx, "tool "+name, func() error {
		if other := t.working[project]; other != nil {
			t.breaks("%s and %s both work on the state of %s", other, t.process, projectNames[project])
		}
		t.working[project], began = t.process, true
		begin()
		return nil
	})
	if err == nil {
		if err = sleep(ctx, length); err != nil {
			time.Sleep(length * 2)
		}
	}
	if err == nil {
		err = t.call(ctx, "tool end "+name, func() error { return nil })
	}
	t.locked(func() {
		if began {
			t.working[project] = nil
		}
	})
	return err
}

// fakePlan takes a project from one set of resources to another. Its text says all that it does.
type fakePlan struct {
	*tree
	project  int
	from, to resources
	finding  pull.Finding
}

func (t *tree) Plan(ctx context.Context, order engine.Order) engine.Plan {
	p := &fakePlan{tree: t, project: indexOf(order.Project.ID)}
	err := t.work(ctx, p.project, "plan "+order.Project.Name, time.Second, func() { p.look(order) })
	if err != nil {
		p.finding = pull.Finding{Failure: pull.Cause{Kind: pull.Errored, Text: err.Error()}}
	}
	return p
}

func (p *fakePlan) look(order engine.Order) {
	p.from, p.to = p.cloud[p.project], resources{version: p.files[p.project], read: p.upstreamOutput(p.project)}
	f := &p.finding
	if len(order.Pending) > 0 {
		upstream, atHand := p.planned[p.project-1]
		if !atHand {
			f.Failure = pull.Cause{Kind: pull.NoPreview, Project: projectNames[p.project-1]}
			return
		}
		f.Previewed, p.to.read = true, upstream.output()
		p.tally["preview"]++
	}
	p.planned[p.project] = p.to
	f.State = projects.State("s3://states/" + projectNames[p.project])
	f.Planned, f.EmptyState, f.Changes = true, p.from == resources{}, &plan.Counts{}
	if p.from != p.to {
		f.Text = fmt.Sprintf("<<%s v%d/%d/%t to v%d/%d with %d>>",
			projectNames[p.project], p.from.version, p.from.read, p.from.partial, p.to.version, p.to.read, p.outside[p.project])
		f.Changes.Change = 1
	}
	if p.from != p.to && p.to.version == 0 {
		f.Changes, f.Losses = &plan.Counts{Destroy: 1}, []plan.Loss{{Address: "all"}}
	}
	if p.from.output() != p.to.output() {
		f.Changing = []string{"out"}
	}
	f.Fingerprint, f.Shape = plan.Fingerprint{Sum: f.Text}, strconv.AppendQuote(nil, f.Text)
	var promised string
	if order.Preview != nil {
		promised = unquote(order.Preview.Shape)
	}
	alreadyThere := f.Text == "" && strings.Contains(promised, fmt.Sprintf(" to v%d/%d ", p.to.version, p.to.read))
	if order.Preview != nil && promised != f.Text && !alreadyThere {
		f.Unfulfilled = []string{"the values"}
	}
	p.say("    %s plans %s: %s", p.process, projectNames[p.project], f.Text)
	p.plannedAs(p.project, f.Text, f.Previewed)
}

func (p *fakePlan) Finding() pull.Finding                         { return p.finding }
func (p *fakePlan) Save(context.Context) (*pull.SavedPlan, error) { return nil, nil }
func (p *fakePlan) Discard(context.Context, pull.SavedPlan)       {}
func (p *fakePlan) Close() string                                 { return "" }

func (p *fakePlan) Apply(ctx context.Context, begin func() error) (end pull.Ending) {
	name := projectNames[p.project]
	// The hook before_apply leaves room for a race.
	err := p.call(ctx, "hook "+name, func() error { return nil })
	if err == nil {
		err = sleep(ctx, 2*time.Second)
	}
	if err == nil {
		err = begin()
	}
	if err != nil {
		end.Failure = pull.Cause{Kind: pull.Errored, Text: err.Error()}
		return end
	}
	var length time.Duration
	p.locked(func() {
		p.applied = true
		length = []time.Duration{3 * time.Second, 8 * time.Second, 100 * time.Second}[p.latency("length")%3]
	})
	began := false
	err = p.work(ctx, p.project, "apply "+name, length, func() {
		// Like Terraform, it refuses a plan of a state that has changed since.
		if began = p.cloud[p.project] == p.from; began {
			p.applyBegan(p.project, p.finding)
			p.cloud[p.project].partial = true
		}
	})
	end = pull.Ending{Started: true, Complete: began && err == nil, StateMoved: !began && err == nil}
	p.locked(func() {
		if end.Complete {
			p.cloud[p.project], end.Changed, end.AsPlanned = p.to, p.finding.Changing, true
		} else {
			end.Failure = pull.Cause{Kind: pull.Errored, Text: "the apply failed"}
		}
		if began {
			p.applyEnded(p.project, end)
		}
	})
	return end
}
