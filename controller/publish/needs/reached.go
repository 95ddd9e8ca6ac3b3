package needs

import (
	"slices"

	"krikri/controller/compile"
	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// ReachedTask is a task, as it is reached through the blocks, roles and includes around it.
type ReachedTask struct {
	*play.Task
	// Outer is what the task stands directly within. It is nil for the play's root.
	Outer *ReachedTask
	// Handler is set for a handler and all within it, and Rescuing directly within a rescue part.
	Handler, Rescuing bool
	// KnownArgs is what can be told of its arguments, for the conditions of its traits.
	KnownArgs catalog.Args

	// Delegates holds, for each host or AnyHost, the patterns of the hosts that the
	// task may be delegated to.
	Delegates map[string][]string
	// LocalDelegates holds the patterns of the delegates in whose name it may run on localhost.
	LocalDelegates []string
	// PeerReads lists what it reads of other hosts' hostvars.
	PeerReads []PeerRead
	// ListsHosts is set if it reads which hosts there are, in a group or in the play.
	ListsHosts bool
	// TakesFromProject is set if its source, or what a lookup reads, may be a file of the project.
	TakesFromProject bool
	// Unsent lists the files that it can open and no release holds.
	Unsent []UnsentFile
	// TestsProject is set if a file test or a path filter of it may look at a path of the project.
	TestsProject bool
	// WritesProject is set if it may run on a local connection with a Destination in the project.
	WritesProject bool
	// Gives holds what it can set on other hosts.
	Gives play.Grant
	// Groups holds the patterns of the groups that it can make, and Added those of the hosts.
	Groups, Added []string
	// Sets holds the variables that it can set on its own host.
	Sets play.Grant
	// Varies is set if one of its templates rests on chance or on the time, wherever it is rendered.
	Varies bool
	// TakenApart lists the paths of the project of which it takes the base name or the parts.
	TakenApart []string
	// EarlierClones lists the repositories, ignored by git, that lie where it keeps a checkout on a local connection.
	EarlierClones []string

	// reads names the variables that it can read, and candidates holds the patterns of the
	// paths at which it looks for files. looksAround is set if it may look at any other.
	reads, candidates []string
	// facts names those that it picks from ansible_facts.
	facts []string
	// tested holds the patterns of the paths of the project that its file tests are given.
	tested      []string
	looksAround bool
	// These say what its ControlCalls are for.
	leavesProject, readsEnvironment, runsCommand bool
	// namesUnsent is set if it names a file that no release holds, such as the inventory.
	namesUnsent bool
	// readsAnything is set if it runs a Python lookup, or renders a template that is not here to be followed.
	readsAnything bool
	// evaluatesTwice is set if a template of it gives an expression.
	evaluatesTwice bool
	// templates lists the template files that it renders, and private holds, by host or AnyHost, the private files that it names.
	templates []namedFile
	private   map[string][]string
	// plugins holds what the action plugins that it can run may take, and implied the templates that stand for their reads.
	plugins []*python.Takes
	implied []value.Value
	// shadowed holds the names that one of its templates may bind for another.
	shadowed []string
	// keysOfWhole holds what it may read of the hosts whose variables it takes whole. picksKeys is set if it picks any key.
	keysOfWhole []jinja.PeerRead
	picksKeys   bool
}

// ReadsVariable reports whether match holds for any variable that the task can read.
func (t *ReachedTask) ReadsVariable(match func(name string) bool) bool {
	return slices.ContainsFunc(t.reads, match)
}

// ReadsFact reports whether the task names a fact, as a variable or within ansible_facts.
func (t *ReachedTask) ReadsFact(fact string) bool {
	return slices.Contains(t.facts, fact) || slices.Contains(t.reads, "ansible_"+fact)
}

// RunsPlugin reports whether the task can be an action plugin.
func (t *ReachedTask) RunsPlugin() bool { return len(t.plugins) > 0 }

// Traits returns those of the task's module.
func (t *ReachedTask) Traits() catalog.Traits { return catalog.Of(t.Module) }

// Keyword returns the nearest value that the task has or inherits, or nil.
func (t *ReachedTask) Keyword(name play.Keyword) value.Value {
	for at := t; at != nil; at = at.Outer {
		// An include keeps its keywords to itself.
		if at != t && at.Include != nil {
			continue
		}
		if v := at.Keywords.Get(name); v != nil {
			return v
		}
	}
	return nil
}

// May reports whether a boolean or numeric keyword can be on.
func (t *ReachedTask) May(name play.Keyword) bool {
	v := t.Keyword(name)
	if truth, ok := value.ParseBool(v); ok {
		return truth
	}
	return value.Truth(v)
}

// MayDelegateTo reports whether match holds for any pattern in Delegates.
func (t *ReachedTask) MayDelegateTo(match func(pattern string) bool) bool {
	for _, patterns := range t.Delegates {
		if slices.ContainsFunc(patterns, match) {
			return true
		}
	}
	return false
}

// Conditional reports whether anything may keep the task from running.
func (t *ReachedTask) Conditional() bool {
	for at := t; at != nil; at = at.Outer {
		if at.Handler || at.Rescuing || hasCondition(at.Task) {
			return true
		}
	}
	return false
}

// hasCondition reports whether a task has a when, the tag never, or a loop that may be empty.
func hasCondition(task *play.Task) bool {
	if task.Keywords.Get(play.When) != nil {
		return true
	}
	if task.Loop != nil && value.HasTemplate(task.Loop.Terms.Value) {
		return true
	}
	isNever := func(tag value.Value) bool { return value.Text(tag) == "never" }
	return slices.ContainsFunc(play.AsList(task.Keywords.Get(play.Tags)), isNever)
}

// A way is what matters to a release of how a list of tasks is reached. There are
// only so many, so a file that includes itself is not walked for ever.
type way struct {
	// first is the list's first task, which stands for the list.
	first    *play.Task
	delegate string

	delegateFacts, once, throttle, fatal, conditional bool
}

func wayTo(tasks []*play.Task, outer *ReachedTask) way {
	inner := &ReachedTask{Task: &play.Task{}, Outer: outer}
	return way{
		first:         tasks[0],
		delegate:      value.Repr(inner.Keyword(play.DelegateTo)),
		delegateFacts: inner.May(play.DelegateFacts),
		once:          inner.May(play.RunOnce),
		throttle:      inner.May(play.Throttle),
		fatal:         inner.May(play.AnyErrorsFatal),
		conditional:   inner.Conditional(),
	}
}

// reach walks a play breadth first. A file or role is walked once for each way to it.
func reach(p *compile.Play, variables *variables) []*ReachedTask {
	var all []*ReachedTask
	add := func(task *play.Task, outer *ReachedTask, section play.Section) *ReachedTask {
		reached := &ReachedTask{
			Task:      task,
			Outer:     outer,
			Handler:   section == play.InHandlers || (outer != nil && outer.Handler),
			Rescuing:  section == play.InRescue,
			KnownArgs: writtenArgs{task, variables.moduleDefaults[task.Module]},
		}
		all = append(all, reached)
		return reached
	}
	walked := map[way]bool{}
	addChildren := func(parent play.Parent, outer *ReachedTask) {
		for section, tasks := range p.Children(parent) {
			// A block's own lists are reached only through it. Files and roles are shared.
			if section >= play.InFile {
				way := wayTo(tasks, outer)
				if walked[way] {
					continue
				}
				walked[way] = true
			}
			for _, task := range tasks {
				add(task, outer, section)
			}
		}
	}

	add(p.Root, nil, play.InBody)
	for i := 0; i < len(all); i++ { //nolint:intrange // the list grows as it is walked
		task := all[i]
		outer := task
		if task.Include != nil && task.Include.Apply != nil {
			outer = add(task.Include.Apply, task, play.InBody)
		}
		for _, parent := range p.Parents(task.Task) {
			addChildren(parent, outer)
		}
	}
	return all
}

// readByHandlers names the variables that the handlers among some tasks can read. If there are
// any handlers, it adds the results on which it rests what the other tasks do.
func readByHandlers(tasks []*ReachedTask, isResult map[string]bool) (names []string) {
	hasHandlers := slices.ContainsFunc(tasks, func(task *ReachedTask) bool { return task.Handler })
	for _, task := range tasks {
		if hasHandlers && (hasCondition(task.Task) || task.Traits().Store == catalog.AsSet) {
			names = append(names, slices.DeleteFunc(slices.Clone(task.reads), func(name string) bool { return !isResult[name] })...)
		}
		if !task.Handler {
			continue
		}
		names = append(names, task.reads...)
		if task.readsAnything {
			names = append(names, play.AnyVariable)
		}
	}
	return sortedSet(names)
}
