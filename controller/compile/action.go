package compile

import (
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

const removedIn223 = " This feature will be removed from ansible-core version 2.23."

// A taskReader reads what a task says by itself: its module, arguments, keywords and loop.
// It follows no import, and adds nothing to the play.
type taskReader struct {
	*compiler
	finder finder
}

// readAction finds a task's module and arguments in whichever form they are
// written, and returns the key that named the module.
func (r taskReader) readAction(task *play.Task, keys *value.Dict, at *place) (actionKey string, err error) {
	var action, args value.Value
	for key, v := range keys.All() {
		name := value.Text(key)
		explicit := name == "action" || name == "local_action"
		isKeyword := onTask.takes(name) || strings.HasPrefix(name, "with_")
		if isKeyword && !explicit {
			continue
		}
		if action != nil {
			return "", parseError(task.Origin, "conflicting action statements: %s, %s", value.Text(action), name)
		}
		actionKey = name
		if !explicit {
			action = key
			args = v
		} else if action, args, err = r.splitAction(task, v); err != nil {
			return "", err
		}
	}
	if action == nil {
		return "", parseError(task.Origin, "no module/action detected in task.")
	}
	task.Action.Value = action
	// An action that is a template is resolved on the host.
	if !value.HasTemplate(action) {
		if err := r.resolveModule(task, value.Text(action), at); err != nil {
			return "", err
		}
	}
	return actionKey, r.readArgs(task, args, get(keys, "args"))
}

func (r taskReader) resolveModule(task *play.Task, name string, at *place) error {
	module, found, err := r.Router.Module(name, at.collections)
	if err != nil {
		return diag.Errorf(task.Origin, "%s", err)
	}
	if !found {
		missing := parseError(task.Origin, "couldn't resolve module/action '%s'. "+
			"This often indicates a misspelling, missing collection, or incorrect module path.", name)
		return r.finder.withRemedy(missing, name, at)
	}
	// As in Ansible, a name that starts with ansible.builtin is never rejected.
	if err := r.Rejected.Check(module.Name); err != nil && !strings.HasPrefix(name, fqcn.Builtin) {
		return parseError(task.Origin, "%s", err)
	}
	task.Module = module.Name
	task.Library = module.File
	return nil
}

// splitAction parts the value of action or local_action into module and arguments.
func (r taskReader) splitAction(task *play.Task, v value.Value) (action, args value.Value, err error) {
	options, isDict := v.(*value.Dict)
	if isDict {
		r.Warn(diag.Errorf(value.OriginOf(v), "Using a mapping for `action` is deprecated."+removedIn223).
			WithHelp("Use a string value for `action`.").Of(diag.Deprecated))
		options = options.Clone()
		v = get(options, "module")
		options.Delete("module")
	}
	text, ok := v.(value.String)
	if !ok || strings.TrimSpace(text.Text) == "" {
		return nil, nil, parseError(task.Origin, "no module/action detected in task.")
	}
	first, rest := kv.FirstWord(text.Text)
	action = value.String{Text: first, Origin: text.Origin}
	text.Text = rest
	if !isDict {
		return action, text, nil
	}
	inline, err := kv.Parse(text, catalog.Of(catalog.Builtin+fqcn.Short(first)).FreeForm)
	if err != nil {
		return nil, nil, err
	}
	if nested, ok := get(options, "args").(*value.Dict); ok {
		options.Delete("args")
		options.Update(nested)
	}
	return action, options.Update(inline), nil
}

// readArgs lays the arguments that follow the module's name over defaults, the args keyword.
func (r taskReader) readArgs(task *play.Task, args, defaults value.Value) error {
	switch v := defaults.(type) {
	case value.NoneType:
	case *value.Dict:
		task.Args = v
	default:
		if !value.HasTemplate(v) {
			return parseError(task.Origin, "The value of the task `args` keyword is invalid.").
				WithHelp("A mapping or template which resolves to a mapping is required.")
		}
		task.ArgsFrom = append(task.ArgsFrom, value.Box{Value: v})
	}
	own, isDict := args.(*value.Dict)
	if !isDict && !value.IsNone(args) {
		text, isText := args.(value.String)
		if !isText {
			return parseError(task.Origin, "unexpected parameter type in action: %s", args.Type())
		}
		var err error
		if own, err = r.shorthand(task, text, !value.IsNone(defaults)); err != nil {
			return parseError(task.Origin, "Error loading tasks: %s", err)
		}
	}
	if task.Args == nil {
		task.Args = own
	} else {
		task.Args = task.Args.Clone().Update(own)
	}
	return nil
}

// shorthand reads key=value text. For a module that takes no free text, a
// template among it stands for a dict of arguments.
func (r taskReader) shorthand(task *play.Task, text value.String, hasArgs bool) (*value.Dict, error) {
	traits := catalog.Of(task.Module)
	pairs, err := kv.Parse(text, traits.FreeForm)
	if err != nil {
		return nil, err
	}
	takesDict := task.Module != "" && (!traits.RawParams || traits.RawDict)
	if raw := get(pairs, kv.Raw); takesDict && isWholeTemplate(raw) {
		task.ArgsFrom = append(task.ArgsFrom, value.Box{Value: raw})
		pairs.Delete(kv.Raw)
	}
	var names []string
	for name := range pairs.Named() {
		if name != kv.Raw {
			names = append(names, "'"+name+"'")
		}
	}
	if hasArgs && len(names) > 0 {
		r.Warn(diag.Errorf(value.OriginOf(text), "Merging legacy k=v args (%s) into task args."+removedIn223, strings.Join(names, ", ")).
			WithHelp("Include all task args in the task `args` mapping.").Of(diag.Deprecated))
	}
	return pairs, nil
}

// isWholeTemplate reports whether text starts and ends with template syntax, and so might yield a dict.
func isWholeTemplate(v value.Value) bool {
	text := strings.TrimSpace(value.Text(v))
	return value.HasTemplate(v) && strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}")
}
