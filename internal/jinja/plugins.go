package jinja

import (
	"fmt"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja/filters"
	"krikri/internal/jinja/predicates"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// PluginFunc is a filter or test supplied from outside. Its first term is
// the input. Its terms and options are concrete, and its result is taken as data.
type PluginFunc func(call *LookupCall) (value.Value, error)

func pluginKind(test bool) string {
	if test {
		return "test"
	}
	return "filter"
}

func (e *Engine) checkPlugins(uses []syntax.PluginUse) error {
	for _, use := range uses {
		if !use.Guarded && e.plugin(use.Name, use.Test) == nil {
			return &syntax.Error{Msg: fmt.Sprintf("No %s named '%s'.", pluginKind(use.Test), use.Name), Line: use.Line}
		}
	}
	return nil
}

// IsBuiltin reports whether every engine has a filter, or a test, of a name.
func IsBuiltin(name string, test bool) bool {
	if test {
		return predicates.Find(fqcn.Short(name)) != nil
	}
	return filters.Find(fqcn.Short(name)) != nil
}

func (e *Engine) plugin(name string, test bool) *py.Def {
	known, find := e.filters, filters.Find
	if test {
		known, find = e.tests, predicates.Find
	}
	def, ok := known[name]
	if !ok {
		if def = e.external(name, test); def == nil {
			def = find(fqcn.Short(name))
		}
		if def != nil && len(def.Names) > 1 {
			// Messages call a function what the template called it.
			alias := *def
			alias.Names, def = []string{name[strings.LastIndexByte(name, '.')+1:]}, &alias
		}
		known[name] = def
	}
	return def
}

func (e *Engine) external(name string, test bool) *py.Def {
	if e.config.Plugins == nil {
		return nil
	}
	run := e.config.Plugins(name, test)
	if run == nil {
		return nil
	}
	def := py.Define(name, "*args, **named", func(c *py.Call) (value.Value, error) {
		f := finisher{resolver: c.Host, storing: true, rendered: true}
		args, err := f.finish(value.NewList(append([]value.Value{c.Keywords.Clone(), c.In}, c.Rest...)...), 0)
		if err != nil {
			return nil, err
		}
		items := args.(*value.List).Items()
		result, err := run(&LookupCall{Context: c.Host.(*render).Context, Terms: items[1:], Options: items[0].(*value.Dict)})
		return value.AsData(result), err
	}, py.Impure)
	def.IsTest = test
	return def
}
