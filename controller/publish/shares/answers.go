package shares

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// maxWrittenPaths bounds the paths that a release lists as written on the control machine.
// What they have in common stands for more.
const maxWrittenPaths = 64

// controlPlan says how the hosts of a release reach their control machine.
type controlPlan struct {
	// key signs the answers of a live control machine. It is nil if there is none.
	key ed25519.PrivateKey
	// written holds the paths that tasks on localhost can write.
	written play.Paths
	// answers holds what the publisher has answered, by host and then by the key of the query.
	answers map[string]map[string][]*control.Answer
	// used holds the hosts that have anything to ask. usedByAll is set if any host may.
	used      map[string]bool
	usedByAll bool
}

// planControl works out what the hosts want from the control machine, and answers what
// the publisher can.
func (b *Builder) planControl(ctx context.Context) error {
	plan := &b.controlPlan
	if b.control == "" && b.finder.NoHostAsks {
		return nil
	}
	plan.answers = map[string]map[string][]*control.Answer{}
	plan.used = map[string]bool{}
	isLive := b.control != ""
	q := newQuerier(b)
	q.onlyEnvironment = isLive

	writers := b.trials(func(call *needs.ControlCall) bool {
		// A folder that each host makes may hold files of the publisher's, as ~/.ssh does.
		return call.Purpose == needs.ForWriting && (isLive || call.Task.Module != catalog.Builtin+"file")
	})
	if err := q.runAll(ctx, writers); err != nil {
		return err
	}
	plan.written = b.writtenPaths(writers)
	if isLive {
		b.serveOnControl()
	} else {
		q.made = plan.written.Expanded()
	}

	readers := b.trials(func(call *needs.ControlCall) bool {
		return call.Purpose == needs.ForEnvironment || (!isLive && call.Purpose != needs.ForWriting)
	})
	if err := q.runAll(ctx, readers); err != nil {
		return err
	}
	for _, t := range readers {
		if err := b.checkOutcome(t); err != nil {
			return err
		}
		b.give(t)
	}
	b.dropAnsweredPython(readers)
	return nil
}

// answersItself reports whether a host is the control machine of all its own lookups.
func (b *Builder) answersItself(host string) bool {
	return b.control == "" && b.isOwnControlMachine(host)
}

// trials lists some of the calls, once for each inventory name for which a host makes them
// that does not answer itself.
func (b *Builder) trials(wanted func(*needs.ControlCall) bool) (all []trial) {
	for _, planned := range b.plays {
		for _, call := range planned.ControlCalls {
			if !wanted(call) {
				continue
			}
			for _, host := range planned.Hosts(call) {
				t := trial{planned: planned, call: call, host: host}
				if call.Purpose == needs.ForWriting || len(b.askers(t)) > 0 {
					all = append(all, t)
				}
			}
		}
	}
	return all
}

// askers lists the hosts that can make a trial's call, and do not answer it themselves.
func (b *Builder) askers(t trial) []string {
	task := t.call.Task
	var all []string
	runsElsewhere := t.call.OnlyInAction() && !task.Traits().Inside && len(task.Delegates) > 0
	for _, pattern := range slices.Concat(task.Delegates[needs.AnyHost], task.Delegates[t.host]) {
		delegates := b.delegatesFor(t.host, pattern)
		runsElsewhere = runsElsewhere && len(delegates) > 0 && !needs.IsPattern(pattern)
		for _, delegate := range delegates {
			all = append(all, b.agentsOf(delegate, t.host)...)
		}
	}
	// A live control machine is asked by the requester, also for what its delegate needs.
	if len(all) == 0 || !runsElsewhere || task.Transfers {
		all = append(all, b.agentsOf(t.host, "")...)
	}
	if t.planned.Served[task.Task] && (task.Delegates == nil || task.Transfers) {
		all = append(all, b.servers(t.planned, task)...)
	}
	return slices.DeleteFunc(all, b.answersItself)
}

