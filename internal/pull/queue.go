package pull

import "github.com/furrow-ci/furrow/projects"

// Proven reports whether a merge queue's commit needs no plan of a project: the pull request has finished it for these inputs, or they run already.
func (s State) Proven(now Situation, survey Survey, p *projects.Project, inputs string, deployed Deployment) bool {
	runsAlready := p.Change != projects.Removed && deployed.Standing(true, inputs) == Current && survey.Hooked[p.ID] == ""
	return runsAlready || s.finishedFor(now, survey, p.ID, inputs, deployed)
}

// finishedFor reports whether the pull request has finished a project for these very inputs, or will by merging.
// An apply from elsewhere since then may have undone that.
func (s State) finishedFor(now Situation, survey Survey, id ID, inputs string, deployed Deployment) bool {
	row, inRun := s.Row(id)
	if !inRun || s.Head.Revision != now.Revision() {
		return false
	}
	mergeApplies := now.AppliesOnMerge() && (row.Plan != nil || row.Phase == Waiting)
	stillFinished := row.Phase.Finished() && row.Deployed == deployed.Lease
	sameInputs := inputs != "" && row.Inputs == inputs
	planned := s.Project(id).Member
	sameSketch := survey.Sketches[id] != "" && planned.Sketch == shortened(survey.Sketches[id])
	if (sameInputs || sameSketch) && planned.Hooked == s.hooked(survey, id) {
		return row.Phase == Skipped || stillFinished || mergeApplies
	}
	return row.Phase == Skipped
}
