package callbacks

import (
	"io"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/internal/diag"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// Dispatcher passes a run on to the console and the callbacks. One goroutine may use it at a time.
type Dispatcher struct {
	project *project.Project
	mode    Mode
	tracker *tracker
	// callbacks lists all but the default stdout callback, in the order in which they are called.
	callbacks []callback
	// python is the one of them that is a process, or nil.
	python *process
	// silent takes the console's place while another callback prints the run, so that log_path
	// is still written. It is nil if the console prints the run.
	silent       *console.Console
	needsDetails bool
}

// NeedsDetails reports whether hosts must send more of their tasks and results than the console shows.
func (d *Dispatcher) NeedsDetails() bool { return d.needsDetails }

// HasCallbacks reports whether anything but the console is told of the run.
func (d *Dispatcher) HasCallbacks() bool { return len(d.callbacks) > 0 }

// Close lets the plugins finish what they have begun, and ends their process.
func (d *Dispatcher) Close() {
	if d.python != nil {
		d.python.close()
	}
}

func (d *Dispatcher) silenceConsole() {
	options := d.project.Console.Options
	options.Out = io.Discard
	options.Err = io.Discard
	d.silent = console.New(options)
}

// tell has the console show something, and then makes the calls that stand for it.
func (d *Dispatcher) tell(show func(*console.Console), calls ...*call) {
	if d.silent == nil {
		show(d.project.Console)
	}
	d.dispatch(calls)
	switch {
	case d.silent == nil:
	case d.python != nil && d.python.printsRun && d.python.isOver:
		d.silent = nil
		show(d.project.Console)
	default:
		show(d.silent)
	}
}

func (d *Dispatcher) dispatch(calls []*call) {
	for _, c := range calls {
		for _, each := range d.callbacks {
			each.handle(c)
		}
	}
}

// adhocPlaybook is the name by which callbacks know the playbook of exec.
const adhocPlaybook = "__adhoc_playbook__"

// BeginPlaybook tells of the start of a playbook. The task of exec has an empty name.
func (d *Dispatcher) BeginPlaybook(name string, plays int) {
	if name == "" {
		d.dispatch([]*call{{method: onStart, playbook: adhocPlaybook}})
		return
	}
	d.tell(func(c *console.Console) { c.BeginPlaybook(name, plays) }, &call{method: onStart, playbook: name})
}

// BeginBatch tells of the start of a play, or of a later batch of it. hosts lists all of the play's.
func (d *Dispatcher) BeginBatch(banner *event.Play, schedule *compile.Schedule, hosts []string) {
	play := &playInfo{Play: *banner, strategy: schedule.Strategy, patterns: schedule.Patterns, hosts: hosts}
	if d.mode == Exec {
		play.Name = "Ansible Ad-Hoc"
		play.Free = false
		play.strategy = "linear"
	}
	d.tell(func(c *console.Console) { c.Event("", event.Event{Play: &play.Play}) }, d.tracker.beginBatch(play)...)
}

// Event tells of one event of a host. Hosts that are given the same *event.Task start that task together.
func (d *Dispatcher) Event(host string, e event.Event) {
	// As in Ansible, warnings and messages are printed whichever callback prints the run.
	if e.Notice != nil || !d.HasCallbacks() {
		d.project.Console.Event(host, e)
		return
	}
	d.tell(func(c *console.Console) { c.Event(host, e) }, d.tracker.callsFor(host, e)...)
}

// Included tells that some hosts, at least one, have brought in the same file or role.
func (d *Dispatcher) Included(hosts []string, what *event.Included) {
	d.tell(func(c *console.Console) { c.Included(hosts, what) }, d.includedCall(hosts, what))
}

func (d *Dispatcher) includedCall(hosts []string, what *event.Included) *call {
	return &call{method: onInclude, task: d.tracker.stateOf(hosts[0]).task, included: what, hosts: hosts}
}

// NoHostsLeft tells that failures have ended a play for all its hosts.
func (d *Dispatcher) NoHostsLeft() {
	banner := &event.Notice{Level: event.Banner, Message: &diag.Error{Msg: "NO MORE HOSTS LEFT"}}
	d.tell(func(c *console.Console) { c.Event("", event.Event{Notice: banner}) }, &call{method: onNoHostsLeft})
}

// EndPlaybook tells how the hosts stand after a playbook.
func (d *Dispatcher) EndPlaybook(stats map[string]event.Stats, totals map[string]*value.Dict) {
	d.tell(func(c *console.Console) { c.EndPlaybook(stats, totals) }, &call{method: onStats, stats: stats, totals: totals})
}
