package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/planstore"
	"github.com/furrow-ci/furrow/internal/proc"
	"github.com/furrow-ci/furrow/projects"
)

// Planned is a plan that the session can apply.
type Planned struct {
	*plan.Plan
	// Text is not masked.
	Text string
	// Tool is "terraform" or "tofu".
	Tool      string
	Providers plan.Providers
	// Fetched and Hidden are for plan.Context.
	Fetched map[string]string
	Hidden  plan.Hidden
	// State is where init found the state.
	State projects.State
	// Fleeting is true when the state is a file in the checkout or in a cache folder.
	Fleeting bool
}

// ErrProtected is a removed unit that Terragrunt would not destroy. A destroy plan is a `plan` to Terragrunt, so it would not refuse that.
var ErrProtected = errors.New("its `exclude` block forbids `destroy`, so furrow does not destroy it. " +
	"To destroy it, first merge a pull request that takes `destroy` out of that block. To keep its resources, skip it")

// Plan makes a plan, or for a removed project a destroy plan. If only after_plan fails, it returns the plan too.
func (s *Session) Plan(ctx context.Context, scope Scope) (*Planned, error) {
	if s.project.Change == projects.Removed && s.project.Protected {
		return nil, ErrProtected
	}
	hooks := s.project.Settings.Hooks
	if err := s.beforeInit(ctx); err != nil {
		return nil, err
	}
	if err := s.completeInputs(ctx); err != nil {
		return nil, err
	}
	if scope.Saved != "" {
		if err := s.unpackLock(scope.Saved); err != nil {
			return nil, err
		}
	}
	var planned *Planned
	var snapshot planstore.Snapshot
	w := work{args: s.planCommand(scope), hookName: "before_plan", hooks: hooks.BeforePlan, create: !scope.Existing}
	keep := scope.Keep && scope.Saved == "" && len(scope.Pending) == 0
	if keep {
		w.entered = func(at site) (err error) {
			snapshot, err = planstore.TakeSnapshot(s.workdir(at))
			return err
		}
	}
	w.do = func(at site, args []string) (err error) {
		planned, err = s.plan(ctx, at, args, scope.Saved)
		if err == nil && keep {
			err = s.pack(snapshot, planned.Paths)
		}
		return err
	}
	var err error
	if len(scope.Pending) > 0 {
		err = s.preview(ctx, scope, w)
	} else {
		err = s.perform(ctx, w)
	}
	if err := s.learnDependencies(ctx, err); err != nil {
		s.findEmpty(err)
		return nil, err
	}
	return planned, s.hook(ctx, "after_plan", hooks.AfterPlan)
}

// completeInputs runs after before_init, which may fetch them itself.
func (s *Session) completeInputs(ctx context.Context) error {
	paths, err := s.runner.Inputs(s.project)
	if err == nil {
		err = s.runner.inputs.Complete(ctx, s.root, paths)
	}
	if s.project.Change == projects.Removed {
		return nil // A destroy deploys no file, and the pull request may have removed the submodule too.
	}
	return err
}

// work is a command to run once the project is initialised and in its workspace.
type work struct {
	args []string
	// hooks run between init and the command, and hookName is their key in furrow.yml.
	hookName string
	hooks    []string
	// initialised skips init, and create makes a missing workspace.
	initialised, create bool
	// anyWorkspace is for a command that does not depend on the workspace.
	anyWorkspace bool
	// byTerragrunt is for a command of Terragrunt's own, which runs no tool in the unit.
	byTerragrunt bool
	// entered, if set, is called once the site is in its workspace.
	entered func(at site) error
	// do gets args as Terragrunt completed them.
	do func(at site, args []string) error
}

func (w work) enter(ctx context.Context, s *Session, at site) (site, error) {
	if w.anyWorkspace {
		return at, nil
	}
	at, err := s.enter(ctx, at, w.create)
	if err == nil {
		err = s.listDownloads(at)
	}
	if err == nil && w.entered != nil {
		err = w.entered(at)
	}
	return at, err
}

// perform does the work. It is the one place that tells plain roots from units.
func (s *Session) perform(ctx context.Context, w work) error {
	if s.project.Unit {
		return s.performInUnit(ctx, w)
	}
	if err := s.pin(ctx); err != nil {
		return err
	}
	tool, err := proc.LookPath(s.env, s.root, s.project.Settings.Tool)
	if err != nil {
		return err
	}
	at := site{tool: tool, dir: s.dir, env: s.env, variables: s.configuredVariables(s.env)}
	if !w.initialised {
		s.step("init")
		if err := s.init(ctx, at, s.initCommand()); err != nil {
			return err
		}
	}
	at, err = w.enter(ctx, s, at)
	if err != nil {
		return err
	}
	before := len(s.env)
	if err := s.hook(ctx, w.hookName, w.hooks); err != nil {
		return err
	}
	exports := s.env[before:]
	if _, moved := proc.Lookup(exports, "TF_WORKSPACE"); moved {
		return fmt.Errorf("%s exports TF_WORKSPACE, which would leave the workspace that is locked: "+
			"list `workspaces` in furrow.yml instead", w.hookName)
	}
	at.env = append(proc.Without(at.env), exports...)
	return w.do(at, w.args)
}

