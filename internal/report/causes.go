package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/furrow-ci/furrow/internal/pull"
)

const reviewAgain = " Nothing was applied. Review the new plan, then comment `furrow apply` again."

// fixedCauses are the messages that are the same for every cause of a kind.
var fixedCauses = map[pull.Kind]string{
	pull.FleetingState: "Its state would be written inside the checkout or a cache folder, and lost with the job, " +
		"so it cannot be applied from CI. Give it a remote backend.",
	pull.NoWorkspace:      "Its workspace does not exist, and this run's credentials cannot create it. `furrow apply` creates it and shows the plan.",
	pull.InputsMoved:      "Its files have changed on the target branch since it was planned. Comment `furrow plan`.",
	pull.NeverDeployed:    "It was never deployed, and the change affects it only through other projects. It is applied only when selected.",
	pull.Unfulfilled:      "Its real plan is not what its preview promised." + reviewAgain,
	pull.OlderFurrow:      "It was planned by an older furrow, whose plans cannot be compared with this one's." + reviewAgain,
	pull.HadNoPlan:        "It had no plan that could be applied." + reviewAgain,
	pull.NotPublished:     "Not applied: its plan was not yet published when the command was given. Review it, then comment `furrow apply` again.",
	pull.Offered:          "Not applied: this is its real plan. Review it, then comment `furrow apply` again.",
	pull.NothingLeft:      "Nothing was left to do at this commit.",
	pull.OtherEnvironment: "The outputs that it reads have changed. It belongs to another environment, where the next `furrow apply` plans it.",
	pull.WasInterrupted:   "An earlier apply was interrupted, so the state may lack resources that exist. Check that before you apply.",
	pull.Occupied:         "This project is new, but its state is not empty. Make sure that this state is its own, and not another project's.",
	pull.LastApplyFailed:  "The last apply failed. This plan is what is left to do.",
	pull.RestPlanned:      "What is left has a new plan.",
	pull.NotRecorded:      "This is a fresh plan, and it differs from the recorded one. Comment `furrow plan` to record it.",
	pull.FilesChanged:     "Its files have changed since this plan.",
	pull.Undeployed:       "It has never been deployed.",
	pull.BehindBranch:     "It is behind: the branch has changed since it was last applied.",
}

// Explain makes a cause a sentence or two, in which backticks mark commands and names. name is the project's.
func Explain(c pull.Cause, name string) string {
	if fixed, isFixed := fixedCauses[c.Kind]; isFixed {
		return fixed
	}
	for _, explain := range []func(pull.Cause, string) string{explainFailure, explainWait, explainPlan, explainApply} {
		if text := explain(c, name); text != "" {
			return text
		}
	}
	return c.Text
}

func explainFailure(c pull.Cause, name string) string {
	switch c.Kind {
	case pull.Unfit, pull.Errored, pull.Held:
		return Sentence(c.Text)
	case pull.StateLocked:
		id := strings.Join(c.Names, "")
		return fmt.Sprintf("%s The state is locked, with ID `%s`. furrow never forces that lock by itself. "+
			"Once you know that its holder has ended, comment `furrow unlock --state %s %s`.", Sentence(c.Text), id, id, Selector(name))
	case pull.SharedState:
		return fmt.Sprintf("It has the same state as `%s` (`%s`): give each project a backend key of its own.", c.Project, c.Text)
	case pull.StateTakenOver:
		return fmt.Sprintf("Its resources now belong to `%s`, so it must not be destroyed. Comment `furrow skip %s`.", c.Project, Selector(name))
	case pull.UnsavedState:
		return explainUnsaved(c, name)
	case pull.Unreported:
		return c.Text + " Run the failed jobs again."
	case pull.Unrecorded:
		return fmt.Sprintf("Its result was %s, but that could not be recorded: %s. Comment `furrow plan`.", strings.Join(c.Names, ""), c.Text)
	}
	return ""
}

func explainUnsaved(c pull.Cause, name string) string {
	if c.Text == "" {
		return fmt.Sprintf("The backend did not take its state, so furrow has kept an encrypted copy. The project is blocked. "+
			"Once the backend works, push the state with `furrow state restore %s`.", Selector(name))
	}
	where := "This machine has no copy either, so import the resources that the apply made."
	if len(c.Names) > 0 {
		where = "Its only copy is " + Names(c.Names...) + ": keep that file, and run `terraform state push` on it once the backend works."
	}
	return fmt.Sprintf("The backend did not take its state, and furrow could not keep it (%s). %s Then run `furrow unlock --force`.", c.Text, where)
}

func explainWait(c pull.Cause, _ string) string {
	switch c.Kind {
	case pull.NoUpstream:
		return fmt.Sprintf("It cannot be planned until `%s` is applied.", c.Project)
	case pull.OnPlannedOutputs:
		text := fmt.Sprintf("Planned on the values that `%s` will give to %s.", c.Project, outputsOf(c.Names))
		if c.Text != "" {
			text += " Known only after the apply: " + c.Text + "."
		}
		return text
	case pull.NoPreview:
		reason := cmp.Or(c.Text, "`"+c.Project+"` is planned in another job")
		return fmt.Sprintf("It cannot be previewed, because %s. Its real plan follows once `%s` is applied.", reason, c.Project)
	case pull.Mocked:
		return fmt.Sprintf("It used a mock, since `%s` has no output %s. The real plan follows once that exists.", c.Project, Names(c.Names...))
	case pull.NeverFetched:
		return fmt.Sprintf("It reads mock outputs for `%s`, whose real ones are never fetched (`skip_outputs`). "+
			"Such a mock is never applied: pass the value as an input instead.", c.Project)
	case pull.Overwritten:
		return c.Text + " was applied over what this pull request had applied. Comment `furrow plan` to plan it again."
	case pull.UpstreamChanged:
		return fmt.Sprintf("The outputs that it reads from `%s` have changed since it was planned. Comment `furrow plan` if no job is running.", c.Project)
	}
	return ""
}