// servers lists the hosts that evaluate a task for its requesters, though it is not delegated
// to them: a live control machine, and the delegates of what stands within the task.
func (b *Builder) servers(planned *plannedPlay, task *needs.ReachedTask) []string {
	all := b.agentsOf(play.Localhost, "")
	if b.control == "" {
		all = nil
	}
	if task.Kind != play.Module && task.Kind != play.Gather {
		for delegate := range planned.delegates {
			if !hosts.IsLocalhost(delegate) {
				all = append(all, delegate)
			}
		}
	}
	return all
}

// agentsOf lists the enrolled hosts that act under an inventory name. requester is set if
// that is for another host's task.
func (b *Builder) agentsOf(name, requester string) []string {
	switch {
	case !hosts.IsLocalhost(name):
		return []string{name}
	case b.live:
		return nil
	case b.control != "":
		return []string{b.control}
	case requester != "" && !hosts.IsLocalhost(requester):
		return []string{requester}
	}
	all, _ := b.hostsInLimit() // the analysis has reported any fault
	return all
}

// writtenPaths returns the paths that some trials have found to be written.
func (b *Builder) writtenPaths(writers []trial) play.Paths {
	starts := map[string]bool{}
	for _, t := range writers {
		for _, path := range t.outcome.Paths {
			start, _, isPattern := strings.Cut(path, string(jinja.Wildcard))
			switch {
			case start == "" || ospath.IsRooted(start) && isPattern:
			case ospath.IsRooted(start):
				start = filepath.Clean(start)
			default:
				start = filepath.Join(t.planned.Play.Dir, start)
			}
			starts[start] = true
		}
	}
	// The operator's own commands cost a host nothing to ask about, so those count too.
	if b.live && slices.ContainsFunc(b.plays, (*plannedPlay).RunsCommands) {
		starts[""] = true
	}
	paths := play.Paths(slices.Sorted(maps.Keys(starts)))
	if len(paths) <= maxWrittenPaths {
		return paths
	}
	common := paths[0]
	for !strings.HasPrefix(paths[len(paths)-1], common) {
		common = common[:len(common)-1]
	}
	return play.Paths{common}
}

// serveOnControl lets the tasks that need it turn to the live control machine.
func (b *Builder) serveOnControl() {
	plan := &b.controlPlan
	b.makeControlKey()
	for _, planned := range b.plays {
		if planned.ServeOnControl(plan.written, b.live) {
			planned.delegates[play.Localhost] = true
		}
		plan.usedByAll = plan.usedByAll || planned.NeedsLiveAnswers(plan.written)
	}
}

func (b *Builder) makeControlKey() {
	if b.controlPlan.key == nil {
		_, b.controlPlan.key, _ = ed25519.GenerateKey(nil) // the system's source of chance does not fail
	}
}

// checkOutcome refuses a call that is sure to be made and cannot be answered, and notes one that may be.
func (b *Builder) checkOutcome(t trial) error {
	call, found := t.call, t.outcome
	at := call.Task.Origin
	what := "this path"
	if call.Name != "" {
		what = "the " + call.Name + " lookup"
	}
	switch {
	case found.refusal != nil:
		return found.refusal
	case !found.Complete && !b.live:
		return diag.Errorf(at, "cannot answer %s at publish: it has over %d combinations of values", what, jinja.MaxWorlds).
			WithHelp("Publish with --localhost HOST or --localhost each, so that it is answered in each run.")
	case found.Missing && len(found.Paths) == 0 && call.Purpose == needs.ForSource && call.Sure:
		return diag.Errorf(at, "cannot publish the source of this task: it lies outside the project, and this machine does not have it").
			WithHelp("If it is a file of each host, set remote_src, or publish with --localhost each.")
	case found.unknown == "" || found.answered || len(found.Paths) > 0 || b.live:
	case found.actsOnHost:
		noter{b}.note(what+" rests on facts or results, so it acts on each host", at)
	case call.Sure:
		return control.Unanswerable(found.unknown, at)
	default:
		noter{b}.note(what+" rests on facts or results, so it fails on a host that reaches it, unless you publish with --localhost", at)
	}
	return nil
}

