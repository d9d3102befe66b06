package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/furrow-ci/furrow/internal/engine"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/report"
	"github.com/furrow-ci/furrow/projects"
)

func (l *Laptop) deployments(ctx context.Context) (store.Deployments, error) {
	settings, err := l.Config()
	if err != nil {
		return store.Deployments{}, err
	}
	table, err := l.Shared(ctx, settings.Locks)
	if err == nil && table == nil {
		err = errors.New("what is deployed is recorded in the lock table, and none is named: set `locks.table` in furrow.yml, or FURROW_LOCK_TABLE")
	}
	return store.Deployments{Table: table}, err
}

// Status compares the working tree with what is deployed. It runs no plan. problems are what kept projects from being found.
func (l *Laptop) Status(ctx context.Context, selector projects.Selector) (all []report.Deployed, problems []string, err error) {
	deployments, err := l.deployments(ctx)
	if err != nil {
		return nil, nil, err
	}
	records, err := deployments.All(ctx)
	if err != nil {
		return nil, nil, err
	}
	tree, err := l.Detect(ctx, engine.Detection{})
	if err != nil {
		return nil, nil, err
	}
	defer tree.Close()
	tree.Everything()
	survey := tree.Survey()
	byID := map[pull.ID]pull.Deployment{}
	known := slices.Clone(survey.Graph.Order)
	for _, record := range records {
		byID[record.ID] = record
		if survey.Graph.Project(record.ID) == nil {
			known = append(known, stub(record.ID, record.Name))
		}
	}
	chosen, err := selector.Pick(known)
	for _, p := range chosen {
		record := byID[p.ID]
		if standing := survey.Standing(p.ID, record, tree.Inputs); standing != "" {
			record.ID, record.Name = p.ID, l.Masker.Mask(p.Name)
			all = append(all, report.Deployed{Deployment: record, Standing: standing})
		}
	}
	slices.SortFunc(all, func(a, b report.Deployed) int { return cmp.Compare(a.Name, b.Name) })
	return all, survey.Problems, err
}

func stub(id pull.ID, name string) *projects.Project { return &projects.Project{ID: id, Name: name} }

// pick applies a selector to recorded projects, which the working tree need not have any more.
func (l *Laptop) pick(ctx context.Context, names map[pull.ID]string, selector projects.Selector) (map[pull.ID]bool, error) {
	environments := map[pull.ID]string{}
	if len(selector.Environments) > 0 {
		set, err := l.Discover(ctx, projects.Options{})
		if err != nil {
			return nil, err
		}
		defer set.Close()
		for _, p := range set.Projects {
			environments[p.ID] = p.Settings.Environment
		}
	}
	var known []*projects.Project
	for id, name := range names {
		p := stub(id, name)
		p.Settings.Environment = environments[id]
		known = append(known, p)
	}
	chosen, err := selector.Pick(known)
	if err != nil {
		return nil, fmt.Errorf("among the projects that have a record, %w", err)
	}
	picked := map[pull.ID]bool{}
	for _, p := range chosen {
		picked[p.ID] = true
	}
	return picked, nil
}

// History returns the recorded applies of the selected projects, newest first.
func (l *Laptop) History(ctx context.Context, selector projects.Selector) ([]pull.Entry, error) {
	deployments, err := l.deployments(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := deployments.History(ctx)
	if err != nil {
		return nil, err
	}
	names := map[pull.ID]string{}
	for _, entry := range entries {
		names[entry.ID] = entry.Name
	}
	picked, err := l.pick(ctx, names, selector)
	entries = slices.DeleteFunc(entries, func(entry pull.Entry) bool { return !picked[entry.ID] })
	slices.SortStableFunc(entries, func(a, b pull.Entry) int { return b.At.Compare(a.At) })
	return entries, err
}

// Forget drops the records of the selected projects, and returns their names. It touches no state, and leaves the history.
func (l *Laptop) Forget(ctx context.Context, selector projects.Selector) (forgotten []string, err error) {
	if selector.Empty() {
		return nil, errors.New("say which project to forget: -p NAME or -d DIR")
	}
	deployments, err := l.deployments(ctx)
	if err != nil {
		return nil, err
	}
	records, err := deployments.All(ctx)
	if err != nil {
		return nil, err
	}
	names := map[pull.ID]string{}
	for _, record := range records {
		names[record.ID] = record.Name
	}
	picked, err := l.pick(ctx, names, selector)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if !picked[record.ID] {
			continue
		}
		if err := deployments.Forget(ctx, record.ID); err != nil {
			return forgotten, err
		}
		forgotten = append(forgotten, record.Name)
	}
	return forgotten, nil
}
