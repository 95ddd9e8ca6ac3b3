package executor

import (
	"strings"

	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A variableSet is all the variables that a host has at one place. It implements
// magic.Run and magic.Play, for the magic variables that only the run can compute.
type variableSet struct {
	all   vars.Scope
	magic magic.Variables

	hosts *hostVariables
	host  vars.Host
	// play is nil within hostvars, and scope is nil outside a task.
	play  *playVariables
	scope *scope
}

func (s *variableSet) Facts() *value.Dict { return s.hosts.values.namespacedFacts(s.host) }

func (s *variableSet) Hostvars() *value.Dict { return s.hosts.hostvars() }

func (s *variableSet) PlayName() value.Value { return s.play.playName() }

func (s *variableSet) PlayHosts(which magic.HostSet) []string { return s.hosts.view.PlayHosts(which) }

func (s *variableSet) PlayRoles() (*play.Play, []*play.RoleUse) {
	uses := make([]*play.RoleUse, len(s.play.roles))
	for i, role := range s.play.roles {
		uses[i] = role.use
	}
	return s.play.compiled, uses
}

func (s *variableSet) AllVars() value.Value { return jinja.Foreign(&s.all) }

func (s *variableSet) Environment() value.Value {
	if _, isVariable := s.all.Own("environment"); isVariable {
		return nil
	}
	return value.NewList(s.scope.gathered(s.magic.Task, play.Environment)...)
}

// connectionDefaults gives a task the connection variables that nothing has set.
type connectionDefaults variableSet

func (*connectionDefaults) Names() []string { return nil }

func (d *connectionDefaults) Lookup(name string) (value.Value, bool) {
	switch strings.Replace(name, "ansible_ssh_", "ansible_", 1) {
	case "ansible_host":
		if v, ok := d.eitherName("host"); ok {
			return v, true
		}
		return value.Str(d.host.Name), true
	case "ansible_user":
		if v, ok := d.eitherName("user"); ok {
			return v, true
		}
		return d.keyword(play.RemoteUser)
	case "ansible_port":
		if v, ok := d.eitherName("port"); ok {
			return v, true
		}
		return d.keyword(play.Port)
	case "ansible_connection":
		return d.keyword(play.Connection)
	}
	return nil, false
}

// eitherName looks a setting up under its name and under its older one, such as ansible_ssh_host.
func (d *connectionDefaults) eitherName(setting string) (value.Value, bool) {
	if v, ok := d.all.Own("ansible_" + setting); ok {
		return v, true
	}
	return d.all.Own("ansible_ssh_" + setting)
}

func (d *connectionDefaults) keyword(name play.Keyword) (value.Value, bool) {
	if d.scope == nil {
		return nil, false
	}
	v := d.scope.nearest(d.magic.Task, name)
	return v, v != nil
}

// delegateDefaults gives a delegated task those of its delegate's connection variables
// that its own host lacks.
type delegateDefaults variableSet

func (*delegateDefaults) Names() []string { return nil }

func (d *delegateDefaults) Lookup(name string) (value.Value, bool) {
	if v, ok := d.all.Own(name); ok && play.Restricted(name) {
		return v, true
	}
	return (*connectionDefaults)(d).Lookup(name)
}
