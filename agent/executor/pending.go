package executor

import (
	"maps"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// lastFlush is the index of the flush after post_tasks.
const lastFlush = 2

// pendingHandlers moves notifications between one play and the backlog.
//
// A notification of this run is fresh, and its handlers run as in Ansible. It enters the backlog
// when the host fails or leaves the play. One from an earlier run reaches its handlers at the first
// flush after its notifier, unless it waits. Either leaves the backlog when they have all run.
type pendingHandlers struct {
	pendingProgress
	backlog  Backlog
	handlers *handlers
	stack    *stack
	play     *play.Play
	tasks    taskIndex
	// values returns those of the play's identity.
	values func() *gate.Values
	// isOff is set if the run neither takes nor leaves handlers.
	isOff bool
	// flushesBegun counts the play's own flushes that the host has come to.
	flushesBegun int

	// topics is nil until it is needed, and hearers holds the answers of hearerOf.
	topics  []topic
	hearers map[string]TaskMark
}

// pendingProgress is the part of pendingHandlers that is saved as it is.
type pendingProgress struct {
	// Notifiers holds, for each fresh notification, the ID of the task that made the change.
	Notifiers map[string]int `cbor:"1,keyasint,omitempty"`
	// Reached holds the notifications of the backlog whose notifier this run has come past.
	Reached []string `cbor:"2,keyasint,omitempty"`
	// Running is the index, from one, of the handler that is under way with all that it includes.
	// RunningFor is the notification that brought it on.
	Running    int    `cbor:"3,keyasint,omitempty"`
	RunningFor string `cbor:"4,keyasint,omitempty"`
	// Rescued is the ID of the task whose failure led into the rescue part that the host is in.
	Rescued int `cbor:"5,keyasint,omitempty"`
	// Met holds, by the ID of a task that a handler waits for, the Items with which this run has come to it.
	Met map[int][]string `cbor:"6,keyasint,omitempty"`
}

func (p *pendingHandlers) owns(h *PendingHandler) bool { return h.Index == p.play.Index && !h.Gone }

func (p *pendingHandlers) isFresh(notification string) bool {
	_, isFresh := p.Notifiers[notification]
	return isFresh
}

// update calls change for each of the play's entries in the backlog, and drops those that it says are done.
func (p *pendingHandlers) update(change func(*PendingHandler) (done bool)) {
	if p.isOff {
		return
	}
	var left []PendingHandler
	for _, h := range p.backlog.Handlers() {
		if !p.owns(&h) || !change(&h) {
			left = append(left, h)
		}
	}
	p.backlog.Replace(left)
}

// notifyDue lets the notifications of the backlog that are due at a flush reach their handlers.
// isOwn is set for one of the play's own flushes.
func (p *pendingHandlers) notifyDue(isOwn bool) {
	isLast := isOwn && p.flushesBegun == lastFlush
	p.update(func(h *PendingHandler) bool {
		if isOwn {
			h.Failures = slices.DeleteFunc(slices.Clone(h.Failures), p.hasLeftLoop)
		}
		isDue := h.Ordered || slices.Contains(p.Reached, h.Name) || isLast || (isOwn && h.Flush <= p.flushesBegun)
		if !isDue || h.waits() {
			return false
		}
		listeners := p.handlers.listeners(h.Name)
		if len(listeners) == 0 {
			h.Gone = isLast
			return false
		}
		listeners = p.yetToRun(h, listeners)
		for _, i := range listeners {
			if _, isNotified := p.handlers.notified[i]; !isNotified {
				p.handlers.notified[i] = h.Name
			}
		}
		return len(listeners) == 0
	})
}

// hasLeftLoop reports whether a failure was for an item that its include no longer has.
func (p *pendingHandlers) hasLeftLoop(f Failure) bool {
	met := p.Met[f.Task.ID]
	return f.Task.Play == p.play.Index && len(met) > 0 && !slices.Contains(met, f.Items)
}

func (p *pendingHandlers) yetToRun(h *PendingHandler, listeners []int) []int {
	return slices.DeleteFunc(listeners, func(i int) bool { return slices.Contains(h.Ran, p.handlers.keyOf(i)) })
}

// noteNotified notes that a step has made some notifications.
func (p *pendingHandlers) noteNotified(s *step, notifications []string) {
	if p.isOff || len(notifications) == 0 {
		return
	}
	notifier := s.task.ID
	var inherited *gate.Values
	if p.Running > 0 {
		// What a handler notifies is due where that handler is, and sees the same variables.
		inherited = p.kept()
		notifier = p.Notifiers[p.RunningFor]
		for _, h := range p.backlog.Handlers() {
			if p.owns(&h) && h.Name == p.RunningFor && notifier == 0 {
				notifier = h.Notifier.ID
			}
		}
	}
	p.Notifiers = orEmpty(p.Notifiers)
	for _, notification := range notifications {
		p.Notifiers[notification] = notifier
	}
	if inherited != nil {
		p.backlog.Replace(p.with(notifications, nil))
	}
	p.update(func(h *PendingHandler) bool {
		if slices.Contains(notifications, h.Name) {
			h.Ran = nil
			h.Values = joinValues(inherited, h.Values)
		}
		return false
	})
}

// noteEnded notes that the host has come past a task. passed is set if it ran and did not fail.
func (p *pendingHandlers) noteEnded(s *step, passed func() bool) {
	list := p.backlog.Handlers()
	if p.isOff || len(list) == 0 {
		return
	}
	task := s.task
	items := itemsAround(s)
	isOver := func(f Failure) bool {
		if !f.Task.is(p.play, task) && !f.Rescuer.is(p.play, task) {
			return false
		}
		if f.Items != "" && !slices.Contains(p.Met[task.ID], items) {
			p.Met = orEmpty(p.Met)
			p.Met[task.ID] = append(p.Met[task.ID], items)
		}
		return (f.Items == "" || f.Items == items) && passed()
	}
	for i := range list {
		h := &list[i]
		if h.Gone {
			continue
		}
		h.Failures = slices.DeleteFunc(slices.Clone(h.Failures), isOver)
		if h.Notifier.is(p.play, task) && !slices.Contains(p.Reached, h.Name) {
			p.Reached = append(p.Reached, h.Name)
		}
	}
	p.backlog.Replace(list)
}

func orEmpty[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return m
}

// noteSet lets the play's pending handlers see what a handler has set.
func (p *pendingHandlers) noteSet(set *gate.Values) {
	read := pickValues(set, p.play.HandlersRead)
	p.update(func(h *PendingHandler) bool {
		if h.Values != nil && read != nil {
			h.Values = withKept(h.Values, read)
		}
		return false
	})
}

// noteFailed notes that a step has failed, before the stack is unwound. unmade lists the
// notifications that the failure has kept it from making.
func (p *pendingHandlers) noteFailed(s *step, isRescued, isBlameless bool, unmade []string) {
	cause := s.task
	if p.stack.inRescue() {
		cause = p.tasks.find(p.play, p.Rescued)
	}
	if isBlameless && cause == s.task {
		cause = nil
	}
	if isRescued {
		p.Rescued = markOf(p.play, cause).ID
		return
	}
	p.keepAll()
	p.backlog.Replace(p.with(unmade, s.task))
	// A handler that has failed is pending itself, and runs again before those after it.
	isHandler := p.Running > 0
	p.Running = 0
	failure := Failure{Task: markOf(p.play, cause), Items: itemsAround(s)}
	if cause != s.task {
		// The rescue part may lie outside the include whose task has failed.
		failure.Rescuer = markOf(p.play, s.task)
		failure.Items = ""
	}
	p.update(func(h *PendingHandler) bool {
		if !isHandler && h.Stop == (Stop{}) {
			h.Stop = p.stopAt(s, isBlameless && !s.lacksOnceResult)
		}
		if isHandler {
			h.Ordered = false
		} else if cause != nil && !h.Ordered && !slices.Contains(h.Failures, failure) {
			h.Failures = append(slices.Clip(h.Failures), failure)
		}
		return false
	})
}

// begin notes that a handler is under way.
func (p *pendingHandlers) begin(s *step) {
	if !p.isOff {
		p.Running = s.Handler
		p.RunningFor = s.Notification
	}
}

// isServed reports whether the handler that is under way runs for an entry of the backlog. It does
// not for one that waits with variables of its own, which are to be used only when the wait is over.
func (p *pendingHandlers) isServed(h *PendingHandler) bool {
	mayRun := p.isFresh(h.Name) || !h.waits() || h.Values == nil
	return mayRun && p.handlers.mayHear(p.Running-1, h.Name)
}

// finish notes that the handler that was under way, if there is one, need not run again.
func (p *pendingHandlers) finish() {
	if p.Running == 0 {
		return
	}
	p.backlog.Replace(p.with([]string{p.RunningFor}, nil))
	p.update(func(h *PendingHandler) bool {
		if !p.isServed(h) {
			return false
		}
		h.Ran = append(slices.Clip(h.Ran), p.handlers.keyOf(p.Running-1))
		isDone := len(p.yetToRun(h, p.handlers.listeners(h.Name))) == 0
		if isDone {
			delete(p.Notifiers, h.Name)
		}
		return isDone
	})
	p.Running = 0
}

// kept returns the variables that earlier runs have left for the handler that is under way, or nil.
func (p *pendingHandlers) kept() (kept *gate.Values) {
	if p.Running == 0 {
		return nil
	}
	isFresh := p.isFresh(p.RunningFor)
	for _, h := range p.backlog.Handlers() {
		if h.Values != nil && p.owns(&h) && p.isServed(&h) {
			kept = joinValues(kept, h.Values)
			isFresh = isFresh || p.isFresh(h.Name)
		}
	}
	if kept != nil && isFresh {
		return joinValues(kept, pickValues(p.values(), p.play.HandlersRead))
	}
	return kept
}

// all returns the backlog as it would be if the run ended now. running is the task that
// has begun and not ended, or nil.
func (p *pendingHandlers) all(running *step) []PendingHandler {
	notifications := p.handlers.notifications()
	if p.Running > 0 {
		notifications = append(notifications, p.RunningFor)
	}
	if running == nil {
		return p.with(notifications, nil)
	}
	list := p.with(append(notifications, running.WouldNotify...), running.task)
	for i := range list {
		if p.owns(&list[i]) && list[i].Stop == (Stop{}) && p.Running == 0 {
			list[i].Stop = p.stopAt(running, true)
		}
	}
	return list
}

// amend is Executor.AmendHandlers within a play.
func (p *pendingHandlers) amend(running *step, amend func([]PendingHandler) []PendingHandler) {
	before := p.all(running)
	after := amend(slices.Clone(before))
	for _, h := range before {
		isKept := slices.ContainsFunc(after, func(other PendingHandler) bool { return p.owns(&other) && other.Name == h.Name })
		if isKept || !p.owns(&h) {
			continue
		}
		isDropped := func(notification string) bool { return notification == h.Name }
		p.handlers.queued = slices.DeleteFunc(p.handlers.queued, isDropped)
		maps.DeleteFunc(p.handlers.notified, func(_ int, notification string) bool { return isDropped(notification) })
		if running != nil {
			running.WouldNotify = slices.DeleteFunc(running.WouldNotify, isDropped)
		}
		if isDropped(p.RunningFor) {
			p.Running = 0
		}
	}
	// What this run has notified stays out of the backlog, unless an operator has decided about it.
	listed := p.backlog.Handlers()
	p.backlog.Replace(slices.DeleteFunc(after, func(h PendingHandler) bool {
		isSame := func(other PendingHandler) bool { return other.Index == h.Index && other.Name == h.Name }
		return h.Decided == 0 && !slices.ContainsFunc(listed, isSame)
	}))
}

// keepAll puts into the backlog all that has been notified and has not run.
func (p *pendingHandlers) keepAll() { p.backlog.Replace(p.all(nil)) }

// with returns the backlog with some notifications of this play. notifier is the task of those
// that no task has been noted for, or nil.
func (p *pendingHandlers) with(notifications []string, notifier *play.Task) []PendingHandler {
	list := p.backlog.Handlers()
	if p.isOff || len(notifications) == 0 {
		return list
	}
	values := pickValues(p.values(), p.play.HandlersRead)
	listed := map[string]bool{}
	for i := range list {
		h := &list[i]
		if !p.owns(h) {
			continue
		}
		listed[h.Name] = true
		if p.isFresh(h.Name) {
			h.Values = joinValues(h.Values, values)
		}
	}
	flush := p.flushesBegun
	if p.stack.inPlayFlush() {
		flush--
	}
	for _, name := range notifications {
		if listed[name] || p.hearerOf(name).Digest == "" {
			continue
		}
		listed[name] = true
		task := notifier
		if p.isFresh(name) {
			task = p.tasks.find(p.play, p.Notifiers[name])
		}
		list = append(list, PendingHandler{
			Play: value.Text(p.play.Name.Value), Index: p.play.Index, Flush: flush,
			Name: name, Notifier: markOf(p.play, task), Handler: p.hearerOf(name), Values: values,
		})
	}
	return list
}

// hearerOf returns the mark of a handler that may hear a notification. It is zero if none can.
func (p *pendingHandlers) hearerOf(notification string) TaskMark {
	if p.hearers == nil {
		p.topics = topicsOf(p.play)
		p.hearers = map[string]TaskMark{}
	}
	mark, isKnown := p.hearers[notification]
	if !isKnown {
		mark = markOfHearer(p.play, p.topics, notification)
		p.hearers[notification] = mark
	}
	return mark
}
