package executor

import (
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A connection is how a task reaches the host that it runs on.
type connection struct {
	local   bool
	address string
	user    string // who runs the module; empty for the agent's own user
	// remote is set if another agent runs the task.
	remote bool
	// host is the one that the task runs on.
	host host
}

// setting renders a connection variable of the host that the task runs on, or
// else the keyword that it overrides.
func (a *attempt) setting(keyword play.Keyword, names ...string) (string, error) {
	scope := a.vars
	if a.link.host.name != a.host.name {
		scope = a.e.variablesOn(a.link.host, a.task, a.scope)
		scope.Top = a.vars.Top
	}
	for _, name := range names {
		if stored, ok := scope.Own(name); ok {
			v, err := a.e.engine.Context(scope).Resolve(stored)
			if err != nil {
				return "", err
			}
			if !value.IsNone(v) && !value.IsOmit(v) {
				return value.Text(v), nil
			}
		}
	}
	return a.text(keyword)
}

// connect works out as whom, and on what kind of connection, the task runs.
func (a *attempt) connect() error {
	link := &a.link
	var kind, login, become, becomeUser, flags string
	for _, s := range []struct {
		into    *string
		keyword play.Keyword
		names   []string
	}{
		{&kind, play.Connection, []string{"ansible_connection"}},
		{&link.address, "", []string{"ansible_host", "ansible_ssh_host"}},
		{&login, play.RemoteUser, []string{"ansible_user", "ansible_ssh_user"}},
		{&become, play.Become, []string{"ansible_become"}},
		{&becomeUser, play.BecomeUser, []string{"ansible_become_user"}},
		{&flags, play.BecomeFlags, []string{"ansible_become_flags"}},
	} {
		var err error
		if *s.into, err = a.setting(s.keyword, s.names...); err != nil {
			return err
		}
	}
	if link.local = strings.TrimPrefix(kind, "ansible.builtin.") == "local"; link.address == "" {
		link.address = link.host.name
	}
	becomes, ok := value.ParseBool(value.Str(become))
	switch {
	case become != "" && !ok:
		return conversionError(play.Become, value.Str(become), a.task.Origin, "bool")
	case becomes && becomeUser == "":
		link.user = "root"
	case becomes:
		link.user = becomeUser
	case !link.local:
		link.user = login
	}
	if becomes && slices.ContainsFunc(strings.Fields(flags), func(flag string) bool { return !slices.Contains([]string{"-H", "-S", "-n"}, flag) }) {
		a.e.warn(diag.Errorf(a.task.Origin, "become_flags %q has no effect: the agent changes user itself, as sudo -H does.", flags))
	}
	return nil
}
