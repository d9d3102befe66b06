package store

import (
	"context"
	"slices"
	"time"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/plan"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/projects"
)

// keepHistory covers a yearly audit.
const keepHistory = 400 * 24 * time.Hour

// Deployments are the records of what is deployed, and of each apply. They belong to no pull request.
type Deployments struct{ Table *lockstore.Table }

type deployment struct {
	pull.ID
	Name          string `json:"name"`
	Inputs        string `json:"inputs,omitempty"`
	DigestVersion int    `json:"digest_version,omitempty"`
	origin
	State        projects.State `json:"state,omitempty"`
	Destroyed    bool           `json:"destroyed,omitempty"`
	Unapplied    []int          `json:"unapplied,omitempty"`
	MergedAt     time.Time      `json:"merged_at,omitzero"`
	MergedInputs string         `json:"merged_inputs,omitempty"`
	Lease        string         `json:"lease,omitempty"`
	LeaseEnded   time.Time      `json:"lease_ended,omitzero"`
	Over         string         `json:"over,omitempty"`
	Uses         []string       `json:"uses,omitempty"`
}

type origin struct {
	Commit    string       `json:"commit,omitempty"`
	Pull      int          `json:"pull,omitempty"`
	PullState ci.PullState `json:"pull_state,omitempty"`
	Applier   string       `json:"applier,omitempty"`
	Approvers []string     `json:"approvers,omitempty"`
	At        time.Time    `json:"at,omitzero"`
}

type entry struct {
	pull.ID
	Name string `json:"name"`
	origin
	Job     string      `json:"job,omitempty"`
	Changes plan.Counts `json:"changes"`
	Phase   pull.Phase  `json:"phase"`
}

func deployment2(d pull.Deployment) deployment {
	return deployment{
		ID: d.ID, Name: d.Name, Inputs: d.Inputs, DigestVersion: d.DigestVersion, origin: origin(d.Origin),
		State: d.State, Destroyed: d.Destroyed, Lease: d.Lease, LeaseEnded: d.LeaseEnded, Over: d.Over, Uses: d.Uses,
		Unapplied: d.Unapplied.Pulls, MergedAt: d.Unapplied.At, MergedInputs: d.Unapplied.Inputs,
	}
}

func openDeployment(record lockstore.Record) (pull.Deployment, error) {
	d, err := unmarshal[deployment](record)
	return pull.Deployment{
		ID: d.ID, Name: d.Name, Inputs: d.Inputs, DigestVersion: d.DigestVersion, Origin: pull.Origin(d.origin),
		State: d.State, Destroyed: d.Destroyed, Lease: d.Lease, LeaseEnded: d.LeaseEnded, Over: d.Over, Uses: d.Uses,
		Unapplied: pull.Unapplied{Pulls: d.Unapplied, At: d.MergedAt, Inputs: d.MergedInputs},
	}, err
}

func (d Deployments) at(id pull.ID) lockstore.Address {
	return d.Table.At("deployed", lockstore.Key(id).String())
}

// Get returns the zero value for a project that has no record.
func (d Deployments) Get(ctx context.Context, id pull.ID) (pull.Deployment, error) {
	record, err := d.Table.Read(ctx, d.at(id))
	if err != nil {
		return pull.Deployment{}, err
	}
	return openDeployment(record)
}

// All returns every record.
func (d Deployments) All(ctx context.Context) ([]pull.Deployment, error) { return d.list(ctx, "") }

// InFolder returns the records of a project's folder and workspace, whatever their backend_config.
func (d Deployments) InFolder(ctx context.Context, id pull.ID) ([]pull.Deployment, error) {
	id.Backend = ""
	return d.list(ctx, lockstore.Key(id).String())
}

func (d Deployments) list(ctx context.Context, prefix string) ([]pull.Deployment, error) {
	records, err := d.Table.ReadAll(ctx, d.Table.At("deployed", prefix))
	if err != nil {
		return nil, err
	}
	all := make([]pull.Deployment, len(records))
	for i, record := range records {
		all[i], err = openDeployment(record)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Update changes a record atomically. One with no name is deleted.
func (d Deployments) Update(ctx context.Context, id pull.ID, change func(pull.Deployment) pull.Deployment) error {
	return d.Table.Update(ctx, d.at(id), func(record *lockstore.Record) error {
		before, err := openDeployment(*record)
		if err != nil {
			return err
		}
		after := change(before)
		if after.Name == "" {
			record.JSON = nil
			return nil
		}
		return marshal(record, deployment2(after))
	})
}

// Forget deletes a record.
func (d Deployments) Forget(ctx context.Context, id pull.ID) error {
	return remove(ctx, d.Table, d.at(id))
}

// Ended is for lockstore.Table. It reports whether the apply under a lease recorded its end.
func (d Deployments) Ended(ctx context.Context, key lockstore.Key, apply lockstore.Run) (bool, error) {
	ended := func(record pull.Deployment) bool { return record.Lease == apply.Token && !record.LeaseEnded.IsZero() }
	own, err := d.Get(ctx, pull.ID(key))
	switch {
	case err != nil || ended(own):
		return err == nil, err
	case own.Lease != apply.Token:
		// A project that moved holds its former key too, and has its record under the new one.
		all, err := d.All(ctx)
		return slices.ContainsFunc(all, ended), err
	case apply.Pull == 0:
		return false, nil
	}
	// The write of that record may be the one that failed.
	project, _, err := Open(d.Table, apply.Pull, Effects{}).project(ctx, pull.ID(key))
	return project.Result.Ends(apply.Token), err
}

// Log writes an apply into its project's history. The same apply has one entry, however often it is logged.
func (d Deployments) Log(ctx context.Context, e pull.Entry) error {
	at := d.Table.At("history", lockstore.Key(e.ID).String()+"#"+e.At.UTC().Format("2006-01-02T15:04:05.000000000Z"))
	return replace(ctx, d.Table, at, entry{e.ID, e.Name, origin(e.Origin), e.Job, e.Changes, e.Phase}, keepHistory)
}

// History returns the applies of all projects.
func (d Deployments) History(ctx context.Context) ([]pull.Entry, error) {
	records, err := d.Table.ReadAll(ctx, d.Table.At("history", ""))
	if err != nil {
		return nil, err
	}
	var entries []pull.Entry
	for _, record := range records {
		e, err := unmarshal[entry](record)
		if err != nil {
			return nil, err
		}
		entries = append(entries, pull.Entry{ID: e.ID, Name: e.Name, Origin: pull.Origin(e.origin), Job: e.Job, Changes: e.Changes, Phase: e.Phase})
	}
	return entries, nil
}
