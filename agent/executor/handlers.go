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
	// position places it among the handlers of all hosts, whose includes may differ. It
	// is the position of the include that brought it, then -1, and then a count.
	position gate.Position
}

// answersTo reports whether a notification is a name or topic of the handler, which may follow its role's name.
func (h handler) answersTo(name, notification string) bool {
	if name == notification {
		return true
	}
	role := h.scope.role
	return role != nil && (role.Name+" : "+name == notification || role.FullName()+" : "+name == notification)
}

func (h handler) listensTo(notification string) bool {
	return slices.ContainsFunc(h.scope.gathered(h.task, play.Listen), func(topic value.Value) bool {
		return h.answersTo(value.Text(topic), notification)
	})
}

// handlers holds a play's handlers, and which of them have been notified.
type handlers struct {
	variables *playVariables
	out       *output

	list []handler
	// queued holds the notifications since the last flush. They reach their handlers only
	// at the next one, by when more handlers may have come in.
	queued []string
	// notified holds the notification that has reached a handler, by its index in list.
	notified map[int]string
}

// add appends a list of handlers. from is the position of the include that brought them, or nil.
func (h *handlers) add(entries []*play.Task, parent *scope, from gate.Position) {
	for _, entry := range entries {
		h.addToGroup(entry, parent, from, len(h.list))
	}
}

func (h *handlers) addToGroup(task *play.Task, parent *scope, from gate.Position, group int) {
	if task.Kind != play.Block && task.Kind != play.ImportTasks {
		h.list = append(h.list, handler{task: task, scope: parent, group: group, position: h.nextPosition(from)})
		return
	}
	section := play.InBody
	if task.Kind == play.ImportTasks {
		section = play.InFile
	}
	inner := h.variables.scopes.enterStatic(parent, task)
	for _, child := range h.variables.compiled.List(task.AsParent(), section) {
		h.addToGroup(child, inner, from, group)
	}
}

// nextPosition returns the position of the next handler that comes from an include.
func (h *handlers) nextPosition(from gate.Position) gate.Position {
	count := 0
	if len(h.list) > 0 {
		last := h.list[len(h.list)-1].position
		if slices.Equal(last[:len(last)-2], from) {
			count = last[len(last)-1] + 1
		}
	}
	return append(slices.Clip(from), -1, count)
}

// listeners returns the indexes of the handlers that a notification reaches: one that it
// names, and one of each name among those that listen to it.
func (h *handlers) listeners(notification string) []int {
	var found []int
	foundByName := false
	listening := map[string]bool{}
	// The groups are searched from the last to the first, and each from its start.
	for end := len(h.list); end > 0; end = h.list[end-1].group {
		for i := h.list[end-1].group; i < end; i++ {
			candidate := h.list[i]
			name := h.nameOf(candidate)
			if !foundByName && name != "" && candidate.answersTo(name, notification) {
				foundByName = true
				found = append(found, i)
			}
			if candidate.listensTo(notification) && (name == "" || !listening[name]) {
				listening[name] = true
				found = append(found, i)
			}
		}
	}
	return found
}

// mayHear reports whether a notification names the handler with an index, or one of its topics.
func (h *handlers) mayHear(index int, notification string) bool {
	candidate := h.list[index]
	return candidate.listensTo(notification) || candidate.answersTo(h.nameOf(candidate), notification)
}

// keyOf tells a handler from the others that hear a notification, also in a later release.
func (h *handlers) keyOf(index int) string {
	task := h.list[index].task
	mark := markOf(h.variables.compiled, task)
	if task.Name.IsZero() {
		return mark.Digest
	}
	return mark.Title
}

// nameOf renders a handler's name. One that cannot be rendered is empty.
func (h *handlers) nameOf(candidate handler) string {
	written := candidate.task.Name.Value
	if written == nil {
		return ""
	}
	if !value.HasTemplate(written) {
		return value.Text(written)
	}
	rendered, err := h.variables.resolve(written, candidate.task, candidate.scope)
	if err == nil {
		return value.Text(rendered)
	}
	if candidate.task.Keywords.Get(play.Listen) == nil {
		h.out.warnf("Handler '%s' is unusable because it has no listen topics and the name could not be templated "+
			"(host-specific variables are not supported in handler names). The error: %s", value.Text(written), err)
	}
	return ""
}

// notify notes notifications. Those of a handler reach their handlers at once, and the
// others are queued for the next flush.
func (h *handlers) notify(notifications []string, atOnce bool) error {
	for _, notification := range notifications {
		listeners := h.listeners(notification)
		switch {
		case len(listeners) == 0:
			err := diag.Errorf(diag.Pos{}, "The requested handler '%s' was not found in either the main handlers list nor in the listening handlers list", notification)
			if !h.variables.settings.MissingHandlerOK {
				return abort(err)
			}
			h.out.warn(err)
		case atOnce:
			for _, i := range listeners {
				h.notified[i] = notification
			}
		default:
			h.queue(notification)
		}
	}
	return nil
}

func (h *handlers) queue(notification string) {
	if !slices.Contains(h.queued, notification) {
		h.queued = append(h.queued, notification)
	}
}

// queueIfHeard queues a notification from an earlier process, unless the play has no handler for it.
func (h *handlers) queueIfHeard(notification string) {
	if len(h.listeners(notification)) > 0 {
		h.queue(notification)
	}
}

// deliver lets the queued notifications reach their handlers, and reports whether any handler is to run.
func (h *handlers) deliver() (bool, error) {
	queued := h.queued
	h.queued = nil
	err := h.notify(queued, true)
	return len(h.notified) > 0, err
}

// next returns the next notified handler of a flush, or nil at its end.
func (h *handlers) next(flush *frame) *step {
	for flush.next < len(h.list) {
		index := flush.next
		flush.next++
		if notification, ok := h.notified[index]; ok {
			progress := stepProgress{AsHandler: true, Handler: index + 1, Notification: notification}
			return &step{task: h.list[index].task, scope: h.list[index].scope, stepProgress: progress}
		}
	}
	return nil
}

// unnotify takes back the notification of a step, if it is a handler.
func (h *handlers) unnotify(s *step) {
	if s.isHandler() {
		delete(h.notified, s.Handler-1)
	}
}

// notifications lists the notifications whose handlers have not run.
func (h *handlers) notifications() []string {
	return slices.Concat(h.queued, slices.Sorted(maps.Values(h.notified)))
}

// dropNotifications makes it so that no handler has been notified.
func (h *handlers) dropNotifications() {
	h.queued = nil
	clear(h.notified)
}
