package executor

import (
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

// A playbook knows the project by the control machine's paths, but a module on this host
// finds it in the host's copy. So paths are changed on their way to a module, and back.

// worksInCopy reports whether the task's module may be given paths of this host's copy.
func (a *actionRun) worksInCopy() bool {
	return !a.eval.traits.Inside && (a.link.local || a.eval.traits.Fetches || len(a.eval.task.ProjectArgs) > 0)
}

// leadIntoCopy changes the paths of the project in a call.
func (a *actionRun) leadIntoCopy(call *module.Call) {
	if !a.worksInCopy() {
		return
	}
	isOnLocalhost := a.link.local && (hosts.IsLocalhost(a.link.host.Name) || !a.run.fleet.IsLocalByInventory())
	call.Args = a.argsInCopy(call.Args, isOnLocalhost)
	if !isOnLocalhost {
		return
	}
	call.Env = slices.Clone(call.Env)
	for i, setting := range call.Env {
		call.Env[i] = a.run.fleet.Control.TextInCopy(setting)
	}
}

// showPaths changes the paths of this host's copy in a result.
func (a *actionRun) showPaths(answer *module.Result) {
	answer.Fields, _ = a.run.fleet.Control.Shown(answer.Fields).(*value.Dict)
}

// argsInCopy changes the paths of the project in some arguments. Unless the task is on localhost,
// a path is the host's own if it is a destination, is not made from playbook_dir or its like, or
// names nothing of the project.
func (a *actionRun) argsInCopy(args *value.Dict, isOnLocalhost bool) *value.Dict {
	machine := a.run.fleet.Control
	traits := a.eval.traits
	changed := args.Clone()
	for name, given := range args.Named() {
		switch {
		case traits.IsText(name):
		case isOnLocalhost || (traits.Fetches && name == "dest"):
			changed.Set(name, machine.InCopy(given))
		case name != "dest" && slices.Contains(a.eval.task.ProjectArgs, name):
			changed.Set(name, machine.FilesInCopy(given))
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