func (s *Session) plan(ctx context.Context, at site, args []string, saved string) (*Planned, error) {
	s.step("plan")
	s.planCall = call{at, args}
	s.planVariables = variablesAmong(slices.Concat(cliArgs(at.env, "plan"), args))
	planned := &Planned{Tool: "terraform"}
	if at.isTofu() {
		planned.Tool = "tofu"
	}
	var err error
	planned.State, planned.Fleeting, err = s.findState(at)
	if err != nil {
		return nil, err
	}
	if planned.State != "" {
		// Two projects may turn out to have one state. They take turns, so that they are told that, and not that the state is locked.
		defer s.runner.planning.lock(planned.State).Unlock()
	}
	planned.Plan, planned.Text, err = s.makePlan(ctx, at, args, saved)
	if err != nil {
		return nil, err
	}
	switch {
	case saved != "":
		err = s.reread(ctx, at, args, planned.Plan)
	case planned.EmptyState:
		err = s.refuseIfInWorkspaces(ctx, at)
	}
	if err != nil {
		return nil, err
	}
	if err := s.identify(ctx, at, planned); err != nil {
		return nil, err
	}
	lockFile, err := readLockFile(at.path(lockFileName))
	if err != nil {
		return nil, err
	}
	planned.Providers, err = plan.ReadProviders(lockFile)
	if err != nil {
		return nil, err
	}
	// With the outputs in the cache, no dependent has to run init and output here.
	if !s.runner.isDependency[s.project] {
		return planned, nil
	}
	if saved == "" && s.cacheOutputsOfPlan(at, planned.Plan) {
		return planned, nil
	}
	_, err = s.readOwnOutputs(ctx, at)
	return planned, err
}

// makePlan leaves a plan in the session's plan file, and returns its facts and its text.
func (s *Session) makePlan(ctx context.Context, original site, args []string, saved string) (*plan.Plan, string, error) {
	at, err := s.inCopy(original, args)
	if err != nil {
		return nil, "", err
	}
	// The text of a failed plan is dropped: without the JSON, its secrets are not known.
	var printed proc.Buffer
	if saved == "" {
		err = s.runPlan(ctx, at, args, &printed)
	} else {
		err = s.unpack(saved, at)
	}
	if err != nil {
		return nil, "", err
	}
	text := plan.Trim(printed.String())
	read, err := s.readPlan(ctx, at, text)
	if err == nil && s.previewing != nil {
		err = s.checkPreview(original, read, text)
	}
	return read, text, err
}

// readPlan returns the plan's facts, and learns its secrets.
func (s *Session) readPlan(ctx context.Context, at site, text string) (*plan.Plan, error) {
	s.unshown = nil
	read := s.readUnchanged(text)
	if read != nil {
		s.unshown = &at
		s.learnFiles(at.dir)
	} else {
		var err error
		read, err = s.show(ctx, at, s.planFile(), s.planJSON())
		if err != nil {
			return nil, err
		}
	}
	s.makesSecrets = read.UnknownSecrets
	s.learnPlan(ctx, at, read)
	return read, nil
}

// runPlan allows for what a unit's extra_arguments may add: -detailed-exitcode, and a -out that its hooks go on to read.
func (s *Session) runPlan(ctx context.Context, at site, args []string, text io.Writer) error {
	backend, err := readBackend(at)
	if err != nil {
		return err
	}
	err = allowDetailedExitCode(s.run(ctx, at, backend.onlyLocally(args), text))
	if remoteRefusal.MatchString(outputOf(err)) {
		return ErrRemoteExecution
	}
	for _, argument := range parseArguments(args) {
		if err == nil && argument.flag == "out" && argument.value != s.planFile() {
			err = copyFile(s.planFile(), s.ownPlanFile(at, argument.value))
		}
	}
	return err
}

// allowDetailedExitCode takes the exit code 2 of -detailed-exitcode for success. A crash exits with 2 as well, but prints an error.
func allowDetailedExitCode(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 && outputOf(err) == "" {
		return nil
	}
	return err
}

func (s *Session) show(ctx context.Context, at site, planFile, jsonFile string) (*plan.Plan, error) {
	file, err := os.OpenFile(jsonFile, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := s.runWithVariables(ctx, at, s.showCommand(planFile), outputFile{file}); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	read, err := plan.Read(file)
	if err != nil {
		return nil, fmt.Errorf("the output of `%s show -json` cannot be read (if a wrapper adds to it, turn the wrapper off): %w", at.name(), err)
	}
	return read, nil
}
