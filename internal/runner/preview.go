package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/preview"
	"github.com/furrow-ci/furrow/internal/proc"
	"github.com/furrow-ci/furrow/projects"
)

// Unapplied is what a plan that is not applied yet does to its project's outputs.
type Unapplied struct {
	State    projects.State
	Before   plan.Outputs
	After    plan.PlannedOutputs
	Changing []string
	// Builds is true if the plan, or one that it is a preview on, creates or changes a resource.
	Builds bool
}

// Unapplied returns what the previews of the project's dependents need of the plan.
func (s *Session) Unapplied(p *Planned) Unapplied {
	upstreamBuilds := s.previewing != nil && s.previewing.isUnbuilt()
	builds := p.Counts.Add+p.Counts.Change > 0 || upstreamBuilds
	return Unapplied{State: p.State, Before: p.Outputs, After: p.PlannedOutputs, Changing: p.ChangedOutputs, Builds: builds}
}

// NoPreviewError is a project that cannot be planned before its upstream is applied, through no fault of its own.
type NoPreviewError struct {
	*preview.ImpossibleError
	Upstream *projects.Project
}

var errPreviewApplied = errors.New("a preview is never applied")

// previewing is the part of a session that makes its plan a preview.
type previewing struct {
	// pending are the upstreams whose changing outputs the project reads.
	pending []*projects.Project
	// unapplied has those, and the units for which Terragrunt is served planned outputs.
	unapplied map[*projects.Project]Unapplied
	upstreams map[*projects.Project]preview.Upstream

	// placeholders are what Terragrunt is served for unknowns, and inputs are what it derives from them.
	placeholders preview.Placeholders
	inputs       map[string]cty.Value
	copy         preview.Copy
	// original is the folder that the copy was made of, and planFiles are what the unit's own -out has left there.
	original  string
	planFiles []string
}

func (s *Session) newPreviewing(scope Scope) *previewing {
	p := &previewing{
		pending: scope.Pending, placeholders: preview.First,
		unapplied: map[*projects.Project]Unapplied{}, upstreams: map[*projects.Project]preview.Upstream{},
	}
	// To read a dependency, Terragrunt may evaluate that unit, and so read the outputs of units that do not exist yet.
	for _, upstream := range slices.Concat(scope.Pending, dependencies(s.project)) {
		unapplied, exists := scope.Unapplied[upstream]
		edge := s.edgeTo(upstream)
		readsChange := slices.ContainsFunc(unapplied.Changing, func(name string) bool { return readsOutput(edge, name) })
		needsRealOutputs := readsChange && !slices.Contains(scope.Pending, upstream)
		if !exists || needsRealOutputs {
			continue
		}
		described := preview.Upstream{Name: upstream.Name, Outputs: map[string]preview.Output{}}
		for name, output := range unapplied.After {
			former := plan.PlannedOutput{Known: unapplied.Before[name]}
			described.Outputs[name] = preview.Output{Value: output.Value(), Sensitive: output.Sensitive, Former: former.Value()}
			if output.Sensitive {
				s.runner.Secrets.Add(plan.SecretsOf(name, output.Known)...)
			}
		}
		for _, read := range edge.RemoteStates {
			described.Reads = append(described.Reads, preview.Read{Block: read.Block, Backend: read.Backend, Workspace: read.Workspace, Settings: read.Settings})
		}
		p.unapplied[upstream], p.upstreams[upstream] = unapplied, described
	}
	return p
}

// edgeTo is empty for a project that is not a direct upstream.
func (s *Session) edgeTo(upstream *projects.Project) projects.Upstream {
	for _, edge := range s.project.Upstreams {
		if edge.Project == upstream {
			return edge
		}
	}
	return projects.Upstream{}
}

// isPending takes nil, for a plan that is no preview.
func (p *previewing) isPending(upstream *projects.Project) bool {
	return p != nil && slices.Contains(p.pending, upstream)
}

func (p *previewing) isUnbuilt() bool {
	return slices.ContainsFunc(p.pending, func(upstream *projects.Project) bool { return p.unapplied[upstream].Builds })
}

func (p *previewing) pendingUpstreams() []preview.Upstream {
	var found []preview.Upstream
	for _, upstream := range p.pending {
		found = append(found, p.upstreams[upstream])
	}
	return found
}

// Awaited names the outputs that a preview read and that are not wholly known, as in "`id`, `arn` of `net`".
func (s *Session) Awaited() []string {
	const most = 10
	var awaited []string
	for _, upstream := range s.previewing.pending {
		names := s.previewing.unknownsRead(s.edgeTo(upstream))
		list := "`" + strings.Join(names[:min(len(names), most)], "`, `") + "`"
		if len(names) > most {
			list += " and more"
		}
		if len(names) > 0 {
			awaited = append(awaited, list+" of `"+upstream.Name+"`")
		}
	}
	return awaited
}

