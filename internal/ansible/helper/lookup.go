package helper

import (
	"context"
	"crypto/sha256"
	"fmt"

	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// everyVariable stands among the variables that a lookup has read, if it has listed them.
// Which variables there are differs from run to run, so no other run has its digest.
const everyVariable = "*"

// lookup has the control machine run a lookup that is written in Python.
func (h *Helper) lookup(source python.Source, c *jinja.LookupCall) ([]value.Value, error) {
	terms, options, err := c.Concrete()
	if err != nil {
		return nil, err
	}
	details := value.NewDict().Set("terms", value.NewList(terms...)).Set("options", options)
	q := control.Query{Kind: control.Lookup, Text: source.Name, Details: value.DictAsData(details), At: c.Origin()}
	q.Rendering = c.Rendering()
	q.Sees = func(variable string) string { return h.digestOf(c, variable) }
	answer := h.Control.Ask(q, func(context.Context) *control.Answer {
		scope := &watchedScope{Scope: c.Scope(), control: h.Control, read: map[string]bool{}}
		ownOptions, _ := h.Control.InCopy(options).(*value.Dict)
		ownTerms := items(h.Control.InCopy(value.NewList(terms...)))
		found, err := h.run(source, &jinja.LookupCall{Context: c.Within(scope)}, ownTerms, ownOptions)
		answer := &control.Answer{Items: value.Box{Value: h.Control.ShowingAs(details).Shown(found)}}
		if err != nil {
			answer = control.Failure(err)
		}
		answer.Saw = map[string]string{}
		for variable := range scope.read {
			answer.Saw[variable] = q.Sees(variable)
			if c.IsSecret(variable) {
				answer.SawSecrets = append(answer.SawSecrets, variable)
			}
		}
		if scope.listed {
			answer.Saw[everyVariable] = everyVariable
		}
		return answer
	})
	if answer.Secret {
		c.MarkSecret()
	}
	if answer.Items.IsZero() {
		return nil, answer.Failure()
	}
	return items(value.AsData(answer.Items.Value)), answer.Failure()
}

func (h *Helper) run(source python.Source, c *jinja.LookupCall, terms []value.Value, options *value.Dict) (value.Value, error) {
	plugin, err := h.gather(source)
	if err != nil {
		return nil, err
	}
	found, err := h.call(source, c, "lookup", value.Bool(plugin.Whole), value.Str(source.Module), value.Str(source.File),
		value.Str(source.Name), value.NewList(terms...), options)
	if err != nil {
		return nil, err
	}
	return value.AsData(found), nil
}

// digestOf returns what a variable is, in a form that is the same on every machine.
func (h *Helper) digestOf(c *jinja.LookupCall, variable string) string {
	v, defined, err := c.Variable(variable)
	switch {
	case !defined:
		return ""
	case err != nil:
		// The text of an error tells one that only a run can settle from one that a run has too.
		v = value.Str(err.Error())
	}
	v = h.Control.Published(v)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(value.Repr(v))))
}

// watchedScope notes which variables are read. It gives the folders in which a lookup
// searches as they lie on this machine.
type watchedScope struct {
	jinja.Scope
	control *control.Machine
	read    map[string]bool
	listed  bool
}

func (s *watchedScope) Lookup(name string) (value.Value, bool) {
	s.read[name] = true
	v, defined := s.Scope.Lookup(name)
	if name == "playbook_dir" || name == "role_path" || name == "ansible_search_path" {
		v = s.control.InCopy(v)
	}
	return v, defined
}

func (s *watchedScope) Names() []string {
	s.listed = true
	return s.Scope.Names()
}
