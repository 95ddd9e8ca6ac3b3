package executor

import (
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

type frameKind uint8

// The kinds of frame. Their numbers are stored.
const (
	inBlock    frameKind = iota // parts: body, rescue, always
	inFile                      // the tasks of an import or include
	inRole                      // parts: dependencies, tasks
	inIncludes                  // what one include brought in, item by item
	inFlush                     // the handlers, in order
)

const (
	body = iota
	rescue
	always
)

// A frame is a list that is being worked through. Frames are values, so that a
// copy of the stack is a way back.
type frame struct {
	kind  frameKind
	scope *scope
	part  int
	next  int // the index after the entry last taken
	// failing is set in an always part that runs on the way out of a failure.
	failing bool
	// handler is set for all that runs as part of a handler.
	handler bool
	unit    string
	queue   []inclusion
	tasks   []*play.Task // derived from the above
}

// list returns the tasks of the frame's current part.
func (p *playState) list(f *frame) []*play.Task {
	switch task := f.scope.task; {
	case f.kind == inBlock:
		return [][]*play.Task{task.Body, task.Rescue, task.Always}[f.part]
	case f.kind == inFile:
		return p.Units.TaskFiles[f.unit].Tasks
	case f.kind == inRole && f.part == 0:
		return f.scope.role.Dependencies
	case f.kind == inRole:
		return p.Units.RoleTasks(f.scope.use)
	}
	return nil
}

func (p *playState) top() *frame { return &p.stack[len(p.stack)-1] }

func (p *playState) push(f frame) {
	f.handler = f.handler || f.kind == inFlush || p.top().handler
	f.tasks = p.list(&f)
	p.stack = append(p.stack, f)
}

func (p *playState) pop() { p.stack = p.stack[:len(p.stack)-1] }

func (p *playState) turnTo(f *frame, part int) {
	f.part, f.next = part, 0
	f.tasks = p.list(f)
}

// position returns the place of the entry last taken.
func (p *playState) position() gate.Position {
	if len(p.stack) == 0 {
		return gate.End()
	}
	at := make(gate.Position, 0, 2*len(p.stack))
	for _, f := range p.stack {
		switch {
		case f.next == 0:
			at = append(at, f.part, 0)
		case f.kind == inIncludes:
			at = append(at, 0, 1+f.queue[f.next-1].Rank)
		case f.kind == inFlush:
			at = append(at, p.handlers[f.next-1].order...)
		default:
			at = append(at, f.part, f.next)
		}
	}
	return at
}

// advance moves on to the next task that is to run, or returns nil at the end.
func (e *Executor) advance() (*step, error) {
	for p := e.play; len(p.stack) > 0; {
		f := p.top()
		switch {
		case f.kind == inFlush:
			if next := e.nextHandler(f); next != nil {
				return next, nil
			}
			p.pop()
		case f.kind == inIncludes && f.next < len(f.queue):
			f.next++
			e.openInclusion(f.scope, f.queue[f.next-1])
		case f.next < len(f.tasks):
			f.next++
			if next, err := e.take(f.tasks[f.next-1], f); next != nil || err != nil {
				return next, err
			}
		default:
			e.endPart(f)
		}
	}
	return nil, nil
}

// take opens an entry that holds tasks, and returns one that is to run itself.
func (e *Executor) take(task *play.Task, f *frame) (*step, error) {
	p := e.play
	switch task.Kind {
	case play.Block:
		p.push(frame{kind: inBlock, scope: e.newScope(f.scope, task, nil, nil)})
	case play.ImportTasks:
		p.push(frame{kind: inFile, scope: e.newScope(f.scope, task, nil, nil), unit: task.Unit})
	case play.ImportRole:
		p.push(frame{kind: inRole, scope: e.newScope(f.scope, task, task.Role, nil)})
	case play.Flush:
		e.claimDebts()
		p.Section++
		return nil, e.flush(f.scope)
	default:
		if wanted, err := e.wanted(task, f); !wanted {
			return nil, err
		}
		return &step{task: task, scope: f.scope, stepProgress: stepProgress{AsHandler: f.handler}}, nil
	}
	return nil, nil
}

// wanted reports whether a task runs at all, with a banner and a result.
func (e *Executor) wanted(task *play.Task, f *frame) (bool, error) {
	p := e.play
	if f.handler {
		return true, nil
	}
	if task.Kind == play.Gather {
		if e.Fleet.Settings.SmartGathering && e.values(p.As).Facts.Has("_ansible_facts_gathered") {
			return false, nil
		}
	} else if p.Seeking = p.Seeking && task.ID != p.StartAt; p.Seeking {
		return false, nil
	}
	if role := f.scope.role; role != nil && !role.again && p.Completed[role.identity] {
		return false, nil
	}
	return e.selected(task, f.scope)
}

// selected reports whether --tags and --skip-tags let a task run.
func (e *Executor) selected(task *play.Task, s *scope) (bool, error) {
	var tags []string
	var add func(tag value.Value)
	add = func(tag value.Value) {
		if list, ok := tag.(*value.List); ok {
			for _, item := range list.Items() {
				add(item)
			}
		} else {
			tags = append(tags, value.Text(tag))
		}
	}
	for _, tag := range e.gathered(task, s, play.Tags) {
		if value.HasTemplate(tag) {
			var err error
			if tag, err = e.engine.Context(e.variables(e.play.As, task, s)).Resolve(tag); err != nil {
				return false, abort(diag.Wrap(err, task.Origin, "Error processing keyword 'tags'."))
			}
		}
		add(tag)
	}
	return e.Fleet.Settings.Selection.Selects(tags), nil
}

// endPart goes on from a part that has run to its end.
func (e *Executor) endPart(f *frame) {
	switch p := e.play; {
	case f.kind == inBlock && f.part != always:
		p.turnTo(f, always)
	case f.kind == inRole && f.part == 0:
		p.turnTo(f, 1)
	case f.failing:
		p.pop()
		e.unwind()
	default:
		if f.kind == inRole && p.Ran[f.scope.role.identity] {
			p.Completed[f.scope.role.identity] = true
		}
		p.pop()
	}
}

// rescues reports whether a failure within f leads into its rescue part.
func (e *Executor) rescues(f *frame) bool {
	if f.kind != inBlock || f.part != body {
		return false
	}
	return slices.ContainsFunc(f.scope.task.Rescue, func(task *play.Task) bool {
		if f.handler || task.Kind == play.Block || task.Kind == play.ImportTasks || task.Kind == play.ImportRole {
			return true
		}
		selected, _ := e.selected(task, f.scope)
		return selected
	})
}

// failHere fails the host at the top of the stack, and reports whether a rescue
// part will catch it.
func (e *Executor) failHere() (rescued bool) {
	p := e.play
	rescued = slices.ContainsFunc(p.stack, func(f frame) bool { return e.rescues(&f) })
	if !rescued {
		p.Lost, e.report().Failed = true, true
	}
	e.unwind()
	return rescued
}

// unwind leaves frames up to the nearest rescue or always part.
func (e *Executor) unwind() {
	for p := e.play; len(p.stack) > 0; p.pop() {
		f := p.top()
		if e.rescues(f) {
			p.turnTo(f, rescue)
			return
		}
		if f.kind == inBlock && f.part != always && len(f.scope.task.Always) > 0 {
			p.turnTo(f, always)
			f.failing = true
			return
		}
	}
}

// clearErrors makes the host go on as if it had not failed.
func (e *Executor) clearErrors() {
	e.Failed, e.Unreachable = false, false
	if p := e.play; p != nil {
		p.Lost = false
		for i := range p.stack {
			p.stack[i].failing = false
		}
	}
}
