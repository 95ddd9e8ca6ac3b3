package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/agent/actions"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// checkOptions refuses arguments that an action does not take. aliases is for the message.
func (a *attempt) checkOptions(args *value.Dict, names []string, aliases ...string) error {
	var unknown []string
	for name := range args.Named() {
		if !slices.Contains(names, name) && !slices.Contains(aliases, name) {
			unknown = append(unknown, name)
		}
	}
	if unknown == nil {
		return nil
	}
	slices.Sort(unknown)
	supported := strings.Join(names, ", ")
	if len(aliases) > 0 {
		supported += " (" + strings.Join(aliases, ", ") + ")"
	}
	return fmt.Errorf("Unsupported parameters for (%s) module: %s. Supported parameters include: %s.", a.call.Written, strings.Join(unknown, ", "), supported)
}

func boolOption(args *value.Dict, name string, otherwise bool) (bool, error) {
	v := get(args, name)
	if value.IsNone(v) {
		return otherwise, nil
	}
	truth, ok := value.ParseBool(v)
	if !ok {
		return false, fmt.Errorf("argument '%s' is of type %s and we were unable to convert to bool: The value %s is not a valid boolean.", name, v.Type(), value.Repr(v))
	}
	return truth, nil
}

// intOption converts as Python's int does: it cuts a number short, and takes only whole ones as text.
func intOption(args *value.Dict, name string, otherwise int) (int, error) {
	v := get(args, name)
	if value.IsNone(v) {
		return otherwise, nil
	}
	f, ok := asFloat(v)
	if _, isText := v.(value.String); !ok || (isText && strings.ContainsAny(value.Text(v), ".eEn")) {
		return 0, fmt.Errorf("argument '%s' is of type %s and we were unable to convert to int: invalid literal for int() with base 10: %s", name, v.Type(), value.Repr(v))
	}
	return int(f), nil
}

// first returns the first of several names that is given.
func first(args *value.Dict, names ...string) (value.Value, bool) {
	for _, name := range names {
		if v, ok := args.Get(name); ok {
			return v, true
		}
	}
	return value.None, false
}

func (a *attempt) debug(_ context.Context, args *value.Dict) (*module.Result, error) {
	if err := a.checkOptions(args, []string{"msg", "var", "verbosity"}); err != nil {
		return nil, err
	}
	if args.Has("msg") && args.Has("var") {
		return nil, errors.New("parameters are mutually exclusive: msg|var")
	}
	verbosity, err := intOption(args, "verbosity", 0)
	if err != nil {
		return nil, err
	}
	r := &module.Result{}
	if verbosity > a.call.Verbosity {
		r.Skipped = true
		return r.Set("skipped_reason", value.Str("Verbosity threshold not met.")), nil
	}
	a.verbose = true
	written := get(args, "var")
	if !value.Truth(written) {
		msg, given := args.Get("msg")
		if !given {
			msg = value.Str("Hello world!")
		}
		return r.Set("msg", msg), nil
	}
	expression, isText := written.(value.String)
	if !isText {
		return nil, fmt.Errorf("argument 'var' is of type %s and we were unable to convert to _check_type_str_no_conversion: %s is not a string and conversion is not allowed",
			written.Type(), value.Repr(value.Str(value.Repr(written))))
	}
	v, problems, err := a.c.ExpressionLenient(expression)
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(get(a.task.Args, "var")), "Error while resolving `var` expression.")
	}
	a.e.warnTemplateErrors(problems, a.secret())
	a.asked = expression.Text
	return r.Set(expression.Text, v), nil
}

