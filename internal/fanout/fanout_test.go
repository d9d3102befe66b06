package fanout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects"
	"github.com/furrow-ci/furrow/projects/config"
)

func id(name string) pull.ID { return pull.ID{Dir: name, Workspace: projects.DefaultWorkspace} }

// layers are net, and in prod db that reads it and app that reads db.
func layers() (net, db, app *projects.Project) {
	project := func(name string, settings config.Settings, upstreams ...projects.Upstream) *projects.Project {
		settings.PlanEnvironment = settings.Environment
		return &projects.Project{ID: id(name), Name: name, Change: projects.Modified, Settings: settings, Upstreams: upstreams}
	}
	net = project("net", config.Settings{})
	db = project("db", config.Settings{Environment: "prod", Runner: []string{"linux", "prod"}}, projects.Upstream{Project: net})
	app = project("app", config.Settings{Environment: "prod", Runner: []string{"linux", "large"}}, projects.Upstream{Project: db})
	return net, db, app
}

func TestEachJobGetsItsEnvironmentsProjectsAsTheGatesSawThem(t *testing.T) {
	net, db, app := layers()
	all := []*projects.Project{net, db, app}
	dealer := Dealer{Graph: pull.NewGraph(all), Pull: 7, Parallelism: 4}
	run := pull.Run{Name: "42", Command: pull.Command{Request: pull.Request{Verb: pull.VerbApply}, Chosen: pull.Choose(all)}}
	run.Command.Chosen[db.ID] = pull.Choice{Plan: "reviewed"}
	dealt, err := dealer.Deal(&run, all)
	expect.NoError(t, err)
	expect.Equal(t, dealt, ci.Fanout{
		Jobs: []ci.FanoutJob{
			{Name: "apply projects 1", Args: strings.Fields("ci --job 1 --run 42 --pull 7")},
			{Name: "apply prod 2", Environment: "prod", Runner: []string{"linux", "large", "prod"}, Args: strings.Fields("ci --job 2 --run 42 --pull 7")},
		},
		Report: strings.Fields("report --run 42 --pull 7"),
	})

	_, command, err := Part(run, 2)
	expect.NoError(t, err)
	expect.Equal(t, command.Chosen, map[pull.ID]pull.Choice{db.ID: {Plan: "reviewed"}, app.ID: {}})
	expect.Equal(t, []bool{command.Runs(net), command.Runs(app)}, []bool{false, true})
	_, _, err = Part(run, 3)
	expect.Error(t, err, "this run has no job 3")
	_, err = dealer.Deal(&pull.Run{}, all)
	expect.Error(t, err, "add --run NAME")
}

func TestAnUpstreamThatOnlyAPreviewNeedsGetsNoTargets(t *testing.T) {
	net, db, app := layers()
	request := pull.Request{Verb: pull.VerbPlan, Scope: pull.Scope{Targets: []string{"a.b"}}}
	run := pull.Run{Name: "42", Command: pull.Command{Request: request, Chosen: map[pull.ID]pull.Choice{app.ID: {}}}}
	_, err := Dealer{Graph: pull.NewGraph([]*projects.Project{net, db, app}), Parallelism: 4}.Deal(&run, []*projects.Project{db, app})
	expect.NoError(t, err)
	expect.Equal(t, run.Jobs[0].Tasks, []pull.Task{{ID: app.ID, Name: "app"}})
}

func TestAJobOfAnEarlierFanOutTakesNoOtherWork(t *testing.T) {
	net, db, app := layers()
	deal := func(earlier pull.Run, verb pull.Verb, dealt *projects.Project) pull.Run {
		run := pull.Run{Name: "42", Command: pull.Command{Request: pull.Request{Verb: verb}}}
		_, err := Dealer{Graph: pull.NewGraph([]*projects.Project{net, db, app}), Earlier: earlier, Parallelism: 4}.Deal(&run, []*projects.Project{dealt})
		expect.NoError(t, err)
		return run
	}
	first := deal(pull.Run{}, pull.VerbPlan, net)
	_, _, err := Part(deal(first, pull.VerbPlan, net), 1)
	expect.NoError(t, err)
	for _, second := range []pull.Run{deal(first, pull.VerbApply, net), deal(first, pull.VerbPlan, db)} {
		_, _, err = Part(second, 1)
		expect.Error(t, err, "from an earlier time")
		_, _, err = Part(second, 2)
		expect.NoError(t, err)
		expect.Equal(t, Gather(second, []pull.JobResult{{Job: 2}}).Unreported, nil)
	}
}

