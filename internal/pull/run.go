package pull

import (
	"slices"
	"time"

	"github.com/furrow-ci/furrow/projects"
)

// Run is a command that has passed its gates, dealt out to jobs.
type Run struct {
	// Name is the CI's own for the run. Command.Run is new each time that the run fans out.
	Name string
	// Fetched is when its first job fetched the base.
	Fetched time.Time
	Command Command
	Jobs    []Job
	// Offset is how many job numbers belong to earlier runs of the same name.
	Offset int
	// Decided are the replies that needed no job.
	Decided            []Row
	Problems, Warnings []string
}

// Job is one part of a run.
type Job struct {
	Environment string
	Runner      []string
	Stacks      []string
	Tasks       []Task
	// Reads are the only projects whose items it has to read. With nil, it reads all.
	Reads *[]ID
}

// Task is a project of a job, with what the gates saw of it.
type Task struct {
	ID
	Name string
	Choice
}

// JobResult says how one job of a run ended.
type JobResult struct {
	// Run is the Command.Run that it belongs to, and Job is its number.
	Run     string
	Job     int
	Replies []Row
	Error   string
}

// Reads returns Job.Reads for a job of these projects: the dependents that may join them, all that those read, and whatever shares
// one of their states. A removed project, or more than one `order`, makes any project matter.
func (s State) Reads(g *Graph, own []*projects.Project) *[]ID {
	const mostForEach = 10 // The lists of all jobs have to fit one item.
	ordered := slices.ContainsFunc(s.Roster.Members, func(member Member) bool { return member.Order != s.Roster.Members[0].Order })
	if ordered || len(s.removed) > 0 {
		return nil
	}
	var ids []ID
	seen := map[ID]bool{}
	add := func(more ...ID) {
		for _, id := range more {
			if !seen[id] {
				seen[id] = true
				ids = append(ids, id)
			}
		}
	}
	for _, p := range Reach(g.Dependents, own...) {
		add(p.ID)
	}
	for i := 0; i < len(ids); i++ {
		add(s.upstreams.get(ids[i])...)
		add(s.atState.get(s.Project(ids[i]).Result.State)...)
		if p := g.Project(ids[i]); p != nil {
			add(Member{ID: p.ID, Former: p.Former}.IDs()...)
			for _, upstream := range Upstreams(p) {
				add(upstream.ID)
			}
		}
	}
	if len(ids) > mostForEach*(len(own)+mostForEach) {
		return nil
	}
	return &ids
}
