package shares

import (
	"fmt"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// chooseControl settles what localhost means in a standing release. With no flag each
// host is its own, if that cannot change what a task does.
func (b *Builder) chooseControl() (err error) {
	leaveOutEarlierClones(b)
	switch flag := b.options.Localhost; {
	case flag == "each":
		return nil
	case flag == "" && b.noInventory:
		return nil
	case flag == "":
		return b.checkNoControlNeeded()
	case !b.graph().Has(flag) || hosts.IsLocalhost(flag) || b.IsPool(flag):
		return diag.Errorf(diag.Pos{}, "cannot use --localhost %s: give \"each\", or the name of one host of the inventory", flag).Of(diag.Usage)
	default:
		b.control = flag
		if err := checkControlInLimit(b); err != nil {
			return err
		}
		b.controlCopy, err = controlPlanner{b}.findControlCopy()
		return err
	}
}

// checkControlInLimit refuses a limit that leaves out the host of --localhost, and not the plays for localhost.
// The host would take the release to run those, and so lose its own plays.
func checkControlInLimit(b *Builder) error {
	limited, err := b.hostsInLimit()
	if err != nil || slices.Contains(limited, b.control) || !b.runsLocalhostOn(b.control) {
		return err
	}
	for _, planned := range b.plays {
		isOwn := slices.Contains(b.graph().MatchWithin(strings.Join(planned.schedule.Patterns, ","), nil), b.control)
		// A limit to localhost alone asks the host to run such a play as localhost instead.
		isReplaced := len(limited) == 0 && planned.local
		if isOwn && !isReplaced {
			const cause = "cannot leave %s out of --limit: it takes the release to run the plays for localhost, and would lose its own play %q"
			return diag.Errorf(planned.Play.Origin, cause, b.control, planned.schedule.Name).
				WithHelp("Add %s to --limit, or take localhost out of it.", b.control)
		}
	}
	return nil
}

// isOwnControlMachine reports whether a host stands for the control machine in its own
// runs, as under ansible-pull.
func (b *Builder) isOwnControlMachine(host string) bool {
	if !b.live && (b.options.Localhost == "each" || b.noInventory) {
		return true
	}
	return b.hasLocalConnection(host)
}

// hasLocalConnection reports whether a host's own connection is local, by its inventory
// variables or else by the flags and the configuration.
func (b *Builder) hasLocalConnection(host string) bool {
	first := b.project.Playbook.Plays[0]
	// A fault in the host's variables is reported when its share is made.
	vars, _ := b.project.HostVars(host, first)
	connection := b.project.Settings.Keywords.Get(play.Connection)
	for _, name := range magic.Overrides(play.Connection) {
		if own, ok := vars.Get(name); ok {
			connection = own
			break
		}
	}
	if connection == nil {
		return false
	}
	if value.HasTemplate(connection) {
		rendered, err := first.Engine.Context(jinja.Over(vars, first.Static)).Resolve(connection)
		if err != nil {
			return false
		}
		connection = rendered
	}
	connection, _ = value.Reveal(connection)
	return fqcn.Short(value.Text(connection)) == "local"
}

// checkNoControlNeeded refuses the tasks for which it matters which machine localhost is.
func (b *Builder) checkNoControlNeeded() error {
	copiesFromProject := slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool {
		return slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool { return task.TakesFromProject })
	})
	values := newLocalhostValues(b)
	var lines []string
	listed := map[string]bool{}
	for _, planned := range b.plays {
		if b.allAreOwnControlMachine(planned) {
			continue
		}
		for _, task := range planned.Tasks {
			matters := writesOnLocalhost(planned, task, copiesFromProject) || storesOnLocalhost(task) || asksWhoLocalhostIs(planned, task)
			matters = matters || values.differ(placedTask{planned, task})
			if !matters || !b.selects(planned, task.Task) {
				continue
			}
			line := fmt.Sprintf("  %s: %s", place(task.Origin), title(task))
			if !listed[line] {
				listed[line] = true
				lines = append(lines, line)
			}
		}
	}
	if lines == nil {
		return nil
	}
	const most = 10
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("  and %d more", len(lines)-most))
	}
	return diag.Errorf(diag.Pos{}, "cannot tell what localhost means for these tasks:\n%s", strings.Join(lines, "\n")).WithHelp(
		"Publish with --localhost each if every host is its own localhost, as under ansible-pull,\n" +
			"or with --localhost HOST if one host stands for the control machine.")
}

// allAreOwnControlMachine reports whether every host that runs a play has a local connection.
func (b *Builder) allAreOwnControlMachine(planned *plannedPlay) bool {
	runners := planned.candidates
	if planned.local {
		runners = b.namedHosts()
	}
	return len(runners) > 0 && !slices.ContainsFunc(runners, func(host string) bool { return !b.isOwnControlMachine(host) })
}

// writesOnLocalhost reports whether a task runs on localhost, and is not sure to be one
// that every host can run for itself. A download into the project is not, if tasks copy from there.
func writesOnLocalhost(planned *plannedPlay, task *needs.ReachedTask, copiesFromProject bool) bool {
	onLocalhost := planned.local || delegatedToLocalhost(task)
	if task.Kind != play.Module || !onLocalhost {
		return false
	}
	if task.WritesProject && (copiesFromProject || !task.Traits().Downloads) {
		return true
	}
	return task.Traits().RunsOnEachHost(task.KnownArgs) != catalog.Yes
}

// storesOnLocalhost reports whether a task stores a file of its host on the control machine.
func storesOnLocalhost(task *needs.ReachedTask) bool {
	traits := task.Traits()
	return traits.Fetches || traits.Pulls(task.KnownArgs) == catalog.Yes
}
