// Package fanout splits a run into jobs, and gathers their results. It has no I/O.
package fanout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/projects"
)

// Dealer deals one command's projects out.
type Dealer struct {
	Graph *pull.Graph
	State pull.State
	// Earlier is the run that had the same name, if one did.
	Earlier pull.Run
	// Pull is zero for a check for drift.
	Pull int
	// MaxJobs is the number of jobs to aim for. With zero, there is one for each Parallelism projects.
	MaxJobs, Parallelism int
}

// Deal gives the run its jobs, and returns what the CI has to start.
func (d Dealer) Deal(run *pull.Run, dealt []*projects.Project) (ci.Fanout, error) {
	var fanout ci.Fanout
	if run.Name == "" {
		return fanout, errors.New("the CI does not name this run, so its jobs could not find each other: add --run NAME")
	}
	c := run.Command
	limit := cmp.Or(d.MaxJobs, min((len(dealt)+d.Parallelism-1)/d.Parallelism, usualJobs))
	parts, err := split(d.Graph, dealt, c.Verb, limit)
	if err != nil {
		return fanout, err
	}
	run.Offset = d.offset(c.Verb, parts)
	for i, part := range parts {
		number := run.Offset + i + 1
		job := pull.Job{
			Environment: part.environment, Runner: runnerOf(part.members),
			Stacks: d.Graph.Stacks(c.Verb, part.members...), Reads: d.State.Reads(d.Graph, part.members),
		}
		for _, p := range part.members {
			choice, chosen := c.Chosen[p.ID]
			// An upstream that only a preview needs must not get the command's targets. The job plans it by itself.
			if chosen || c.Scope.Empty() {
				job.Tasks = append(job.Tasks, pull.Task{ID: p.ID, Name: p.Name, Choice: choice})
			}
		}
		run.Jobs = append(run.Jobs, job)
		fanout.Jobs = append(fanout.Jobs, ci.FanoutJob{
			Name:        fmt.Sprintf("%s %s %d", c.Verb, cmp.Or(part.environment, "projects"), number),
			Environment: job.Environment, Runner: job.Runner, Args: d.args(run.Name, "ci", "--job", strconv.Itoa(number)),
		})
	}
	fanout.Report = d.args(run.Name, "report")
	return fanout, nil
}

// offset gives the jobs new numbers unless each stands for the same as before. One pipeline can fan out twice,
// and a job of the first time that is run again must not do the work of another environment or runner.
func (d Dealer) offset(verb pull.Verb, parts []cluster) int {
	alike := slices.EqualFunc(d.Earlier.Jobs, parts, func(job pull.Job, part cluster) bool {
		return job.Environment == part.environment && slices.Equal(job.Runner, runnerOf(part.members))
	})
	if alike && d.Earlier.Command.Verb == verb {
		return d.Earlier.Offset
	}
	return d.Earlier.Offset + len(d.Earlier.Jobs)
}

// runnerOf has every label that one of the projects asks for.
func runnerOf(members []*projects.Project) (labels []string) {
	for _, p := range members {
		for _, label := range p.Settings.Runner {
			if !slices.Contains(labels, label) {
				labels = append(labels, label)
			}
		}
	}
	return labels
}

func (d Dealer) args(run string, args ...string) []string {
	args = append(args, "--run", run)
	if d.Pull != 0 {
		args = append(args, "--pull", strconv.Itoa(d.Pull))
	}
	return args
}

// ApplyJobs are for a forge where an apply is a job to start by hand: one for each environment that may come to have work.
func (d Dealer) ApplyJobs(rows []pull.Row) []ci.FanoutJob {
	var members []*projects.Project
	for _, row := range rows {
		if p := d.Graph.Project(row.ID); p != nil {
			members = append(members, p)
		}
	}
	environments := map[string][]*projects.Project{}
	for _, p := range pull.Reach(d.Graph.Dependents, members...) {
		environments[p.Settings.Environment] = append(environments[p.Settings.Environment], p)
	}
	var jobs []ci.FanoutJob
	for _, environment := range slices.Sorted(maps.Keys(environments)) {
		jobs = append(jobs, ci.FanoutJob{
			Name: "apply " + cmp.Or(environment, "projects"), Environment: environment, Runner: runnerOf(environments[environment]),
			Args: []string{"ci", "apply", "--pull", strconv.Itoa(d.Pull), "--in=" + environment},
		})
	}
	return jobs
}

