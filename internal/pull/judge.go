package pull

import (
	"slices"

	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/projects"
)

// Finding is what one plan of one project found. It is not masked.
type Finding struct {
	// Failure has no Kind if the plan, its hooks and its checks all passed.
	// NoUpstream has the attributes that were missing in Names, or none if an upstream has no outputs at all.
	Failure Cause
	// In that case, Empty are the upstreams that are known to have none, and MaybeEmpty those that the tool's error may be about.
	Empty, MaybeEmpty []*projects.Project
	// Planned is true if the tool made a plan, whatever failed after that.
	Planned bool
	// Previewed is true if it was made on the upstreams' planned outputs.
	Previewed bool
	// Awaited names those of them that are known only after an apply, in words for a sentence.
	Awaited string

	State      projects.State
	EmptyState bool
	// Fleeting is true when the state is a file in the checkout or in a cache folder.
	Fleeting bool
	// Created are the addresses that the plan creates.
	Created []string
	// Objects name the real objects in the state.
	Objects  []string
	Changing []string
	// Mocks are alerts of the kinds Mocked, NeverFetched and ChosenMock.
	Mocks []Cause

	Fingerprint plan.Fingerprint
	Shape       []byte
	// Unfulfilled says where the plan departs from the preview that it was asked to fulfil.
	Unfulfilled []string
	Identity    string

	Detail
}

// Premises returns what a plan that starts now rests on, and the upstreams whose planned outputs it has to read.
func (s State) Premises(c Command, p *projects.Project) (premises Premises, pending []*projects.Project) {
	v := s.view()
	see := func(upstream ID) {
		if generation := s.Project(upstream).Generation; generation > 0 {
			premises.Saw = cloned(premises.Saw)
			premises.Saw[upstream] = generation
		}
	}
	for _, upstream := range s.upstreams.get(p.ID) {
		see(upstream) // It may have read this one only before a push.
	}
	for _, upstream := range Upstreams(p) {
		see(upstream.ID)
		if row := v.changing(c, p, upstream); row != nil {
			premises.After = cloned(premises.After)
			premises.After[upstream.ID] = row.Plan.ID
			pending = append(pending, upstream)
		}
	}
	return premises, pending
}

// changing returns the upstream's row if its unapplied plan changes an output that p reads.
// A destroy plan writes no value to state, so it needs no preview.
func (v *view) changing(c Command, p, upstream *projects.Project) *Row {
	row := v.pending(upstream.ID)
	if row == nil || !c.previews() || p.Change == projects.Removed {
		return nil
	}
	if len(reads(p, upstream.ID, row.Changing)) == 0 {
		return nil
	}
	return row
}

// Attempt is a plan with all that is needed to judge it.
type Attempt struct {
	Project  *projects.Project
	Member   Member
	Scope    Scope
	Premises Premises
	// Preview is the preview that the plan was asked to fulfil, if any.
	Preview *Plan
	// Unusable is set for a plan that takes the place of a saved one, and says why that could not be used.
	Unusable Cause
	Finding
	// Result is what Judge made of it.
	Result Result
}

// Row is the attempt as a reply.
func (a Attempt) Row() Row { return Row{Member: a.Member, Result: a.Result} }

// Concluded makes the event for the end of the attempt, under its lease.
func (a Attempt) Concluded(c Command) Concluded {
	concluded := Concluded{Command: c, Member: a.Member, Result: a.Result, Leased: true}
	asPromised := a.Preview != nil && !a.Previewed && len(a.Unfulfilled) == 0
	nothingToApply := c.Verb == VerbApply && a.Result.Phase == NoChanges
	if asPromised && (a.Result.Plan != nil || nothingToApply) {
		concluded.Fulfilled = a.Preview.ID
	}
	return concluded
}

// Confirms reports whether a check for drift has found that the branch's files are what runs. A laptop's own changes are not the branch's.
func (a Attempt) Confirms(c Command) bool {
	return c.Verb == VerbDrift && a.Result.Phase == NoChanges && a.Project.Change == projects.None
}

// Judge decides what a plan means.
func (s State) Judge(c Command, g *Graph, a Attempt, around Surroundings) Result {
	return around.addTo(s.judge(c, g, a), c, g, a)
}

