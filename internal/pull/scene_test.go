package pull_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
	"github.com/furrow-ci/furrow/projects/config"
)

// scene is one pull request, with shorthands for what happens to it.
// Its repository has net, db that reads net's output "out", app that reads db's, and solo.
type scene struct {
	t     *testing.T
	state pull.State
	now   pull.Situation
	clock time.Time

	all    []*projects.Project
	inputs map[pull.ID]string
	hooked map[pull.ID]string
	opaque string
	unsure []string
	around pull.Surroundings
	// command is the last one that was given.
	command pull.Command
	// writes are those of the last event.
	writes  []pull.Write
	reviews []ci.Review
}

func id(name string) pull.ID { return pull.ID{Dir: name, Workspace: projects.DefaultWorkspace} }

// opened is a pull request whose first commit modifies the named projects. Nothing is planned yet.
func opened(t *testing.T, modified ...string) *scene {
	s := repository(t)
	s.push(modified...)
	return s
}

func repository(t *testing.T) *scene {
	s := &scene{t: t, inputs: map[pull.ID]string{}, opaque: "opaque", clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.now.Pull = ci.Pull{Number: 1, Author: "author", State: ci.PullOpen, Base: "main", DefaultBranch: "main"}
	s.now.Policy = config.Default().Policy
	for _, name := range []string{"net", "db", "app", "solo"} {
		s.all = append(s.all, &projects.Project{ID: id(name), Name: name, Change: projects.None})
		s.inputs[id(name)] = name + " at the base"
	}
	s.project("db").Upstreams = []projects.Upstream{{Project: s.project("net"), Outputs: []string{"out"}}}
	s.project("app").Upstreams = []projects.Upstream{{Project: s.project("db"), Outputs: []string{"out"}}}
	return s
}

func (s *scene) project(name string) *projects.Project {
	for _, p := range s.all {
		if p.Name == name {
			return p
		}
	}
	s.t.Fatalf("there is no project %s", name)
	return nil
}

func (s *scene) graph() *pull.Graph { return pull.NewGraph(s.all) }

func (s *scene) tick() time.Time {
	s.clock = s.clock.Add(time.Minute)
	return s.clock
}

func (s *scene) try(event pull.Event) (err error) {
	s.state, s.writes, err = s.state.Step(event)
	return err
}

func (s *scene) step(event pull.Event) {
	s.t.Helper()
	expect.NoError(s.t, s.try(event))
}

// push adds a commit that edits the named projects, and starts its automatic plan.
func (s *scene) push(edited ...string) {
	s.t.Helper()
	s.now.Head = fmt.Sprint("commit", s.state.Head.Pushes+1)
	for _, name := range edited {
		s.inputs[id(name)] = s.now.Head + " " + name
		if p := s.project(name); p.Change == projects.None {
			p.Change = projects.Modified
		}
	}
	s.begin(pull.Request{Verb: pull.VerbPlan})
	s.command.First = true
	s.request()
}

func (s *scene) begin(request pull.Request) {
	s.t.Helper()
	s.step(pull.Commanded{Revision: s.now.Revision(), Salt: "salt"})
	s.command = pull.Command{Request: request, Revision: s.now.Revision(), Number: s.state.Head.Commands, Actor: "author", Written: s.tick()}
	s.step(pull.Enrolled{Command: s.command, Survey: s.survey(), Inputs: s.inputs})
}

func (s *scene) survey() pull.Survey {
	return pull.Survey{Graph: s.graph(), Opaque: s.opaque, Hooked: s.hooked, Unsure: s.unsure}
}

func (s *scene) request() {
	s.t.Helper()
	chosen, _, err := s.state.ToPlan(s.command.Request, s.survey())
	expect.NoError(s.t, err)
	s.command.Chosen = pull.Choose(chosen)
	s.step(pull.Requested{Command: s.command, Graph: s.graph()})
}

// ask gives a command for the named projects, or for all. It is let through without its gates.
func (s *scene) ask(verb pull.Verb, names ...string) pull.Command {
	s.t.Helper()
	return s.askFor(pull.Request{Verb: verb, Selector: projects.Selector{Names: names}})
}

func (s *scene) askFor(request pull.Request) pull.Command {
	s.t.Helper()
	s.begin(request)
	s.command.Asked = true
	if request.Verb == pull.VerbPlan {
		s.request()
		return s.command
	}
	rows, err := request.Select(s.state.Rows(), nil)
	expect.NoError(s.t, err)
	s.command.Chosen = s.state.Choices(s.facts(), rows, request.Gated(rows))
	return s.command
}

// changes is a plan that is told from others by its sum, and that changes these outputs.
func changes(sum string, outputs ...string) pull.Finding {
	return pull.Finding{Planned: true, Changing: outputs, Fingerprint: plan.Fingerprint{Sum: sum}, Detail: pull.Detail{Changes: &plan.Counts{Change: 1}}}
}

func deletes(addresses ...string) pull.Finding {
	found := changes(strings.Join(addresses, " "))
	found.Changes = &plan.Counts{Destroy: len(addresses)}
	for _, address := range addresses {
		found.Losses = append(found.Losses, plan.Loss{Address: address})
	}
	return found
}

func creates(addresses ...string) pull.Finding {
	found := changes(strings.Join(addresses, " "))
	found.EmptyState, found.Created = true, addresses
	return found
}

func nothing() pull.Finding {
	return pull.Finding{Planned: true, Detail: pull.Detail{Changes: &plan.Counts{}}}
}

func previewed(found pull.Finding) pull.Finding {
	found.Previewed, found.Shape = true, []byte(`"shape"`)
	return found
}

func fails(kind pull.Kind, names ...string) pull.Finding {
	return pull.Finding{Failure: pull.Cause{Kind: kind, Names: names, Text: "it broke"}}
}

func (s *scene) member(name string) pull.Member {
	if row, inRun := s.state.Row(id(name)); inRun {
		return row.Member
	}
	return s.graph().Member(s.project(name), pull.Named)
}

// attempt is the last command's plan of a project.
func (s *scene) attempt(name string, found pull.Finding) pull.Attempt {
	p := s.project(name)
	premises, _ := s.state.Premises(s.command, p)
	premises.At, premises.Inputs = s.tick(), s.inputs[p.ID]
	noOutputsAtAll := found.Failure.Kind == pull.NoUpstream && len(found.Failure.Names) == 0
	if noOutputsAtAll && found.MaybeEmpty == nil {
		found.Empty = pull.Upstreams(p)
	}
	attempt := pull.Attempt{Project: p, Member: s.member(name), Scope: s.command.Scope, Premises: premises, Finding: found}
	attempt.Preview = s.state.Previewed(p.ID, attempt.Scope)
	attempt.Result = s.state.Judge(s.command, s.graph(), attempt, s.around)
	return attempt
}

// concluded is the end of such a plan.
func (s *scene) concluded(name string, found pull.Finding) pull.Concluded {
	return s.attempt(name, found).Concluded(s.command)
}

// plan records a plan, and posts the comment.
func (s *scene) plan(name string, found pull.Finding) {
	s.t.Helper()
	s.step(s.concluded(name, found))
	s.post()
}

func (s *scene) post() {
	s.t.Helper()
	lineages, at := s.state.Lineages(s.state.Rows()), s.tick()
	s.step(pull.Hidden{Lineages: s.state.Hides(lineages), At: at})
	s.step(pull.Posted{Revision: s.now.Revision(), Lineages: lineages, At: at})
}

func (s *scene) began(name string) pull.ApplyBegan {
	result := s.state.Project(id(name)).Result
	return pull.ApplyBegan{Command: s.command, Member: s.member(name), Plan: s.command.Chosen[id(name)].Plan, Readers: result.Readers, Lease: "lease " + name}
}

func (s *scene) ended(name string, end pull.Ending) pull.ApplyEnded {
	end.Started, end.Complete, end.Lease, end.At = true, end.Failure.Kind == "", "lease "+name, s.tick()
	planned := s.state.Project(id(name)).Result
	attempt := pull.Attempt{Project: s.project(name), Member: s.member(name), Result: planned}
	if planned.Plan != nil {
		attempt.Scope = planned.Plan.Scope
	}
	return attempt.Ended(s.command, s.graph(), end)
}

// apply runs the last command's apply of a project.
func (s *scene) apply(name string, end pull.Ending) {
	s.t.Helper()
	s.step(s.began(name))
	s.step(s.ended(name, end))
}

func (s *scene) skipAsked(name string) pull.SkipAsked {
	return pull.SkipAsked{Command: s.command, Member: s.member(name), Seen: s.state.Project(id(name)).Result}
}

func (s *scene) approve(user string) {
	s.reviews = append(s.reviews, ci.Review{User: user, Approved: true, Commit: s.now.Head, At: s.tick()})
}

func (s *scene) facts() pull.Facts { return pull.Facts{Situation: s.now, Reviews: s.reviews} }

// describe is a result, as "PHASE/CAUSE".
func describe(result pull.Result) string {
	return strings.TrimSuffix(cmp.Or(string(result.Phase), "unplanned")+"/"+string(result.Cause.Kind), "/")
}

func names(rows []pull.Row) string { return strings.Join(pull.NamesOf(rows), " ") }

// rows is the run, as "NAME PHASE/CAUSE, ...".
func (s *scene) rows() string {
	return describeAll(s.state.Rows())
}

func describeAll(rows []pull.Row) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, row.Name+" "+describe(row.Result))
	}
	return strings.Join(lines, ", ")
}

// statuses is furrow/plan and then furrow/apply.
func (s *scene) statuses() string {
	verdict := s.state.Verdict(s.now)
	return fmt.Sprint(verdict.Plan, " ", verdict.Apply)
}

// story is one row of a table: what happens, and where that leaves the pull request.
type story struct {
	name           string
	modified       []string
	play           func(*scene)
	rows, statuses string
}

func tell(t *testing.T, stories []story) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := opened(t, story.modified...)
			story.play(s)
			expect.Equal(t, s.rows(), story.rows)
			expect.Equal(t, s.statuses(), story.statuses)
		})
	}
}
