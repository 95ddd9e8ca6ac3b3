package executor

import (
	"cmp"
	"errors"

	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/ansible/become"
	"krikri/internal/ansible/transport"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A connection says where a task runs, and as whom. It is worked out in three steps:
// findTarget, route and, unless the task is remote, connect.
type connection struct {
	// target is the rendered delegate_to, or empty.
	target string
	// host is the host that the task runs on. remote is set if another agent runs it,
	// which is that of the host named agent.
	host   vars.Host
	remote bool
	agent  string
	// onControl is set if the control machine runs the task in the name of its delegate.
	onControl bool

	local   bool
	address string
	// user runs the module. It is empty for the agent's own user.
	user string
	// login is the user whom Ansible would have logged in as, or empty.
	login string
	way   become.Way
}

// isDelegated reports whether the task runs on another host than its own.
func (c *connection) isDelegated(eval *evaluation) bool { return c.host.Name != eval.host.Name }

// findTarget renders delegate_to.
func (c *connection) findTarget(eval *evaluation) error {
	c.host = eval.host
	for _, written := range eval.written(play.DelegateTo) {
		*eval.templates.Chance() = eval.draws.Task.For("delegate_to")
		v, err := eval.templates.Resolve(written)
		*eval.templates.Chance() = py.Chance{}
		switch {
		case err != nil:
			c.target = value.Text(written)
			return err
		case value.IsOmit(v):
			continue
		case value.IsNone(v):
			return nil
		case !value.Truth(v):
			return errors.New("Empty hostname produced from delegate_to: " + value.Repr(written))
		}
		c.target = value.Text(v)
		eval.showDelegate(c.target)
		return nil
	}
	return nil
}

// route finds the target's host, and decides which agent runs the task. A task that
// another host has delegated here has its host already.
func (c *connection) route(eval *evaluation, fleet *peers.Fleet) error {
	if c.target == "" || c.isDelegated(eval) {
		return nil
	}
	target := fleet.View.Canonical(c.target)
	if target == eval.host.Name {
		c.runOn(eval, eval.host)
		return nil
	}
	if identity, isOwn := fleet.View.Identity(target); isOwn {
		c.runOn(eval, eval.play.hosts.own(identity))
		return nil
	}
	delegate, remote, err := fleet.Machine.Locate(target, eval.play.compiled.Dir)
	if err != nil {
		return err
	}
	if (eval.task.MayStayLocal || fleet.ReadsInventory()) && !eval.traits.Inside {
		// What a delegate says of itself must not decide whether, or how, a task runs on the control machine.
		asWritten := delegate
		asWritten.Values = &gate.Values{}
		c.runOn(eval, asWritten)
		c.onControl = c.setsLocalConnection(eval)
	}
	if c.onControl {
		c.remote = fleet.SendsLocalTasksAway()
		c.agent = play.Localhost
		return nil
	}
	c.remote = remote && !eval.traits.Inside
	c.agent = delegate.Name
	c.runOn(eval, delegate)
	return nil
}

// setsLocalConnection reports whether the task has a local connection for a delegate whose own is another.
func (c *connection) setsLocalConnection(eval *evaluation) bool {
	settings := c.settings(eval)
	if !transport.IsLocal(settings.keyword(play.Connection)) {
		return false
	}
	own := settings.inventoryText(c.host.Inventory, magic.Overrides(play.Connection)[0])
	return !transport.IsLocal(cmp.Or(own, value.Text(eval.settings().Keywords.Get(play.Connection))))
}

// settings returns those of the host that the task runs on.
func (c *connection) settings(eval *evaluation) connectionSettings {
	settings := connectionSettings{eval: eval, variables: eval.vars}
	if c.isDelegated(eval) {
		settings.variables = &eval.variablesOf(c.host).all
		settings.variables.Top = eval.vars.Top
	}
	return settings
}

// runOn has the task run on a host, whose connection variables it then sees where its own host has none.
func (c *connection) runOn(eval *evaluation, host vars.Host) {
	c.host = host
	eval.out.warnReserved(host.Inventory.Keys()...)
	eval.vars.Fallback = (*delegateDefaults)(eval.variablesOf(host))
}

// label names the delegate for the console, with its address if that says more.
func (c *connection) label(eval *evaluation) string {
	if c.target == "" || !c.isDelegated(eval) {
		return c.target
	}
	address := c.host.Address
	if written, isText := get(c.host.Inventory, "ansible_host").(value.String); isText && address == "" {
		address = written.Text
	}
	if address == "" || address == c.target {
		return c.target
	}
	return c.target + "(" + address + ")"
}

// connect works out as whom, and on what kind of connection, the task runs.
func (c *connection) connect(eval *evaluation) error {
	settings := c.settings(eval)
	kind := settings.keyword(play.Connection)
	if settings.err != nil {
		return settings.err
	}
	var address string
	// A task that runs within the executor needs no connection.
	if !eval.traits.Inside {
		address, _ = settings.variable(magic.AddressVars())
		if settings.err != nil {
			return settings.err
		}
		if err := settings.checkDestination(kind, c.host.Name, c.host.Inventory); err != nil {
			return err
		}
	}

	c.local = transport.IsLocal(kind)
	c.address = cmp.Or(address, c.host.Name)
	return c.chooseUser(&settings)
}

// connectionSettings renders the settings of the host that a task runs on. After an
// error, which it keeps in err, it renders nothing more.
type connectionSettings struct {
	eval      *evaluation
	variables *vars.Scope
	err       error
}

// keyword renders the variable that overrides a keyword, or else the keyword.
func (s *connectionSettings) keyword(name play.Keyword) string {
	text, found := s.variable(magic.Overrides(name))
	if found || s.err != nil {
		return text
	}
	text, s.err = s.eval.text(name)
	return text
}

// variable renders the first of several variables that has a value.
func (s *connectionSettings) variable(names []string) (text string, found bool) {
	if s.err != nil {
		return "", false
	}
	for _, name := range names {
		stored, ok := s.variables.Own(name)
		if !ok {
			continue
		}
		v, err := s.eval.contextWith(s.variables).Resolve(stored)
		if err != nil {
			s.err = err
			return "", false
		}
		if !value.IsNone(v) && !value.IsOmit(v) {
			return value.Text(v), true
		}
	}
	return "", false
}
