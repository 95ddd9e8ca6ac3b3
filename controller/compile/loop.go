package compile

import (
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// readLoop reads a task's loop or with_ keyword, and its loop_control.
func (r taskReader) readLoop(task *play.Task, keys *value.Dict) error {
	for key, terms := range keys.All() {
		loop, err := r.loopOf(task, key, terms)
		if err != nil {
			return err
		}
		if loop == nil {
			continue
		}
		if task.Loop != nil {
			return diag.Errorf(task.Origin, "duplicate loop in task: %s", loop.Lookup+task.Loop.Lookup)
		}
		task.Loop = loop
	}
	control, err := loopControl(task, get(keys, "loop_control"))
	if err != nil {
		return err
	}
	if task.Loop != nil {
		task.Loop.Control = control
	}
	return nil
}

// loopOf returns the loop that one of a task's keys gives, or nil.
func (r taskReader) loopOf(task *play.Task, key, terms value.Value) (*play.Loop, error) {
	name := value.Text(key)
	if name == "loop" && !value.IsNone(terms) {
		return &play.Loop{Terms: value.Box{Value: terms}}, nil
	}
	lookup, ok := strings.CutPrefix(name, "with_")
	if !ok {
		return nil, nil
	}
	if !r.knownLookup(lookup) {
		err := invalidAttribute(key, "Task")
		err.Msg += "\nThis error can be suppressed as a warning using the \"invalid_task_attribute_failed\" configuration"
		return nil, err
	}
	if value.IsNone(terms) {
		return nil, diag.Errorf(task.Origin, "you must specify a value when using with_%s", lookup)
	}
	return &play.Loop{Lookup: lookup, Terms: value.Box{Value: terms}}, nil
}

// loopControl checks a task's loop_control. The result is nil if it has none.
func loopControl(task *play.Task, written value.Value) (*value.Dict, error) {
	control, ok := written.(*value.Dict)
	if !ok && !value.IsNone(written) {
		return nil, parseError(task.Origin,
			"the `loop_control` value must be specified as a dictionary and cannot be a variable itself (though it can contain variables)")
	}
	options := []string{"loop_var", "index_var", "label", "pause", "extended", "extended_allitems", "break_when"}
	for _, key := range control.Keys() {
		if !slices.Contains(options, value.Text(key)) {
			return nil, invalidAttribute(key, "LoopControl")
		}
	}
	return control, nil
}

// knownLookup reports whether Ansible would take name after with_.
func (r taskReader) knownLookup(name string) bool {
	// Ansible sends these two short names on to community.general.
	redirected := name == "dig" || name == "passwordstore"
	if strings.Contains(name, ".") || lookups.Find(name) != nil || redirected {
		return true
	}
	library := python.Library{Paths: r.PluginPaths}
	return slices.ContainsFunc(library.Dirs("lookup_plugins"), func(dir string) bool { return exists(dir + "/" + name + ".py") })
}