func outputsOf(names []string) string {
	if len(names) == 0 {
		return "its outputs"
	}
	return Names(names...)
}

func explainPlan(c pull.Cause, name string) string {
	const moveState = " It is applied only by name. If it is the same infrastructure, move the state first: " +
		"run `terraform state pull` at the old place and `terraform state push` at the new one (or `terraform init -migrate-state`), " +
		"then comment `furrow plan`. " +
		"Never destroy the old copy of a state. If it is really new, comment "
	switch c.Kind {
	case pull.Targeted:
		return "Planned for " + Names(c.Names...) + " only. The whole project is planned again after the apply."
	case pull.Replacing:
		return "Planned to replace " + Names(c.Names...) + "."
	case pull.NewLocation:
		return fmt.Sprintf("Its state was at `%s`, and the new place is empty, so this plan would make a second copy.%s`furrow apply %s`.",
			c.Text, moveState, Selector(name))
	case pull.Copy:
		return fmt.Sprintf("Its state is empty, and it looks like a copy of `%s`, which this change removes.%s`furrow apply %s`.",
			c.Project, moveState, Selector(name))
	case pull.Undoes:
		return pulls(c.Pulls) + " was applied here and is not merged. This plan would undo that work."
	case pull.Includes:
		return "This plan includes changes that were merged and not applied, from " + pulls(c.Pulls) + "."
	case pull.ChosenMock:
		return fmt.Sprintf("Its dependency on `%s` is disabled, so the mock of %s is the value that is applied.", c.Project, Names(c.Names...))
	case pull.AppliedByOpenPull:
		return "Open pull request " + pulls(c.Pulls) + " has applied it, so these changes may only undo that apply."
	case pull.AppliedUnmerged:
		return pulls(c.Pulls) + " has applied it and is not merged, so these changes may only undo that apply."
	}
	return ""
}

func explainApply(c pull.Cause, _ string) string {
	switch c.Kind {
	case pull.SkippedBy:
		return fmt.Sprintf("Skipped by `%s`: it is not applied at this commit.", c.Text)
	case pull.Changed:
		return explainChange(c)
	case pull.SavedUnusable:
		reason := cmp.Or(c.Text, "its inputs have changed")
		return "Its saved plan cannot be applied: " + strings.TrimSuffix(reason, ".") + "." + reviewAgain
	case pull.AfterFailure:
		return fmt.Sprintf("Not applied, because `%s` goes first and failed. It is still to be applied.", c.Project)
	case pull.AfterUnapplied:
		return fmt.Sprintf("Not applied, because `%s` goes first and is not applied yet.", c.Project)
	case pull.StillUsed:
		return fmt.Sprintf("Not destroyed, because `%s` still uses it. Change `%[1]s` so that it does not, and apply that first.", c.Project)
	case pull.UsedBySkipped:
		return fmt.Sprintf("Not destroyed, because `%s` still uses it, and is skipped. To destroy both, take the skip back with `furrow plan %s`.",
			c.Project, Selector(c.Project))
	case pull.UsedByLeftOut:
		return fmt.Sprintf("Not destroyed, because `%s` still uses it, and this change excludes `%[1]s`. "+
			"Change and apply that project first, or exclude it in a pull request of its own.", c.Project)
	case pull.UsedWhenApplied:
		return usedWhenApplied(c)
	case pull.OtherIdentity:
		return "The plan and the apply ran under different identities (" + Names(c.Names...) + "), which may be why the plans differ."
	}
	return ""
}

func explainChange(c pull.Cause) string {
	if c.Text != "" {
		return c.Text // A record of format 1 has the whole sentence.
	}
	text := "Its plan has changed since it was reviewed."
	if len(c.Names) > 0 {
		// The names have their own code spans.
		text += " Nothing differs but the new value of " + firstTen(c.Names, ", ") + ". If that is new in every plan, as with `plantimestamp()`, " +
			"it can never match: make it stable, or have furrow keep plan files with `plans:` in furrow.yml."
	}
	return text + reviewAgain
}

func pulls(numbers []int) string {
	return firstTen(mapped(numbers, func(number int) string { return fmt.Sprint("#", number) }), ", ")
}

// Names lists names in backticks, for a sentence.
func Names(names ...string) string {
	return firstTen(mapped(names, func(name string) string { return "`" + name + "`" }), ", ")
}

func firstTen(items []string, separator string) string {
	const most = 10
	list := strings.Join(items[:min(len(items), most)], separator)
	if len(items) > most {
		list += fmt.Sprintf(" and %d more", len(items)-most)
	}
	return list
}

// opening matches the words that errors start with. A path or a name at the start has to keep its case.
var opening = regexp.MustCompile(`^(an?|the|this|there|it|its|no|cannot|everything|interrupted|unknown|flag|workspace)[ .]`)

// Sentence makes a message of an error's text.
func Sentence(text string) string {
	if !strings.HasSuffix(text, "```") {
		text = strings.TrimSuffix(text, ".") + "."
	}
	if opening.MatchString(text) {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func usedWhenApplied(c pull.Cause) string {
	text := fmt.Sprintf("Not destroyed, because `%s` still uses it, as it was last applied. ", c.Project)
	if len(c.Pulls) > 0 {
		return text + fmt.Sprintf("That apply came from #%d, which is still open. Take the change back there first.", c.Pulls[0])
	}
	return text + fmt.Sprintf("Run `furrow plan %s` and apply that first. If furrow no longer manages `%s`, run `furrow forget %[1]s` on a laptop.",
		Selector(c.Project), c.Project)
}
