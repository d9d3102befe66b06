package store_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/pull/store"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/lockstore"
)

var update = flag.Bool("update", false, "write testdata/format2.jsonl again, after a field was added")

var (
	someID   = pull.ID{Dir: "dir", Workspace: "workspace", Backend: "backend"}
	someTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// filled has a value in every field that its type has or will have.
func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), "")
	return value
}

func fill(v reflect.Value, name string) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(someTime))
		return
	case []byte:
		v.SetBytes([]byte(`"shape"`))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(strings.ToLower(name))
	case reflect.Int:
		v.SetInt(1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, "key")
		fill(element, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name)
		}
	}
}

// line is one item of a fixture.
type line struct {
	Shelf, Name string
	Record      json.RawMessage
}

// The fixture has every field of format 2. Fields may be added to it and never changed: users' tables hold records like it.
func TestFormat2(t *testing.T) {
	ctx, written := t.Context(), newTable()
	records, deployments := open(written), store.Deployments{Table: written}
	project := filled[pull.Project]()
	project.Plans.Expected = []string{"first", "later"}
	project.Code.Expected = []string{"first"}
	writes := []pull.Write{filled[pull.Head](), filled[pull.Roster](), filled[pull.Published](), project}
	expect.NoError(t, records.Put(ctx, writes...))
	expect.NoError(t, deployments.Update(ctx, someID, func(pull.Deployment) pull.Deployment { return filled[pull.Deployment]() }))
	expect.NoError(t, deployments.Log(ctx, filled[pull.Entry]()))
	expect.NoError(t, records.SaveRun(ctx, filled[pull.Run]()))
	expect.NoError(t, records.SaveJobResult(ctx, "name", filled[pull.JobResult]()))

	var text bytes.Buffer
	for _, group := range []string{"1", "deployed", "history"} {
		all, err := written.ReadAll(ctx, written.At(group, ""))
		expect.NoError(t, err)
		for _, record := range all {
			expect.NoError(t, json.NewEncoder(&text).Encode(line{group, record.Name, record.JSON}))
		}
	}
	const fixture = "testdata/format2.jsonl"
	if *update {
		expect.NoError(t, os.WriteFile(fixture, text.Bytes(), 0o644))
	}
	stored, err := os.ReadFile(fixture)
	expect.NoError(t, err)
	expect.Equal(t, text.String(), string(stored))

	state, err := open(written).Load(ctx)
	expect.NoError(t, err)
	expect.Equal(t, []pull.Write{state.Head, state.Roster, state.Published, state.Project(someID)}, writes)
	deployed, err := deployments.Get(ctx, someID)
	expect.NoError(t, err)
	expect.Equal(t, deployed, filled[pull.Deployment]())
	history, err := deployments.History(ctx)
	expect.NoError(t, err)
	expect.Equal(t, history, []pull.Entry{filled[pull.Entry]()})
}

// The fixture is format 2 as it was first released, and never changes.
func TestFormat2OpensWholeWithoutItsLaterFields(t *testing.T) {
	ctx, stored, again := t.Context(), newTable(), newTable()
	fixture, err := os.ReadFile("testdata/format2-first.jsonl")
	expect.NoError(t, err)
	var lines []line
	for text := range bytes.Lines(fixture) {
		var item line
		expect.NoError(t, json.Unmarshal(text, &item))
		expect.NoError(t, stored.Write(ctx, lockstore.Record{Address: stored.At(item.Shelf, item.Name), Format: 2, JSON: item.Record}))
		lines = append(lines, item)
	}
	state, err := open(stored).Load(ctx)
	expect.NoError(t, err)
	expect.NoError(t, open(again).Put(ctx, state.Head, state.Roster, state.Published, state.Project(someID)))
	deployed, err := store.Deployments{Table: stored}.Get(ctx, someID)
	expect.NoError(t, err)
	expect.NoError(t, store.Deployments{Table: again}.Update(ctx, someID, func(pull.Deployment) pull.Deployment { return deployed }))
	history, err := store.Deployments{Table: stored}.History(ctx)
	expect.NoError(t, err)
	expect.NoError(t, store.Deployments{Table: again}.Log(ctx, history[0]))
	run, err := open(stored).Run(ctx, "name")
	expect.NoError(t, err)
	expect.NoError(t, open(again).SaveRun(ctx, run))
	results, err := open(stored).JobResults(ctx, "name")
	expect.NoError(t, err)
	expect.NoError(t, open(again).SaveJobResult(ctx, "name", results[0]))
	for _, item := range lines {
		record, err := again.Read(ctx, again.At(item.Shelf, item.Name))
		expect.NoError(t, err)
		expect.Equal(t, string(record.JSON), string(item.Record))
	}
}

