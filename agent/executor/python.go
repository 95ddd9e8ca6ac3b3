package executor

import (
	"os/exec"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

const discoveredPython = "discovered_interpreter_python"

// pythonFinder does Ansible's discovery of the host's Python. It starts no process.
type pythonFinder struct {
	// configured is the interpreter that the configuration names. It is empty if there is to be discovery.
	configured string
	// foundNone is set if the last search failed, and no task has changed anything since.
	foundNone bool
}

func newPythonFinder(settings *play.Settings) *pythonFinder {
	f := &pythonFinder{}
	configured := get(settings.Config, "INTERPRETER_PYTHON")
	if value.Truth(configured) && !asksForDiscovery(configured) {
		f.configured = value.Text(configured)
	}
	return f
}

// namedPython returns a function that tells which interpreter is named for the current task's host, if any.
func namedPython(now *current, settings *play.Settings) func() string {
	configured := newPythonFinder(settings).configured
	// The variable may itself use a filter that is written in Python.
	isRendering := false
	return func() string {
		asker, isTask := now.asker.(taskAsker)
		if !isTask || isRendering {
			return configured
		}
		isRendering = true
		defer func() { isRendering = false }()
		named, defined, err := asker.eval.freshContext().Var(magic.PythonInterpreter)
		if !defined || err != nil || asksForDiscovery(named) {
			return configured
		}
		return strings.TrimPrefix(value.Text(named), "/usr/bin/env ")
	}
}

func asksForDiscovery(interpreter value.Value) bool {
	return strings.HasPrefix(value.Text(interpreter), "auto")
}

// discover adds the host's Python to the facts of the first answer for which Ansible
// would have looked for it.
func (f *pythonFinder) discover(a *actionRun, answer *module.Result) {
	if answer.Changed {
		f.foundNone = false
	}
	if f.foundNone || answer.Failed || !f.isWanted(a) {
		return
	}
	for _, name := range python.Interpreters() {
		if path, err := exec.LookPath(name); err == nil {
			facts, _ := get(answer.Fields, "ansible_facts").(*value.Dict)
			answer.Set("ansible_facts", facts.Clone().Set(discoveredPython, value.Str(path)))
			return
		}
	}
	f.foundNone = true
}

// isWanted reports whether Ansible would have run a Python module on the task's own host,
// with no interpreter known for it.
func (f *pythonFinder) isWanted(a *actionRun) bool {
	eval := a.eval
	ranPython := a.calledModule && !eval.traits.Inside && !eval.traits.Direct
	if !ranPython || eval.traits.Store != catalog.AsFacts {
		return false
	}
	if a.link.isDelegated(eval) || eval.host.Values.Facts.Has(discoveredPython) {
		return false
	}
	named, defined, err := a.Var(magic.PythonInterpreter)
	if err != nil {
		return false
	}
	if defined {
		return asksForDiscovery(named)
	}
	return f.configured == ""
}
