package actions

import (
	"context"
	"errors"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// setFactOptions holds the one option of set_fact. Every other argument is a variable.
type setFactOptions struct {
	Cacheable bool `option:"cacheable"`
}

func setFact(_ context.Context, t *Task, o *setFactOptions) (*module.Result, error) {
	t.Notes.Cacheable = o.Cacheable
	t.Args.Delete("cacheable")
	if t.Args.Len() == 0 {
		return nil, errors.New("No key/value pairs provided, at least one is required for this action to succeed")
	}
	if err := checkNames(t.Args); err != nil {
		return nil, err
	}
	return new(module.Result).Set("ansible_facts", t.Args), nil
}

// checkNames returns an error unless each key can name a variable.
func checkNames(variables *value.Dict) error {
	for _, name := range variables.Keys() {
		if err := play.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}

type setStatsOptions struct {
	Data      value.Value `option:"data"`
	PerHost   lenientBool `option:"per_host"`
	Aggregate lenientBool `option:"aggregate" default:"true"`
}

func setStats(_ context.Context, t *Task, o *setStatsOptions) (*module.Result, error) {
	data, isDict := o.Data.(*value.Dict)
	if !isDict && t.Args.Has("data") {
		return refusef("The 'data' option needs to be a dictionary/hash")
	}
	if err := checkNames(data); err != nil {
		return nil, err
	}
	total := gate.Total{Data: data.Clone(), PerHost: bool(o.PerHost), Replace: !bool(o.Aggregate)}
	t.Play.AddTotal(total)
	stats := value.NewDict().
		Set("data", total.Data).
		Set("per_host", value.Bool(o.PerHost)).
		Set("aggregate", value.Bool(o.Aggregate))
	return new(module.Result).Set("ansible_stats", stats), nil
}

type validateOptions struct {
	Spec     value.Value `option:"argument_spec"`
	Provided value.Value `option:"provided_arguments"`
}

// validateArguments hands the variables that a spec names to the module that checks them.
func validateArguments(ctx context.Context, t *Task, o *validateOptions) (*module.Result, error) {
	argumentSpec, _ := o.Spec.(*value.Dict)
	provided := value.NewDict()
	for name := range argumentSpec.Named() {
		v, defined, err := t.Templates.Var(name)
		if err != nil {
			return nil, err
		}
		if defined && !value.IsOmit(v) {
			provided.Set(name, v)
		}
	}
	if given, ok := o.Provided.(*value.Dict); ok {
		provided.Update(given)
	}
	t.Args.Set("provided_arguments", provided)
	t.Notes.OwnFailure = true
	return withoutInvocation(t.Run.Module(ctx, &t.Call, Streams{}))
}
