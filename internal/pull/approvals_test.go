package pull_test

import (
	"testing"

	"github.com/furrow-ci/furrow/ci"
	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/internal/testrig/expect"
	"github.com/furrow-ci/furrow/projects/config"
)

func TestWhatAnApprovalCovers(t *testing.T) {
	seen := func(s *scene) {
		s.plan("solo", changes("one"))
		s.approve("reviewer")
	}
	replan := func(s *scene, found pull.Finding) {
		s.ask(pull.VerbPlan)
		s.plan("solo", found)
	}
	byComment := func(s *scene) {
		s.reviews = append(s.reviews, ci.Review{User: "reviewer", Approved: true, At: s.tick()})
	}
	for _, test := range []struct {
		name string
		play func(*scene)
		want pull.Lapse
	}{
		{"the plan that was shown", seen, pull.NoLapse},
		{"the same plan again", func(s *scene) {
			seen(s)
			replan(s, changes("one"))
		}, pull.NoLapse},
		{"the same plan after a failure", func(s *scene) {
			seen(s)
			replan(s, fails(pull.Errored))
			replan(s, changes("one"))
		}, pull.NoLapse},
		{"the same plan after a push", func(s *scene) {
			seen(s)
			s.push("net")
			s.plan("solo", changes("one"))
		}, pull.NoLapse},
		{"not after a push of a file whose effect is unknown", func(s *scene) {
			seen(s)
			s.opaque = "a workflow"
			s.push()
			s.plan("solo", changes("one"))
		}, pull.OpaqueChange},
		{"not another plan", func(s *scene) {
			seen(s)
			replan(s, changes("two"))
		}, pull.PlanIsNewer},
		{"not a plan that changed and changed back", func(s *scene) {
			seen(s)
			replan(s, changes("two"))
			replan(s, changes("one"))
		}, pull.PlanIsNewer},
		{"not the same plan after its apply", func(s *scene) {
			seen(s)
			s.ask(pull.VerbApply)
			s.apply("solo", pull.Ending{})
			replan(s, changes("one"))
		}, pull.PlanIsNewer},
		{"an early one covers the commit's first plan", func(s *scene) {
			s.approve("reviewer")
			s.plan("solo", changes("one"))
		}, pull.NoLapse},
		{"but not its deletions", func(s *scene) {
			s.approve("reviewer")
			s.plan("solo", deletes("a.b"))
		}, pull.PlanIsNewer},
		{"nor a plan that a comment asked for", func(s *scene) {
			s.approve("reviewer")
			replan(s, changes("one"))
		}, pull.PlanIsNewer},
		{"a comment covers what was shown", func(s *scene) {
			s.plan("solo", changes("one"))
			byComment(s)
		}, pull.NoLapse},
		{"and nothing that was not", func(s *scene) {
			byComment(s)
			s.plan("solo", changes("one"))
		}, pull.PlanIsNewer},
		{"not a plan that was out of the comment at the time", func(s *scene) {
			s.plan("solo", changes("one"))
			replan(s, nothing())
			s.approve("reviewer")
			replan(s, changes("one"))
		}, pull.PlanIsNewer},
		{"nor if the job that took it out died before it could say when", func(s *scene) {
			s.plan("solo", changes("one"))
			s.step(pull.Hidden{Lineages: s.state.Hides(nil)})
			s.approve("reviewer")
			replan(s, changes("one"))
		}, pull.PlanIsNewer},
		{"not what a job of the first run finds when it is run again", func(s *scene) {
			s.approve("reviewer")
			s.plan("solo", changes("one"))
			s.plan("solo", changes("two"))
		}, pull.PlanIsNewer},
		{"nor a late plan of the first run, once the commit was shown", func(s *scene) {
			s.post()
			s.approve("reviewer")
			s.plan("solo", changes("one"))
		}, pull.PlanIsNewer},
		{"an early one covers a plan that an earlier run never posted", func(s *scene) {
			s.step(s.concluded("solo", changes("one")))
			s.push()
			s.approve("reviewer")
			s.plan("solo", changes("one"))
		}, pull.NoLapse},
		{"one of a commit that got no job covers what was shown", func(s *scene) {
			seen(s)
			s.reviews[0].Commit = "unseen"
		}, pull.NoLapse},
		{"but no code", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			s.reviews[0].Commit = "unseen"
		}, pull.NeverPlanned},
		{"review of code does not cover a deletion that was gone at the time", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			s.plan("solo", deletes("a.b", "c.d"))
			replan(s, deletes("a.b"))
			s.approve("reviewer")
			replan(s, deletes("a.b", "c.d"))
		}, pull.CodeIsNewer},
		{"nor one that a job finds when it is run again", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			s.plan("solo", deletes("a.b"))
		}, pull.CodeIsNewer},
		{"nor one that a failure hid", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			s.plan("solo", deletes("a.b"))
			replan(s, fails(pull.Errored))
			s.approve("reviewer")
			replan(s, deletes("a.b"))
		}, pull.CodeIsNewer},
		{"review of code covers another plan of the same files", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			replan(s, changes("two"))
		}, pull.NoLapse},
		{"but not a new deletion", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			replan(s, deletes("a.b"))
		}, pull.CodeIsNewer},
		{"nor what another target branch brings", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			s.now.Base, s.inputs[id("solo")] = "release", "with the commits that release lacks"
			replan(s, changes("two"))
		}, pull.CodeIsNewer},
		{"nor other files", func(s *scene) {
			s.now.Policy.Review = config.ReviewCode
			seen(s)
			s.push("solo")
			s.plan("solo", changes("one"))
		}, pull.CodeIsNewer},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := opened(t, "solo")
			test.play(s)
			row, _ := s.state.Row(id("solo"))
			approvers, lapse := s.state.Approvers(s.facts(), row)
			expect.Equal(t, lapse, test.want)
			expect.Equal(t, len(approvers) == 1, test.want == pull.NoLapse)
		})
	}
}

