package executor

import (
	"context"
	"slices"

	"krikri/agent/actions"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// To explore a task is to evaluate it for the queries that this makes, and to run nothing.
// What fails on the way fails in the real evaluation too, so the errors are dropped.

// exploreOutside evaluates what counts whether or not the task's conditions hold.
func exploreOutside(eval *evaluation) {
	c := eval.freshContext()
	if name := eval.task.Name; !name.IsZero() {
		c.ResolveLenient(name.Value)
	}
	for _, keyword := range play.OutsideKeywords() {
		_, _, _ = eval.keyword(keyword)
	}
	if loop := eval.task.Loop; loop != nil && eval.item != nil {
		_, _ = c.Resolve(get(loop.Control, "label"))
		_, _ = allHold(c, play.AsList(get(loop.Control, "break_when")))
	}
}

// exploreAction evaluates what the machine that runs the task's action evaluates.
func (a *attempt) exploreAction(ctx context.Context) actions.Explored {
	eval := a.eval
	if eval.resolveModule(a.run.templates.library) != nil {
		return actions.Explored{}
	}
	for _, keyword := range eval.keywordsInForce() {
		isLayered := keyword == play.ModuleDefaults || keyword == play.Environment
		if !keyword.IsCondition() && !isLayered {
			_, _, _ = eval.keyword(keyword)
		}
	}
	for _, name := range slices.Concat(magic.Implicit(), magic.AddressVars()) {
		_, _, _ = eval.freshContext().Var(name)
	}
	_, _ = eval.environment()
	if eval.task.Include != nil {
		_, _ = a.nameIncluded()
		return actions.Explored{}
	}
	args, err := eval.args()
	if err != nil {
		return actions.Explored{}
	}
	// The task of the last try stays as it is, for its notes.
	explorer := actionRun{run: a.run, step: a.step, eval: eval, link: connection{host: eval.host}}
	task := explorer.newTask(module.Call{Module: eval.module, Args: args})
	if eval.library != "" {
		return actions.ExploreForeign(task, eval.library)
	}
	return actions.Explore(ctx, task)
}

// exploreJudgement evaluates the conditions that judge the action's result.
func exploreJudgement(eval *evaluation) {
	for _, keyword := range []play.Keyword{play.ChangedWhen, play.FailedWhen, play.Until} {
		_, _ = allHold(eval.freshContext(), eval.conditions(keyword))
	}
}

// keywordsInForce lists the keywords that the task has or inherits.
func (e *evaluation) keywordsInForce() []play.Keyword {
	var names []play.Keyword
	add := func(keywords play.Keywords) {
		for name, written := range keywords {
			if value.HasTemplate(written.Value) {
				names = append(names, name)
			}
		}
	}
	add(e.task.Keywords)
	for s := e.scope; s != nil; s = s.parent {
		add(s.task.Keywords)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// askForDelegate gets the answers that a delegate needs from a live control machine. It
// cannot ask for them itself, as it is in the middle of this host's task.
func (a *attempt) askForDelegate(ctx context.Context) error {
	fleet := a.run.fleet
	if !a.eval.task.Transfers || !fleet.HasLiveControl() || fleet.IsControlMachine(a.action.link.agent) {
		return nil
	}
	for _, source := range a.exploreAction(ctx).Sources {
		if err := actions.ReadThrough(fleet.Control, source); err != nil {
			return err
		}
	}
	return nil
}
