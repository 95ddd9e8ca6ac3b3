package executor

import "slices"

// PendingHandler is a notification whose handler has not run.
type PendingHandler struct {
	// Play is the play's name as written.
	Play string `cbor:"1,keyasint,omitempty"`
	// Flush says at which of the play's own flushes the handler is due, so that the
	// tasks which prepare for it run first.
	Flush int    `cbor:"2,keyasint,omitempty"`
	Name  string `cbor:"3,keyasint,omitempty"`
}

// lastFlush is the index of the flush after post_tasks.
const lastFlush = 2

// Backlog holds the handlers that a failed or killed play has left, until a play of
// the same name comes to the flush at which they were due.
type Backlog interface {
	// Handlers returns a list that the caller may change.
	Handlers() []PendingHandler
	Replace(handlers []PendingHandler)
}

// HandlerList is the Backlog of a release that runs again and again.
type HandlerList []PendingHandler

// Handlers implements Backlog.
func (l *HandlerList) Handlers() []PendingHandler { return slices.Clone(*l) }

// Replace implements Backlog.
func (l *HandlerList) Replace(handlers []PendingHandler) { *l = handlers }

// NoBacklog forgets the handlers that a play has left, as ansible-playbook does.
type NoBacklog struct{}

// Handlers implements Backlog.
func (NoBacklog) Handlers() []PendingHandler { return nil }

// Replace implements Backlog.
func (NoBacklog) Replace([]PendingHandler) {}

// pendingHandlers moves notifications between one play and the backlog.
type pendingHandlers struct {
	backlog  Backlog
	handlers *handlers
	stack    *stack
	// play is the play's name as written.
	play string
	// checkMode is set if the run changes nothing, and so neither takes nor leaves handlers.
	checkMode bool
	// flushesBegun counts the play's own flushes that the host has come to.
	flushesBegun int
}

// queueDue notifies the handlers of the backlog that are due at the play's next own flush.
// One that the play no longer has is dropped.
func (p *pendingHandlers) queueDue() {
	if p.checkMode {
		return
	}
	var later []PendingHandler
	for _, pending := range p.backlog.Handlers() {
		isDue := pending.Flush <= p.flushesBegun || p.flushesBegun == lastFlush
		if pending.Play == p.play && isDue {
			p.handlers.queueIfHeard(pending.Name)
		} else {
			later = append(later, pending)
		}
	}
	p.backlog.Replace(later)
}

// done notes that a step, if it is a handler, need not run again.
func (p *pendingHandlers) done(s *step) {
	if !s.isHandler() {
		return
	}
	p.handlers.unnotify(s)
	p.backlog.Replace(slices.DeleteFunc(p.backlog.Handlers(), func(pending PendingHandler) bool {
		return pending.Play == p.play && pending.Name == s.Notification
	}))
}

// all returns the backlog as it would be if the run ended now. running is the task that
// has begun and not ended, or nil.
func (p *pendingHandlers) all(running *step) []PendingHandler {
	list := p.backlog.Handlers()
	if p.checkMode {
		return list
	}
	notifications := p.handlers.notifications()
	if running != nil {
		notifications = append(notifications, running.WouldNotify...)
	}
	for _, notification := range notifications {
		list = p.appendTo(list, notification)
	}
	return list
}

// keepAll puts into the backlog all that has been notified and has not run.
func (p *pendingHandlers) keepAll() { p.backlog.Replace(p.all(nil)) }

// appendTo adds a notification of this play to a list, unless the list has it.
func (p *pendingHandlers) appendTo(list []PendingHandler, notification string) []PendingHandler {
	isListed := func(pending PendingHandler) bool { return pending.Play == p.play && pending.Name == notification }
	if slices.ContainsFunc(list, isListed) {
		return list
	}
	flush := p.flushesBegun
	if p.stack.inPlayFlush() {
		flush--
	}
	return append(list, PendingHandler{Play: p.play, Flush: flush, Name: notification})
}