func TestAnApprovedPreviewCoversOnlyARealPlanThatFulfilsIt(t *testing.T) {
	for fulfils, want := range map[bool]pull.Lapse{true: pull.NoLapse, false: pull.PlanIsNewer} {
		s := opened(t, "net")
		s.plan("net", changes("net", "out"))
		s.plan("db", previewed(changes("preview")))
		s.approve("reviewer")
		s.ask(pull.VerbApply, "net")
		s.apply("net", pull.Ending{Changed: []string{"out"}, AsPlanned: true})
		s.ask(pull.VerbPlan, "db")
		found := changes("real")
		if !fulfils {
			found.Unfulfilled = []string{"a.b"}
		}
		s.plan("db", found)
		row, _ := s.state.Row(id("db"))
		_, lapse := s.state.Approvers(s.facts(), row)
		expect.Equal(t, lapse, want)
	}
}

func TestAProjectThatJoinsLaterNeedsItsOwnApproval(t *testing.T) {
	s := opened(t, "solo")
	s.plan("solo", changes("one"))
	s.approve("reviewer")
	s.ask(pull.VerbPlan, "net")
	s.plan("net", changes("net"))
	want := []pull.Unmet{{Gate: pull.TooFewApprovals, Projects: []string{"net"}, Need: 1, Lapse: pull.PlanIsNewer}}
	expect.Equal(t, pull.Approvals(s.facts(), s.state, s.state.Rows()), want)
}

