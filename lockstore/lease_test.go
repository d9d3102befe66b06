package lockstore_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-ci/furrow/internal/testrig"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/lockstore"
	"github.com/furrow-ci/furrow/lockstore/file"
	"github.com/furrow-ci/furrow/lockstore/storetest"
)

var leaseRules = map[string]func(scene){
	"a lease excludes even its owner's other runs, and is taken whole or not at all": func(s scene) {
		lease := s.lease(pull(1), "b")
		_, err := s.tryLease(pull(1), "b a")
		s.held(err, lockstore.Running, pull(1))
		s.shows("b: planning #1")
		expect.NoError(s.t, errors.Join(lease.Close(), lease.Close()))
		s.shows()
	},
	"a run waits its turn, and can be stopped meanwhile": func(s scene) {
		first := s.lease(pull(1), "a")
		s.Timings.Wait = time.Minute
		ctx, cancel := context.WithCancelCause(s.t.Context())
		_, err := s.Lease(ctx, lockstore.LeaseRequest{Owner: laptop, Keys: keys("a"), Waiting: func(*lockstore.HeldError) { cancel(errAway) }})
		equal(s.t, errors.Is(err, errAway), true)
		patient := *s.Table
		patient.Timings = lockstore.DefaultTimings()
		second, err := patient.Lease(s.t.Context(), lockstore.LeaseRequest{Owner: laptop, Keys: keys("a"), Waiting: func(held *lockstore.HeldError) {
			s.held(held, lockstore.Running, pull(1))
			expect.NoError(s.t, first.Close())
		}})
		expect.NoError(s.t, err)
		s.shows("a: planning author@laptop")
		expect.NoError(s.t, second.Close())
	},
	"a laptop respects claims, even one made during its plan": func(s scene) {
		lease := s.lease(laptop, "a")
		s.claim(1, "a b")
		err := lease.BeginApply()
		s.held(err, lockstore.Claimed, pull(1))
		_, err = s.tryLease(laptop, "b")
		s.held(err, lockstore.Claimed, pull(1))
	},
	"a refused lease whose reply was lost is not left behind": func(s scene) {
		s.loseReply("a", func() { s.claim(1, "a") })
		_, err := s.tryLease(laptop, "a")
		s.held(err, lockstore.Claimed, pull(1))
		s.shows("a: claimed #1")
	},
	"an expired plan is free, cannot apply, and cannot end its successor": func(s scene) {
		late := s.lease(laptop, "a")
		s.expire()
		s.lease(pull(2), "a")
		err := late.BeginApply()
		_, lost := errors.AsType[*lockstore.LostError](err)
		equal(s.t, lost, true)
		expect.NoError(s.t, late.Close())
		s.shows("a: planning #2")
	},
	"an interrupted apply blocks every run but a repair, until it is forced": func(s scene) {
		expect.NoError(s.t, s.applying(laptop, "a").Abandon(false))
		s.held(s.claim(2, "a").Blocked[keys("a")[0]], lockstore.Interrupted, laptop)
		_, err := s.tryLease(lockstore.Owner{Who: "reviewer@laptop"}, "a")
		s.held(err, lockstore.Interrupted, laptop)
		for _, purpose := range []lockstore.Purpose{lockstore.Working, lockstore.Looking} {
			_, err = s.Lease(s.t.Context(), lockstore.LeaseRequest{Owner: laptop, Keys: keys("a"), Purpose: purpose})
			s.held(err, lockstore.Interrupted, laptop)
		}
		expect.NoError(s.t, s.repair("a").Close())
		s.shows("a: interrupted author@laptop waiting [2]")
		s.release(lockstore.Release{Force: true})
		s.shows()
	},
	"an apply that recorded its end was not interrupted": func(s scene) {
		lease := s.applying(pull(1), "a")
		s.expire()
		s.Ended = func(_ context.Context, _ lockstore.Key, apply lockstore.Run) (bool, error) {
			return apply.Token == lease.Token(), nil
		}
		s.shows("a: applied #1")
		s.release(lockstore.Release{Pull: 1, Landed: true})
		s.shows()
	},
	"an apply does not begin over unmerged work that it has not seen": func(s scene) {
		expect.NoError(s.t, s.applying(pull(1), "a").Close())
		lease, err := s.Lease(s.t.Context(), lockstore.LeaseRequest{Owner: laptop, Keys: keys("a"), Purpose: lockstore.Looking})
		expect.NoError(s.t, err)
		s.release(lockstore.Release{Pull: 1})
		s.says(lease.BeginApply(), "#1 gave up what it had applied")
		expect.NoError(s.t, lease.Close())
		equal(s.t, s.lease(laptop, "a").Overwrites(), map[lockstore.Key]lockstore.Owner{keys("a")[0]: pull(1)})
	},
	"a state is held under the key that last applied it": func(s scene) {
		first := s.covering(pull(1), "a")
		expect.NoError(s.t, first.BeginApply())
		s.says(s.lease(laptop, "b").Cover(state), "its state was last applied from `a`, which is locked: a run of #1 is still working")
		s.expire()
		s.says(s.lease(pull(1), "c").Cover(state), "`furrow unlock --force`, as a comment on #1")
	},
	"a key that has another state now holds nothing": func(s scene) {
		first := s.covering(pull(1), "a")
		expect.NoError(s.t, errors.Join(first.BeginApply(), first.Close()))
		s.release(lockstore.Release{Pull: 1, Landed: true})
		s.claim(2, "a")
		expect.NoError(s.t, s.covering(pull(3), "b").Close())
		other := s.lease(pull(2), "a")
		expect.NoError(s.t, errors.Join(other.Cover("s3://states/other"), other.BeginApply(), other.Close()))
		s.release(lockstore.Release{Pull: 2})
		equal(s.t, len(s.covering(pull(3), "b").Overwrites()), 0)
	},
	"unmerged work is overwritten from another key too": func(s scene) {
		first := s.covering(pull(1), "a")
		expect.NoError(s.t, errors.Join(first.BeginApply(), first.Close()))
		s.release(lockstore.Release{Pull: 1})
		second := s.covering(pull(2), "b")
		equal(s.t, second.Overwrites(), map[lockstore.Key]lockstore.Owner{keys("a")[0]: pull(1)})
		expect.NoError(s.t, errors.Join(second.BeginApply(), second.Close()))
		s.shows("b: applied #2")
		s.says(s.lease(pull(1), "a").Cover(state), "last applied from `b`")
	},
	"of two first applies to one state, one begins": func(s scene) {
		first, second := s.covering(pull(1), "a"), s.covering(pull(2), "b")
		expect.NoError(s.t, first.BeginApply())
		equal(s.t, errors.Is(second.BeginApply(), lockstore.ErrStateTaken), true)
		expect.NoError(s.t, errors.Join(first.Close(), second.Close()))
		s.shows("a: applied #1", "b: claimed #2")
	},
	"an apply that reports its end late was not interrupted": func(s scene) {
		lease := s.applying(pull(1), "a")
		s.expire()
		s.claim(2, "a")
		expect.NoError(s.t, lease.Close())
		s.shows("a: applied #1 waiting [2]")
	},
	"an apply that is refused on its second key leaves the first as it was": func(s scene) {
		expect.NoError(s.t, s.applying(pull(1), "a").Close())
		s.release(lockstore.Release{Pull: 1})
		s.claim(2, "a")
		lease := s.lease(pull(2), "a b")
		err := lease.BeginApply()
		equal(s.t, errors.Is(err, lockstore.ErrUnclaimed), true)
		expect.NoError(s.t, lease.Close())
		s.shows("a: claimed #2 unmerged #1")
	},
}

