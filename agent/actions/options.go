package actions

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// withOptions returns an action that checks a task's arguments, decodes them into the
// struct O, and calls run. An argument that O does not name is left alone, unless a
// check refuses it.
//
// Each field of O has a tag `option:"name,alias,..."`, of whose names the first that is
// given counts, and may have a tag `default:"text"`. Its type says how it is converted:
//
//	value.Value   as it is given; None if it is not, and has no default
//	string        as text
//	[]string      the items of a list, or the words of a text
//	bool          an error unless it is one of Ansible's booleans
//	lenientBool   false unless it is one of Ansible's words for true
//	int, *int     an error unless Python's int takes it; the pointer is nil if it is not given
//
// For all but value.Value, an argument that is None counts as not given.
func withOptions[O any](run func(context.Context, *Task, *O) (*module.Result, error), checks ...check) Action {
	spec := specOf(reflect.TypeFor[O]())
	return func(ctx context.Context, t *Task) (*module.Result, error) {
		for _, check := range checks {
			if err := check(t, spec); err != nil {
				return nil, err
			}
		}
		options := new(O)
		if err := spec.decode(t.Args, reflect.ValueOf(options).Elem()); err != nil {
			return nil, err
		}
		return run(ctx, t, options)
	}
}

// lenientBool is a boolean as most of Ansible's actions read it: what is not true is false.
type lenientBool bool

// A spec describes a struct of options. It has an option for each field, in order.
type spec struct {
	structType reflect.Type
	options    []option
}

type option struct {
	// names holds the option's name, and then its aliases.
	names []string
	// fallback is the default, or None.
	fallback value.Value
}

func specOf(structType reflect.Type) *spec {
	s := &spec{structType: structType}
	for field := range structType.Fields() {
		o := option{names: strings.Split(field.Tag.Get("option"), ","), fallback: value.None}
		if text, ok := field.Tag.Lookup("default"); ok {
			o.fallback = value.Str(text)
		}
		s.options = append(s.options, o)
	}
	return s
}

// knows reports whether name is that of an option, or an alias.
func (s *spec) knows(name string) bool {
	return slices.ContainsFunc(s.options, func(o option) bool { return slices.Contains(o.names, name) })
}

// unknown lists the arguments that are no option, in the order in which they are given.
func (s *spec) unknown(args *value.Dict) []string {
	var names []string
	for name := range args.Named() {
		if !s.knows(name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *spec) decode(args *value.Dict, options reflect.Value) error {
	for i, o := range s.options {
		if err := o.decode(args, options.Field(i).Addr().Interface()); err != nil {
			return err
		}
	}
	return nil
}

// decode sets the field that target points at.
func (o option) decode(args *value.Dict, target any) error {
	v, given := firstGiven(args, o.names)
	_, keepsNone := target.(*value.Value)
	if !given || (value.IsNone(v) && !keepsNone) {
		v = o.fallback
	}
	if value.IsNone(v) && !keepsNone {
		return nil
	}
	var err error
	switch field := target.(type) {
	case *value.Value:
		*field = v
	case *string:
		*field = value.Text(v)
	case *[]string:
		*field = toWords(v)
		if *field == nil {
			*field = toWords(o.fallback)
		}
	case *bool:
		*field, err = toBool(o.names[0], v)
	case *lenientBool:
		truth, _ := value.ParseBool(v)
		*field = lenientBool(truth)
	case *int:
		*field, err = toInt(o.names[0], v)
	case **int:
		*field = new(int)
		**field, err = toInt(o.names[0], v)
	default:
		err = fmt.Errorf("cannot decode the option %s into a %T", o.names[0], target)
	}
	return err
}

// firstGiven returns the first of several arguments that is given.
func firstGiven(args *value.Dict, names []string) (v value.Value, given bool) {
	for _, name := range names {
		if v, ok := args.Get(name); ok {
			return v, true
		}
	}
	return value.None, false
}

// toBool converts the argument of the given name. None is false.
func toBool(name string, v value.Value) (bool, error) {
	truth, ok := value.ParseBool(v)
	if !ok && !value.IsNone(v) {
		return false, fmt.Errorf("argument '%s' is of type %s and we were unable to convert to bool: The value %s is not a valid boolean.",
			name, v.Type(), value.Repr(v))
	}
	return truth, nil
}

// toInt converts as Python's int does: it cuts a number short, and takes only whole
// ones as text. None is zero.
func toInt(name string, v value.Value) (int, error) {
	if value.IsNone(v) {
		return 0, nil
	}
	number, ok := vars.AsFloat(v)
	if text, isText := v.(value.String); isText && strings.ContainsAny(text.Text, ".eEn") {
		ok = false
	}
	if !ok {
		return 0, fmt.Errorf("argument '%s' is of type %s and we were unable to convert to int: invalid literal for int() with base 10: %s",
			name, v.Type(), value.Repr(v))
	}
	return int(number), nil
}

// toWords returns the items of a list, or the words of a text. An empty list gives nil.
func toWords(v value.Value) []string {
	if text, ok := v.(value.String); ok {
		return strings.Fields(text.Text)
	}
	var words []string
	for _, item := range play.AsList(v) {
		words = append(words, value.Text(item))
	}
	return words
}
