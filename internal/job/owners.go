package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/furrow-ci/furrow/internal/owners"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/tgstacks"
)

// ownFiles stand for a project's folder, since rules match files.
func ownFiles(member pull.Member, dir string) []string {
	switch {
	case member.Stack != "":
		return []string{path.Join(member.Stack, tgstacks.StackFile), path.Join(dir, "terragrunt.hcl")}
	case member.Unit:
		return []string{path.Join(dir, "terragrunt.hcl")}
	}
	return []string{path.Join(dir, "main.tf")}
}

// owners reads the owners of the rows' folders from the default branch.
func (g gatekeeper) owners(ctx context.Context, rows []pull.Row) (map[string][]pull.Owners, error) {
	for _, name := range g.CI.OwnersFiles {
		text, err := g.Repo.ReadFile(ctx, g.trust.commit, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		file, found := owners.Parse(text, g.CI.OwnersSyntax), map[string][]pull.Owners{}
		for _, row := range rows {
			for _, id := range row.IDs() {
				found[id.Dir], err = file.Of(ownFiles(row.Member, id.Dir)...)
				if err != nil {
					return nil, fmt.Errorf("%s on `%s` cannot be read, so fix it there first: %w", name, g.trust.branch, err)
				}
			}
		}
		return found, nil
	}
	return nil, fmt.Errorf("`policy.codeowners` is set, and `%s` has no CODEOWNERS file: add one there, or turn the setting off", g.trust.branch)
}
