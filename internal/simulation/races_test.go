package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/furrow-ci/furrow/internal/testrig/expect"
)

var huntRaces = flag.Bool("races", false, "build furrow with each known race in turn, and have the histories find it")

// edit replaces text in a file of this module.
type edit struct{ file, old, new string }

// races are faults that the rules prevent, each with the promise that breaks without its rule.
var races = []struct {
	name, broken string
	edits        []edit
}{
	{"a skip is confirmed during its apply", "confirms a skip|is green while job", []edit{
		{"internal/pull/transitions.go", "return nil, ErrApplying", "break"},
	}},
	{"an apply overwrites a pull request that stays green", "is green while .* has work left", []edit{
		{"internal/job/driver.go", "By: d.owner().String()}); err != nil {", "By: d.owner().String()}); false {"},
	}},
	{"a plan finds changes, cannot post them and stays green", "is green while .* has work left", []edit{
		{"internal/pull/enrol.go", "c.Number)\n\t}\n\treturn retracting(c.Revision, roster), nil", "c.Number)\n\t}\n\treturn []Write{roster}, nil"},
		{"internal/pull/transitions.go", "writes = retracting(after.Result.Revision, after)", ""},
	}},
	{"a pull request overlaps its own apply that was cut off", "both work on the state", []edit{
		{"lockstore/lock.go", "\tcase l.Interrupted != nil:\n", "\tcase l.Interrupted != nil && !l.Interrupted.is(request.Owner):\n"},
	}},
	{"an apply that recorded its end leaves a block", "only force clears", []edit{
		{"lockstore/table.go", "if ended {", "if ended && false {"},
	}},
}

// overlay writes the edited files, and returns the file for the go command's -overlay.
func overlay(t *testing.T, edits []edit) string {
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range edits {
		source, err := filepath.Abs(filepath.Join("../..", e.file))
		expect.NoError(t, err)
		text, err := os.ReadFile(source)
		expect.NoError(t, err)
		if count := strings.Count(string(text), e.old); count != 1 {
			t.Fatalf("%s has %q %d times: bring the race up to date", e.file, e.old, count)
		}
		replace[source] = filepath.Join(dir, filepath.Base(source))
		expect.NoError(t, os.WriteFile(replace[source], []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600))
	}
	list, err := json.Marshal(struct{ Replace map[string]string }{replace})
	expect.NoError(t, err)
	name := filepath.Join(dir, "overlay.json")
	expect.NoError(t, os.WriteFile(name, list, 0o600))
	return name
}

// Without -races it only checks that each race can still be put back.
func TestKnownRacesAreFound(t *testing.T) {
	for _, race := range races {
		t.Run(race.name, func(t *testing.T) {
			file := overlay(t, race.edits)
			if !*huntRaces {
				return
			}
			output, _ := exec.Command("go", "test", "-overlay", file, "-vet=off", "-run", "TestHistories", ".").CombinedOutput() // It has to fail.
			found := regexp.MustCompile(`seed \d+: .*(` + race.broken + `).*`).Find(output)
			if found == nil {
				t.Fatalf("the histories did not find it:\n%.3000s", output)
			}
			t.Log(string(found))
		})
	}
}
