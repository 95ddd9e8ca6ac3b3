package executor

import (
	"slices"

	"krikri/protocol/gate"
	"krikri/protocol/play"
)

type frameKind uint8

// The kinds of frame. Their numbers are stored.
const (
	// inBlock works through a block's body, rescue and always parts.
	inBlock frameKind = iota
	// inFile works through the tasks of an imported or included file.
	inFile
	// inRole works through a role's dependencies, and then its tasks.
	inRole
	// inIncludes works through what one include brought in, item by item.
	inIncludes
	// inFlush works through the play's handlers.
	inFlush
)

// The parts of a block, and those of a role. Their numbers are stored.
const (
	bodyPart   = int(play.InBody)
	rescuePart = int(play.InRescue)
	alwaysPart = int(play.InAlways)

	dependenciesPart = 0
	roleTasksPart    = 1
)

// A frame is a list that is being worked through. Frames are values, so that the
// stack can be put back from a copy.
type frame struct {
	kind  frameKind
	scope *scope
	part  int
	// next is the index after the entry last taken.
	next int
	// failing is set in an always part that runs while a failure passes outwards.
	failing bool
	// inHandler is set for all that runs as part of a handler.
	inHandler bool
	// isBegun is set once a task within the frame has had its turn.
	isBegun bool
	// unit is the file of an inFile frame, and inclusions the list of an inIncludes frame.
	unit       string
	inclusions []inclusion
	// tasks is the list of the current part. It is derived from the rest.
	tasks []*play.Task
}

// stack is where a host is in a play. It is empty at the play's end.
type stack struct {
	play   *play.Play
	frames []frame
	// selects reports whether tags let a task within a scope run.
	selects func(task *play.Task, s *scope) (bool, error)
}

func (s *stack) isEmpty() bool { return len(s.frames) == 0 }

func (s *stack) top() *frame { return &s.frames[len(s.frames)-1] }

func (s *stack) push(f frame) {
	f.inHandler = f.inHandler || f.kind == inFlush || (!s.isEmpty() && s.top().inHandler)
	f.tasks = s.tasksOf(&f)
	s.frames = append(s.frames, f)
}

func (s *stack) pop() { s.frames = s.frames[:len(s.frames)-1] }

// tasksOf returns the tasks of a frame's current part.
func (s *stack) tasksOf(f *frame) []*play.Task {
	parent := play.Parent{Task: f.scope.task, Unit: f.unit, Role: f.scope.use}
	switch {
	case f.kind == inBlock:
		return s.play.List(parent, play.Section(f.part))
	case f.kind == inFile:
		return s.play.List(parent, play.InFile)
	case f.kind == inRole && f.part == dependenciesPart:
		return s.play.List(parent, play.InDependencies)
	case f.kind == inRole:
		return s.play.List(parent, play.InRole)
	}
	return nil
}

// startPart moves the top frame to the start of one of its parts.
func (s *stack) startPart(part int) {
	f := s.top()
	f.part = part
	f.next = 0
	f.tasks = s.tasksOf(f)
}

// endPart goes on from the top frame's part, which has run to its end. It returns
// the role that ends with it, or nil.
func (s *stack) endPart() (ended *roleScope) {
	f := s.top()
	switch {
	case f.kind == inBlock && f.part != alwaysPart:
		s.startPart(alwaysPart)
	case f.kind == inRole && f.part == dependenciesPart:
		s.startPart(roleTasksPart)
	case f.failing:
		s.pop()
		s.unwind()
	case f.kind == inRole:
		ended = f.scope.role
		s.pop()
	default:
		s.pop()
	}
	return ended
}

// skipToEndOfRole drops what is left of the innermost role.
func (s *stack) skipToEndOfRole() {
	for s.top().kind != inRole {
		s.pop()
	}
	role := s.top()
	role.next = len(role.tasks)
}

// position returns the place of the entry last taken. handlers is the play's list.
func (s *stack) position(handlers []handler) gate.Position {
	if s.isEmpty() {
		return gate.End()
	}
	at := make(gate.Position, 0, 2*len(s.frames))
	for i := range s.frames {
		f := &s.frames[i]
		switch {
		case f.next == 0:
			at = append(at, f.part, 0)
		case f.kind == inIncludes:
			at = append(at, 0, 1+f.inclusions[f.next-1].Rank)
		case f.kind == inFlush:
			at = append(at, handlers[f.next-1].position...)
		default:
			at = append(at, f.part, f.next)
		}
	}
	return at
}

// inPlayFlush reports whether the host is within one of the play's own flushes.
func (s *stack) inPlayFlush() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool {
		return f.next > 0 && f.next <= len(f.tasks) && f.tasks[f.next-1].Kind == play.Flush
	})
}

// inRescue reports whether the host is within a rescue part.
func (s *stack) inRescue() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return f.kind == inBlock && f.part == rescuePart })
}

// inCleanup reports whether the host is within a handler, a rescue part or an always part.
func (s *stack) inCleanup() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return f.inHandler || (f.kind == inBlock && f.part != bodyPart) })
}

// markBegun notes that the task last taken has had its turn.
func (s *stack) markBegun() {
	for i := len(s.frames) - 1; i >= 0 && !s.frames[i].isBegun; i-- {
		s.frames[i].isBegun = true
	}
}

// dropUnbegun leaves the frames in which no task has had its turn, since they need no cleanup.
func (s *stack) dropUnbegun() {
	for !s.isEmpty() && !s.top().isBegun {
		s.pop()
	}
}

// willRescue reports whether a failure at the top of the stack leads into a rescue part.
func (s *stack) willRescue() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return s.rescues(&f) })
}

// rescues reports whether a failure within a frame leads into its rescue part. It
// does not if tags leave no task of that part.
func (s *stack) rescues(f *frame) bool {
	if f.kind != inBlock || f.part != bodyPart {
		return false
	}
	return slices.ContainsFunc(f.scope.task.Rescue, func(task *play.Task) bool {
		if f.inHandler || task.Static() {
			return true
		}
		selected, _ := s.selects(task, f.scope)
		return selected
	})
}

// unwind leaves frames up to the nearest rescue or always part.
func (s *stack) unwind() {
	for !s.isEmpty() {
		f := s.top()
		if s.rescues(f) {
			s.startPart(rescuePart)
			return
		}
		if f.kind == inBlock && f.part != alwaysPart && len(f.scope.task.Always) > 0 {
			s.startPart(alwaysPart)
			f.failing = true
			return
		}
		s.pop()
	}
}

// clearFailure lets the host go on after the always parts that it is in.
func (s *stack) clearFailure() {
	for i := range s.frames {
		s.frames[i].failing = false
	}
}
