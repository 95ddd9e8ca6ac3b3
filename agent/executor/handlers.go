package executor

import (
	"maps"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A handler is a task that a notification can reach.
type handler struct {
	task  *play.Task
	scope *scope
	// group is the index of the first handler of its block. Of handlers with one
	// name, the first of the last group counts.
	group int
	// order places it among the handlers of all hosts, whose includes may differ.
	order gate.Position
}

// Debt is a notification whose handler has not run.
type Debt struct {
	Play string `cbor:"1,keyasint,omitempty"` // the play's name as written
	// Section says at which of the play's own flushes it falls due, so that the
	// tasks which prepare for the handler run first.
	Section int    `cbor:"2,keyasint,omitempty"`
	Name    string `cbor:"3,keyasint,omitempty"`
}

// lastSection is the index of the flush after post_tasks.
const lastSection = 2

// addHandlers appends a list's handlers to the play's. from is the position of
// the include that brought them, or nil.
func (e *Executor) addHandlers(blocks []*play.Task, parent *scope, from gate.Position) {
	p := e.play
	var add func(task *play.Task, s *scope, group int)
	add = func(task *play.Task, s *scope, group int) {
		inner := task.Body
		switch task.Kind {
		case play.ImportTasks:
			inner = p.Units.TaskFiles[task.Unit].Tasks
			fallthrough
		case play.Block:
			s = e.newScope(s, task, nil, nil)
			for _, task := range inner {
				add(task, s, group)
			}
		default:
			nth := 0
			if n := len(p.handlers); n > 0 && slices.Equal(p.handlers[n-1].order[:max(0, len(p.handlers[n-1].order)-2)], from) {
				nth = p.handlers[n-1].order[len(from)+1] + 1
			}
			p.handlers = append(p.handlers, handler{task, s, group, append(slices.Clip(from), -1, nth)})
		}
	}
	for _, block := range blocks {
		add(block, parent, len(p.handlers))
	}
}

// listeners returns the indexes of the handlers that a notification reaches.
func (e *Executor) listeners(notification string) []int {
	p := e.play
	var found []int
	named, heard := false, map[string]bool{}
	for end := len(p.handlers); end > 0; end = p.handlers[end-1].group {
		for i := p.handlers[end-1].group; i < end; i++ {
			h := p.handlers[i]
			name := e.handlerName(h)
			if !named && name != "" && h.answersTo(name, notification) {
				named, found = true, append(found, i)
			}
			listens := slices.ContainsFunc(e.gathered(h.task, h.scope, play.Listen), func(topic value.Value) bool {
				return value.Text(topic) == notification
			})
			if listens && (name == "" || !heard[name]) {
				heard[name], found = true, append(found, i)
			}
		}
	}
	return found
}

func (h handler) answersTo(name, notification string) bool {
	role := h.scope.role
	return name == notification ||
		role != nil && (role.Name+" : "+name == notification || role.FullName()+" : "+name == notification)
}

// handlerName renders a handler's name. One that cannot be rendered is empty.
func (e *Executor) handlerName(h handler) string {
	name := h.task.Name.Value
	if name == nil {
		return ""
	}
	if value.HasTemplate(name) {
		rendered, err := e.engine.Context(e.variables(e.play.As, h.task, h.scope)).Resolve(name)
		if err != nil {
			if h.task.Keywords.Get(play.Listen) == nil {
				e.warn(diag.Errorf(diag.Pos{}, "Handler '%s' is unusable because it has no listen topics and the name could not be templated "+
					"(host-specific variables are not supported in handler names). The error: %s", value.Text(name), err))
			}
			return ""
		}
		name = rendered
	}
	return value.Text(name)
}

// notify notes notifications. Within a flush they reach their handlers at once;
// otherwise at the next flush, by when more handlers may have come in.
func (e *Executor) notify(notifications []string, inHandler bool) error {
	p := e.play
	for _, notification := range notifications {
		listeners := e.listeners(notification)
		switch {
		case len(listeners) == 0:
			err := diag.Errorf(diag.Pos{}, "The requested handler '%s' was not found in either the main handlers list nor in the listening handlers list", notification)
			if !e.Fleet.Settings.MissingHandlerOK {
				return abort(err)
			}
			e.warn(err)
		case inHandler:
			for _, i := range listeners {
				p.Notified[i] = notification
			}
		case !slices.Contains(p.Pending, notification):
			p.Pending = append(p.Pending, notification)
		}
	}
	return nil
}

// flush makes the notified handlers the next tasks.
func (e *Executor) flush(s *scope) error {
	p := e.play
	pending := p.Pending
	p.Pending = nil
	if err := e.notify(pending, true); err != nil {
		return err
	}
	if len(p.Notified) > 0 {
		p.push(frame{kind: inFlush, scope: s})
	}
	return nil
}

func (e *Executor) nextHandler(f *frame) *step {
	for p := e.play; f.next < len(p.handlers); {
		f.next++
		if notification, ok := p.Notified[f.next-1]; ok {
			h := p.handlers[f.next-1]
			return &step{task: h.task, scope: h.scope, stepProgress: stepProgress{AsHandler: true, Handler: f.next, Notification: notification}}
		}
	}
	return nil
}

// handled notes that a step, if it is a handler, has had its turn.
func (e *Executor) handled(s *step) {
	if s.Handler > 0 {
		delete(e.play.Notified, s.Handler-1)
		e.Debts = slices.DeleteFunc(slices.Clone(e.Debts), func(d Debt) bool { return d.Play == e.debt("").Play && d.Name == s.Notification })
	}
}

func (e *Executor) debt(notification string) Debt {
	return Debt{Play: value.Text(e.play.Name.Value), Section: e.play.Section, Name: notification}
}

// claimDebts notifies what earlier runs owe at this flush. A debt to a handler
// that the play no longer has is dropped.
func (e *Executor) claimDebts() {
	now := e.debt("")
	if e.Fleet.Settings.Check || e.play.Lost || e.Live {
		return
	}
	e.Debts = slices.DeleteFunc(slices.Clone(e.Debts), func(d Debt) bool {
		due := d.Play == now.Play && (d.Section <= now.Section || now.Section == lastSection)
		if due && len(e.listeners(d.Name)) > 0 && !slices.Contains(e.play.Pending, d.Name) {
			e.play.Pending = append(e.play.Pending, d.Name)
		}
		return due
	})
}

// debts returns all that is owed, should the run end now.
func (e *Executor) debts() []Debt {
	debts := slices.Clone(e.Debts)
	p := e.play
	if p == nil || e.Fleet.Settings.Check {
		return debts
	}
	names := slices.Concat(p.Pending, slices.Sorted(maps.Values(p.Notified)))
	if p.current != nil {
		names = append(names, p.current.WouldNotify...)
	}
	for _, name := range names {
		e.owe(&debts, name)
	}
	return debts
}

func (e *Executor) owe(debts *[]Debt, notification string) {
	debt := e.debt(notification)
	// Within one of the play's own flushes, the count already includes it.
	if slices.ContainsFunc(e.play.stack, func(f frame) bool {
		return f.next > 0 && f.next <= len(f.tasks) && f.tasks[f.next-1].Kind == play.Flush
	}) {
		debt.Section--
	}
	if !slices.ContainsFunc(*debts, func(d Debt) bool { return d.Play == debt.Play && d.Name == debt.Name }) {
		*debts = append(*debts, debt)
	}
}