func format1(t *testing.T, kind string) []byte {
	data, err := os.ReadFile("testdata/format1-" + kind + ".json")
	expect.NoError(t, err)
	return bytes.TrimSpace(data)
}

// format1Table has the fixtures, which hold every field of format 1 and never change.
func format1Table(t *testing.T) *lockstore.Table {
	table := newTable()
	for kind, name := range map[string]string{
		"ledger": "ledger#", "result": "result#" + lockstore.Key(someID).String(), "batch": "batch#run", "receipt": "receipt#run#1",
	} {
		expect.NoError(t, table.Write(t.Context(), lockstore.Record{Address: table.At("1", name), Format: 1, JSON: format1(t, kind)}))
	}
	return table
}

// format1Row is what the fixtures' outcome opens as.
func format1Row() pull.Row {
	detail := filled[pull.Detail]()
	detail.AllReasons = []string{"reasons"}
	detail.Needs, detail.FailedChecks, detail.Reviewed = nil, nil, "" // Format 1 has none of these.
	return pull.Row{
		Member: pull.Member{ID: someID, Name: "name", Change: "change", Reasons: []string{"reasons"}},
		Result: pull.Result{
			Phase: "status", ByName: true, Detail: detail,
			Cause:  pull.Cause{Kind: pull.Quoted, Text: "message", Holder: new(filled[pull.Holder]())},
			Alerts: []pull.Cause{{Kind: pull.Quoted, Text: "alerts"}},
		},
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	ctx, records, row := t.Context(), open(format1Table(t)), format1Row()

	run, err := records.Run(ctx, "run")
	expect.NoError(t, err)
	expect.Equal(t, run.Decided, []pull.Row{row})
	task := pull.Task{ID: someID, Name: "name", Choice: pull.Choice{Plan: "plan"}}
	expect.Equal(t, run.Jobs, []pull.Job{{Environment: "environment", Stacks: []string{"stacks"}, Tasks: []pull.Task{task}}})
	all := filled[pull.Command]()
	expect.Equal(t, run.Command, pull.Command{
		Request:  pull.Request{Verb: "verb", Selector: all.Selector, Scope: all.Scope, Destroy: true},
		Revision: all.Revision, Number: 1, Run: "id", BaseCommit: "basecommit", Asked: true, First: true, Written: someTime,
	})

	results, err := records.JobResults(ctx, "run")
	expect.NoError(t, err)
	expect.Equal(t, results, []pull.JobResult{{Run: "batch", Job: 1, Replies: []pull.Row{row}, Error: "error"}})

	last, err := store.DecodeLastPlan(format1(t, "last"))
	expect.NoError(t, err)
	expect.Equal(t, last, row)

	state, err := records.Load(ctx)
	expect.NoError(t, err)
	expect.Equal(t, state.Head, pull.Head{Revision: all.Revision, Salt: "salt", Pushes: 1, Commands: 2})
	expect.Equal(t, state.Published.Times, map[string]time.Time{"key": someTime})
	expect.Equal(t, state.Problems(), []string{"problems", "disputes"})
	member := row.Member
	member.Basis, member.Former, member.Environment, member.Order, member.Stacks = "basis", &someID, "environment", 1, []string{"stacks"}
	expect.Equal(t, state.Roster.Members, []pull.Member{member})

	project, want := state.Project(someID), row.Result
	want.Revision, want.Command, want.Run = all.Revision, 1, "batch"
	want.State, want.EmptyState, want.Changing = "state", true, []string{"changing"}
	want.Plan = &pull.Plan{ID: "id", Fingerprint: project.Result.Plan.Fingerprint, Scope: all.Scope, Saved: new(filled[pull.SavedPlan]()), Format1: true}
	expect.Equal(t, project.Result, want)
	expect.Equal(t, project.Started, &pull.Start{Command: 1, Head: "head", BaseCommit: "basecommit", State: "state", Unrecorded: true})
	fingerprint, err := json.Marshal(want.Plan.Fingerprint)
	expect.NoError(t, err)
	expect.Equal(t, bytes.Contains(format1(t, "result"), fingerprint), true)
}

func TestTheFirstWriteMigratesFormat1(t *testing.T) {
	ctx, table := t.Context(), format1Table(t)
	before, err := open(table).Load(ctx)
	expect.NoError(t, err)
	expect.NoError(t, open(table).Record(ctx, pull.Commanded{Revision: before.Head.Revision}))

	head, err := table.Read(ctx, table.At("1", "ledger#"))
	expect.NoError(t, err)
	expect.Equal(t, head.Format, lockstore.RecordFormat)
	after, err := open(table).Load(ctx)
	expect.NoError(t, err)
	before.Head.Commands++
	expect.Equal(t, after.Head, before.Head)
	expect.Equal(t, after.Roster, before.Roster)
	expect.Equal(t, after.Published, before.Published)
	expect.Equal(t, after.Projects(), before.Projects())
}

func TestFiveThousandMembersFitOneItem(t *testing.T) {
	var roster pull.Roster
	for i := range 5000 {
		name := fmt.Sprintf("live/account-%d/.terragrunt-stack/service-%d", i%50, i)
		roster.Members = append(roster.Members, pull.Member{
			ID: pull.ID{Dir: name, Workspace: "default"}, Name: name, Change: "modified", Basis: pull.Affected, Environment: "production",
			Reasons: []string{"modules/service/main.tf, through units/service"}, Stacks: []string{fmt.Sprint("live/account-", i%50)},
			TreeInputs: fmt.Sprintf("%016x", uint64(i)*0x9e3779b97f4a7c15), Due: 1,
		})
	}
	table := newTable()
	expect.NoError(t, open(table).Put(t.Context(), roster))
	state, err := open(table).Load(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, len(state.Roster.Members), 5000)
}

func TestAMigrationThatBrokeOffLosesNothing(t *testing.T) {
	ctx, table := t.Context(), format1Table(t)
	before, err := open(table).Load(ctx)
	expect.NoError(t, err)
	expect.NoError(t, open(table).Record(ctx, pull.Ended{}))
	head, err := table.Read(ctx, table.At("1", "ledger#"))
	expect.NoError(t, err)
	head.Format, head.JSON = 1, format1(t, "ledger")
	expect.NoError(t, table.Write(ctx, head))

	after, err := open(table).Load(ctx)
	expect.NoError(t, err)
	expect.Equal(t, after.Projects(), before.Projects())
}

func TestJobsThatStartTogetherAgreeOnTheMigration(t *testing.T) {
	table := format1Table(t)
	var jobs errgroup.Group
	for range 8 {
		jobs.Go(func() error {
			_, err := open(table).Refresh(t.Context(), someID)
			return err
		})
	}
	expect.NoError(t, jobs.Wait())
	before, err := open(format1Table(t)).Load(t.Context())
	expect.NoError(t, err)
	after, err := open(table).Load(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, after.Projects(), before.Projects())
	expect.Equal(t, after.Roster, before.Roster)
}
