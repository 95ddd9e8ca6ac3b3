package executor

import (
	"os/exec"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

const discoveredPython = "discovered_interpreter_python"

// configuredPython returns the interpreter that the configuration names, or "" if it is to be discovered.
func (e *Executor) configuredPython() string {
	if v, _ := e.Fleet.Settings.Config.Get("INTERPRETER_PYTHON"); value.Truth(v) && !strings.HasPrefix(value.Text(v), "auto") {
		return value.Text(v)
	}
	return ""
}

// discoverPython adds the host's Python to the facts of the first result for which
// Ansible would have looked for it. It starts no process.
func (a *attempt) discoverPython(answer *module.Result) {
	// Where there was none, only a change can have brought one.
	if a.e.noPython = a.e.noPython && !answer.Changed; a.e.noPython {
		return
	}
	if !a.called || answer.Failed || a.traits.Inside || a.traits.Direct || a.traits.Store != catalog.AsFacts ||
		a.link.host.name != a.host.name || a.host.values.Facts.Has(discoveredPython) {
		return
	}
	named, defined, err := a.Var("ansible_python_interpreter")
	if err != nil || defined && !strings.HasPrefix(value.Text(named), "auto") || !defined && a.e.configuredPython() != "" {
		return
	}
	for _, name := range python.Interpreters() {
		if path, err := exec.LookPath(name); err == nil {
			facts, _ := get(answer.Fields, "ansible_facts").(*value.Dict)
			answer.Set("ansible_facts", facts.Clone().Set(discoveredPython, value.Str(path)))
			return
		}
	}
	a.e.noPython = true
}
