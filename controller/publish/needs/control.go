package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A Purpose is what a task wants from the control machine with one call.
type Purpose uint8

// The purposes.
const (
	// ForEnvironment is for an environment variable.
	ForEnvironment Purpose = iota
	// ForFiles is for a lookup, filter or test that may look at a file outside the project.
	ForFiles
	// ForAction is for a command, a request or a lookup that is written in Python.
	ForAction
	// ForSource is for a file that a module sends, or a template. ForVariables is for a
	// file of variables.
	ForSource
	ForVariables
	// ForLooking is for the path that a task on localhost looks at, as stat does.
	ForLooking
	// ForWriting is for the path that a task on the control machine writes.
	ForWriting
)

// A phase is a part of a task's evaluation.
type phase uint8

const (
	// beforeConditions is what a host evaluates whether or not the task's when holds.
	beforeConditions phase = iota
	// afterAction is what the host evaluates of a result.
	afterAction
	// inAction is what the machine evaluates that runs the task's action.
	inAction
)

// A ControlCall is one place at which a task may turn to the control machine for
// something that is not a file of the project.
type ControlCall struct {
	Task    *ReachedTask
	Purpose Purpose
	// Name is the lookup's name. It is empty for a filter, a test or a module's argument.
	Name string
	// Origin is where the template stands that holds the call.
	Origin diag.Pos
	// Sure is set if every host of the play makes the call, unless it has failed before.
	Sure bool
	// Anywhere is set for a task that can write any path, as a command can.
	Anywhere bool

	use   *jinja.Use
	phase phase
	only  []string
	// leaves says whether the call reaches outside the project.
	leaves catalog.Answer
	// subfolder is where a source is looked for first.
	subfolder string
	// held is the definition whose template holds the call. It has no name if the task does.
	held heldBy
	// hostSpecific names the variables that trials have read and that can differ between hosts.
	hostSpecific *[]string
}

// heldBy is one definition of a variable.
type heldBy struct {
	name  string
	value value.Value
}

// OnlyInAction reports whether the call is made only by the machine that runs the task's action.
func (c *ControlCall) OnlyInAction() bool { return c.phase == inAction }

// InVariable reports whether the call stands in a variable, and not in the task itself.
func (c *ControlCall) InVariable() bool { return c.held.name != "" }

// MayRepeatFreely reports whether the call is one that a playbook repeats without meaning to:
// it stands in a variable, or in a loop of a template.
func (c *ControlCall) MayRepeatFreely() bool { return c.InVariable() || len(c.use.Repeats()) > 0 }

// Site is the same for two calls that stand at one place of one template.
func (c *ControlCall) Site() Site { return Site{c.Origin, c.use} }

// A Site is one place in a template.
type Site struct {
	origin diag.Pos
	use    *jinja.Use
}

// A position is how an inspection has come to the template that it follows.
type position struct {
	phase  phase
	origin diag.Pos
	held   heldBy
	// unsure is set if a run may not come there.
	unsure bool
}

// moveTo changes the inspection's position, until restore is called.
func (in *inspection) moveTo(change func(*position)) (restore func()) {
	before := in.at
	change(&in.at)
	return func() { in.at = before }
}

// A callFinder notes the ControlCalls that an inspection comes upon.
type callFinder struct{ *inspection }

// noteCall notes that the task may turn to the control machine.
func (in callFinder) noteCall(call ControlCall) {
	if in.onlyReads || call.leaves == catalog.No {
		return
	}
	task := in.task
	call.Task = task
	call.Origin = in.at.origin
	call.Sure = !in.at.unsure && call.use.IsSure() && call.only == nil && !task.Conditional()
	call.phase = in.at.phase
	call.held = in.at.held
	call.hostSpecific = new([]string)
	in.ControlCalls = append(in.ControlCalls, &call)
	if !slices.Contains([]Purpose{ForEnvironment, ForLooking, ForWriting}, call.Purpose) {
		task.leavesProject = true
	}
	// Under play, the operator is asked for a variable whose name only a run can tell.
	task.readsEnvironment = task.readsEnvironment || call.Purpose == ForEnvironment
}

// noteLookup notes a call of a lookup, if that can reach outside the project.
func (in callFinder) noteLookup(call lookupCall, leaves func() catalog.Answer) {
	noted := ControlCall{Name: call.name, use: call.use, only: call.only, leaves: catalog.Yes}
	lookup := lookups.Find(call.name)
	if len(in.programs.library.Sources(python.Lookup, call.name, lookup != nil)) > 0 {
		noted.Purpose = ForAction
		in.task.readsAnything = true
		in.noteCall(noted)
		return
	}
	if lookup == nil {
		return
	}
	switch lookup.Reads.Input {
	case lookups.Environment:
		noted.Purpose = ForEnvironment
	case lookups.Command, lookups.Network:
		noted.Purpose = ForAction
		in.task.runsCommand = in.task.runsCommand || lookup.Reads.Input == lookups.Command
	case lookups.Template:
		// To try this lookup would be to render its file, whose own calls are noted.
		noted.Purpose = ForSource
		noted.use = call.termsUse
		noted.subfolder = lookup.Reads.Subfolder
		noted.leaves = leaves()
	case lookups.File, lookups.FileOption, lookups.PasswordFile, lookups.Glob, lookups.Tree, lookups.FirstFound:
		in.task.looksAround = in.task.looksAround || lookup.Reads.Input == lookups.FirstFound
		in.task.TakesFromProject = in.task.TakesFromProject || lookup.Reads.Input != lookups.FirstFound
		noted.Purpose = ForFiles
		noted.leaves = leaves()
	case lookups.Inventory:
		in.task.ListsHosts = true
		return
	case lookups.OnlyTerms, lookups.Settings, lookups.Variables, lookups.VariableNames:
		return
	}
	in.noteCall(noted)
}

