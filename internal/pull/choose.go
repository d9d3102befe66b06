package pull

import (
	"errors"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/projects"
)

// ToPlan returns the projects that a plan covers. It leaves skipped ones alone unless they are selected.
func (s State) ToPlan(request Request, survey Survey) (chosen []*projects.Project, beyond bool, err error) {
	v, graph := s.view(), survey.Graph
	var members []*projects.Project
	for _, p := range graph.Order {
		row := v.row(p.ID)
		if row == nil {
			continue
		}
		// A reader is planned when its upstream's new plan still changes what it reads.
		_, listed := s.members[p.ID]
		inBarePlan := listed && row.Phase != Skipped
		if inBarePlan || !request.Selector.Empty() {
			members = append(members, p)
		}
	}
	return request.Among(members, graph.Order, slices.Concat(survey.Problems, survey.Unreached))
}

// Among narrows some projects by the selector. One that names none of them, but others, means those, and then beyond is true.
// trouble may say why a project is missing.
func (r Request) Among(some, all []*projects.Project, trouble []string) (chosen []*projects.Project, beyond bool, err error) {
	chosen, err = r.Selector.Pick(some)
	if err == nil {
		return chosen, false, nil
	}
	chosen, err = r.Selector.Pick(all)
	if err != nil {
		return nil, false, Mistake{errors.New(strings.Join(append([]string{err.Error()}, trouble...), "\n"))}
	}
	return chosen, true, nil
}

// Unplanned returns the projects that a merge has left with no result.
func (s State) Unplanned(g *Graph) (unplanned []*projects.Project) {
	for _, row := range s.Rows() {
		if p := g.Project(row.ID); p != nil && row.Phase == Unplanned {
			unplanned = append(unplanned, p)
		}
	}
	return unplanned
}

// ToClaim returns the rows that a plan claims. What may not be affected at all is not claimed before its own job has said.
func (s State) ToClaim(c Command, g *Graph) []Row {
	return slices.DeleteFunc(s.Rows(), func(row Row) bool {
		unsure := c.Dealing && row.Basis == Unsure
		return !c.chose(row.ID) || unsure || g.Project(row.ID) == nil
	})
}

// Needs reports whether a pull request that blocks this one has work left on the project too.
// Taking it would leave each with half, so the rival goes first, unless this one has begun there.
func (s State) Needs(rival State, id ID) bool {
	row, inRun := rival.Row(id)
	return inRun && !row.Phase.Finished() && s.Project(id).Started == nil
}

// Covered returns the unfinished rows that an apply is for.
func (s State) Covered(c Command, g *Graph) []Row {
	return slices.DeleteFunc(Unfinished(s.Rows()), func(row Row) bool {
		p := g.Project(row.ID)
		return p == nil || !c.covers(row, p)
	})
}

// LeftOut returns the unfinished rows that an apply leaves alone because they have to be asked for.
func (r Request) LeftOut(rows []Row) []Row {
	return slices.DeleteFunc(Unfinished(rows), func(row Row) bool { return !r.LeavesOut(row) })
}

// Tasks returns the unfinished rows that were dealt to this job of an apply.
func (s State) Tasks(c Command) []Row {
	return slices.DeleteFunc(Unfinished(s.Rows()), func(row Row) bool { return !c.chose(row.ID) })
}
