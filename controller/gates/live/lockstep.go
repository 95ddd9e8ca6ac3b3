// Package live runs a playbook once, now, in Ansible's order. It answers the
// gates of every host's agent, keeps the inventory and the compiler alive for
// them, and prints their results in inventory order.
package live

import (
	"context"
	"slices"
	"time"

	"krikri/controller/compile"
	"krikri/controller/gates"
	"krikri/controller/gates/relay"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// Ansible's exit codes.
const (
	exitFailed      = 2
	exitUnreachable = 4
	exitInterrupted = 99
)

// Agents is the way to the hosts' agents. A *live.Session is one.
type Agents interface {
	Enrolled(host string) bool
	Members(pool string) []string
	Invite(content *publish.Content, temporary []string) error
	Requests() <-chan relay.Request
}

// Printer shows a run. A *console.Console is one.
type Printer interface {
	Event(host string, e event.Event)
	Included(hosts []string, what *event.Included)
}

// Config is what a run needs.
type Config struct {
	*project.Project
	Agents  Agents
	Builder *shares.Builder
	Printer Printer
	// Interrupt, once closed, stops each host after its current task.
	Interrupt <-chan struct{}
}

// Result is how a run ended.
type Result struct {
	Stats    map[string]event.Stats
	Totals   gate.Totals
	ExitCode int
}

type run struct {
	Config
	hosts  map[string]*host
	totals gate.Totals
	// failure is the error that ends the run with no recap.
	failure     error
	interrupted bool

	play  *compile.Play
	batch *gates.Batch
	view  gate.View
	// The versions count changes, so that each host is told of them once.
	viewVersion, inventoryVersion int
	changes                       []gate.InventoryChange
	delegations                   uint64
	output
}

// Run runs the project's playbook. Hosts that fail are no error.
func Run(ctx context.Context, config Config) (*Result, error) {
	r := &run{Config: config, hosts: map[string]*host{}, totals: gate.Totals{}, inventoryVersion: 1}
	err := r.inviteAhead()
	for _, p := range r.Playbook.Plays {
		if err != nil || r.interrupted {
			break
		}
		var goOn bool
		if goOn, err = r.runPlay(ctx, p); !goOn {
			break
		}
	}
	if r.dismiss(ctx); err != nil {
		return nil, err
	}
	result := &Result{Stats: map[string]event.Stats{}, Totals: r.totals}
	for name, h := range r.hosts {
		if h.stats != (event.Stats{}) {
			result.Stats[name] = h.stats
		}
		switch {
		case r.interrupted:
			result.ExitCode = exitInterrupted
		case h.unreachable:
			result.ExitCode = exitUnreachable
		case h.failed:
			result.ExitCode = max(result.ExitCode, exitFailed)
		}
	}
	return result, nil
}

// inviteAhead calls the hosts of all plays at the start, so that they can come
// while the earlier plays run.
func (r *run) inviteAhead() error {
	var names []string
	for _, p := range r.Playbook.Plays {
		if schedule, err := r.Schedule(p, nil); err == nil {
			more, _ := r.QuietHosts(schedule.Patterns)
			names = append(names, more...)
		}
	}
	return r.invite(r.withMembers(names))
}

// withMembers puts the live members of each pool in its place.
func (r *run) withMembers(names []string) (hosts []string) {
	for _, name := range names {
		if !r.Builder.IsPool(name) {
			hosts = append(hosts, name)
			continue
		}
		for _, member := range r.Agents.Members(name) {
			r.host(member).pool, hosts = name, append(hosts, member)
		}
	}
	return hosts
}

func (r *run) runPlay(ctx context.Context, p *compile.Play) (goOn bool, err error) {
	r.play = p
	r.inventoryVersion++
	schedule, err := r.Schedule(p, func(name string) *gate.Values { return &r.host(name).values })
	if err != nil {
		return false, err
	}
	names, err := r.Inventory.Hosts(schedule.Patterns...)
	if err != nil {
		return false, err
	}
	names = schedule.Arrange(r.withMembers(names))
	banner := &event.Play{Name: schedule.Name, Origin: p.Origin, Check: r.Settings.Check, Free: schedule.Free(), NoHosts: len(names) == 0}
	if banner.NoHosts {
		r.Printer.Event("", event.Event{Play: banner})
	}
	r.view = gate.View{All: names}
	for _, batch := range gates.Batches(names, schedule.Serial) {
		r.Printer.Event("", event.Event{Play: banner})
		if err := r.runBatch(ctx, batch, schedule); err != nil {
			return false, err
		}
		lost := 0
		for _, m := range r.batch.Members {
			if m.Failed || m.Unreachable {
				lost++
			}
		}
		if r.batch.Aborted || lost == len(batch) || r.interrupted {
			return false, nil
		}
		if r.batch.EndedPlay {
			break
		}
	}
	return true, nil
}

func (r *run) runBatch(ctx context.Context, names []string, schedule *compile.Schedule) error {
	r.view.Batch, r.view.Out = names, slices.DeleteFunc(slices.Clone(r.view.All), func(name string) bool { return !r.host(name).out() })
	r.viewVersion++
	active := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.host(name).out() })
	r.batch = gates.NewBatch(active)
	r.batch.Free, r.batch.Pinned, r.batch.Forks = schedule.Free(), schedule.Strategy == "host_pinned", r.ForkLimit()
	r.batch.Tolerated = gates.Tolerated(schedule.MaxFail, len(names))
	if schedule.Free() && schedule.MaxFail >= 0 {
		r.Console.Warn(diag.Errorf(r.play.Origin, "Using max_fail_percentage with the free strategy is not supported, as tasks are executed independently on each host"))
	}
	r.output = output{}
	for _, name := range active {
		if _, err := r.inventoryOf(name); err != nil {
			return err
		}
	}
	if err := r.invite(active); err != nil {
		return err
	}
	for _, m := range r.batch.Members {
		h := r.host(m.Host)
		h.member, h.entered = m, false
		r.admit(h)
	}
	r.serve(ctx, func() bool { return r.batch.Over() || r.failure != nil })
	r.flushAll()
	for _, m := range r.batch.Members {
		h := r.host(m.Host)
		h.member, h.failed, h.unreachable = nil, m.Failed || r.batch.Aborted, m.Unreachable
	}
	if r.batch.Aborted {
		for range 2 {
			r.Printer.Event("", event.Event{Notice: &event.Notice{Level: event.Banner, Message: &diag.Error{Msg: "NO MORE HOSTS LEFT"}}})
		}
	}
	return r.failure
}

