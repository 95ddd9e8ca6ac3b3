package shares

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

const consentHelp = `Say how it is to run:
  publish --once       each host applies it one time
  publish --every 24h  each host applies it again, at most that often
  play                 runs it now, as ansible-playbook does, and leaves nothing to repeat
Or make each of those tasks a handler, or give it a when that rests on a result.`

// checkConsent refuses a playbook that would disrupt in every run, unless the publisher has
// said how often it is to run. An ansible-pull project is written to be repeated.
func checkConsent(b *Builder) error {
	if b.options.Once || b.options.Every || b.project.Settings.Check || b.noInventory {
		return nil
	}
	var lines []string
	for _, planned := range b.plays {
		trial := offlineTrial(b, planned)
		trial.Assumed = planned.assumed
		tasks := slices.SortedStableFunc(slices.Values(planned.Tasks), func(a, b *needs.ReachedTask) int {
			return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line))
		})
		for _, task := range tasks {
			if task.Kind != play.Module || b.deadLines.has(task.Origin) {
				continue
			}
			effect := disruptionBy(task, planned, trial)
			if effect == "" || isInGuessedFile(task, planned) {
				continue
			}
			line := fmt.Sprintf("  %s: %q %s", place(task.Origin), title(task), effect)
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "cannot publish this playbook to repeat: hosts apply a release every few minutes, and each time\n%s",
		strings.Join(lines, "\n")).WithHelp(consentHelp)
}

// assumed returns what a host's runs are taken to have: no check mode, and the platform that it has reported.
func (planned *plannedPlay) assumed(host, name string) value.Value {
	if name == "ansible_check_mode" {
		return value.Bool(false)
	}
	for _, on := range planned.branches[host] {
		if text, isKnown := on.facts[strings.TrimPrefix(name, factPrefix)]; isKnown {
			return value.Str(text)
		}
	}
	return nil
}

// isInGuessedFile reports whether a task lies in a file whose name only a run can tell. One that
// is named by a fact is no guess if a host has reported the system that leads to it.
func isInGuessedFile(task *needs.ReachedTask, planned *plannedPlay) bool {
	leadsThere := func(on *branches) bool { return len(on.facts) > 0 && on.tasks[task.Task] }
	isUnknown := func(name string) bool {
		if !strings.HasPrefix(name, factPrefix) {
			return planned.setByTasks[name]
		}
		return !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(planned.branches))...), leadsThere)
	}
	for at := task.Outer; at != nil; at = at.Outer {
		if at.Include != nil && value.HasTemplate(at.Args) && at.ReadsVariable(isUnknown) {
			return true
		}
	}
	return false
}

// offlineTrial returns the means to evaluate a play's templates without running a lookup.
func offlineTrial(b *Builder, planned *plannedPlay) needs.Trial {
	return needs.Trial{
		Engine:       newOfflineEngine(),
		SetElsewhere: setElsewhere(b, planned),
		Selects:      func(task *play.Task) bool { return b.selects(planned, task) },
		At:           func(*play.Task, bool) {},
	}
}

// disruptionBy says how a task disrupts in every run, or returns "" if it does not.
func disruptionBy(task *needs.ReachedTask, planned *plannedPlay, trial needs.Trial) string {
	if task.Args.Has("creates") || task.Args.Has("removes") || isTrue(task.Keyword(play.CheckMode)) {
		return ""
	}
	// A restart disrupts even where its author has it reported as no change.
	mayChange := !neverChanges(task)
	restarts := func(args catalog.Args) catalog.Answer {
		return max(catalog.Restarts(task.Module, args), commandDoes(task, args, catalog.CommandRestarts))
	}
	writes := func(args catalog.Args) catalog.Answer {
		return max(catalog.WritesToAPI(task.Module, args), commandDoes(task, args, catalog.CommandWritesToAPI))
	}
	reboots := func(catalog.Args) catalog.Answer { return catalog.AnswerOf(task.Traits().Reboots) }
	changes := func(args catalog.Args) catalog.Answer {
		return catalog.AnswerOf(!catalog.LeavesAlone(task.Module, args))
	}
	delegatesInTurn := len(planned.schedule.Serial) > 0 && task.Keyword(play.DelegateTo) != nil
	switch {
	case planned.AlwaysRuns(task, trial, restarts):
		return "restarts or reloads something"
	case planned.AlwaysRuns(task, trial, reboots):
		return "reboots the host"
	case isStartedAgain(task, planned, trial):
		return "stops a service that a later task starts"
	case mayChange && planned.AlwaysRuns(task, trial, writes):
		return "writes to an API"
	case mayChange && delegatesInTurn && planned.AlwaysRuns(task, trial, changes):
		return "changes another host, in a serial play"
	}
	return ""
}

// commandDoes answers whether a free-form task's command, as it is written or else as it is rendered, does something.
func commandDoes(task *needs.ReachedTask, args catalog.Args, does func(script string) bool) catalog.Answer {
	if !task.Traits().FreeForm {
		return catalog.No
	}
	holds := func(script value.Value) bool { return does(value.Text(script)) }
	return max(catalog.AnswerOf(does(commandOf(task))), args.Test(kv.Raw, holds), args.Test("cmd", holds))
}

// isStartedAgain reports whether a task always stops a service that another of its play always starts.
func isStartedAgain(task *needs.ReachedTask, planned *plannedPlay, trial needs.Trial) bool {
	brings := func(state string) func(catalog.Args) catalog.Answer {
		return func(args catalog.Args) catalog.Answer { return catalog.HasState(args, state) }
	}
	name, isNamed := task.Args.Get("name")
	if !isNamed || task.Loop != nil || !planned.AlwaysRuns(task, trial, brings("stopped")) {
		return false
	}
	return slices.ContainsFunc(planned.Tasks, func(other *needs.ReachedTask) bool {
		isSame := other.Module == task.Module && value.Equal(get(other.Args, "name"), name)
		return isSame && other.Task != task.Task && planned.AlwaysRuns(other, trial, brings("started"))
	})
}

// commandOf returns the command of a free-form task, as it is written.
func commandOf(task *needs.ReachedTask) string {
	var words []string
	for _, name := range []string{kv.Raw, "cmd", "argv"} {
		if written, ok := task.Args.Get(name); ok {
			for _, word := range play.AsList(written) {
				words = append(words, value.Text(word))
			}
		}
	}
	return strings.Join(words, " ")
}

// neverChanges reports whether a task has changed_when: false.
func neverChanges(task *needs.ReachedTask) bool {
	return slices.ContainsFunc(play.AsList(task.Keyword(play.ChangedWhen)), func(condition value.Value) bool {
		truth, isBool := value.ParseBool(condition)
		return isBool && !truth
	})
}