// leaves answers whether an evaluation gives a path outside the project, on any host.
func (in callFinder) leaves(only []string, evaluate evaluation) (answer catalog.Answer) {
	for _, class := range in.byHost(in.task.Task, only, evaluate) {
		value.Contains(value.NewList(class.values...), func(v value.Value) bool {
			v, _ = value.Reveal(v)
			if text, isText := v.(value.String); isText {
				answer = max(answer, in.namesOutside(text.Text))
			}
			return answer == catalog.Yes
		})
	}
	return answer
}

// namesOutside answers whether a name, or an option that is written within it, is a path
// outside the project.
func (in callFinder) namesOutside(name string) catalog.Answer {
	if first, _, _ := strings.Cut(name, " "); first == "/dev/null" {
		return catalog.No
	}
	parts := strings.Split(name, "=")
	isBeside := func(part string) bool {
		path, fromFolder := strings.CutPrefix(part, inRelease)
		folders := append(in.Play.SearchPath(in.task.Task), in.Play.Dir, in.files.Top())
		return fromFolder && !slices.ContainsFunc(folders, func(folder string) bool { return holds(folder, filepath.Clean(path)) })
	}
	if slices.ContainsFunc(parts, isOutside) || slices.ContainsFunc(parts, isBeside) {
		return catalog.Yes
	}
	if strings.HasPrefix(name, wildcard) {
		return catalog.Maybe
	}
	return catalog.No
}

// noteFileUses notes the filters and tests of a template that look at the control machine.
func (in callFinder) noteFileUses(analysis *jinja.Analysis, only []string) {
	for _, use := range analysis.FileUses {
		in.task.looksAround = true
		call := ControlCall{Purpose: ForFiles, use: use, only: only, leaves: in.leaves(only, in.expression(use.Subject()))}
		// A test, unlike a lookup, has no file sent that lies beside the project.
		paths := in.allNames(in.task.Task, in.expression(use.Subject()))
		climbs := slices.ContainsFunc(paths, func(name string) bool { return strings.Contains(name, "..") })
		// The file with which same_file compares may lie anywhere.
		if climbs || use.Applies("same_file") || use.Applies("is_same_file") {
			call.leaves = max(call.leaves, catalog.Maybe)
		}
		if use.Applies("expandvars") {
			call.Purpose = ForEnvironment
			call.leaves = catalog.Yes
		} else if slices.ContainsFunc(paths, func(name string) bool { return !isOutside(name) }) {
			in.task.TestsProject = true
			in.noteTested(paths)
		}
		in.noteCall(call)
	}
}

// find is the evaluator's for a name in the project. It notes where the task looks.
func (in *inspection) find(name string, candidates ...string) []Found {
	if isOutside(name) {
		return nil
	}
	in.task.noteCandidates(name, candidates)
	found := in.evaluator.find(name, candidates...)
	if len(found) > 0 && found[0].Want.Has(Named) && in.files.privacy.isNeverSent(found[0].Path) {
		in.task.namesUnsent = true
	}
	return found
}

// noteCandidates notes where in the project the task looks for a name, since a run may change what lies there.
func (t *ReachedTask) noteCandidates(name string, candidates []string) {
	if path, ok := strings.CutPrefix(name, inRelease); ok {
		candidates = []string{filepath.Clean(path)}
	}
	if !isOutside(name) {
		t.candidates = append(t.candidates, candidates...)
	}
}

// search is find in the task's search path.
func (in *inspection) search(task *play.Task, subfolder, name string) []Found {
	return in.find(name, in.candidatesFor(task, subfolder, name)...)
}

// sortCalls puts the calls in the order in which a run makes them, since one command may prepare for the next.
func (a *analyser) sortCalls() {
	rank := map[*play.Task]int{}
	var handlers []*play.Task
	var visit func(task *play.Task)
	visit = func(task *play.Task) {
		if _, isRanked := rank[task]; isRanked {
			return
		}
		rank[task] = len(rank)
		if task.Include != nil && task.Include.Apply != nil {
			visit(task.Include.Apply)
		}
		for _, parent := range a.Play.Parents(task) {
			for _, section := range []play.Section{play.InDependencies, play.InRole, play.InFile, play.InBody, play.InRescue, play.InAlways} {
				for _, child := range a.Play.List(parent, section) {
					visit(child)
				}
			}
			handlers = append(handlers, a.Play.List(parent, play.InHandlers)...)
		}
	}
	visit(a.Play.Root)
	for i := 0; i < len(handlers); i++ { //nolint:intrange // the list grows as it is walked
		visit(handlers[i])
	}
	a.ranks = rank
	slices.SortStableFunc(a.ControlCalls, func(x, y *ControlCall) int { return rank[x.Task.Task] - rank[y.Task.Task] })
}
