package executor

import (
	"cmp"
	"slices"
	"strings"

	"krikri/agent/job"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// A TaskMark describes a task so that it can be found in a later release, where it may have
// been moved, and either renamed or edited.
type TaskMark struct {
	// Play is the index of the task's play, and ID the task's own.
	Play int `cbor:"1,keyasint,omitempty"`
	ID   int `cbor:"2,keyasint,omitempty"`
	// Title is the task's name as written, or else its action.
	Title string `cbor:"3,keyasint,omitempty"`
	// Digest stands for its action and its arguments. It is empty if the mark names no task.
	Digest string `cbor:"4,keyasint,omitempty"`
}

// markOf returns the mark of a task of a play. It is zero if the task is nil.
func markOf(p *play.Play, task *play.Task) TaskMark {
	if task == nil {
		return TaskMark{}
	}
	content := value.Text(task.Action.Value)
	if task.Args.Len() > 0 {
		content += value.Repr(task.Args)
	}
	mark := TaskMark{Play: p.Index, ID: task.ID, Digest: seal.Sum([]byte(content)).String()[:16]}
	mark.Title = value.Text(task.Action.Value)
	if _, isSecret := value.Reveal(task.Name.Value); !task.Name.IsZero() && !isSecret {
		mark.Title = value.Text(task.Name.Value)
	}
	return mark
}

// is reports whether the mark names a task of a play.
func (m TaskMark) is(p *play.Play, task *play.Task) bool {
	return m.Digest != "" && m.Play == p.Index && m.ID == task.ID
}

// findIn returns the mark of the task that is most like m in the first play that has one
// like it. It is zero if none has.
func (m TaskMark) findIn(plays ...*play.Play) (found TaskMark) {
	best := 0
	for _, p := range plays {
		if m.Digest == "" || best > 0 {
			break
		}
		p.Walk(func(task *play.Task) {
			if task.Static() {
				return
			}
			other := markOf(p, task)
			// An action alone tells little, so a task with no name must have kept its place.
			sameTitle := other.Title == m.Title && (!task.Name.IsZero() || other.ID == m.ID)
			likeness := countTrue(sameTitle, other.Digest == m.Digest)
			score := 2*likeness + countTrue(other.ID == m.ID)
			if likeness > 0 && score > best {
				best = score
				found = other
			}
		})
	}
	return found
}

func countTrue(conditions ...bool) (count int) {
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}

// A topic is a name by which a handler can be notified, as it is written.
type topic struct {
	text    string
	handler *play.Task
}

// topicsOf lists those of all handlers that a play can come to have.
func topicsOf(p *play.Play) (topics []topic) {
	seen := map[*play.Task]bool{}
	var add func(handlers []*play.Task)
	add = func(handlers []*play.Task) {
		for _, handler := range handlers {
			if seen[handler] {
				continue
			}
			seen[handler] = true
			for _, name := range slices.Concat(play.AsList(handler.Name.Value), play.AsList(handler.Keywords.Get(play.Listen))) {
				topics = append(topics, topic{value.Text(name), handler})
			}
			if handler.Static() {
				for _, children := range p.Children(handler.AsParent()) {
					add(children)
				}
			}
		}
	}
	add(p.Handlers)
	p.Walk(func(task *play.Task) {
		for _, parent := range p.Parents(task) {
			if parent.Role != nil {
				add(p.List(parent, play.InHandlers))
			}
		}
	})
	return topics
}

// markOfHearer returns the mark of a handler that may hear a notification, titled as its
// topic is written. It renders nothing. The mark is zero if no handler can.
func markOfHearer(p *play.Play, topics []topic, notification string) TaskMark {
	_, withoutRole, _ := strings.Cut(notification, " : ")
	withoutRole = cmp.Or(withoutRole, notification)
	at := slices.IndexFunc(topics, func(t topic) bool { return t.text == notification || t.text == withoutRole })
	if at < 0 {
		at = slices.IndexFunc(topics, func(t topic) bool { return mayRenderAs(t.text, notification) || mayRenderAs(t.text, withoutRole) })
	}
	if at < 0 {
		return TaskMark{}
	}
	mark := markOf(p, topics[at].handler)
	mark.Title = topics[at].text
	return mark
}

// mayRenderAs reports whether text has the plain start and end of a template.
func mayRenderAs(template, text string) bool {
	start, _, isTemplate := strings.Cut(template, "{")
	end := template[strings.LastIndex(template, "}")+1:]
	return isTemplate && strings.HasPrefix(text, start) && strings.HasSuffix(text, end)
}

// placeIn finds a pending handler's play and tasks in a release, which may be a later one than its own.
func (h *PendingHandler) placeIn(release *job.Release) {
	var plays []*play.Play
	for _, ref := range release.Share.Plays {
		if p := release.Plays[ref.Play]; p != nil {
			plays = append(plays, p)
		}
	}
	home, hearer := h.findPlay(plays)
	h.Gone = home == nil
	if h.Gone {
		return
	}
	h.Play = value.Text(home.Name.Value)
	h.Index = home.Index
	h.Handler = hearer
	h.Notifier = h.Notifier.findIn(home)
	h.Stop.Task = h.Stop.Task.findIn(home)
	plays = slices.Insert(plays, 0, home)
	var failures []Failure
	for _, former := range h.Failures {
		if task := former.Task.findIn(plays...); task.Digest != "" {
			failures = append(failures, Failure{Task: task, Rescuer: former.Rescuer.findIn(home), Items: former.Items})
		}
	}
	h.Failures = failures
}

// findPlay returns the play that is most like the handler's own among those that can hear
// it, and its handler. Another play's handler of the same name may do something else, so
// two signs must agree where so many are known.
func (h *PendingHandler) findPlay(plays []*play.Play) (home *play.Play, hearer TaskMark) {
	best := -1
	for _, p := range plays {
		handler := markOfHearer(p, topicsOf(p), h.Name)
		if handler.Digest == "" {
			continue
		}
		sameName := value.Text(p.Name.Value) == h.Play
		notifier := h.Notifier.findIn(p)
		signs := countTrue(sameName, handler.Digest == h.Handler.Digest, notifier.Digest != "")
		samePlace := countTrue(p.Index == h.Index)
		fits := signs+samePlace >= 2 || h.Ordered || (h.Handler.Digest == "" && sameName)
		sameNotifier := countTrue(notifier.Digest != "" && notifier.Digest == h.Notifier.Digest)
		score := 2*(signs+sameNotifier) + samePlace
		if fits && score > best {
			best = score
			home = p
			hearer = handler
		}
	}
	return home, hearer
}
