// Package checks holds the module that validates values against an argument spec.
package checks

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/modules/sdk"
)

type params struct {
	Spec     *sdk.Dict `arg:"argument_spec,required" doc:"The options to check, as a role's argument_specs gives them."`
	Provided *sdk.Dict `arg:"provided_arguments" doc:"Values that are checked in place of the variables of the same names."`
	Context  *sdk.Dict `arg:"validate_args_context,hidden" doc:"What is being checked, which the result repeats."`
}

// Table returns the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{sdk.New(sdk.Spec{Name: "ansible.builtin.validate_argument_spec", Check: true,
		Doc: "Checks variables against an argument spec, and names every fault."}, validate)}
}

func validate(t *sdk.Task, p *params) (*sdk.Result, error) {
	c := checker{task: t}
	c.level(p.Spec, p.Provided, nil)
	if len(c.unknown) > 0 {
		slices.Sort(c.unknown)
		c.faults = append(c.faults, fmt.Sprintf("%s. Supported parameters include: %s.", strings.Join(slices.Compact(c.unknown), ", "), c.supported))
	}
	r := sdk.Changed(false).Set("validate_args_context", p.Context.Clone())
	if len(c.faults) == 0 {
		return r.Msgf("The arg spec validation passed"), nil
	}
	return nil, r.Set("argument_spec_data", p.Spec).Set("argument_errors", c.faults).
		Failf("Validation of arguments failed:\n%s", strings.Join(c.faults, "\n"))
}

// checker gathers all faults, where a module's own validation stops at the first.
type checker struct {
	task            *sdk.Task
	faults, unknown []string
	supported       string
}

func get(d *sdk.Dict, key string) sdk.Value {
	v, _ := d.Get(key)
	return v
}

func items(v sdk.Value) []sdk.Value {
	list, _ := v.(*sdk.List)
	return list.Items()
}

func texts(values []sdk.Value) (list []string) {
	for _, v := range values {
		list = append(list, sdk.Text(v))
	}
	return list
}

func (c *checker) fault(parents []string, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(parents) > 0 {
		text += " found in " + strings.Join(parents, " -> ")
	}
	c.faults = append(c.faults, text)
}

func (c *checker) level(spec, given *sdk.Dict, parents []string) {
	args := c.complete(spec, given, parents)
	var missing []string
	for name, v := range spec.Named() {
		if option, _ := v.(*sdk.Dict); value.Truth(get(option, "required")) && !args.Has(name) {
			missing = append(missing, name)
		}
	}
	if slices.Sort(missing); missing != nil {
		c.fault(parents, "missing required arguments: %s", strings.Join(missing, ", "))
	}
	for _, check := range []func(string, *sdk.Dict, *sdk.Dict, []string){c.convert, c.choose, c.descend} {
		for name, v := range spec.Named() {
			option, _ := v.(*sdk.Dict)
			optional := !value.Truth(get(option, "required")) && value.IsNone(get(option, "default"))
			if args.Has(name) && (!optional || !value.IsNone(get(args, name))) {
				check(name, option, args, parents)
			}
		}
	}
}

// complete resolves aliases, adds defaults, and notes the names that are no option.
func (c *checker) complete(spec, given *sdk.Dict, parents []string) *sdk.Dict {
	args := given.Clone()
	var names, aliases []string
	for name, v := range spec.Named() {
		option, _ := v.(*sdk.Dict)
		names = append(names, name)
		for _, alias := range texts(items(get(option, "aliases"))) {
			if aliases = append(aliases, alias); args.Has(alias) {
				args.Set(name, get(args, alias))
			}
		}
		if fallback := get(option, "default"); !args.Has(name) && !value.IsNone(fallback) {
			args.Set(name, fallback)
		}
		if text, ok := get(args, name).(sdk.String); ok && value.Truth(get(option, "no_log")) {
			c.task.Mask(text.Text)
		}
	}
	for name := range given.Named() {
		if !slices.Contains(names, name) && !slices.Contains(aliases, name) {
			c.unknown = append(c.unknown, strings.Join(append(slices.Clone(parents), name), "."))
			if c.supported = strings.Join(slices.Sorted(slices.Values(names)), ", "); aliases != nil {
				c.supported += " (" + strings.Join(slices.Sorted(slices.Values(aliases)), ", ") + ")"
			}
		}
	}
	return args
}

func typeOf(name sdk.Value) sdk.Type {
	switch text := sdk.Text(name); text {
	case "None", "bytes", "bits":
		return sdk.TypeStr
	case "jsonarg":
		return sdk.TypeJSON
	default:
		return sdk.Type(text)
	}
}

func (c *checker) convert(name string, option, args *sdk.Dict, parents []string) {
	to := func(subject string, v sdk.Value, kind sdk.Type) sdk.Value {
		converted, err := sdk.Convert(v, kind)
		if err == nil {
			return converted
		}
		where := ""
		if len(parents) > 0 {
			where = " found in '" + strings.Join(parents, " -> ") + "'."
		}
		c.faults = append(c.faults, fmt.Sprintf("%s is of type %s%s and we were unable to convert to %s: %v", subject, v.Type(), where, kind, err))
		return v
	}
	v := to("argument '"+name+"'", get(args, name), typeOf(get(option, "type")))
	if list, ok := v.(*sdk.List); ok && option.Has("elements") {
		converted := sdk.NewList()
		for _, item := range list.Items() {
			converted.Append(to("Elements value for option '"+name+"'", item, typeOf(get(option, "elements"))))
		}
		v = converted
	}
	args.Set(name, v)
}

func (c *checker) choose(name string, option, args *sdk.Dict, parents []string) {
	choices, v := items(get(option, "choices")), get(args, name)
	allowed := func(v sdk.Value) bool {
		return slices.ContainsFunc(choices, func(choice sdk.Value) bool {
			truth, isBool := value.ParseBool(choice)
			return sdk.Equal(choice, v) || (isBool && sdk.Text(v) == sdk.Text(sdk.Bool(truth)))
		})
	}
	list, isList := v.(*sdk.List)
	switch stray := slices.DeleteFunc(slices.Clone(list.Items()), allowed); {
	case choices == nil:
	case isList && len(stray) > 0:
		c.fault(parents, "value of %s must be one or more of: %s. Got no match for: %s", name, strings.Join(texts(choices), ", "), strings.Join(texts(stray), ", "))
	case !isList && !allowed(v):
		c.fault(parents, "value of %s must be one of: %s, got: %s", name, strings.Join(texts(choices), ", "), sdk.Text(v))
	}
}

func (c *checker) descend(name string, option, args *sdk.Dict, parents []string) {
	spec, _ := get(option, "options").(*sdk.Dict)
	for _, each := range append(slices.Clone(items(get(args, name))), get(args, name)) {
		if given, ok := each.(*sdk.Dict); ok && spec != nil {
			c.level(spec, given, append(slices.Clone(parents), name))
		}
	}
}
