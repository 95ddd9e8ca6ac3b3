package executor

import "krikri/internal/value"

// Trace is told of each variable that a run reads: whose it is, and where it comes from.
type Trace func(host, name string, source Source)

// Source says where a variable comes from.
type Source string

// The sources of variables.
const (
	FromInventory Source = "inventory"
	FromExtraVars Source = "extra-vars"
	// FromProject is a play, a role, a task or a file of variables.
	FromProject Source = "project"
	// FromRun is facts, results, set_fact and the parameters of includes.
	FromRun Source = "run"
)

// traceRead reports a variable that was read from one of the set's layers.
func (s *variableSet) traceRead(name string, layer *value.Dict) {
	s.hosts.trace(s.host.Name, name, s.sourceOf(layer))
}

func (s *variableSet) sourceOf(layer *value.Dict) Source {
	switch layer {
	case s.host.Inventory:
		return FromInventory
	case s.hosts.release.Fleet.Extra:
		return FromExtraVars
	case s.host.Values.Set, s.host.Values.Facts:
		return FromRun
	}
	if s.scope != nil {
		for c := s.scope.includeParams; c != nil; c = c.outer {
			if c.link == layer {
				return FromRun
			}
		}
	}
	return FromProject
}
