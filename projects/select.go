package projects

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/furrow-ci/furrow/internal/tree"
	"github.com/furrow-ci/furrow/projects/config"
)

// Pick returns the projects of from that the selector picks. Each of its values must match one of them.
func (s Selector) Pick(from []*Project) ([]*Project, error) {
	picked := slices.Clone(from)
	for _, field := range []selectorField{
		{"-p", s.Names, namedAmong(from), func(p *Project) string { return p.Name }},
		{"-d", s.Dirs, (*Project).below, func(p *Project) string { return config.ShortDir(p.Dir) }},
		exactField("-w", s.Workspaces, func(p *Project) string { return p.Workspace }),
		exactField("-e", s.Environments, func(p *Project) string { return p.Settings.Environment }),
	} {
		if len(field.values) == 0 {
			continue
		}
		if err := field.check(from); err != nil {
			return nil, err
		}
		picked = slices.DeleteFunc(picked, func(p *Project) bool {
			return !slices.ContainsFunc(field.values, func(value string) bool { return field.matches(p, value) })
		})
	}
	if len(picked) == 0 && !s.Empty() {
		return nil, errors.New("no project matches all of the selectors: -p, -d, -w and -e narrow each other")
	}
	return picked, nil
}

type selectorField struct {
	flag    string
	values  []string
	matches func(*Project, string) bool
	label   func(*Project) string
}

func exactField(flag string, values []string, label func(*Project) string) selectorField {
	return selectorField{flag, values, func(p *Project, value string) bool { return composed(label(p)) == composed(value) }, label}
}

// composed gives an accented letter one spelling, since macOS and keyboards differ on that.
func composed(text string) string { return norm.NFC.String(text) }

func (f selectorField) check(from []*Project) error {
	for _, value := range f.values {
		if slices.ContainsFunc(from, func(p *Project) bool { return f.matches(p, value) }) {
			continue
		}
		var labels []string
		for _, p := range from {
			labels = append(labels, f.label(p))
		}
		if nearest := config.Nearest(value, labels); nearest != "" {
			return fmt.Errorf("%s %q matches no project: the nearest is %s", f.flag, value, nearest)
		}
		return fmt.Errorf("%s %q matches no project: there is none", f.flag, value)
	}
	return nil
}

// namedAmong lets a project's exact name select it alone, so that no command reaches further than the one that was suggested.
func namedAmong(all []*Project) func(*Project, string) bool {
	exact := map[string]bool{}
	for _, p := range all {
		exact[composed(p.Name)] = true
	}
	return func(p *Project, pattern string) bool {
		pattern = composed(pattern)
		// A shell completes a folder as ./envs/dev/.
		if !exact[pattern] && pattern != "" {
			pattern = path.Clean(pattern)
		}
		if exact[pattern] {
			return composed(p.Name) == pattern
		}
		return p.named(pattern)
	}
}

// named tries the name with and without its workspace and its match of each. A name may itself hold characters that a glob gives a meaning.
func (p *Project) named(pattern string) bool {
	bare := strings.TrimSuffix(p.Name, ":"+p.Workspace)
	shortest := strings.TrimSuffix(bare, ":"+p.Each)
	return slices.ContainsFunc([]string{p.Name, bare, shortest, bare + ":" + p.Workspace}, func(name string) bool {
		name = composed(name)
		matched, _ := doublestar.Match(pattern, name) // A malformed glob matches nothing.
		return matched || name == pattern
	})
}

func (p *Project) below(dir string) bool {
	wanted, own := composed(path.Clean(dir)), composed(p.Dir)
	return dir != "" && (tree.Within(wanted, own) || tree.Within(wanted, config.ShortDir(own)))
}