func TestLeasesOverTime(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]func(scene){
		"a lease outlasts its life, and a rival gives up at the limit": func(s scene) {
			lease, start := s.lease(pull(1), "a"), time.Now()
			_, err := s.tryLease(pull(2), "a")
			s.held(err, lockstore.Running, pull(1))
			equal(s.t, time.Since(start).Truncate(time.Minute), s.Timings.Wait)
			expect.NoError(s.t, lease.Context().Err())
		},
		"a lease that was slow to take is renewed at once": func(s scene) {
			s.loseReply("a", func() { time.Sleep(30 * time.Second) })
			lease := s.lease(pull(1), "a")
			time.Sleep(time.Minute)
			expect.NoError(s.t, lease.Context().Err())
		},
		"a lease that may have expired on its way is not handed out": func(s scene) {
			s.loseReply("a", func() { time.Sleep(time.Minute) })
			_, err := s.tryLease(pull(1), "a")
			_, lost := errors.AsType[*lockstore.LostError](err)
			equal(s.t, lost, true)
			s.shows()
		},
		"an apply takes its lease back after a repair": func(s scene) {
			lease := s.applying(pull(1), "a")
			s.expire()
			other := s.repair("a")
			time.Sleep(time.Minute)
			expect.NoError(s.t, other.Close())
			time.Sleep(time.Minute)
			s.shows("a: applied #1 applying #1")
			expect.NoError(s.t, lease.Context().Err())
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, file.New(t.TempDir()))
				s.Timings = lockstore.Timings{Life: time.Minute, Wait: 5 * time.Minute}
				rule(s)
			})
		})
	}
}

