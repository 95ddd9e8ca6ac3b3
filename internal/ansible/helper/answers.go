package helper

import (
	"cmp"
	"fmt"

	"krikri/internal/ansible/yaml"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// answer replies to a running plugin. c is nil while it is being loaded.
func (h *Helper) answer(c *jinja.LookupCall, verb string, operands []value.Value) (value.Value, error) {
	text := value.Text(operands[0])
	switch {
	case verb == "warn":
		h.Warn(&diag.Error{Msg: text})
		return value.None, nil
	case verb == "deprecated":
		h.Warn(&diag.Error{Msg: text, Kind: diag.Deprecated})
		return value.None, nil
	case verb == "yaml":
		loaded, err := yaml.Load([]byte(text), yaml.Options{})
		return cmp.Or(loaded, value.None), err
	case verb == "setting":
		return h.setting(text, value.Text(operands[1]), value.Truth(operands[2]))
	case c == nil:
	case verb == "names":
		return value.Strings(c.Scope().Names()), nil
	case verb == "defined":
		_, defined := c.Scope().Lookup(text)
		return value.Bool(defined), nil
	case verb == "variable":
		v, defined, err := c.Variable(text)
		if !defined {
			return value.NewList(), err
		}
		return value.NewList(v), err
	case verb == "template" || verb == "expression" || verb == "condition":
		return evaluate(within(c, operands[1], value.Truth(operands[2])), verb, operands[0])
	case verb == "text":
		return renderText(c, operands)
	case verb == "read":
		data, secret, err := h.here().ReadFile(text)
		if secret {
			c.MarkSecret()
		}
		return value.Bytes(data), err
	case verb == "find":
		return h.find(c, text, value.Text(operands[1]))
	}
	return nil, fmt.Errorf("cannot answer a plugin that asks for %q here", verb)
}

// within returns a context with a plugin's own variables and, if inherits is set, the task's under them.
func within(c *jinja.LookupCall, own value.Value, inherits bool) *jinja.Context {
	vars, _ := own.(*value.Dict)
	if inherits {
		return c.Within(jinja.Over(vars, c.Scope()))
	}
	return c.Within(jinja.Vars(vars))
}

// renderText renders a trusted text with the settings that a plugin has given its templar.
func renderText(c *jinja.LookupCall, operands []value.Value) (value.Value, error) {
	text, _ := operands[0].(value.String)
	settings, _ := operands[3].(*value.Dict)
	how := jinja.Rendering{Settings: settings, SearchDirs: texts(operands[4]), RawStrings: value.Truth(operands[5])}
	return within(c, operands[1], value.Truth(operands[2])).Text(text, how)
}

// evaluate renders for a plugin. Text that is not trusted stays as it is.
func evaluate(c *jinja.Context, verb string, subject value.Value) (value.Value, error) {
	switch text, _ := subject.(value.String); verb {
	case "expression":
		return c.Expression(text)
	case "condition":
		holds, err := c.Condition(subject)
		return value.Bool(holds), err
	}
	return c.Resolve(subject)
}

func (h *Helper) find(c *jinja.LookupCall, sub, name string) (value.Value, error) {
	dirs, _, _ := c.Variable("ansible_search_path")
	playbook, _, _ := c.Variable("playbook_dir")
	search := control.Search{Machine: h.here(), Playbook: value.Text(playbook)}
	for _, dir := range play.AsList(dirs) {
		search.Dirs = append(search.Dirs, value.Text(dir))
	}
	if path, err := search.Find(sub, name); err == nil {
		return value.Str(path), h.Control.Tree.Withheld(path)
	}
	return value.None, nil
}

// here returns this machine's files. A plugin opens those, whichever machine it runs on.
func (h *Helper) here() *control.Machine { return &control.Machine{Tree: h.Control.Tree} }
