package live

import (
	"maps"
	"slices"

	"krikri/controller/gates"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// output puts the events of one batch, whose hosts run side by side, into inventory order.
type output struct {
	printer Printer
	members map[string]*gates.Member
	free    bool

	// round lists the hosts of the current task that have yet to be printed. The
	// first of them prints as it goes, and the others' events are held.
	round []string
	held  map[string][]event.Event
	// banner is the one banner of the current task. If bannerEach is set, every host has its own.
	banner     *event.Task
	bannerEach bool
	// sharedBanners holds the banners that are printed once although no round ties their hosts together.
	sharedBanners map[event.Task]*event.Task
	// includes holds what each host has last included.
	includes map[string]*gate.RankIncludes
}

// newOutput returns the output of a batch, or with nil that of the time outside any.
func newOutput(printer Printer, batch *gates.Batch) *output {
	o := &output{
		printer:       printer,
		members:       map[string]*gates.Member{},
		held:          map[string][]event.Event{},
		sharedBanners: map[event.Task]*event.Task{},
		includes:      map[string]*gate.RankIncludes{},
	}
	if batch != nil {
		o.free = batch.Free
		for _, member := range batch.Members {
			o.members[member.Host] = member
		}
	}
	return o
}

// follow acts on what the batch has decided.
func (o *output) follow(progress gates.Progress) {
	if progress.Round != nil {
		o.endRound()
		o.round = progress.Round
		o.banner = nil
		o.bannerEach = o.members[o.round[0]].Task.Each || len(o.members) == 1
	}
	if progress.Ranked {
		o.showIncludes(progress.Answers)
	}
}

// holdsBack reports whether a host must wait until the hosts before it are printed.
func (o *output) holdsBack(host string) bool { return slices.Index(o.round, host) > 0 }

// show prints a host's events, or holds them until the hosts before it are printed.
func (o *output) show(host string, events []event.Event) {
	if o.holdsBack(host) {
		o.held[host] = append(o.held[host], events...)
		return
	}
	for _, e := range events {
		o.print(host, e)
	}
}

func (o *output) print(host string, e event.Event) {
	// The run prints these once for all hosts.
	if e.Play != nil || e.Included != nil {
		return
	}
	if e.Task != nil && o.members[host] != nil && !o.bannerEach {
		e.Task = o.bannerFor(e.Task)
	}
	o.printer.Event(host, e)
}

// bannerFor returns the banner that stands for one host's. The printer does not repeat
// a banner that it has just printed.
func (o *output) bannerFor(task *event.Task) *event.Task {
	if o.free || task.Origin.IsZero() {
		key := *task
		key.Details = nil
		if o.sharedBanners[key] == nil {
			o.sharedBanners[key] = task
		}
		return o.sharedBanners[key]
	}
	// A host that has passed its deadline may be at another task than the round's.
	if o.banner == nil || o.banner.Origin != task.Origin {
		o.banner = task
	}
	return o.banner
}

// announceAbsence prints a banner for the result of a member that is lost between tasks.
func (o *output) announceAbsence(host string) {
	if o.members[host].Phase != gates.Running {
		o.print(host, event.Event{Task: &event.Task{Name: "Waiting for the agents"}})
	}
}

// advance moves on past the hosts that have ended the current task.
func (o *output) advance() {
	for len(o.round) > 0 {
		if phase := o.members[o.round[0]].Phase; phase == gates.Running || phase == gates.Queued {
			return
		}
		o.round = o.round[1:]
		if len(o.round) > 0 {
			o.printHeld(o.round[0])
		}
	}
}

// endRound prints all that is still held.
func (o *output) endRound() {
	for _, host := range o.round {
		o.printHeld(host)
	}
	o.round = nil
}

func (o *output) printHeld(host string) {
	for _, e := range o.held[host] {
		o.print(host, e)
	}
	delete(o.held, host)
}

// showIncludes prints each thing that was included once, with its hosts.
func (o *output) showIncludes(answers []gates.Answer) {
	included := map[int]*event.Included{}
	hosts := map[int][]string{}
	for _, answer := range answers {
		for i, rank := range answer.Reply.Ranks {
			if told := o.includes[answer.Host].Told; i < len(told) && told[i] != nil {
				included[rank] = told[i]
				hosts[rank] = append(hosts[rank], answer.Host)
			}
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(included)) {
		o.printer.Included(hosts[rank], included[rank])
	}
}