func TestGates(t *testing.T) {
	restrict := func(restriction config.Restriction) func(*pull.Facts) {
		return func(f *pull.Facts) { f.Policy.Restrict = []config.Restriction{restriction} }
	}
	owned := func(lists ...[]string) func(*pull.Facts) {
		return func(f *pull.Facts) {
			f.Owners = map[string][]pull.Owners{}
			for _, names := range lists {
				f.Owners["solo"] = append(f.Owners["solo"], pull.Owners{Names: names, Need: 1})
			}
		}
	}
	type gates = []pull.Gate
	for name, test := range map[string]struct {
		change func(*pull.Facts)
		want   gates
	}{
		"all is met":                 {func(*pull.Facts) {}, nil},
		"a draft":                    {func(f *pull.Facts) { f.Draft = true }, gates{pull.IsDraft}},
		"closed":                     {func(f *pull.Facts) { f.State = ci.PullClosed }, gates{pull.NotOpen}},
		"merged":                     {func(f *pull.Facts) { f.State = ci.PullMerged }, nil},
		"another branch":             {func(f *pull.Facts) { f.Base = "elsewhere" }, gates{pull.WrongBranch}},
		"merging applies":            {func(f *pull.Facts) { f.Policy.Apply = config.ApplyOnMerge }, gates{pull.MergeToApply}},
		"the author's own approval":  {func(f *pull.Facts) { f.Author = "Reviewer" }, gates{pull.TooFewApprovals}},
		"a request for changes":      {func(f *pull.Facts) { f.Reviews = append(f.Reviews, ci.Review{User: "other"}) }, gates{pull.ChangesRequested}},
		"more approvals":             {restrict(config.Restriction{Dir: "solo", Approvals: 2}), gates{pull.TooFewApprovals}},
		"another folder's":           {restrict(config.Restriction{Dir: "net", Approvals: 2}), nil},
		"a named approver":           {restrict(config.Restriction{Dir: "solo", Approvers: []string{"other"}}), gates{pull.NoNamedApprover}},
		"an approver in a team":      {restrict(config.Restriction{Dir: "solo", Approvers: []string{"Acme/SRE"}}), nil},
		"an applier outside a team":  {restrict(config.Restriction{Dir: "solo", Appliers: []string{"acme/sre"}}), gates{pull.NotAnApplier}},
		"an owner":                   {owned([]string{"@other", "@acme/sre"}), nil},
		"an owner from each section": {owned([]string{"@acme/sre"}, []string{"@other"}), gates{pull.NoOwnerApproval}},
		"one person counts once": {func(f *pull.Facts) {
			f.Policy.Approvals = 2
			f.Reviews = append(f.Reviews, ci.Review{User: "REVIEWER", Approved: true, At: f.Reviews[0].At})
		}, gates{pull.TooFewApprovals}},
	} {
		t.Run(name, func(t *testing.T) {
			s := opened(t, "solo")
			s.plan("solo", changes("one"))
			s.approve("reviewer")
			facts := s.facts()
			facts.Teams = map[string][]string{"acme/sre": {"reviewer"}}
			test.change(&facts)
			var closed gates
			for _, unmet := range append(pull.Admission(facts.Situation, pull.VerbApply), pull.Gates(facts, s.state, s.command, s.state.Rows())...) {
				closed = append(closed, unmet.Gate)
			}
			expect.Equal(t, closed, test.want)
		})
	}
}

func TestACommentApprovesOnlyWhatWasPublishedBeforeIt(t *testing.T) {
	s := opened(t, "solo", "net", "app")
	s.plan("solo", changes("one"))
	s.plan("app", nothing())
	s.ask(pull.VerbPlan, "net")
	comment := ci.Review{User: "reviewer", Approved: true, At: s.tick()}
	s.plan("net", changes("net"))
	covered, others := s.state.Covers(s.now.Policy, comment)
	expect.Equal(t, names(covered), "solo")
	expect.Equal(t, names(others), "net")
	expect.Equal(t, names(s.state.ToApprove(config.Policy{Approvals: 1})), "net solo")
	expect.Equal(t, names(s.state.ToApprove(config.Policy{})), "")
}

func TestOnlyTheGroupsThatMatterAreLookedUp(t *testing.T) {
	s := opened(t, "solo")
	facts := s.facts()
	facts.Policy.Restrict = []config.Restriction{
		{Dir: "solo", Approvers: []string{"@Acme/SRE"}, Appliers: []string{"Deployer"}},
		{Dir: "net", Approvers: []string{"acme/network"}},
	}
	facts.Owners = map[string][]pull.Owners{"solo": {{Names: []string{"acme/sre", "@owner"}}}}
	approvers, appliers := facts.Groups(s.state.Rows())
	expect.Equal(t, approvers, []string{"acme/sre", "owner"})
	expect.Equal(t, appliers, []string{"deployer"})
}

func TestDocumentation(t *testing.T) {
	for file, want := range map[string]bool{
		"docs/guide.MD": true, "LICENSE": true, "net/NOTICE.txt": true, "diagram.svg": true,
		"requirements.txt": false, "docs/build.sh": false, "readme.py": false, ".github/workflows/furrow.yml": false,
	} {
		expect.Equal(t, pull.IsDocumentation(file), want)
	}
}
