package lockstore_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/lockstore/file"
)

// add appends text to a record that holds a list.
func add(table *lockstore.Table, group, name, text string) error {
	return table.Update(context.Background(), table.At(group, name), func(record *lockstore.Record) (err error) {
		var list []string
		if record.JSON != nil {
			if err := json.Unmarshal(record.JSON, &list); err != nil {
				return err
			}
		}
		record.Format = lockstore.RecordFormat
		record.JSON, err = json.Marshal(append(list, text))
		return err
	})
}

func (s scene) records(group, prefix string) (documents string) {
	s.t.Helper()
	all, err := s.ReadAll(s.t.Context(), s.At(group, prefix))
	expect.NoError(s.t, err)
	for _, record := range all {
		documents += string(record.JSON)
	}
	return documents
}

func (s scene) plant(partition, name, data string) {
	s.t.Helper()
	at := lockstore.Address{Partition: partition, Name: name}
	expect.NoError(s.t, s.store.Put(s.t.Context(), lockstore.Item{Address: at, Revision: "1", Data: []byte(data)}, ""))
}

func (s scene) says(err error, part string) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		s.t.Fatalf("got error %v, want one with %q", err, part)
	}
}

var recordRules = map[string]func(scene){
	"records keep apart by pull request and kind, and lose no update": func(s scene) {
		expect.NoError(s.t, errors.Join(add(s.Table, "1", "k#b", "b"), add(s.Table, "11", "k#b", "other"), add(s.Table, "1", "kk#b", "other")))
		var writers sync.WaitGroup
		for range 6 {
			writers.Go(func() {
				if err := add(s.Table, "1", "k#a", "a"); err != nil {
					s.t.Error(err)
				}
			})
		}
		writers.Wait()
		equal(s.t, s.records("1", "k#"), `["a","a","a","a","a","a"]["b"]`)
		s.shows()
	},
	"an expired record is gone, also before the store deletes it": func(s scene) {
		record := lockstore.Record{Address: s.At("1", "k"), Format: lockstore.RecordFormat, JSON: []byte(`["old"]`), Expires: time.Now().Add(time.Hour)}
		expect.NoError(s.t, s.Write(s.t.Context(), record))
		equal(s.t, s.records("1", ""), `["old"]`)
		s.expire()
		equal(s.t, s.records("1", ""), "")
		expect.NoError(s.t, add(s.Table, "1", "k", "new"))
		equal(s.t, s.records("1", ""), `["new"]`)
	},
	"one job at a time has a pull request's comment": func(s scene) {
		turn, err := s.CommentLease(s.t.Context(), 1)
		expect.NoError(s.t, err)
		_, err = s.CommentLease(s.t.Context(), 1)
		s.held(err, lockstore.Running, pull(1))
		other, err := s.CommentLease(s.t.Context(), 2)
		expect.NoError(s.t, err)
		s.shows()
		expect.NoError(s.t, errors.Join(turn.Close(), other.Close()))
	},
	"a newer format counts as held and is never rewritten": func(s scene) {
		const newer = `{"format":3,"claim":"of another shape"}`
		s.plant(s.Repository, "a#default#", newer)
		s.plant(s.Repository+"#1", "k#a", `{"format":3,"json":7,"gzip":7}`)
		blocked := s.claim(1, "a b").Blocked[keys("a")[0]]
		s.held(blocked, lockstore.Newer, lockstore.Owner{})
		_, leaseErr := s.tryLease(pull(1), "a")
		_, forceErr := s.Release(s.t.Context(), lockstore.Release{Force: true})
		for _, err := range []error{blocked, leaseErr, forceErr, add(s.Table, "1", "k#a", "a")} {
			s.says(err, "upgrade furrow")
		}
		items, err := s.store.List(s.t.Context(), lockstore.Address{Partition: s.Repository})
		expect.NoError(s.t, err)
		equal(s.t, fmt.Sprint(len(items), string(items[0].Data)), "1"+newer)
	},
	"a lock has format 2 only while format 1 would mishandle it": func(s scene) {
		formats := func(want string) {
			s.t.Helper()
			locks, err := s.Look(s.t.Context(), keys("a b c"))
			expect.NoError(s.t, err)
			equal(s.t, fmt.Sprint(locks[0].Format, locks[1].Format, locks[2].Format), want)
		}
		s.plant(s.Repository, "c#default#", `{"format":1,"dir":"c","workspace":"default","mark":{"pull":6}}`)
		expect.NoError(s.t, s.applying(pull(1), "a").Close())
		formats("1 1 1")
		s.release(lockstore.Release{Pull: 1})
		expect.NoError(s.t, s.applying(laptop, "b").Abandon(true))
		s.claim(2, "a c")
		formats("2 2 1")
		expect.NoError(s.t, s.applying(pull(2), "a").Close())
		formats("1 2 1")
	},
	"a damaged record is not a free lock": func(s scene) {
		for i, data := range []string{`{}`, `[`, `{"format":1,"claim":7}`} {
			s.plant(s.Repository, fmt.Sprint(i, "#default#"), data)
			_, err := s.tryLease(pull(1), fmt.Sprint(i))
			s.says(err, "not a furrow record")
		}
	},
}

