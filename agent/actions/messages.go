package actions

import (
	"cmp"
	"context"
	"fmt"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

type debugOptions struct {
	Msg       value.Value `option:"msg" default:"Hello world!"`
	Var       value.Value `option:"var"`
	Verbosity int         `option:"verbosity"`
}

// debug shows a message, or the value of an expression.
func debug(_ context.Context, t *Task, o *debugOptions) (*module.Result, error) {
	r := &module.Result{}
	if o.Verbosity > t.Verbosity {
		r.Skipped = true
		return r.Set("skipped_reason", value.Str("Verbosity threshold not met.")), nil
	}
	t.Notes.Verbose = true
	if !value.Truth(o.Var) {
		return r.Set("msg", o.Msg), nil
	}
	expression, isText := o.Var.(value.String)
	if !isText {
		return nil, fmt.Errorf("argument 'var' is of type %s and we were unable to convert to _check_type_str_no_conversion: "+
			"%s is not a string and conversion is not allowed", o.Var.Type(), value.Repr(value.Str(value.Repr(o.Var))))
	}
	v, problems, err := t.Templates.ExpressionLenient(expression)
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(get(t.Compiled.Args, "var")), "Error while resolving `var` expression.")
	}
	t.Play.WarnTemplateErrors(problems, t.Run.Secret())
	t.Notes.AlwaysShown = expression.Text
	return r.Set(expression.Text, v), nil
}

type assertOptions struct {
	// That is not rendered before the action gets it.
	That       value.Value `option:"that"`
	FailMsg    value.Value `option:"fail_msg,msg"`
	SuccessMsg value.Value `option:"success_msg"`
	Quiet      bool        `option:"quiet"`
}

// assert fails at the first of its conditions that does not hold.
func assert(_ context.Context, t *Task, o *assertOptions) (*module.Result, error) {
	if err := cmp.Or(checkMessage("fail_msg", o.FailMsg), checkMessage("success_msg", o.SuccessMsg)); err != nil {
		return nil, err
	}
	t.Notes.Verbose = !o.Quiet
	for _, condition := range conditionsOf(t, o.That) {
		holds, err := t.Templates.Condition(condition)
		if err != nil {
			return nil, err
		}
		if !holds {
			r := &module.Result{Failed: true}
			r.Set("evaluated_to", value.Bool(false))
			r.Set("assertion", value.AsData(condition))
			return r.Set("msg", messageOr(o.FailMsg, "Assertion failed")), nil
		}
	}
	return new(module.Result).Set("msg", messageOr(o.SuccessMsg, "All assertions passed")), nil
}

// checkMessage returns an error unless a message of assert is a text, or a list of them.
func checkMessage(name string, msg value.Value) error {
	for _, line := range play.AsList(msg) {
		if _, isText := py.AsText(line); !isText {
			return fmt.Errorf("argument '%s' is of type %s and we were unable to convert to str_or_list_of_str: a string or list of strings is required", name, msg.Type())
		}
	}
	return nil
}

// conditionsOf returns the conditions of an assert. A template that gives a list stands for that list.
func conditionsOf(t *Task, that value.Value) []value.Value {
	if text, ok := that.(value.String); ok && text.IsTemplate() {
		rendered, err := t.Templates.Resolve(that)
		if err == nil && rendered.Type() == "list" {
			return play.AsList(rendered)
		}
	}
	return play.AsList(that)
}

func messageOr(msg value.Value, otherwise string) value.Value {
	if value.IsNone(msg) {
		return value.Str(otherwise)
	}
	return msg
}

type failOptions struct {
	Msg value.Value `option:"msg" default:"Failed as requested from task"`
}

func fail(_ context.Context, _ *Task, o *failOptions) (*module.Result, error) {
	r := &module.Result{Failed: true}
	return r.Set("msg", o.Msg), nil
}
