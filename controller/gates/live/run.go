package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	"krikri/controller/compile"
	"krikri/controller/factcache"
	"krikri/controller/gates"
	"krikri/controller/gates/live/prompt"
	"krikri/controller/gates/relay"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/internal/terminal/exitcode"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// Agents is the way to the hosts' agents. A *relay.Session is one.
type Agents interface {
	Enrolled(host string) bool
	Members(pool string) []string
	ReportedFacts(host string) (*gate.Values, error)
	Invite(content *publish.Content, temporary []string) error
	Outlook(host string) relay.Outlook
	Requests() <-chan relay.Request
}

// Printer shows a run. A *callbacks.Dispatcher is one.
type Printer interface {
	// BeginPlaybook gets an empty name for the task of exec.
	BeginPlaybook(name string, plays int)
	// BeginBatch is also called for a play that has no hosts. hosts lists all of the play's.
	BeginBatch(banner *event.Play, schedule *compile.Schedule, hosts []string)
	Event(host string, e event.Event)
	Included(hosts []string, what *event.Included)
	NoHostsLeft()
	// EndPlaybook is left to the caller of Run for the last playbook.
	EndPlaybook(stats map[string]event.Stats, totals map[string]*value.Dict)
}

// Config is what a run needs.
type Config struct {
	*project.Project
	Agents  Agents
	Builder *shares.Builder
	Printer Printer
	// Facts is nil if the project keeps no fact cache.
	Facts *factcache.Cache
	// Terminal is nil if there is none to ask on.
	Terminal prompt.Terminal
	// Interrupt, once closed, stops each host after its current task.
	Interrupt <-chan struct{}
}

// Result is how a run ended.
type Result struct {
	Stats    map[string]event.Stats
	Totals   gate.Totals
	ExitCode int
}

// run is one call of Run.
type run struct {
	Config
	hosts  hostTable
	totals gate.Totals
	// failure is the error that ends the run with no recap.
	failure     error
	interrupted bool
	// reminded is set from a reminder until the next request.
	reminded bool
	// named lists the hosts that the run has last said it waits for, and namedAt says when.
	named   []string
	namedAt time.Time
	// delegationCount is how many delegations there have been.
	delegationCount uint64
	// prompting lists the hosts that wait for the operator, in the order in which they have asked.
	prompting []*host

	// inLimit is nil until a host's place in --limit is first asked for.
	inLimit map[string]bool

	play   *compile.Play
	batch  *gates.Batch
	fleet  fleetView
	output *output
}

// Run runs the project's playbook. Hosts that fail are no error.
func Run(ctx context.Context, config Config) (*Result, error) {
	r := &run{Config: config, hosts: hostTable{}, totals: gate.Totals{}}
	r.output = newOutput(r.Printer, nil)
	r.Settings.Attended = r.Terminal != nil
	err := r.runPlays(ctx)
	r.dismiss(ctx)
	if err != nil {
		return nil, err
	}
	return r.result(), nil
}

func (r *run) result() *Result {
	result := &Result{Stats: map[string]event.Stats{}, Totals: r.totals}
	failed, unreachable := false, false
	for name, h := range r.hosts {
		if h.stats != (event.Stats{}) {
			result.Stats[name] = h.stats
		}
		failed = failed || h.failed
		unreachable = unreachable || h.unreachable
	}
	result.ExitCode = exitcode.OfHosts(failed, unreachable)
	if r.interrupted {
		result.ExitCode = exitcode.Interrupted
	}
	return result
}

func (r *run) runPlays(ctx context.Context) error {
	if err := r.inviteAhead(); err != nil {
		return err
	}
	for i, file := range r.Playbook.Files {
		if i > 0 {
			// As in Ansible, any host's failure keeps all hosts from the later playbooks.
			soFar := r.result()
			if soFar.ExitCode != 0 {
				return nil
			}
			r.Printer.EndPlaybook(soFar.Stats, soFar.Totals)
		}
		r.Printer.BeginPlaybook(file.Name, len(file.Plays))
		for _, p := range file.Plays {
			goOn, err := r.runPlay(ctx, p)
			if !goOn {
				return err
			}
		}
	}
	return nil
}

// runPlay runs a play, batch by batch, and reports whether later plays are to run.
func (r *run) runPlay(ctx context.Context, p *compile.Play) (goOn bool, err error) {
	r.play = p
	// A host's inventory variables can differ from play to play, by the playbook's folder.
	r.fleet.inventoryVersion++
	schedule, err := r.Schedule(p, func(name string) *gate.Values { return r.hosts.get(name).values.Of(name, r.Facts.Earlier(name)) })
	if err != nil {
		return false, err
	}
	names, err := r.Inventory.Hosts(schedule.Patterns...)
	if err != nil {
		return false, err
	}
	names = schedule.Arrange(r.withMembers(names))
	banner := &event.Play{Name: schedule.Name, Index: p.Index, Origin: p.Origin, Check: r.Settings.Check, Free: schedule.Free(), NoHosts: len(names) == 0}
	if banner.NoHosts {
		r.Printer.BeginBatch(banner, schedule, names)
	}
	r.fleet.View = gate.View{All: names}
	for _, batch := range gates.Batches(names, schedule.Serial) {
		r.Printer.BeginBatch(banner, schedule, names)
		if err := r.runBatch(ctx, batch, schedule); err != nil {
			return false, err
		}
		if r.batch.Aborted || r.batch.CountOut() == len(batch) || r.interrupted {
			return false, nil
		}
		if r.batch.EndedPlay {
			break
		}
	}
	return true, nil
}