func TestARecordThatCouldNotBeReadBackIsRefused(t *testing.T) {
	t.Parallel()
	table := newScene(t, file.New(t.TempDir())).Table
	var noise strings.Builder
	for noise.Len() < 2*lockstore.MaxData {
		noise.WriteString(rand.Text())
	}
	for _, text := range []string{noise.String(), strings.Repeat("a", 64<<20)} {
		equal(t, errors.Is(add(table, "1", "a", text), lockstore.ErrTooLarge), true)
	}
}

// Other versions of furrow share the table. If this test has to change, so does lockstore.Format.
func TestStoredLocks(t *testing.T) {
	t.Parallel()
	golden, err := os.ReadFile("testdata/locks.txt")
	expect.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, file.New(t.TempDir()))
		s.Repository, s.Timings.Life = "github.com/acme/infra", lockstore.DefaultTimings().Life
		owner := lockstore.Owner{Pull: 7, URL: "https://github.com/acme/infra/pull/7", Who: "author"}
		app := []lockstore.Key{{Dir: "envs/app", Workspace: "prod", Backend: "0123456789ab"}}
		_, claimErr := s.Claim(t.Context(), lockstore.Request{Owner: owner, Keys: app})
		_, queueErr := s.Claim(t.Context(), lockstore.Request{Owner: pull(8), Keys: app})
		lease, err := s.Lease(t.Context(), lockstore.LeaseRequest{Owner: owner, Job: "https://github.com/acme/infra/actions/runs/1", Keys: app})
		expect.NoError(t, errors.Join(claimErr, queueErr, err))
		defer lease.Close()
		err = lease.BeginApply()
		expect.NoError(t, errors.Join(err, s.applying(pull(6), "envs/db").Close()))
		s.release(lockstore.Release{Pull: 6})
		expect.NoError(t, s.applying(laptop, "envs/net").Abandon(false))
		turn, err := s.CommentLease(t.Context(), 7)
		expect.NoError(t, err)
		defer turn.Close()

		var got strings.Builder
		for _, partition := range []string{s.Repository, s.Repository + "#7"} {
			items, err := s.store.List(t.Context(), lockstore.Address{Partition: partition})
			expect.NoError(t, err)
			for _, item := range items {
				fmt.Fprintf(&got, "%s %s %s\n", item.Partition, item.Name, item.Data)
			}
		}
		equal(t, regexp.MustCompile(`"token":"\w+"`).ReplaceAllString(got.String(), `"token":"TOKEN"`), string(golden))

		// Compressed bytes differ between versions of Go, so a record is pinned by reading one.
		s.plant(s.Repository+"#7", "k#a", `{"format":1,"gzip":"H4sIAAAAAAAAA4tWys9JUYoFALxm/mEHAAAA"}`)
		expect.NoError(t, add(s.Table, "7", "k#a", "new"))
		equal(t, s.records("7", "k#"), `["old","new"]`)
	})
}
