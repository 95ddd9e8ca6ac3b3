package needs

import (
	"slices"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// AnyRounds stands for a number of rounds that only a run can tell. It is more than any other.
const AnyRounds = jinja.MaxWorlds

// A roundCounter works out how often a run comes to a task with the same values of some
// variables. Where it cannot tell two ways to a task apart, it counts both.
type roundCounter struct {
	exactView
	// read holds the names of those variables.
	read map[string]bool
	// counted holds the answers of arrivals. An entry is AnyRounds while it is worked out.
	counted map[*play.Task]int
}

// rounds returns how often a run can make a call with the same values of the variables that it has read.
func (v exactView) rounds(c *ControlCall, read map[string]bool) int {
	counter := roundCounter{exactView: v, read: read, counted: map[*play.Task]int{}}
	count := 1
	if !c.Task.Handler {
		count = counter.arrivals(v.task)
	}
	switch {
	case c.InVariable():
		count = times(count, counter.itemsOf(v.task))
	case c.phase != beforeConditions && v.loopLength(v.task) == AnyRounds:
		// A call that stands in the task itself has been tried for each item that is known.
		return AnyRounds
	}
	for _, length := range c.use.Repeats() {
		count = times(count, v.greatest(length))
	}
	return count
}

func times(a, b int) int { return min(a*b, AnyRounds) }

// greatest returns the greatest number that a use can give.
func (v exactView) greatest(use *jinja.Use) (most int) {
	outcomes, complete := v.trial.Engine.Outcomes(use, nil, v.knowledge())
	for _, outcome := range outcomes {
		number, isKnown := outcome.(value.Int)
		if !isKnown || !complete {
			return AnyRounds
		}
		most = max(most, int(number))
	}
	return most
}

// arrivals returns how often a run comes to a task, by the includes around it.
func (r roundCounter) arrivals(task *play.Task) int {
	if count, known := r.counted[task]; known {
		return count
	}
	r.counted[task] = AnyRounds
	parents := slices.Compact(slices.Clone(r.precedence.parents[task]))
	// A role that several others depend on runs once, and ways that set what is read have been tried.
	isOneWay := slices.ContainsFunc(parents, func(parent *play.Task) bool {
		return parent.Kind == play.ImportRole || slices.ContainsFunc(parent.Vars.Keys(), r.isRead)
	})
	count := 0
	for _, parent := range parents {
		through := times(r.itemsOf(parent), r.arrivals(parent))
		if isOneWay {
			count = max(count, through)
		} else {
			count = min(count+through, AnyRounds)
		}
	}
	r.counted[task] = max(count, 1)
	return r.counted[task]
}

func (r roundCounter) isRead(name value.Value) bool { return r.read[value.Text(name)] }

// itemsOf returns the length of a task's loop. It is one if there is none, or if its item is read.
func (r roundCounter) itemsOf(task *play.Task) int {
	if task.Loop != nil && r.read[task.Loop.Var()] {
		return 1
	}
	return r.loopLength(task)
}

// loopLength returns the length of a task's loop, which is one if there is none.
func (v exactView) loopLength(task *play.Task) int {
	if task.Loop == nil {
		return 1
	}
	items := v.items(task)
	isAnything := func(item value.Value) bool { return value.Equal(item, value.Str(wildcard)) }
	if items == nil || slices.ContainsFunc(items, isAnything) {
		return AnyRounds
	}
	return len(items)
}