func (s State) judge(c Command, g *Graph, a Attempt) Result {
	result := Result{Premises: a.Premises, State: a.State, EmptyState: a.EmptyState, Detail: a.Detail}
	v := s.view()
	if a.Planned {
		result.Addresses, result.Objects = a.addresses(s.Head.Salt), a.objects(s.Head.Salt)
	}
	if a.Failure.Kind != "" {
		result.Phase, result.Cause = v.failure(a)
		return result
	}
	if shared := s.sharedState(g, a.Project, a.State); shared.Kind != "" {
		result.Phase, result.Cause = Failed, shared
		return result
	}
	doubt := v.doubt(c, a)
	switch {
	case doubt.Kind != "":
		result.Phase, result.Cause = Preview, doubt
	case a.Changes.Any() || len(a.Scope.Targets) > 0:
		result.Phase, result.Cause = v.remark(c, a)
		result.Plan = &Plan{Fingerprint: a.Fingerprint, Scope: a.Scope, Identity: a.Identity}
		if a.Previewed {
			result.Plan.Shape = a.Shape
		}
		result.Changing = a.Changing
		if c.previews() {
			result.Readers = g.readers(a.Project, a.Changing)
		}
	default:
		result.Phase = NoChanges
		result.Guessed = a.Project.Unit && a.Awaited != ""
		return result
	}
	s.caution(c, a, &result)
	return result
}

func (a Attempt) addresses(salt string) []string {
	const most = 2000 // A copy shares the first ones too.
	var addresses []string
	switch {
	case a.Project.Change == projects.Removed:
		for _, loss := range a.Losses {
			addresses = append(addresses, short(salt, loss.Address))
		}
	case a.EmptyState:
		for _, address := range a.Created {
			addresses = append(addresses, short(salt, address))
		}
	}
	slices.Sort(addresses)
	return addresses[:min(len(addresses), most)]
}

func (a Attempt) objects(salt string) (objects []string) {
	if a.Project.Change != projects.Added && a.Project.Change != projects.Removed {
		return nil
	}
	for _, object := range a.Objects {
		objects = append(objects, short(salt, object))
	}
	slices.Sort(objects)
	return objects
}

// failure tells a wait from a real failure. Only a lack of upstream outputs, or of a workspace, is a reason to wait.
func (v *view) failure(a Attempt) (Phase, Cause) {
	cause := a.Failure
	switch cause.Kind {
	case NoWorkspace, NoPreview:
		return Waiting, cause
	case NoUpstream:
		if upstream := v.awaited(a); upstream != "" {
			return Waiting, Cause{Kind: NoUpstream, Project: upstream}
		}
		return Failed, Cause{Kind: Errored, Text: cause.Text}
	}
	return Failed, cause
}

// awaited names the upstream that can still give the outputs that a plan lacked.
func (v *view) awaited(a Attempt) (name string) {
	missing := a.Failure.Names
	for _, edge := range a.Project.Upstreams {
		empty, maybeEmpty := slices.Contains(a.Empty, edge.Project), slices.Contains(a.MaybeEmpty, edge.Project)
		blameless := len(missing) == 0 && !empty && !maybeEmpty
		onlyGivesOrder := !edge.ReadsOutputs() && !empty // A block can need a state of which it reads nothing.
		if blameless || onlyGivesOrder || a.Project.Change == projects.Removed {
			continue
		}
		row := v.row(edge.Project.ID)
		isComing := func(output string) bool { return slices.Contains(row.Changing, output) }
		switch {
		case row == nil || row.Phase == Skipped:
			if empty && name == "" {
				name = edge.Project.Name // It was never applied, and this run will not do that.
			}
		case row.Phase.InPlace():
		case row.Plan == nil:
			return edge.Project.Name
		case a.Previewed:
		case empty || (maybeEmpty && row.EmptyState) || slices.ContainsFunc(missing, isComing):
			return edge.Project.Name
		}
	}
	return name
}