func TestEveryEnvironmentThatMayGetWorkHasAnApplyJob(t *testing.T) {
	net, db, app := layers()
	jobs := Dealer{Graph: pull.NewGraph([]*projects.Project{net, db, app}), Pull: 7}.ApplyJobs([]pull.Row{{Member: pull.Member{ID: net.ID}}})
	expect.Equal(t, jobs, []ci.FanoutJob{
		{Name: "apply projects", Args: strings.Fields("ci apply --pull 7 --in=")},
		{Name: "apply prod", Environment: "prod", Runner: []string{"linux", "prod", "large"}, Args: strings.Fields("ci apply --pull 7 --in=prod")},
	})
}

func row(name string) pull.Row { return pull.Row{Member: pull.Member{ID: id(name), Name: name}} }

func TestGather(t *testing.T) {
	run := pull.Run{
		Command: pull.Command{Run: "now"}, Decided: []pull.Row{row("net")},
		Jobs: []pull.Job{{Tasks: []pull.Task{{ID: id("db"), Name: "db"}, {ID: id("app"), Name: "app"}}}},
	}
	both := []pull.Row{row("db"), row("app")}
	for name, test := range map[string]struct {
		result pull.JobResult
		// want is the replies, the unreported and the problems.
		want string
	}{
		"all is answered":         {pull.JobResult{Run: "now", Job: 1, Replies: both}, "[app db net] [] []"},
		"nothing was left to do":  {pull.JobResult{Run: "now", Job: 1}, "[net] [] []"},
		"the job broke off":       {pull.JobResult{Run: "now", Job: 1, Replies: both[:1], Error: "It broke."}, "[db net] [app] []"},
		"it failed at its end":    {pull.JobResult{Run: "now", Job: 1, Replies: both, Error: "It broke."}, "[app db net] [] [It broke. Run the failed jobs again.]"},
		"only an earlier attempt": {pull.JobResult{Run: "earlier", Job: 1, Replies: both}, "[net] [db app] []"},
	} {
		t.Run(name, func(t *testing.T) {
			gathered := Gather(run, []pull.JobResult{test.result})
			expect.Equal(t, fmt.Sprint(pull.NamesOf(gathered.Replies), pull.NamesOf(gathered.Unreported), gathered.Problems), test.want)
		})
	}
}

func TestWhatIsSalvagedOfAJobThatDied(t *testing.T) {
	planned := func(run string) pull.Result { return pull.Result{Run: run, Phase: pull.Planned, Plan: &pull.Plan{}} }
	for name, test := range map[string]struct {
		verb   pull.Verb
		stored pull.Result
		want   pull.Phase
		void   bool
	}{
		"its plan":                  {pull.VerbPlan, planned("now"), pull.Planned, false},
		"an earlier run's plan":     {pull.VerbPlan, planned("earlier"), pull.Failed, true},
		"its apply":                 {pull.VerbApply, pull.Result{Run: "now", Phase: pull.Applied}, pull.Applied, false},
		"an apply that only began":  {pull.VerbApply, pull.Result{Run: "now", Phase: pull.Applying, Plan: &pull.Plan{}}, pull.Failed, false},
		"an apply that never began": {pull.VerbApply, planned("earlier"), pull.Failed, false},
	} {
		t.Run(name, func(t *testing.T) {
			failed := row("db")
			failed.Phase = pull.Failed
			state := pull.State{}.With(pull.Project{Member: failed.Member, Result: test.stored})
			reply, void := Salvage(state, pull.Command{Request: pull.Request{Verb: test.verb}, Run: "now"}, failed)
			expect.Equal(t, reply.Phase, test.want)
			expect.Equal(t, void, test.void)
		})
	}
}

func TestAJobNamesWhatItSeesOtherwise(t *testing.T) {
	net, db, app := layers()
	state := pull.State{}.With(pull.Roster{Command: 1, Members: []pull.Member{{ID: db.ID}}})
	job := pull.Job{Tasks: []pull.Task{{ID: db.ID, Name: "db"}, {ID: id("gone"), Name: "gone"}}}
	command, graph := pull.Command{In: new("prod")}, pull.NewGraph([]*projects.Project{net, db, app})
	expect.Equal(t, Disagreements(state, command, job, graph, true), []string{"app", "gone"})
	expect.Equal(t, Disagreements(state, command, job, graph, false), []string{"gone"})
}
