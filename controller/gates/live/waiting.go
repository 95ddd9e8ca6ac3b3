package live

import (
	"slices"
	"time"
)

// remind says which agents the run waits for. One that has come is named only from the
// second reminder on, since it is most likely at work.
func (r *run) remind() {
	names := r.awaited(func(h *host) bool { return !h.came || r.reminded })
	r.reminded = true
	r.sayWaiting(names)
}

// announceAbsent says at once which agents cannot be expected soon.
func (r *run) announceAbsent() {
	now := time.Now()
	r.sayWaiting(r.awaited(func(h *host) bool { return !h.came && !r.Agents.Outlook(h.name).MayBeWatching(now) }))
}

// awaited returns those of the enrolled hosts that the run waits for which pass a test.
func (r *run) awaited(counts func(*host) bool) (names []string) {
	for name, h := range r.hosts {
		needed := h.inPlay() || len(h.conversation.Delegations) > 0
		silent := !h.temporary && !h.conversation.Open && h.gone == ""
		if needed && silent && counts(h) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// sayWaiting names hosts. The first time that one which has not come is named, it also
// says what is known of it, and what the operator can do.
func (r *run) sayWaiting(names []string) {
	now := time.Now()
	var outlooks []string
	for _, name := range names {
		h := r.hosts.get(name)
		if !h.came && !h.explained {
			h.explained = true
			outlooks = append(outlooks, name+" "+r.Agents.Outlook(name).Describe(now))
		}
	}
	if len(outlooks) == 0 && slices.Equal(names, r.named) && now.Sub(r.namedAt) < nextReminder {
		return
	}
	if len(names) > 0 {
		r.named = names
		r.namedAt = now
		r.Console.Waiting(names, outlooks)
	}
}