// give adds what a trial has found to the shares of the hosts that make its call.
func (b *Builder) give(t trial) {
	plan := &b.controlPlan
	found := t.outcome
	asks := len(found.answers) > 0 || (found.unknown != "" && !found.actsOnHost)
	for _, host := range b.askers(t) {
		plan.used[host] = plan.used[host] || asks
		for _, each := range found.answers {
			plan.add(host, each)
		}
		for _, path := range found.read {
			b.send(host, path)
		}
		for _, path := range found.Paths {
			if t.call.Purpose == needs.ForSource || t.planned.Play.Units.VarsFiles[path] == nil {
				b.send(host, path)
			}
		}
	}
}

func (plan *controlPlan) add(host string, each keyedAnswer) {
	if plan.answers[host] == nil {
		plan.answers[host] = map[string][]*control.Answer{}
	}
	known := plan.answers[host][each.key]
	if !slices.ContainsFunc(known, each.answer.Repeats) {
		plan.answers[host][each.key] = append(known, each.answer)
	}
}

// send gives a host a file or folder that only a trial could name.
func (b *Builder) send(host, path string) {
	if b.sent == nil {
		b.sent = map[string]wanted{}
		b.sentByPath = map[string][]needs.Found{}
	}
	if _, known := b.sentByPath[path]; !known {
		b.sentByPath[path] = b.finder.Tree(path)
	}
	if b.sent[host] == nil {
		b.sent[host] = wanted{}
	}
	for _, file := range b.sentByPath[path] {
		b.sent[host][file.Path] |= file.Want
	}
}

// dropAnsweredPython takes the lookups that no host will run from those that need Python there.
func (b *Builder) dropAnsweredPython(readers []trial) {
	onHost := map[string]bool{}
	for _, t := range readers {
		if t.outcome.unknown != "" && !t.outcome.answered {
			onHost[t.call.Name] = true
		}
	}
	for _, planned := range b.plays {
		if slices.ContainsFunc(planned.candidates, b.answersItself) || (planned.local && b.control == "" && b.noInventory) {
			continue
		}
		planned.Python = slices.DeleteFunc(planned.Python, func(what string) bool {
			name, isLookup := strings.CutPrefix(what, "lookup ")
			if isLookup && b.control != "" && !b.live {
				noter{b}.note(fmt.Sprintf("Python is needed on %s, for its lookups", b.control), planned.Play.Origin)
			}
			return isLookup && !onHost[name]
		})
	}
}

// controlFor returns how a host reaches its control machine, and whether it needs to.
func (b *Builder) controlFor(host string) (settings *play.Control, isUsed bool) {
	if b.answersItself(host) {
		return nil, false
	}
	plan := &b.controlPlan
	settings = &play.Control{Name: b.control, Answers: plan.answers[host]}
	if b.control == "" || b.live {
		settings.Name, _ = os.Hostname() // empty if the system has none
	}
	if b.control == "" {
		settings.Made = plan.written
		return settings, plan.used[host]
	}
	settings.PublicKey, _ = plan.key.Public().(ed25519.PublicKey)
	settings.Changing = plan.written
	settings.LocalConnection = b.hasLocalConnection(host)
	if host == b.control {
		settings.PrivateKey = plan.key
	}
	return settings, plan.used[host] || plan.usedByAll
}

// operatorsControl returns the settings of a temporary agent, which is on the control machine.
func (b *Builder) operatorsControl() *play.Control {
	b.makeControlKey()
	key := b.controlPlan.key
	public, _ := key.Public().(ed25519.PublicKey)
	return &play.Control{PublicKey: public, PrivateKey: key, Passwords: b.project.Keyring.Files()}
}