func (a *attempt) assert(_ context.Context, args *value.Dict) (*module.Result, error) {
	that, given := args.Get("that")
	if !given {
		return nil, errors.New("missing required arguments: that")
	}
	if err := a.checkOptions(args, []string{"fail_msg", "quiet", "success_msg", "that"}, "msg"); err != nil {
		return nil, err
	}
	quiet, err := boolOption(args, "quiet", false)
	if err != nil {
		return nil, err
	}
	if text, ok := that.(value.String); ok && text.IsTemplate() {
		if list, err := a.c.Resolve(that); err == nil && list.Type() == "list" {
			that = list
		}
	}
	a.verbose = !quiet
	message := func(otherwise string, names ...string) value.Value {
		if msg, _ := first(args, names...); !value.IsNone(msg) {
			return msg
		}
		return value.Str(otherwise)
	}
	for _, condition := range play.AsList(that) {
		holds, err := a.c.Condition(condition)
		if err != nil {
			return nil, err
		}
		if !holds {
			return (&module.Result{Failed: true}).Set("evaluated_to", value.Bool(false)).Set("assertion", value.AsData(condition)).
				Set("msg", message("Assertion failed", "fail_msg", "msg")), nil
		}
	}
	return (&module.Result{}).Set("msg", message("All assertions passed", "success_msg")), nil
}

func (a *attempt) failAction(_ context.Context, args *value.Dict) (*module.Result, error) {
	if err := a.refuseOthers(args, "msg"); err != nil {
		return nil, err
	}
	r := module.Fail("Failed as requested from task")
	if msg, ok := args.Get("msg"); ok {
		r.Set("msg", msg)
	}
	return r, nil
}

// refuseOthers is checkOptions for the actions that word it briefly.
func (a *attempt) refuseOthers(args *value.Dict, names ...string) error {
	var unknown []string
	for name := range args.Named() {
		if !slices.Contains(names, name) {
			unknown = append(unknown, name)
		}
	}
	if unknown != nil {
		return fmt.Errorf("Invalid options for %s: %s", a.call.Written, strings.Join(unknown, ","))
	}
	return nil
}

func (a *attempt) setFact(_ context.Context, args *value.Dict) (_ *module.Result, err error) {
	if a.cacheable, err = boolOption(args, "cacheable", false); err != nil {
		return nil, err
	}
	if args.Delete("cacheable"); args.Len() == 0 {
		return nil, errors.New("No key/value pairs provided, at least one is required for this action to succeed")
	}
	for _, name := range args.Keys() {
		if err := play.CheckName(name); err != nil {
			return nil, err
		}
	}
	return (&module.Result{}).Set("ansible_facts", args), nil
}

func (a *attempt) setStats(_ context.Context, args *value.Dict) (*module.Result, error) {
	if err := a.refuseOthers(args, "data", "per_host", "aggregate"); err != nil {
		return nil, err
	}
	data, isDict := get(args, "data").(*value.Dict)
	if !isDict && args.Has("data") {
		return module.Fail("The 'data' option needs to be a dictionary/hash"), nil
	}
	perHost, _ := boolOption(args, "per_host", false)
	aggregate, _ := boolOption(args, "aggregate", true)
	for _, name := range data.Keys() {
		if err := play.CheckName(name); err != nil {
			return nil, err
		}
	}
	total := gate.Total{Data: data.Clone(), PerHost: perHost, Replace: !aggregate}
	a.e.Totals = append(a.e.Totals, total)
	if a.e.Live {
		a.e.report().Totals = append(a.e.report().Totals, total)
	}
	return (&module.Result{}).Set("ansible_stats", value.NewDict().
		Set("data", total.Data).Set("per_host", value.Bool(perHost)).Set("aggregate", value.Bool(aggregate))), nil
}

// validateArguments hands the variables that a spec names to the module that checks them.
func (a *attempt) validateArguments(ctx context.Context, args *value.Dict) (*module.Result, error) {
	spec, _ := get(args, "argument_spec").(*value.Dict)
	provided := value.NewDict()
	for name := range spec.Named() {
		v, defined, err := a.c.Var(name)
		if err != nil {
			return nil, err
		}
		if defined && !value.IsOmit(v) {
			provided.Set(name, v)
		}
	}
	if given, ok := get(args, "provided_arguments").(*value.Dict); ok {
		provided.Update(given)
	}
	call := a.call
	call.Args = args.Set("provided_arguments", provided)
	answer, err := a.Module(ctx, &call, actions.Streams{})
	if a.failedModule = nil; answer != nil {
		answer.Invocation = nil
	}
	return answer, err
}
