package actions

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A check looks at a task's arguments before they are decoded. Ansible's actions
// differ in what they check, in which order and in which words, so each lists its own.
type check func(t *Task, s *spec) error

// required refuses a task that lacks an argument.
func required(name string) check {
	return func(t *Task, _ *spec) error {
		if t.Args.Has(name) {
			return nil
		}
		return fmt.Errorf("missing required arguments: %s", name)
	}
}

// exclusive refuses a task that has both of two arguments.
func exclusive(one, other string) check {
	return func(t *Task, _ *spec) error {
		if t.Args.Has(one) && t.Args.Has(other) {
			return fmt.Errorf("parameters are mutually exclusive: %s|%s", one, other)
		}
		return nil
	}
}

// convertible refuses an argument of the wrong type. Decoding does that too, but only
// after all checks.
func convertible(t *Task, s *spec) error {
	return s.decode(t.Args, reflect.New(s.structType).Elem())
}

// supportedOnly refuses arguments that are no option, in the words of a module.
func supportedOnly(t *Task, s *spec) error {
	unknown := s.unknown(t.Args)
	if unknown == nil {
		return nil
	}
	var names, aliases []string
	for _, o := range s.options {
		names = append(names, o.names[0])
		aliases = append(aliases, o.names[1:]...)
	}
	supported := joinSorted(names)
	if len(aliases) > 0 {
		supported += " (" + joinSorted(aliases) + ")"
	}
	return fmt.Errorf("Unsupported parameters for (%s) module: %s. Supported parameters include: %s.", t.Written, joinSorted(unknown), supported)
}

func joinSorted(names []string) string {
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// validOnly refuses arguments that are no option, in the brief words of an action.
func validOnly(t *Task, s *spec) error {
	unknown := s.unknown(t.Args)
	if unknown == nil {
		return nil
	}
	return fmt.Errorf("Invalid options for %s: %s", t.Written, strings.Join(unknown, ","))
}
