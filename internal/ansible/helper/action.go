package helper

import (
	"context"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// Questions holds what an action plugin may ask beyond variables and templates, by its verb.
// Operands that the plugin has left out are None.
type Questions map[string]func(operands []value.Value) (value.Value, error)

// RunAction runs an action plugin with the variables of c, and returns its outcome. given
// describes its task. Both are as krikri_helper/action.py has them.
func (h *Helper) RunAction(ctx context.Context, source python.Source, c *jinja.Context, given *value.Dict, questions Questions) (*value.Dict, error) {
	p, err := h.processFor(source)
	if err != nil {
		return nil, err
	}
	use := &jinja.LookupCall{Context: c}
	answer := func(verb string, operands []value.Value) (value.Value, error) {
		if question := questions[verb]; question != nil {
			return question(operands)
		}
		switch name := value.Text(operands[0]); verb {
		case "variable":
			return variable(c, name)
		case "stored variable":
			return storedVariable(c, name)
		}
		return h.answer(use, verb, operands)
	}
	outcome, err := p.call(ctx, answer, "act", value.Str(source.Module), value.Str(source.File), given)
	// The plugin has run in a fork, and whatever that was told has ended with it.
	p.paths = nil
	dict, _ := outcome.(*value.Dict)
	return dict, err
}

// variable returns a list with a variable's value, or an empty list if it is not defined.
func variable(c *jinja.Context, name string) (value.Value, error) {
	v, defined, err := c.Var(name)
	if !defined || err != nil {
		return value.NewList(), err
	}
	return value.NewList(v), nil
}

// storedVariable is variable for one as it is written, which is how Ansible's own code has it. The list
// is empty for one that has no such form, as hostvars or a withheld secret.
func storedVariable(c *jinja.Context, name string) (value.Value, error) {
	stored, _ := c.Scope().Lookup(name)
	cannotCross := value.Contains(stored, func(part value.Value) bool {
		switch part.(type) {
		case value.String, value.Secret, *value.List, *value.Dict:
			return false
		}
		return !value.Inert(part)
	})
	if cannotCross {
		return value.NewList(), nil
	}
	for _, secret := range secretLeaves(stored, false) {
		c.NoteSecret(secret)
	}
	return value.NewList(stored), nil
}