// sharedState finds another project with the same state, by its files or by what init found.
func (s State) sharedState(g *Graph, p *projects.Project, state projects.State) Cause {
	if state == "" {
		return Cause{}
	}
	for _, id := range slices.Concat(g.atState[state], s.atState.get(state)) {
		other := g.Project(id)
		if other == nil {
			continue
		}
		otherState := other.State
		if item := s.projects.get(other.ID); item != nil && item.Result.State != "" && item.Result.Revision == s.Head.Revision {
			otherState = item.Result.State
		}
		switch {
		case otherState != state || other == p || other.Change == projects.Removed:
		case p.Change == projects.Removed:
			return Cause{Kind: StateTakenOver, Project: other.Name}
		default:
			return Cause{Kind: SharedState, Project: other.Name, Text: string(state)}
		}
	}
	return Cause{}
}

// doubt finds a plan that was made on values which are neither real nor planned. It can never be applied.
func (v *view) doubt(c Command, a Attempt) Cause {
	if pending := v.previewCause(c, a); pending.Kind != "" && !a.Previewed {
		pending.Kind = NoPreview
		return pending
	}
	for _, mock := range a.Mocks {
		if mock.Kind != ChosenMock {
			return mock
		}
	}
	return Cause{}
}

func (v *view) previewCause(c Command, a Attempt) Cause {
	for _, upstream := range Upstreams(a.Project) {
		if _, wasPending := a.Premises.After[upstream.ID]; !wasPending {
			continue
		}
		cause := Cause{Kind: OnPlannedOutputs, Project: upstream.Name, Text: a.Awaited}
		if row := v.changing(c, a.Project, upstream); row != nil {
			cause.Names = reads(a.Project, upstream.ID, row.Changing)
		}
		return cause
	}
	return Cause{}
}

func (v *view) remark(c Command, a Attempt) (Phase, Cause) {
	switch {
	case a.Previewed:
		return Preview, v.previewCause(c, a)
	case len(a.Scope.Targets) > 0:
		return Planned, Cause{Kind: Targeted, Names: a.Scope.Targets}
	case len(a.Scope.Replace) > 0:
		return Planned, Cause{Kind: Replacing, Names: a.Scope.Replace}
	}
	return Planned, Cause{}
}

// caution adds what keeps a bare apply from creating a project that nobody asked for, and what a reviewer must know.
func (s State) caution(c Command, a Attempt, result *Result) {
	p := a.Project
	throughSharedFiles := a.Member.Basis == Affected && p.SharedOnly
	reachedThroughOthers := a.Member.Basis == Joined || throughSharedFiles
	switch {
	case p.Change == projects.Removed:
		result.ByName = true
	case a.EmptyState && p.FormerState != "":
		result.ByName, result.Cause = true, Cause{Kind: NewLocation, Text: string(p.FormerState)}
	case a.EmptyState && reachedThroughOthers:
		result.ByName = true
		if result.Plan != nil {
			result.Cause = Cause{Kind: NeverDeployed}
		}
	}
	// What an apply from this pull request has put there is no stranger's state.
	appliedHere := slices.ContainsFunc(a.Member.IDs(), func(id ID) bool { return s.Project(id).Started != nil })
	if p.Change == projects.Added && !a.EmptyState && !appliedHere {
		result.Alerts = append(result.Alerts, Cause{Kind: Occupied})
	}
	if c.Disposable && a.Fleeting {
		result.Alerts = append(result.Alerts, Cause{Kind: FleetingState})
	}
	for _, mock := range a.Mocks {
		if mock.Kind == ChosenMock {
			result.Alerts = append(result.Alerts, mock)
		}
	}
}

// Cleared reports whether a project that was dealt out only because placeholders might hide its change shows none with the real variables.
func (c Command) Cleared(action Action) bool {
	p := action.Project
	unaffected := p.Change == projects.None && p.Problem == nil
	return c.Dealt && action.Row.Basis == Unsure && unaffected && action.Row.Cause.Kind == ""
}

// Overtaken reports whether a later command, or a skip, has made the plan of a project pointless.
func (s State) Overtaken(c Command, id ID) bool {
	_, writes, err := s.Step(Concluded{Command: c, Member: Member{ID: id}, Leased: true})
	return err == nil && len(writes) == 0
}
