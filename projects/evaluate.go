package projects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/internal/hcleval"
	"github.com/furrow-ci/furrow/internal/tfmodule"
	"github.com/furrow-ci/furrow/internal/toolchain"
	"github.com/furrow-ci/furrow/internal/tree"
	"github.com/furrow-ci/furrow/projects/config"
	"github.com/furrow-ci/furrow/tgstacks"
)

// node is a folder and workspace in one tree.
type node struct {
	*Project
	*evaluation
	side     *side
	folder   *folder
	resolved config.Resolved
	// namedTool is the tool that furrow.yml names. The default one depends on the machine.
	namedTool string
	role      role
	// successor is what a node of the base has become.
	successor *node
	// staysDeployed is true for a project of the base that is neither one at the head nor removed.
	staysDeployed bool
}

// evaluation is shared by a project's two nodes when the change touches nothing that it read.
type evaluation struct {
	inputs []tree.Input
	// variables are the names of the environment that were looked up.
	variables []string
	// unit has only its Module for a plain root.
	unit     tgstacks.Unit
	location location
	err      error
	// narrowed means that the names of its dependencies' outputs were known.
	narrowed bool
}

type answer struct {
	tgstacks.Answer
	err error
}

func (d *detector) evaluate(ctx context.Context, n *node) {
	s, f := n.side, n.folder
	n.Project = &Project{ID: ID{Dir: f.dir, Workspace: n.resolved.Workspace, Backend: n.resolved.Backend}, Unit: f.unit, Stack: f.stack, Change: None}
	n.Each, n.ListsWorkspaces = n.resolved.Each.Value, n.resolved.ListsWorkspaces
	n.namedTool = n.resolved.Settings.Tool
	if !f.unit {
		n.resolved.Settings.Tool = cmp.Or(n.namedTool, n.defaultTool())
	}
	var unset error
	n.Settings, unset = n.resolved.Settings.Expand(n.scope(s.realEnv))
	n.evaluation = d.reusable(n)
	if n.evaluation == nil {
		n.evaluation = d.read(ctx, n, nil)
	}
	n.Source, n.Binary, n.State = n.unit.Source, n.unit.Binary, n.location.state()
	n.RequiredVersions, n.Protected, n.S3 = n.unit.Module.RequiredVersions, n.unit.Protected, s3Of(n.unit.Module.Backend)
	stale := slices.IndexFunc(s.generation.Stale, func(name string) bool { return tree.Within(f.dir, name) })
	placeholders := s.generation.Placeholders[f.stack]
	switch {
	case n.resolved.Problem != nil:
		n.Problem = n.resolved.Problem
	case n.err != nil:
		n.Problem = n.err
	case stale >= 0:
		n.Problem = fmt.Errorf("%s is committed, and its stack now generates it otherwise: run `terragrunt stack generate` and commit "+
			"the result, or take the generated files out of git", s.generation.Stale[stale])
	case len(placeholders) > 0:
		n.Problem = &PlaceholderError{Stack: f.stack, Variables: placeholders}
	case unset != nil:
		n.Problem = &SettingError{unset}
	}
}

// narrow evaluates again the units that take all of a dependency's outputs and had to widen a path.
// The first evaluation has told the names of those outputs, and so which variables they cannot set.
func (d *detector) narrow(ctx context.Context, s *side) {
	outputs := make([]map[string][]string, len(s.nodes))
	for i, n := range s.nodes {
		if !n.narrowed && n.err == nil && slices.ContainsFunc(n.inputs, isWidened) {
			outputs[i] = s.outputNames(n.unit.Dependencies)
		}
	}
	d.inParallel(ctx, len(s.nodes), func(i int) {
		if len(outputs[i]) == 0 {
			return
		}
		// Only the inputs are taken. The edges stay those of a unit that may read any output.
		n := s.nodes[i]
		again := *n.evaluation
		again.inputs = d.read(ctx, n, outputs[i]).inputs
		again.narrowed = true
		n.evaluation = &again
	})
}

func isWidened(input tree.Input) bool { return input.Reach == tree.Wide || input.Pattern.Guessed() }

