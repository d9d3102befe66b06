package lockstore

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// alias leads from a name that only a clone computes to the one that CI uses.
type alias struct {
	Format     int    `json:"format"`
	Repository string `json:"repository"`
}

func aliasAddress(name string) Address { return Address{Partition: name + "#alias", Name: "alias"} }

// readAlias returns "" when there is no item.
func readAlias(item Item) (string, error) {
	if item.Revision == "" {
		return "", nil
	}
	format, err := formatOf(item)
	if err != nil {
		return "", err
	}
	if format > firstFormat {
		return "", fmt.Errorf("the lock table's item %q was written by a newer furrow: upgrade furrow", item.Partition)
	}
	var stored alias
	if json.Unmarshal(item.Data, &stored) != nil || stored.Repository == "" {
		return "", damaged(item)
	}
	return stored.Repository, nil
}

// Alias makes name lead to this repository, with no write if it does already.
// The repository's own name needs no item, and loses one that is left from before its forge moved.
func (t *Table) Alias(ctx context.Context, name string) error {
	return t.rewrite(ctx, aliasAddress(name), time.Time{}, func(item Item) ([]byte, error) {
		if _, err := readAlias(item); err != nil || name == t.Repository {
			return nil, err
		}
		return json.Marshal(alias{Format: firstFormat, Repository: t.Repository})
	})
}

// Follow changes Repository to the one that it is an alias of, if any.
func (t *Table) Follow(ctx context.Context) error {
	item, err := t.Store.Get(ctx, aliasAddress(t.Repository))
	if err != nil {
		return err
	}
	target, err := readAlias(item)
	if target != "" {
		t.Repository = target
	}
	return err
}
