package runner

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/projects"
)

// StepError is a command or hook that failed.
type StepError struct {
	Err    error
	Output string
	// Hook is true for a user's own command.
	Hook bool
}

func (e *StepError) Error() string { return e.Err.Error() }

func (e *StepError) Unwrap() error { return e.Err }

// The three errors below say why the tool failed, where furrow acts on that. Each stands inside a StepError.

// StateLockedError is the tool's own lock on the state.
type StateLockedError struct {
	error
	ID string
}

// NoOutputsError is a plan that failed only for want of an upstream's outputs.
type NoOutputsError struct {
	error
	// Missing are the attributes that were looked for. With none, an upstream has no state or no outputs at all.
	Missing []string
	// Empty are the upstreams that are known to have no outputs at all, and MaybeEmpty those that the error may be about.
	Empty, MaybeEmpty []*projects.Project
	// blocks name the terraform_remote_state blocks that found no state, and rootBlocks those of them that are in no module.
	blocks, rootBlocks []string
}

// StateMovedError is a saved plan whose state has changed since.
type StateMovedError struct{ error }

func (e *StateLockedError) Unwrap() error { return e.error }
func (e *NoOutputsError) Unwrap() error   { return e.error }
func (e *StateMovedError) Unwrap() error  { return e.error }

func failed(step string, err error, output string) error {
	return &StepError{Err: classified(fmt.Errorf("`%s` failed: %w", step, err), output), Output: output}
}

var (
	noState          = regexp.MustCompile(`Unable to find remote state|No stored state was found|detected no outputs`)
	missingAttribute = regexp.MustCompile(`does not have an attribute named\s+"([^"]+)"`)
	remoteStateBlock = regexp.MustCompile(`\swith (module\..*\.)?data\.terraform_remote_state\.([^\s\[,]+)`)
)

// classified is the one place that reads the tool's errors.
func classified(err error, output string) error {
	if id := plan.StateLockID(output); id != "" {
		return &StateLockedError{err, id}
	}
	if strings.Contains(output, "Saved plan is stale") {
		return &StateMovedError{err}
	}
	lack := &NoOutputsError{error: err}
	diagnostics := plan.Diagnostics(output)
	for _, diagnostic := range diagnostics {
		if found := missingAttribute.FindStringSubmatch(diagnostic.Detail); found != nil {
			lack.Missing = append(lack.Missing, found[1])
		} else if !followsFromNoState(diagnostic) {
			return err // No upstream can fix this one.
		}
	}
	switch {
	case noState.MatchString(output):
		lack.Missing = nil
		for _, found := range remoteStateBlock.FindAllStringSubmatch(output, -1) {
			module, block := found[1], found[2]
			lack.blocks = append(lack.blocks, block)
			if module == "" {
				lack.rootBlocks = append(lack.rootBlocks, block)
			}
		}
	case len(lack.Missing) == 0:
		return err
	}
	return lack
}

// followsFromNoState includes what Terragrunt says of the `dependency` variable when it could not fill that in, and OpenTofu's second error.
func followsFromNoState(diagnostic plan.Diagnostic) bool {
	text := diagnostic.Summary + " " + diagnostic.Detail
	aftermath := []string{`There is no variable named "dependency"`, "Unsuitable value", "resolving dependency", "Unable to read remote state"}
	return noState.MatchString(text) || slices.ContainsFunc(aftermath, func(words string) bool { return strings.Contains(text, words) })
}

// findEmpty says which upstreams a plan's lack of outputs is about. A block with a mistyped location is about none.
func (s *Session) findEmpty(err error) {
	lack, lacks := errors.AsType[*NoOutputsError](err)
	if !lacks || len(lack.Missing) > 0 {
		return
	}
	wasRead := func(p *projects.Project) bool { return s.runner.cachedOutputs(p).outputs != nil }
	isEmpty := func(p *projects.Project) bool { return wasRead(p) && len(s.runner.cachedOutputs(p).outputs) == 0 }
	blockFailed := func(read projects.RemoteState) bool { return slices.Contains(lack.blocks, read.Block) }
	soleBlockFailed := func(read projects.RemoteState) bool {
		inRepository := !read.Fetches || slices.Contains(lack.rootBlocks, read.Block)
		return read.Sole && inRepository && blockFailed(read)
	}
	for _, edge := range s.project.Upstreams {
		// To read a dependency, Terragrunt may evaluate that unit, and so read its dependencies too.
		emptyDependency := edge.Dependency && slices.ContainsFunc(append(dependencies(edge.Project), edge.Project), isEmpty)
		mayHideItsRead := len(edge.RemoteStates) == 0 && !wasRead(edge.Project)
		switch {
		case emptyDependency || slices.ContainsFunc(edge.RemoteStates, soleBlockFailed):
			lack.Empty = append(lack.Empty, edge.Project)
		case mayHideItsRead || slices.ContainsFunc(edge.RemoteStates, blockFailed):
			lack.MaybeEmpty = append(lack.MaybeEmpty, edge.Project)
		}
	}
}

func outputOf(err error) string {
	if step, ok := errors.AsType[*StepError](err); ok {
		return step.Output
	}
	return ""
}
