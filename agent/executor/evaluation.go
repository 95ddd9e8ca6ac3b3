package executor

import (
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// An evaluation is a task with the variables of one host, at one item if it has a loop.
// It renders the task's keywords and arguments, and runs nothing.
type evaluation struct {
	play *playVariables
	out  *output

	task  *play.Task
	scope *scope
	host  vars.Host
	// item holds the loop variables, or is nil.
	item *value.Dict
	vars *vars.Scope
	// templates renders with vars, and remembers whether that has touched a secret.
	templates *jinja.Context
	// secretItems is set if the loop's list is secret.
	secretItems bool
	// latest holds what the last try has registered and set. It is nil before the first.
	latest *gate.Values
	// draws fixes chance and the time for the loop, the conditions and delegate_to, which a
	// delegate evaluates again.
	draws gate.Draws

	// module is the full name of the task's module. If the task's action is a template, it
	// is empty until resolveModule. library is the module's file, if it is not native.
	module, library string
	traits          catalog.Traits
}

func newEvaluation(p *playVariables, out *output, host vars.Host, task *play.Task, s *scope) *evaluation {
	e := &evaluation{
		play:    p,
		out:     out,
		task:    task,
		scope:   s,
		host:    host,
		vars:    &p.on(host, task, s).all,
		module:  task.Module,
		library: task.Library,
		traits:  catalog.Of(task.Module),
	}
	e.templates = e.freshContext()
	return e
}

// atItem returns the same task with loop variables, on top of what earlier items have set.
func (e *evaluation) atItem(item, earlier *value.Dict) *evaluation {
	inner := *e
	inner.item = item
	inner.draws.Task = py.Draw{}
	inner.vars = e.vars.With(earlier).With(item)
	inner.templates = inner.freshContext()
	return &inner
}

func (e *evaluation) settings() *play.Settings { return e.play.settings }

// freshContext returns a context with the task's variables, in which a secret does not mark the task.
func (e *evaluation) freshContext() *jinja.Context { return e.contextWith(e.vars) }

func (e *evaluation) contextWith(variables *vars.Scope) *jinja.Context {
	return e.play.hosts.engine.Context(variables)
}

// variablesOf returns what the task would see on another host, without loop variables.
func (e *evaluation) variablesOf(host vars.Host) *variableSet {
	return e.play.on(host, e.task, e.scope)
}

// secret reports whether the task has touched a secret.
func (e *evaluation) secret() bool { return e.templates.Secret() || e.secretItems }

// takeSecrets marks the task with the secrets that one of its contexts has touched.
func (e *evaluation) takeSecrets(c *jinja.Context) {
	if c != e.templates {
		e.templates.TakeSecrets(c)
	}
}

// checkWhen returns the result of a task whose when does not hold, or nil.
func (e *evaluation) checkWhen() (skip *result, err error) {
	// Whether a secret meets a condition is no secret, but its error may be.
	c := e.freshContext()
	*c.Chance() = e.draws.Task.For("when")
	for _, condition := range e.gathered(play.When) {
		holds, err := c.Condition(condition)
		if err != nil {
			e.takeSecrets(c)
			return nil, labelled("A 'when' expression failed: ", err)
		}
		if !holds {
			return skipped("skip_reason", "Conditional result was False").set("false_condition", value.AsData(condition)), nil
		}
	}
	return nil, nil
}

// labelled returns err with a label before its message.
func labelled(label string, err error) error {
	labelled := *diag.From(err)
	labelled.Msg = label + labelled.Msg
	return &labelled
}

// allHold reports whether each of the conditions is true.
func allHold(c *jinja.Context, conditions []value.Value) (bool, error) {
	for _, condition := range conditions {
		holds, err := c.Condition(condition)
		if !holds || err != nil {
			return false, err
		}
	}
	return true, nil
}
