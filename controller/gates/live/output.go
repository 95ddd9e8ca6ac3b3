package live

import (
	"maps"
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// output puts the events of hosts that run side by side into inventory order.
type output struct {
	// round lists the hosts of the current task that have yet to be printed. The
	// first of them prints as it goes, and the others' events are held.
	round []string
	held  map[string][]event.Event
	// banners holds the task banners that hosts share.
	banners  map[event.Task]*event.Task
	banner   *event.Task
	each     bool // every host of the round has a banner of its own
	includes map[string]*gate.RankIncludes
	reminded bool
}

func (r *run) beginRound(hosts []string) {
	r.flushAll()
	r.round, r.banner, r.each = hosts, nil, r.host(hosts[0]).member.Task.Each || len(r.batch.Members) == 1
}

// show prints a host's events, or holds them until its turn.
func (r *run) show(h *host, events []event.Event) {
	if len(r.round) > 0 && r.round[0] != h.name && slices.Contains(r.round, h.name) {
		if r.held == nil {
			r.held = map[string][]event.Event{}
		}
		r.held[h.name] = append(r.held[h.name], events...)
		return
	}
	for _, e := range events {
		r.print(h, e)
	}
}

func (r *run) print(h *host, e event.Event) {
	switch {
	case e.Play != nil || e.Included != nil: // printed once for all hosts
		return
	case e.Task == nil || h.member == nil || r.each:
	case r.batch.Free || e.Task.Origin.IsZero():
		e.Task = r.shared(e.Task)
	case r.banner == nil:
		r.banner = e.Task
	default:
		e.Task = r.banner
	}
	r.Printer.Event(h.name, e)
}

func (o *output) shared(task *event.Task) *event.Task {
	if o.banners[*task] == nil {
		if o.banners == nil {
			o.banners = map[event.Task]*event.Task{}
		}
		o.banners[*task] = task
	}
	return o.banners[*task]
}

// absence is the banner for hosts that were lost between tasks.
func (r *run) absence() *event.Task { return &event.Task{Name: "Waiting for the agents"} }

// advanceOutput moves on past the hosts that have ended the task.
func (r *run) advanceOutput() {
	for len(r.round) > 0 {
		if phase := r.host(r.round[0]).member.Phase; phase == gates.Running || phase == gates.Queued {
			return
		}
		if r.round = r.round[1:]; len(r.round) > 0 {
			r.release(r.round[0])
		}
	}
}

func (r *run) release(name string) {
	for _, e := range r.held[name] {
		r.print(r.host(name), e)
	}
	delete(r.held, name)
}

func (r *run) flushAll() {
	for _, name := range r.round {
		r.release(name)
	}
	r.round = nil
}

func (r *run) noteIncludes(h *host, rank *gate.RankIncludes) {
	if r.includes == nil {
		r.includes = map[string]*gate.RankIncludes{}
	}
	r.includes[h.name] = rank
}

// showIncludes prints each thing that was included once, with its hosts.
func (r *run) showIncludes(answers []gates.Answer) {
	told, hosts := map[int]*event.Included{}, map[int][]string{}
	for _, answer := range answers {
		for i, rank := range answer.Reply.Ranks {
			if asked := r.includes[answer.Host].Told; i < len(asked) && asked[i] != nil {
				told[rank], hosts[rank] = asked[i], append(hosts[rank], answer.Host)
			}
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(told)) {
		r.Printer.Included(hosts[rank], told[rank])
	}
}