// Part returns the job of that number, with the run's command as that job has to carry it out.
func Part(run pull.Run, number int) (pull.Job, pull.Command, error) {
	if number >= 1 && number <= run.Offset {
		return pull.Job{}, pull.Command{}, pull.Refuse("This job is from an earlier time that its pipeline fanned out. Use the newer jobs.")
	}
	if number < 1 || number > run.Offset+len(run.Jobs) {
		return pull.Job{}, pull.Command{}, fmt.Errorf("this run has no job %d: "+
			"give the job the arguments that `furrow fanout` printed for it, and the same lock table", number)
	}
	job, c := run.Jobs[number-run.Offset-1], run.Command
	c.Dealt, c.In, c.Chosen = true, &job.Environment, map[pull.ID]pull.Choice{}
	for _, task := range job.Tasks {
		c.Chosen[task.ID] = task.Choice
	}
	return job, c, nil
}

// Gathered is the joint result of a run's jobs.
type Gathered struct {
	Replies []pull.Row
	// Unreported has a failure for each task that no job has answered for.
	Unreported []pull.Row
	// Problems are the errors of jobs that answered for all of their tasks.
	Problems []string
}

// Gather joins the results. Those of another time that the run fanned out are left out.
func Gather(run pull.Run, results []pull.JobResult) Gathered {
	replies, errs := map[pull.ID]pull.Row{}, map[int]string{}
	for _, reply := range run.Decided {
		replies[reply.ID] = reply
	}
	for _, result := range results {
		if result.Run != run.Command.Run {
			continue
		}
		errs[result.Job] = result.Error
		for _, reply := range result.Replies {
			replies[reply.ID] = reply
		}
	}
	gathered := Gathered{Replies: slices.Collect(maps.Values(replies))}
	pull.SortRows(gathered.Replies)
	for i, job := range run.Jobs {
		jobErr, reported := errs[run.Offset+i+1]
		if reported && jobErr == "" {
			continue // A task with no reply had nothing left to do.
		}
		cause := pull.Cause{Kind: pull.Unreported, Text: cmp.Or(jobErr, "Its job ended without reporting a result.")}
		before := len(gathered.Unreported)
		for _, task := range job.Tasks {
			if _, answered := replies[task.ID]; !answered {
				member := pull.Member{ID: task.ID, Name: task.Name, Change: projects.None}
				gathered.Unreported = append(gathered.Unreported, pull.Row{Member: member, Result: pull.Result{Phase: pull.Failed, Cause: cause}})
			}
		}
		if len(gathered.Unreported) == before && jobErr != "" {
			gathered.Problems = append(gathered.Problems, jobErr+" Run the failed jobs again.")
		}
	}
	return gathered
}

// Salvage returns the reply for a task that no job has answered for: what its job recorded before it died, or else the failure.
// With void, that failure has to be recorded, since an earlier result must not pass for this plan's.
func Salvage(state pull.State, c pull.Command, failed pull.Row) (reply pull.Row, void bool) {
	if row, inRun := state.Row(failed.ID); inRun {
		failed.Member = row.Member
	}
	stored := state.Project(failed.ID).Result
	cameToAnEnd := c.Verb == pull.VerbPlan || stored.Plan == nil
	if stored.Run == c.Run && cameToAnEnd {
		return pull.Row{Member: failed.Member, Result: stored}, false
	}
	return failed, c.Verb == pull.VerbPlan
}

// Disagreements names the projects that a job, with its real variables, sees otherwise than the job that dealt them out.
// With open, it also names those that are affected and not in the run.
func Disagreements(state pull.State, c pull.Command, job pull.Job, graph *pull.Graph, open bool) []string {
	var names []string
	for _, p := range graph.Order {
		if p.Change == projects.None || !open || !c.Runs(p) {
			continue
		}
		if _, inRun := state.Row(p.ID); !inRun {
			names = append(names, p.Name)
		}
	}
	for _, task := range job.Tasks {
		if graph.Project(task.ID) == nil {
			names = append(names, task.Name)
		}
	}
	slices.Sort(names)
	return names
}
