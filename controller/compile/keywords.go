package compile

import (
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A holder is a set of the things that take keywords.
type holder uint8

const (
	onPlay holder = 1 << iota
	onRole
	onBlock
	onTask
	onInclude
	onImportPlaybook
	onRoleMeta

	anywhere  = onPlay | onRole | onBlock | onTask | onImportPlaybook | onRoleMeta
	belowPlay = onRole | onBlock | onTask
)

// keyword returns what may hold a keyword, and whether the host renders it.
func keyword(name string) (holders holder, rendered bool) {
	switch play.Keyword(name) {
	case play.AnyErrorsFatal, play.Become, play.BecomeExe, play.BecomeFlags, play.BecomeMethod, play.BecomeUser,
		play.CheckMode, play.Connection, play.Diff, play.Environment, play.IgnoreUnreachable, play.ModuleDefaults,
		play.Port, play.RemoteUser, play.Throttle:
		return anywhere, true
	case play.Debugger, play.IgnoreErrors, play.NoLog, play.RunOnce, play.Tags, play.Timeout:
		return anywhere | onInclude, true
	case play.When:
		return belowPlay | onInclude | onImportPlaybook, true
	case play.DelegateTo, play.DelegateFacts:
		return belowPlay, true
	case play.Notify:
		return onBlock | onTask, true
	case play.Register, play.Listen:
		return onTask | onInclude, true
	case play.Async, play.ChangedWhen, play.Delay, play.FailedWhen, play.Poll, play.Retries, play.Until:
		return onTask, true
	}
	switch name {
	case "name", "vars", "collections":
		return anywhere | onInclude, false
	case "action", "args", "loop", "loop_control":
		return onTask | onInclude, false
	case "local_action":
		return onTask, false
	case "block", "rescue", "always":
		return onBlock, false
	case "role":
		return onRole, false
	case "allow_duplicates", "dependencies", "galaxy_info", "argument_specs":
		return onRoleMeta, false
	case "hosts", "gather_facts", "gather_subset", "gather_timeout", "fact_path", "vars_files", "vars_prompt", "roles",
		"handlers", "pre_tasks", "tasks", "post_tasks", "force_handlers", "max_fail_percentage", "serial", "strategy", "order":
		return onPlay, false
	}
	return 0, false
}

func (h holder) takes(name string) bool {
	holders, _ := keyword(name)
	return holders&h != 0
}

// check refuses the first key that h does not take.
func (h holder) check(keys *value.Dict, what string) error {
	for _, key := range keys.Keys() {
		if !h.takes(value.Text(key)) {
			return invalidAttribute(key, what)
		}
	}
	return nil
}

func invalidAttribute(key value.Value, what string) *diag.Error {
	return parseError(value.OriginOf(key), "'%s' is not a valid attribute for a %s", value.Text(key), what)
}

func setKeyword(task *play.Task, name play.Keyword, v value.Value) {
	if task.Keywords == nil {
		task.Keywords = play.Keywords{}
	}
	task.Keywords[name] = value.Box{Value: v}
}

// readKeywords copies to task those of keys that the host renders.
func (r taskReader) readKeywords(task *play.Task, keys *value.Dict, at *place) (err error) {
	if err := checkShapes(keys); err != nil {
		return err
	}
	for name, v := range keys.Named() {
		if _, rendered := keyword(name); !rendered || value.IsNone(v) {
			continue
		}
		switch play.Keyword(name) {
		case play.Tags:
			v = value.NewList(tagList(v)...)
		case play.ModuleDefaults:
			v, err = r.moduleDefaults(v, at)
		case play.Register:
			if err = play.CheckName(v); err != nil {
				err = diag.Wrap(err, value.OriginOf(v), "Invalid 'register' specified.").Of(diag.Parse)
			}
		case play.Debugger:
			choices := []string{"always", "never", "on_failed", "on_unreachable", "on_skipped"}
			if !value.HasTemplate(v) && !slices.Contains(choices, value.Text(v)) {
				err = parseError(value.OriginOf(v), "'%s' is not a valid value for debugger. Must be one of %s", value.Text(v), strings.Join(choices, ", "))
			}
		}
		if err != nil {
			return err
		}
		setKeyword(task, play.Keyword(name), v)
	}
	return nil
}

// checkShapes refuses the keywords whose values are of a type that no template can mend.
func checkShapes(keys *value.Dict) error {
	for name, v := range keys.Named() {
		v, _ = value.Reveal(v)
		isCollection := v.Type() == "list" || v.Type() == "dict"
		switch name {
		case "name", "delegate_to", "remote_user", "connection", "become_user", "become_method", "become_exe", "become_flags":
			if isCollection {
				return parseError(originOf(v, keys), "The field '%s' is supposed to be a string type, however the incoming data structure is a %s", name, v.Type())
			}
		case "collections", "listen":
			for _, item := range play.AsList(v) {
				if item.Type() != "str" {
					return parseError(originOf(item, keys), "Keyword '%s' items must be of type 'str', not '%s'.", name, item.Type())
				}
			}
		case "tags":
			if v.Type() != "list" && v.Type() != "str" && !value.IsNone(v) {
				return diag.Errorf(originOf(v, keys), "tags must be specified as a list")
			}
		}
	}
	return nil
}

// tagList splits tags that are written as one string.
func tagList(v value.Value) []value.Value {
	text, ok := v.(value.String)
	if !ok || text.IsTemplate() {
		return play.AsList(v)
	}
	var tags []value.Value
	for tag := range strings.SplitSeq(text.Text, ",") {
		tags = append(tags, value.Str(strings.TrimSpace(tag)))
	}
	return tags
}

// moduleDefaults returns one dict, keyed by full names. Each member of an action
// group gets a key of its own, as "group/" and its full name.
func (r taskReader) moduleDefaults(v value.Value, at *place) (value.Value, error) {
	out := value.NewDict()
	for _, entry := range play.AsList(v) {
		defaults, ok := entry.(*value.Dict)
		if !ok {
			return nil, parseError(value.OriginOf(entry), "The field 'module_defaults' is supposed to be a dictionary or list of dictionaries, "+
				"the keys of which must be static action, module, or group names. Only the values may contain templates.")
		}
		for key, args := range defaults.All() {
			name := value.Text(key)
			if group, isGroup := strings.CutPrefix(name, "group/"); isGroup {
				members, found := r.Router.Group(group)
				if !found {
					return nil, parseError(value.OriginOf(key), "could not resolve the module_defaults group %s", group)
				}
				for _, member := range members {
					out.Set(play.GroupDefaults+member, args)
				}
				continue
			}
			module, found, err := r.Router.Module(name, at.collections)
			if err != nil || !found {
				return nil, parseError(value.OriginOf(key), "Could not resolve action %s in module_defaults", name)
			}
			out.Set(module.Name, args)
			// The defaults for a project's plugin also hold for the one of Ansible's that it replaces.
			if short, isOwn := strings.CutPrefix(module.Name, fqcn.Legacy); isOwn && !out.Has(fqcn.Builtin+short) {
				out.Set(fqcn.Builtin+short, args)
			}
		}
	}
	return out, nil
}

// variables returns the vars keyword, with its names checked.
func variables(keys *value.Dict) (*value.Dict, error) {
	v := get(keys, "vars")
	if value.IsNone(v) {
		return nil, nil
	}
	vars, ok := v.(*value.Dict)
	if !ok {
		return nil, parseError(originOf(v, keys), "Vars must be specified as a dictionary, not as a %s.", v.Type())
	}
	for _, key := range vars.Keys() {
		if err := play.CheckName(key); err != nil {
			return nil, err
		}
	}
	return vars, nil
}