// How long the run is silent before it says whom it waits for, at first and after that.
const (
	firstReminder = 3 * time.Second
	nextReminder  = time.Minute
)

// serve answers requests until done.
func (r *run) serve(ctx context.Context, done func() bool) {
	reminder := time.NewTimer(firstReminder)
	defer reminder.Stop()
	for r.settle(); !done(); r.settle() {
		select {
		case request, open := <-r.Agents.Requests():
			if !open {
				r.failure = diag.Errorf(diag.Pos{}, "cannot go on: the connection to the agents has ended")
				return
			}
			r.receive(request)
			reminder.Reset(firstReminder)
		case <-reminder.C:
			r.remind()
			reminder.Reset(nextReminder)
		case <-r.Interrupt:
			r.Interrupt, r.interrupted = nil, true
			r.stop()
		case <-ctx.Done():
			r.failure = context.Cause(ctx)
			return
		}
	}
}

// stop ends the batch after the current task.
func (r *run) stop() {
	r.Console.Warn(diag.Errorf(diag.Pos{}, "Interrupted: each host stops after its current task. Interrupt again to stop at once."))
	if r.batch == nil {
		return
	}
	r.batch.Stopping = true
	for _, m := range r.batch.Members {
		if !r.host(m.Host).came {
			m.Phase = gates.Left
		}
	}
}

// dismiss tells the enrolled agents that the run is over, so that they report it.
// Temporary ones end with the session.
func (r *run) dismiss(ctx context.Context) {
	r.batch, r.output = nil, output{}
	for _, h := range r.hosts {
		h.member, h.dismissed, h.line.Delegations = nil, true, nil
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	r.serve(ctx, func() bool {
		for _, h := range r.hosts {
			if h.came && !h.temporary && h.gone == "" {
				return false
			}
		}
		return true
	})
}