// outputNames returns the names, by dependency block, of the outputs and mocks that are used as a whole and can be told.
func (s *side) outputNames(dependencies []tgstacks.Dependency) map[string][]string {
	names, unknown := map[string][]string{}, map[string]bool{}
	for _, dependency := range dependencies {
		if !dependency.Outputs.All {
			continue
		}
		mocks, unknownMocks := dependency.Mocks()
		for _, mock := range mocks {
			names[dependency.Block] = append(names[dependency.Block], mock[0])
		}
		f := s.folders[dependency.Dir]
		if unknownMocks || f.first() == nil {
			unknown[dependency.Block] = true
			continue
		}
		for _, upstream := range f.nodes {
			outputs := upstream.unit.Module.Outputs
			names[dependency.Block] = append(names[dependency.Block], outputs...)
			unknown[dependency.Block] = unknown[dependency.Block] || outputs == nil || upstream.err != nil
		}
	}
	maps.DeleteFunc(names, func(block string, _ []string) bool { return unknown[block] })
	return names
}

func (n *node) scope(getenv func(string) (string, bool)) config.Scope {
	return config.Scope{Root: n.side.tree.Root, Dir: n.Dir, Workspace: n.Workspace, Getenv: getenv}
}

// reusable returns the head's evaluation for a node of the base, if the change touches nothing that it read.
func (d *detector) reusable(n *node) *evaluation {
	f := d.head.folders[n.Dir]
	if n.side == d.head || f == nil || f.unit != n.Unit {
		return nil
	}
	if n.Unit && d.changes.excludesEdited {
		return nil
	}
	for _, now := range f.nodes {
		sameConfig := now.Workspace == n.Workspace && slices.Equal(now.resolved.Watch, n.resolved.Watch) &&
			reflect.DeepEqual(now.resolved.Settings, n.resolved.Settings)
		_, envDiffers := differing(now.variables, d.head.getenv, d.base.getenv)
		// Evaluation reads nothing through a Wide input, which nearly every change touches.
		read := slices.DeleteFunc(slices.Clone(now.inputs), func(input tree.Input) bool { return input.Reach == tree.Wide })
		if sameConfig && !envDiffers && !d.changes.touch(read) {
			return now.evaluation
		}
	}
	return nil
}

// read evaluates a project's files. outputs has the names of the outputs of a unit's dependencies, where they are known.
func (d *detector) read(ctx context.Context, n *node, outputs map[string][]string) *evaluation {
	s, e := n.side, &evaluation{}
	lookup := func(name string) (string, bool) {
		if !slices.Contains(e.variables, name) {
			e.variables = append(e.variables, name)
		}
		return s.getenv(name)
	}
	settings, _ := n.resolved.Settings.Expand(n.scope(func(name string) (string, bool) { // The real expansion has the errors.
		if value, ok := lookup(name); ok {
			return value, true
		}
		return tree.Wild, true
	}))
	session := hcleval.NewSession(tree.NewReader(s.tree), &d.cache)
	run := rootOf(n, settings, lookup)
	workDir := run.Dir
	if n.Unit {
		ask := func() (tgstacks.Answer, error) { return d.ask(ctx, n) }
		around := tgstacks.Context{Getenv: run.Getenv, Args: settings.ExtraArgs.Terragrunt, Ask: ask, Outputs: outputs}
		e.unit = tgstacks.Evaluate(session, around, run)
		workDir += "/.terragrunt-cache/" + unknown
		// A module that cannot be seen may declare any variable.
		moduleIsUnseen := !e.unit.Bare && e.unit.Source == ""
		if moduleIsUnseen {
			for _, name := range d.exportedInputs() {
				run.Getenv(name)
			}
		}
	} else {
		e.unit.Module = tfmodule.Evaluate(session, run)
	}
	readSettings(session.NewScope(run.Dir, nil), settings, n.resolved.Watch)
	e.inputs, e.err = session.Reader.Inputs(), session.Err()
	backend := e.unit.Module.Backend
	// A hook may set the prefix to keep the states in one bucket apart, so its default cannot be assumed.
	if len(settings.Hooks.BeforeInit) > 0 {
		backend.Config = hcleval.Merge(hcleval.Object(map[string]hcleval.Value{"prefix": hcleval.Unknown}), backend.Config)
	}
	e.location = locationOf(backend, s.tree.Root, workDir, n.Workspace)
	// Equal placeholders would make different states look like one.
	for _, name := range slices.Concat(e.variables, s.generation.Placeholders[n.folder.stack]) {
		if _, real := s.realEnv(name); !real && s.config.Discover.Env[name] != "" {
			e.location = location(strings.ReplaceAll(string(e.location), s.config.Discover.Env[name], unknown))
		}
	}
	if e.err != nil {
		// What is unknown for the error alone must not draw a broken project into every change.
		e.location = unknown
		e.inputs = slices.DeleteFunc(e.inputs, func(input tree.Input) bool {
			guessedAnywhere := input.Path == "." && input.Pattern.Guessed()
			return input.Reach == tree.Wide || guessedAnywhere
		})
	}
	return e
}

