package executor

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// A playbook knows the project by the control machine's paths, and may also name it by the
// publisher's. A module on localhost finds it in this host's copy, so such paths are changed on
// their way to that module, and back. To any other module a path is the host's own, as in Ansible.

// isOnLocalhost reports whether the task's module works on the control machine, or on a host that stands in for it.
func (a *actionRun) isOnLocalhost() bool {
	isOwnConnection := a.run.fleet.IsLocalByInventory() && !hosts.IsLocalhost(a.link.host.Name)
	return !a.eval.traits.Inside && a.link.local && !isOwnConnection
}

// leadIntoCopy changes the paths of the project in a call.
func (a *actionRun) leadIntoCopy(call *module.Call) error {
	machine := a.run.fleet.Control
	isOnLocalhost := a.isOnLocalhost()
	if !isOnLocalhost && !a.eval.traits.Fetches {
		return nil
	}
	a.showing = machine.ShowingAs(call.Args)
	call.Args = a.argsInCopy(call.Args, isOnLocalhost)
	if isOnLocalhost {
		call.Env = slices.Clone(call.Env)
		for i, setting := range call.Env {
			call.Env[i] = machine.TextInCopy(setting)
		}
	}
	if a.run.fleet.HasLiveControl() {
		return nil
	}
	return machine.CheckCopy()
}

// showPaths changes the paths of this host's copy in a result.
func (a *actionRun) showPaths(answer *module.Result) {
	machine := cmp.Or(a.showing, a.run.fleet.Control)
	answer.Fields, _ = machine.Shown(answer.Fields).(*value.Dict)
}

// argsInCopy changes the paths of the project in those arguments that name files of the control machine.
func (a *actionRun) argsInCopy(args *value.Dict, isOnLocalhost bool) *value.Dict {
	traits := a.eval.traits
	changed := args.Clone()
	for name, given := range args.Named() {
		if (isOnLocalhost && !traits.IsText(name)) || (traits.Fetches && name == "dest") {
			changed.Set(name, a.run.fleet.Control.InCopy(given))
		}
	}
	return changed
}

// checkLocalConnection refuses a task that Ansible would run on the control machine, in a
// way that the release does not provide for.
func (a *actionRun) checkLocalConnection() error {
	host := a.link.host
	if !a.link.local || a.eval.traits.Inside || hosts.IsLocalhost(host.Name) || a.run.fleet.RunsLocalTasks() {
		return nil
	}
	const cause = "cannot run the task on %s: its connection is local, so Ansible would run it on the control machine. "
	switch values := host.Values; {
	case a.step.forRequester:
		return diag.Errorf(diag.Pos{}, cause+"That must be known before the run: write connection: local on the task, or set connection: ssh on the task to run it on %[1]s", host.Name)
	case values != nil && (values.Set.Has("ansible_connection") || values.Included.Has("ansible_connection")):
		return diag.Errorf(diag.Pos{}, cause+"That must be known before the run: write connection: local on the task, in place of setting ansible_connection in a task", host.Name)
	}
	return nil
}

// checkStandIn refuses a task on localhost that looks at a file which is not here as it is on the publisher.
func (a *actionRun) checkStandIn(call *module.Call) error {
	fleet := a.run.fleet
	if !a.link.local || !fleet.StandsInForLocalhost() {
		return nil
	}
	for _, argument := range a.eval.traits.LooksAt {
		given, _ := value.Reveal(get(call.Args, argument))
		for _, item := range play.AsList(given) {
			item, _ = value.Reveal(item)
			name := value.Text(item)
			path := ospath.ExpandUser(name)
			_, isInRelease := a.run.release.Files.Within(path)
			if !filepath.IsAbs(path) || isInRelease || fleet.MayHaveMade(path) {
				continue
			}
			if !a.isAsOnPublisher(name, path) {
				return diag.Errorf(diag.Pos{}, "cannot look at %s on localhost: this host runs the task, and the file is not known to be here as it is on %s. "+
					"Use a test such as \"is exists\" or a lookup, which are answered at publish, or publish with --localhost", name, fleet.Control.Hostname())
			}
		}
	}
	return nil
}

// isAsOnPublisher reports whether the task finds the same at a path here as at its name there.
func (a *actionRun) isAsOnPublisher(name, path string) bool {
	machine := a.run.fleet.Control
	var there fs.FileInfo
	published, err := machine.ExpandUser(name)
	if err == nil {
		there, err = machine.Stat(published)
	}
	here, missingHere := os.Stat(path)
	switch {
	case control.IfWithheld(err) != nil:
		return false
	case err != nil || missingHere != nil:
		return err != nil && missingHere != nil
	case here.IsDir() && a.eval.traits.Describes:
		return there.IsDir()
	}
	return here.Mode() == there.Mode() && here.Size() == there.Size() && here.ModTime().Equal(there.ModTime())
}
