package needs

import (
	"slices"
	"strings"

	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// ServeOnControl marks the tasks that must be able to turn to a live control machine, and
// reports whether there are any. changing holds the paths that can be written there.
// isOperator is set if that machine also answers for the environment and the inventory's files.
func (a *Analysis) ServeOnControl(changing play.Paths, isOperator bool) bool {
	needsIt := map[*play.Task]bool{}
	var mark func(task *play.Task)
	mark = func(task *play.Task) {
		if needsIt[task] {
			return
		}
		needsIt[task] = true
		// What stands within a task evaluates that one's conditions too.
		for _, parent := range a.Play.Parents(task) {
			for _, children := range a.Play.Children(parent) {
				for _, child := range children {
					mark(child)
				}
			}
		}
	}
	for _, task := range a.Tasks {
		looksUpUnsent := task.namesUnsent && task.Traits().Source == ""
		asks := task.leavesProject || (isOperator && (task.readsEnvironment || looksUpUnsent)) || task.readsAny(changing)
		if !asks {
			continue
		}
		if task.Static() && task.Keywords.Get(play.When) != nil {
			mark(task.Task)
		}
		a.analyser.serve(task)
	}
	for _, task := range a.Tasks {
		if needsIt[task.Task] {
			a.analyser.serve(task)
		}
	}
	a.analyser.markWays()
	return slices.ContainsFunc(a.Tasks, func(task *ReachedTask) bool { return task.Transfers })
}

// NeedsLiveAnswers reports whether a host cannot run the play rightly unless it knows how
// to ask a live control machine. changing holds the paths that can be written there.
func (a *Analysis) NeedsLiveAnswers(changing play.Paths) bool {
	asks := func(call *ControlCall) bool {
		return call.leaves == catalog.Yes && slices.Contains([]Purpose{ForFiles, ForAction, ForVariables}, call.Purpose)
	}
	return slices.ContainsFunc(a.ControlCalls, asks) || slices.ContainsFunc(a.Tasks, func(task *ReachedTask) bool {
		return task.readsAny(changing) || (task.Delegates != nil && task.Keyword(play.DelegateTo) == nil)
	})
}

// IncludesWhatChanges reports whether an include_vars can give a variable a value from a
// file that the analysis has not seen as it then is. tasksWrite is set if tasks write on the control machine.
func (a *Analysis) IncludesWhatChanges(name string, tasksWrite bool) bool {
	readsOutside := slices.ContainsFunc(a.ControlCalls, func(call *ControlCall) bool {
		return call.Purpose == ForVariables && call.Task.Kind == play.Module && call.leaves == catalog.Yes
	})
	return (tasksWrite || readsOutside) && slices.Contains(a.analyser.includedNames().Names, name)
}

// RunsCommands reports whether a lookup of the play can run a command.
func (a *Analysis) RunsCommands() bool {
	return slices.ContainsFunc(a.Tasks, func(task *ReachedTask) bool { return task.runsCommand })
}

// serve lets a task turn to a live control machine.
func (a *analyser) serve(task *ReachedTask) {
	task.Transfers = true
	reads := task.reads
	if task.readsAnything {
		reads = slices.Concat(reads, a.variables.names(), []string{play.AnyVariable})
	}
	a.addServed(task.Task, reads)
}

// readsAny reports whether the task may look at any of some paths of the project.
func (t *ReachedTask) readsAny(paths play.Paths) bool {
	if len(paths) == 0 {
		return false
	}
	return t.looksAround || slices.ContainsFunc(t.candidates, func(pattern string) bool {
		start, _, isPattern := strings.Cut(pattern, wildcard)
		return paths.Touches(start) || (isPattern && slices.ContainsFunc(paths, play.Paths{start}.Has))
	})
}
