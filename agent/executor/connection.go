package executor

import (
	"errors"
	"slices"
	"strings"

	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A connection says where a task runs, and as whom. It is worked out in three steps:
// findTarget, route and, unless the task is remote, connect.
type connection struct {
	// target is the rendered delegate_to, or empty.
	target string
	// host is the host that the task runs on. remote is set if another agent runs it there.
	host   vars.Host
	remote bool

	local   bool
	address string
	// user runs the module. It is empty for the agent's own user.
	user string
}

// isDelegated reports whether the task runs on another host than its own.
func (c *connection) isDelegated(eval *evaluation) bool { return c.host.Name != eval.host.Name }

// findTarget renders delegate_to.
func (c *connection) findTarget(eval *evaluation) error {
	c.host = eval.host
	for _, written := range eval.written(play.DelegateTo) {
		v, err := eval.templates.Resolve(written)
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
	c.remote = remote && !eval.traits.Inside
	c.runOn(eval, delegate)
	return nil
}

// runOn has the task run on a host, whose connection variables it then sees where its own host has none.
func (c *connection) runOn(eval *evaluation, host vars.Host) {
	c.host = host
	eval.vars.Fallback = (*delegateDefaults)(eval.variablesOf(host))
}

// label names the delegate for the console, with its address if that says more.
func (c *connection) label(eval *evaluation) string {
	if c.target == "" || !c.isDelegated(eval) {
		return c.target
	}
	address, ok := get(c.host.Inventory, "ansible_host").(value.String)
	if !ok || address.IsTemplate() || address.Text == c.target {
		return c.target
	}
	return c.target + "(" + address.Text + ")"
}

// connect works out as whom, and on what kind of connection, the task runs.
func (c *connection) connect(eval *evaluation) error {
	settings := connectionSettings{eval: eval, variables: eval.vars}
	if c.isDelegated(eval) {
		settings.variables = &eval.variablesOf(c.host).all
		settings.variables.Top = eval.vars.Top
	}
	kind := settings.keyword(play.Connection)
	address, _ := settings.variable(magic.AddressVars())
	login := settings.keyword(play.RemoteUser)
	become := settings.keyword(play.Become)
	becomeUser := settings.keyword(play.BecomeUser)
	becomeFlags := settings.keyword(play.BecomeFlags)
	if settings.err != nil {
		return settings.err
	}

	c.local = fqcn.Short(kind) == "local"
	c.address = address
	if address == "" {
		c.address = c.host.Name
	}
	becomes, isBool := value.ParseBool(value.Str(become))
	switch {
	case become != "" && !isBool:
		return conversionError(play.Become, value.Str(become), eval.task.Origin, "bool")
	case becomes && becomeUser == "":
		c.user = "root"
	case becomes:
		c.user = becomeUser
	case !c.local:
		c.user = login
	}
	if becomes && slices.ContainsFunc(strings.Fields(becomeFlags), isIgnoredBecomeFlag) {
		eval.out.warn(diag.Errorf(eval.task.Origin, "become_flags %q has no effect: the agent changes user itself, as sudo -H does.", becomeFlags))
	}
	return nil
}

// isIgnoredBecomeFlag reports whether a flag asks for anything but what the agent does anyway.
func isIgnoredBecomeFlag(flag string) bool { return flag != "-H" && flag != "-S" && flag != "-n" }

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
