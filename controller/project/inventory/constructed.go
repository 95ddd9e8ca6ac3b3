package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// constructor derives variables and groups from what earlier sources said.
type constructor struct {
	*reader
	settings *value.Dict
	engine   *jinja.Engine
	strict   bool
}

func option(settings *value.Dict, name string, fallback value.Value) value.Value {
	if v, _ := settings.Get(name); !value.IsNone(v) {
		return v
	}
	return fallback
}

func truthOption(settings *value.Dict, name string, fallback bool) bool {
	truth, _ := value.ParseBool(option(settings, name, value.Bool(fallback)))
	return truth
}

func (r *reader) readConstructed(settings *value.Dict) error {
	c := constructor{
		reader:   r,
		settings: settings,
		engine:   jinja.New(jinja.Config{AllowBrokenConditionals: r.Config.AllowBrokenConditionals}),
		strict:   truthOption(settings, "strict", false),
	}
	for name, kind := range map[string]string{"compose": "dict", "groups": "dict", "keyed_groups": "list"} {
		if v := option(settings, name, nil); v != nil && v.Type() != kind {
			return fmt.Errorf("cannot use the %s of %q: it must be a %s", name, r.name, kind)
		}
	}
	for _, host := range r.graph.Names() {
		for _, step := range []func(string, *jinja.Context) error{c.compose, c.conditionalGroups, c.keyedGroups} {
			vars, err := c.varsOf(host)
			if err == nil {
				err = step(host, c.engine.Context(jinja.Vars(vars)))
			}
			if err != nil {
				return fmt.Errorf("Failed to parse '%s': %w", r.name, err)
			}
		}
	}
	return nil
}

// varsOf returns what the expressions see of a host. Each step may have changed that.
func (c *constructor) varsOf(host string) (vars *value.Dict, err error) {
	if truthOption(c.settings, "use_vars_plugins", false) {
		clear(c.layers)
		if vars, err = c.Vars(host, nil); err != nil {
			return nil, err
		}
	} else {
		vars = c.sourceVars(host)
	}
	described := magic.Variables{Inventory: c.graph, Host: host}
	vars.Update(described.OfHost())
	if truthOption(c.settings, "use_extra_vars", false) {
		c.combine(vars, c.ExtraVars)
	}
	return vars, nil
}

func evaluate(ctx *jinja.Context, expression value.Value) (value.Value, error) {
	if text, ok := expression.(value.String); ok {
		return ctx.Expression(text)
	}
	return ctx.Expression(value.Trusted(value.Text(expression), diag.Pos{}))
}

func (c *constructor) compose(host string, ctx *jinja.Context) error {
	expressions, _ := option(c.settings, "compose", nil).(*value.Dict)
	for name, expression := range expressions.All() {
		switch v, err := evaluate(ctx, expression); {
		case err == nil && ctx.Secret():
			c.setVar(c.hostVars[host], name, value.MarkSecret(v))
		case err == nil:
			c.setVar(c.hostVars[host], name, v)
		case c.strict:
			return fmt.Errorf("Could not set %s for host %s: %w", value.Text(name), host, err)
		}
	}
	return nil
}

func (c *constructor) conditionalGroups(host string, ctx *jinja.Context) error {
	conditions, _ := option(c.settings, "groups", nil).(*value.Dict)
	for name, condition := range conditions.Named() {
		holds, err := ctx.Condition(condition)
		if err != nil && c.strict {
			return fmt.Errorf("Could not add host %s to group %s: %w", host, safeName(name), err)
		}
		if err == nil && holds {
			c.graph.AddHost(host, safeName(name))
		}
	}
	return nil
}

func (c *constructor) keyedGroups(host string, ctx *jinja.Context) error {
	entries, _ := option(c.settings, "keyed_groups", nil).(*value.List)
	for _, item := range entries.Items() {
		entry, _ := item.(*value.Dict)
		if entry.Len() == 0 {
			return fmt.Errorf("Invalid keyed group entry, it must be a dictionary: %s ", value.Text(item))
		}
		expression := option(entry, "key", value.None)
		key, err := evaluate(ctx, expression)
		var parent value.Value
		if err == nil {
			parent, err = ctx.Resolve(option(entry, "parent_group", value.Str("")))
		}
		switch {
		case err != nil && c.strict:
			return fmt.Errorf("Could not generate group for host %s from %s entry: %w", host, value.Text(expression), err)
		case err != nil:
			continue
		}
		names, err := c.namesFor(entry, key)
		if err != nil {
			return err
		}
		_, isText := key.(value.String)
		isScalar := isText || value.IsNone(key)
		if c.strict && isScalar && names == nil {
			return fmt.Errorf("No key or key resulted empty for %s in host %s, invalid entry", value.Text(expression), host)
		}
		for _, name := range names {
			c.graph.AddHost(host, name)
			if value.Truth(parent) && !value.IsOmit(parent) {
				if _, err := c.graph.AddChild(safeName(value.Text(parent)), name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// namesFor returns the groups that the value of an entry's key stands for.
func (c *constructor) namesFor(entry *value.Dict, key value.Value) (names []string, err error) {
	text := func(name, fallback string) string { return value.Text(option(entry, name, value.Str(fallback))) }
	prefix := text("prefix", "")
	separator := text("separator", "_")
	fallback := text("default_value", "")
	if entry.Has("default_value") && entry.Has("trailing_separator") {
		return nil, errors.New("parameters are mutually exclusive for keyed groups: default_value|trailing_separator")
	}
	orFallback := func(v value.Value) string {
		if value.IsNone(v) && fallback != "" {
			return fallback
		}
		return cmp.Or(value.Text(v), fallback)
	}
	switch key := key.(type) {
	case *value.List:
		for _, item := range key.Items() {
			names = append(names, orFallback(item))
		}
	case *value.Dict:
		for name, item := range key.Named() {
			if suffix := orFallback(item); suffix != "" || truthOption(entry, "trailing_separator", true) {
				name += separator + suffix
			}
			names = append(names, name)
		}
	case value.String, value.NoneType:
		if value.Truth(key) || fallback != "" {
			names = []string{orFallback(key)}
		}
	default:
		if value.Truth(key) {
			return nil, fmt.Errorf("Invalid group name format, expected a string or a list of them or dictionary, got: %s", class(key))
		}
	}
	if prefix != "" || truthOption(c.settings, "leading_separator", true) {
		prefix += separator
	}
	for i, name := range names {
		names[i] = safeName(prefix + name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), nil
}