func rootOf(n *node, settings config.Settings, lookup func(string) (string, bool)) tfmodule.Root {
	prefixed := func(prefix string, values, then []string) []tfmodule.Argument {
		var words []string
		for _, value := range values {
			words = append(words, prefix+value)
		}
		return tfmodule.Arguments(append(words, then...)...)
	}
	return tfmodule.Root{
		Dir: path.Join(n.side.tree.Root, n.Dir), Workspace: n.Workspace, Inputs: hcleval.Null,
		Tofu: !strings.Contains(path.Base(settings.Tool), "terraform"),
		Init: prefixed("-backend-config=", settings.BackendConfig, settings.ExtraArgs.Init),
		Plan: prefixed("-var-file=", settings.VarFiles, settings.ExtraArgs.Plan),
		Getenv: func(name string) (string, bool) {
			if value, ok := settings.Env[name]; ok {
				return value, true
			}
			return lookup(name)
		},
	}
}

// readSettings records the files that furrow.yml names beside the tool's arguments.
func readSettings(scope *hcleval.Scope, settings config.Settings, watch []string) {
	root := scope.Reader.Tree.Root
	for _, glob := range watch {
		scope.Reader.Watch(glob, nil)
	}
	if strings.Contains(settings.Tool, "/") {
		scope.Touch(hcleval.Abs(root, settings.Tool))
	}
	rooted := strings.NewReplacer(`"$FURROW_ROOT"/`, root+"/", "${FURROW_ROOT}/", root+"/", "$FURROW_ROOT/", root+"/")
	for _, command := range slices.Concat(settings.Hooks.BeforeInit, settings.Hooks.BeforePlan) {
		scope.Sink("", hcleval.String(rooted.Replace(command)))
	}
}

// ask asks Terragrunt once for both trees.
func (d *detector) ask(ctx context.Context, n *node) (tgstacks.Answer, error) {
	a := d.answers.Get(n.Dir+":"+n.resolved.Name+n.resolved.Suffix, func() (a answer) {
		a.Answer, a.err = d.askTerragrunt(ctx, n)
		return a
	})
	return a.Answer, a.err
}

func (d *detector) askTerragrunt(ctx context.Context, n *node) (tgstacks.Answer, error) {
	root, err := d.rootToAskIn(ctx, n)
	if err != nil {
		return tgstacks.Answer{}, err
	}
	env := slices.Concat(n.side.env, n.side.placeholders())
	for name, value := range n.Settings.Env {
		env = append(env, name+"="+value)
	}
	place := toolchain.Place{Root: root, Dir: n.Dir, Versions: n.Settings.Versions}
	env, err = d.tools.Env(ctx, env, place, toolchain.Terragrunt)
	if err != nil {
		return tgstacks.Answer{}, err
	}
	d.say("Asking Terragrunt about %s", n.Dir)
	said, err := tgstacks.Terragrunt{Env: env, Args: n.Settings.ExtraArgs.Terragrunt}.Ask(ctx, filepath.Join(root, n.Dir))
	for label, name := range said.Includes {
		said.Includes[label] = strings.Replace(name, root, d.Repo.Root, 1)
	}
	return said, err
}

// rootToAskIn is the working tree if that has the unit, since the base's edges matter only to a removed project.
func (d *detector) rootToAskIn(ctx context.Context, n *node) (string, error) {
	switch {
	case n.side == d.base && d.head.folders[n.Dir] == nil:
		return d.copyBase(ctx)
	case len(d.head.generation.Inferred.Stacks) > 0:
		// Terragrunt may read a unit of any stack.
		return d.Repo.Root, d.writeInferred()
	}
	return d.Repo.Root, nil
}