// eventually waits for the table to show one line.
func (s scene) eventually(line string) {
	s.t.Helper()
	for limit := time.Now().Add(time.Minute); !slices.Contains(s.lines(), line); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatalf("the table shows %q, never %q", s.lines(), line)
		}
	}
}

func TestLeasesThroughTheFaultProxy(t *testing.T) {
	t.Parallel()
	endpoint := testrig.Dynalite(t)
	rival := newScene(t, newStore(t, endpoint))
	rival.Timings = lockstore.Timings{Life: time.Minute, Wait: time.Minute}
	behindProxy := func() (scene, *storetest.Proxy) {
		proxy := storetest.NewProxy(t, endpoint)
		store, err := openStore(proxy.URL, time.Second)
		expect.NoError(t, err)
		s := newScene(t, store)
		s.Repository, s.Timings.Life = rival.Repository, 12*time.Second // A loaded machine has time to renew it.
		return s, proxy
	}
	hung, hanging := behindProxy()
	away, outage := behindProxy()
	flaky, flapping := behindProxy()
	plans := map[string]*lockstore.Lease{"hung": hung.lease(laptop, "hung")}
	hanging.Inject(storetest.Hang, "", storetest.Always)
	plans["away"] = away.lease(laptop, "away")
	apply := away.applying(pull(1), "apply")
	outage.Outage(true)
	flapping.Inject(storetest.LoseReply, "PutItem", 2)
	flapping.Inject(storetest.Throttle, "GetItem", 2)
	survivor := flaky.lease(laptop, "flaky")
	flapping.Inject(storetest.LoseReply, "PutItem", 2)

	for dir, plan := range plans {
		expect.NoError(t, rival.lease(pull(2), dir).Close())
		if lost, ok := errors.AsType[*lockstore.LostError](context.Cause(plan.Context())); !ok || lost.KillAt().After(time.Now()) {
			t.Fatalf("a rival started while the %s plan could still run: %v", dir, lost)
		}
	}
	rival.eventually("apply: applied #1 interrupted #1")
	rival.held(rival.claim(2, "apply").Blocked[keys("apply")[0]], lockstore.Interrupted, pull(1))
	if _, err := away.tryLease(laptop, "new"); err == nil {
		t.Fatal("a run started during the outage")
	}
	hanging.Heal()
	outage.Heal()
	rival.eventually("apply: applied #1 applying #1 waiting [2]")
	expect.NoError(t, errors.Join(apply.Context().Err(), survivor.Context().Err(), apply.Close(), survivor.Close()))
	rival.shows("apply: applied #1 waiting [2]")
}

const state = "s3://states/one"

// covering claims and leases a key for an apply to state.
func (s scene) covering(owner lockstore.Owner, dir string) *lockstore.Lease {
	s.t.Helper()
	s.claim(owner.Pull, dir)
	lease := s.lease(owner, dir)
	expect.NoError(s.t, lease.Cover(state))
	return lease
}
