package shares

import (
	"fmt"
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// title returns a task's name as it is written, or else its action.
func title(task *needs.ReachedTask) string {
	if task.Name.IsZero() {
		return value.Text(task.Action.Value)
	}
	return value.Text(task.Name.Value)
}

// noteAll notes each task whose meaning differs from a push run, and each that would
// change its host in every run. It refuses one that would reboot it.
func (n noter) noteAll() error {
	for _, warning := range n.project.Playbook.Plays[0].Outdated() {
		n.Notes.Warn(warning)
	}
	n.findBranches()
	hasPeers := n.hasPeers()
	for _, planned := range n.plays {
		isCrowded := n.isCrowded(planned.candidates)
		n.notePlay(planned, isCrowded)
		if err := n.checkSettings(planned); err != nil {
			return err
		}
		if err := n.checkUnsent(planned); err != nil {
			return err
		}
		for _, task := range planned.Tasks {
			if task.Kind == play.Module || task.Kind == play.Meta {
				n.noteDelegation(task)
				n.noteModule(task)
				if err := n.noteRepeats(task); err != nil {
					return err
				}
			}
			n.notePeers(task, isCrowded, hasPeers)
		}
	}
	n.noteStrangers()
	n.notePython()
	return nil
}

// isCrowded reports whether some hosts stand for more than one machine.
func (b *Builder) isCrowded(names []string) bool {
	return len(names) > 1 || slices.ContainsFunc(names, b.IsPool)
}

// hasPeers reports whether a host can read another's facts or results.
func (b *Builder) hasPeers() bool {
	return b.control != "" || b.isCrowded(withoutLocalhost(b.graph().Names()))
}

// notePeers notes what differs because hosts do not run in step. isCrowded says that more
// than one machine can run the task's play.
func (n noter) notePeers(task *needs.ReachedTask, isCrowded, hasPeers bool) {
	if hasPeers && peerPlanner(n).readsValues(task) {
		n.note("hostvars waits for its peers during the rollout, and then reads what they last reported", task.Origin)
	}
	if !isCrowded || (task.Kind != play.Module && task.Kind != play.Meta) {
		return
	}
	onOwnLocalhost := n.control == "" && delegatedToLocalhost(task)
	if task.May(play.RunOnce) && !onOwnLocalhost {
		n.note("run_once: one host runs it in each of its runs, and the others take the latest result", task.Origin)
	}
}

// whereLocalhostIs ends a sentence about a task that runs on the control machine.
func (n noter) whereLocalhostIs() string {
	if n.control == "" {
		return "on every host, for itself"
	}
	return "on " + n.control
}

func (n noter) notePlay(planned *plannedPlay, isCrowded bool) {
	at := planned.Play.Origin
	schedule := planned.schedule
	for _, fault := range planned.Faults {
		n.warnOfFault(fault)
	}
	if planned.local && !n.noInventory {
		n.note(fmt.Sprintf("this play is for localhost, so it runs %s", n.whereLocalhostIs()), at)
	}
	stopsOthers := schedule.HasMaxFail() || n.Fatal(planned.Play)
	if schedule.Free() && stopsOthers && isCrowded {
		n.note(fmt.Sprintf("under strategy %s, one host's failure does not stop the others of its batch", schedule.Strategy), at)
	}
}

// noteDelegation notes where a task runs, if that is not simply on each of its hosts.
func (n noter) noteDelegation(task *needs.ReachedTask) {
	at := task.Origin
	if !task.Traits().Inside && delegatedToLocalhost(task) && !n.noInventory {
		n.note("delegated to localhost, so it runs "+n.whereLocalhostIs(), at)
	}
}

// noteStrangers gives one note for all the delegates that the inventory lacks.
func (n noter) noteStrangers() {
	var names []string
	var places []diag.Pos
	for _, planned := range n.plays {
		for _, task := range planned.Tasks {
			if task.Kind != play.Module || task.Traits().Inside || n.deadLines.has(task.Origin) {
				continue
			}
			if strangers := n.strangers(task); len(strangers) > 0 {
				names = append(names, strangers...)
				places = append(places, task.Origin)
			}
		}
	}
	list := n.listSome(sortedSet(names), maxNamedHosts)
	cause := fmt.Sprintf("delegated to %s, which is not in the inventory and so has no agent: the task will be UNREACHABLE", list)
	for _, at := range places {
		n.note(cause, at)
	}
}

// strangers lists the delegates that a task names and the inventory lacks.
func (n noter) strangers(task *needs.ReachedTask) []string {
	var names []string
	for _, patterns := range task.Delegates {
		for _, name := range patterns {
			if !needs.IsPattern(name) && !hosts.IsLocalhost(name) && !n.graph().Has(name) {
				names = append(names, name)
			}
		}
	}
	return sortedSet(names)
}

// noteModule notes a module that is missing, or acts otherwise with no control machine.
func (n noter) noteModule(task *needs.ReachedTask) {
	at := task.Origin
	traits := task.Traits()
	if task.Module != "" && task.Library == "" && !catalog.IsNative(task.Module) {
		n.warnOfFault(play.NoModule(task.Module, at))
	}
	if traits.Fetches {
		n.note(fmt.Sprintf("fetch stores the file %s", n.whereLocalhostIs()), at)
	}
	if traits.Prompts(task.KnownArgs) == catalog.Yes {
		n.note("pause has nobody to ask, so it goes on at once", at)
	}
	if task.Kind != play.Meta {
		return
	}
	action := value.Text(get(task.Args, kv.Raw))
	if catalog.OfMeta(action).RefreshesInventory {
		n.note(action+" does nothing: a release holds the inventory as it was published", at)
	}
}

// noteRepeats notes a task that would change its host in every run, and refuses one
// that would reboot it.
func (n noter) noteRepeats(task *needs.ReachedTask) error {
	if n.options.Once || n.project.Settings.Check || task.Conditional() {
		return nil
	}
	at := task.Origin
	traits := task.Traits()
	state := value.Text(get(task.Args, "state"))
	switch {
	case traits.Reboots:
		return diag.Errorf(at, "cannot publish a reboot that has no condition: every host would reboot in every run").
			WithHelp("Give the task a when, make it a handler, or publish with --once.")
	case isTrue(task.Keyword(play.CheckMode)):
		// The task changes nothing.
	case traits.FreeForm && !isGuarded(task):
		n.note("this command runs, and counts as a change, in every run; guard it with creates, when or changed_when", at)
	case state == "restarted" || state == "reloaded":
		n.note(fmt.Sprintf("the service is %s in every run; make this task a handler", state), at)
	case traits.Touches(task.KnownArgs) == catalog.Yes:
		n.note("the file is touched in every run; set modification_time and access_time to preserve", at)
	}
	return nil
}

func isTrue(written value.Value) bool {
	truth, _ := value.ParseBool(written)
	return truth
}

// isGuarded reports whether a command says when it need not run, or changes nothing.
func isGuarded(command *needs.ReachedTask) bool {
	return command.Args.Has("creates") || command.Args.Has("removes") || command.Keyword(play.ChangedWhen) != nil
}