// unknownsRead names the outputs that are read along an edge, and that are not wholly known.
func (p *previewing) unknownsRead(edge projects.Upstream) []string {
	var names []string
	for name, output := range p.unapplied[edge.Project].After {
		if output.Unknown != nil && readsOutput(edge, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// preview plans on the planned outputs of scope.Pending.
func (s *Session) preview(ctx context.Context, scope Scope, w work) (err error) {
	p := s.newPreviewing(scope)
	s.previewing = p
	defer func() {
		for _, file := range p.planFiles {
			err = errors.Join(err, os.RemoveAll(file))
		}
	}()
	for _, upstream := range p.pending {
		if _, known := p.unapplied[upstream]; !known {
			return &NoPreviewError{&preview.ImpossibleError{Reason: "`" + upstream.Name + "` is planned in another job"}, upstream}
		}
	}
	err = s.checkDependencies(ctx)
	if err == nil {
		err = s.findUnknownInputs(ctx)
	}
	if err == nil {
		err = s.perform(ctx, w)
	}
	impossible, isImpossible := errors.AsType[*preview.ImpossibleError](s.blamePreview(err))
	if !isImpossible {
		return err
	}
	// An unknown value is the most common obstacle.
	blamed := max(0, slices.IndexFunc(p.pendingUpstreams(), preview.Upstream.HasUnknowns))
	return &NoPreviewError{impossible, p.pending[blamed]}
}

// inCopy returns the site to plan in. For a preview that is a copy of the initialised one.
func (s *Session) inCopy(at site, args []string) (site, error) {
	p := s.previewing
	if p == nil {
		return at, nil
	}
	scratch, err := os.MkdirTemp(s.temp, "preview-") // Terragrunt's retry rules may ask for another.
	if err != nil {
		return at, err
	}
	inputs := maps.Clone(p.inputs)
	for _, name := range s.overriddenInputs(at, args) {
		delete(inputs, name)
	}
	modules, err := installedModules(at)
	if err != nil {
		return at, err
	}
	root := preview.Root{Dir: resolved(at.dir), DataDir: resolved(at.dataDir()), Tofu: at.isTofu(), Modules: modules}
	p.copy, err = preview.Make(resolved(scratch), root, p.pendingUpstreams(), inputs)
	if err != nil {
		return at, err
	}
	p.original = at.dir
	at.dir = p.copy.Dir
	at.env = proc.Without(at.env, prefixed("TF_VAR_", p.copy.Variables)...)
	return at, nil
}

// ownPlanFile is where a unit's own -out goes, for its hooks to read. A preview's is removed after them.
func (s *Session) ownPlanFile(at site, name string) string {
	if s.previewing == nil {
		return at.path(name)
	}
	file := site{dir: s.previewing.original}.path(name)
	s.previewing.planFiles = append(s.previewing.planFiles, file)
	return file
}

// checkPreview refuses a preview that shows a path of the copy, or in which a block has read outputs that are about to change.
func (s *Session) checkPreview(at site, read *plan.Plan, text string) error {
	if strings.Contains(text, filepath.Base(s.temp)+"/preview-") {
		return preview.Impossible("its plan holds a path of furrow's copy of it, as when `depends_on` delays a `terraform_remote_state` block")
	}
	for _, address := range slices.Sorted(maps.Keys(read.RemoteBackends)) {
		remote := read.RemoteBackends[address]
		workspace := cmp.Or(remote.Workspace, projects.DefaultWorkspace)
		state := s.stateOf(backend{Type: remote.Type, Config: remote.Config}, at, workspace)
		for upstream, unapplied := range s.previewing.unapplied {
			if state != "" && state == unapplied.State && len(unapplied.Changing) > 0 {
				return s.previewing.hiddenRead(upstream)
			}
		}
	}
	return nil
}

func (p *previewing) hiddenRead(upstream *projects.Project) error {
	if p.copy.FetchedReads {
		return preview.Impossible("it reads `%s` inside a fetched module", upstream.Name)
	}
	return preview.Impossible("furrow cannot tell from its files which block reads `%s`", upstream.Name)
}

// blamePreview turns a failure that the real plan will not have into an ImpossibleError.
func (s *Session) blamePreview(err error) error {
	p := s.previewing
	if lack, lacks := errors.AsType[*NoOutputsError](err); lacks {
		for _, upstream := range p.pending {
			edge := s.edgeTo(upstream)
			hasKnownReader := edge.Dependency || len(edge.RemoteStates) > 0
			mayBeHidden := p.copy.FetchedReads || !hasKnownReader
			staysMissing := slices.ContainsFunc(lack.Missing, func(name string) bool {
				_, planned := p.unapplied[upstream].After[name]
				return !planned
			})
			if mayBeHidden && !staysMissing {
				return p.hiddenRead(upstream)
			}
		}
	}
	step, isStep := errors.AsType[*StepError](err)
	if !isStep || step.Hook {
		return err
	}
	circumstances := preview.Circumstances{HasUnknowns: slices.ContainsFunc(p.pendingUpstreams(), preview.Upstream.HasUnknowns), Unbuilt: p.isUnbuilt()}
	reason := ""
	for _, diagnostic := range plan.Diagnostics(step.Output) {
		obstacle := circumstances.Obstacle(diagnostic)
		if obstacle == "" {
			return err // This one would stay, so the reviewer has to see it.
		}
		if reason == "" {
			reason = obstacle + s.placeOf(diagnostic)
		}
	}
	if reason == "" {
		return err
	}
	return &preview.ImpossibleError{Reason: reason}
}

func (s *Session) placeOf(diagnostic plan.Diagnostic) string {
	file := s.Locate(diagnostic.File)
	if file == "" || strings.Contains(file, "`") {
		return ""
	}
	return fmt.Sprintf(" (`%s`, line %d)", file, diagnostic.Line)
}