func (r *run) runBatch(ctx context.Context, names []string, schedule *compile.Schedule) error {
	r.fleet.beginBatch(names, r.hosts.isOut)
	active := slices.DeleteFunc(slices.Clone(names), r.hosts.isOut)
	r.batch = gates.NewBatch(active)
	r.batch.Free = schedule.Free()
	r.batch.Pinned = schedule.Strategy == "host_pinned"
	r.batch.Forks = r.ForkLimit()
	r.batch.LocalForks = cmp.Or(r.ForkLimit(), r.Project.Config.Forks)
	r.batch.Tolerated = gates.Tolerated(schedule.MaxFail, len(names))
	if schedule.Free() && schedule.MaxFail >= 0 {
		r.Console.Warn(diag.Errorf(r.play.Origin, "Using max_fail_percentage with the free strategy is not supported, as tasks are executed independently on each host"))
	}
	r.output = newOutput(r.Printer, r.batch)
	r.reminded = false
	// A fault in a host's variables ends the run before any task of the batch.
	for _, name := range active {
		if _, err := r.inventoryOf(name); err != nil {
			return err
		}
	}
	if err := r.invite(active); err != nil {
		return err
	}
	for _, member := range r.batch.Members {
		h := r.hosts.get(member.Host)
		h.member = member
		member.Local = h.temporary
		h.entered = false
		r.admit(h)
	}
	r.announceAbsent()
	r.serve(ctx, func() bool { return r.batch.Over() || r.failure != nil })
	r.endBatch()
	return r.failure
}

func (r *run) endBatch() {
	r.output.endRound()
	for _, member := range r.batch.Members {
		h := r.hosts.get(member.Host)
		h.member = nil
		h.failed = member.Failed || r.batch.Aborted
		h.unreachable = member.Unreachable
	}
	if !r.batch.Aborted {
		return
	}
	// Ansible prints this banner twice.
	for range 2 {
		r.Printer.NoHostsLeft()
	}
}

// These say how long the run is silent before it says whom it waits for, at first and after that.
const (
	firstReminder = 3 * time.Second
	nextReminder  = time.Minute
)

// serve answers requests until done.
func (r *run) serve(ctx context.Context, done func() bool) {
	reminder := time.NewTimer(firstReminder)
	defer reminder.Stop()
	for {
		r.settle()
		if done() {
			return
		}
		if h := r.nextPrompt(); h != nil {
			r.showPrompt(ctx, h)
			reminder.Reset(firstReminder)
			continue
		}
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
			r.stop()
		case <-ctx.Done():
			r.failure = context.Cause(ctx)
			return
		}
	}
}

// settle passes on whatever the batch can decide now.
func (r *run) settle() {
	for r.batch != nil && r.failure == nil {
		r.output.advance()
		progress := r.batch.Settle()
		r.output.follow(progress)
		if len(progress.Answers) == 0 {
			return
		}
		for _, answer := range progress.Answers {
			h := r.hosts.get(answer.Host)
			if answer.Reply.Verdict == gate.EndRun {
				h.member.Phase = gates.Left
			}
			answer.Reply.Alone = len(r.batch.Members) == 1
			r.answer(h, answer.Reply)
		}
	}
}

// stop ends the batch after the current task.
func (r *run) stop() {
	r.Interrupt = nil
	r.interrupted = true
	r.Console.Warn(diag.Errorf(diag.Pos{}, "Interrupted: each host stops after its current task. Interrupt again to stop at once."))
	if r.batch == nil {
		return
	}
	r.batch.Stopping = true
	for _, member := range r.batch.Members {
		if !r.hosts.get(member.Host).came {
			member.Phase = gates.Left
		}
	}
}

// dismissalPatience is how long enrolled agents are given to hear that the run is over.
const dismissalPatience = 5 * time.Second

// dismiss tells the enrolled agents that the run is over, so that they report it.
// Temporary ones end with the session.
func (r *run) dismiss(ctx context.Context) {
	r.batch = nil
	r.output = newOutput(r.Printer, nil)
	for _, h := range r.hosts {
		h.member = nil
		h.dismissed = true
		r.withdrawPrompt(h)
		h.awaitedDelegation = 0
		h.conversation.Delegations = nil
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
	}
	ctx, cancel := context.WithTimeout(ctx, dismissalPatience)
	defer cancel()
	r.serve(ctx, r.hosts.enrolledAreGone)
}
