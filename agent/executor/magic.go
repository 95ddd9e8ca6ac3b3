package executor

import (
	"net/netip"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// magic is the variables that describe the host, the play and the task. Each is
// computed when it is read.
type magic struct {
	e *Executor
	host
	inPlay bool // false within hostvars
	task   *play.Task
	scope  *scope
	all    *vars.Scope
	// delegate holds the variables of the host that the task is delegated to.
	delegate *magic
}

const magicNames = "inventory_hostname inventory_hostname_short group_names groups playbook_dir ansible_facts " +
	"ansible_check_mode ansible_diff_mode ansible_verbosity ansible_play_name ansible_play_hosts ansible_play_hosts_all " +
	"ansible_play_batch play_hosts role_names ansible_role_names ansible_play_role_names ansible_dependent_role_names " +
	"role_name role_path ansible_role_name ansible_collection_name ansible_parent_role_names ansible_parent_role_paths environment"

func (m *magic) Names() (names []string) {
	for name := range strings.FieldsSeq(magicNames) {
		if _, ok := m.Lookup(name); ok {
			names = append(names, name)
		}
	}
	for _, key := range m.e.Fleet.Settings.Magic.Keys() {
		names = append(names, value.Text(key))
	}
	if m.inPlay {
		names = append(names, "hostvars")
	}
	return names
}

func (m *magic) Lookup(name string) (value.Value, bool) {
	v := m.ofHost(name)
	if v == nil && m.inPlay {
		v = m.ofPlay(name)
	}
	if v == nil && m.scope != nil {
		v = m.ofTask(name)
	}
	if v == nil && strings.HasPrefix(name, "ansible_") {
		return m.e.Fleet.Settings.Magic.Get(name)
	}
	return v, v != nil
}

func (m *magic) ofHost(name string) value.Value {
	e := m.e
	switch name {
	case "inventory_hostname":
		return value.Str(m.name)
	case "inventory_hostname_short":
		if _, err := netip.ParseAddr(m.name); err == nil {
			return value.Str(m.name)
		}
		short, _, _ := strings.Cut(m.name, ".")
		return value.Str(short)
	case "group_names":
		return value.Strings(e.graph().GroupNames(m.name))
	case "groups":
		return e.groups()
	case "playbook_dir":
		return value.Str(e.Files.Local(e.play.Dir))
	case "inventory_dir", "inventory_file":
		if path, ok := get(m.inventory, name).(value.String); ok {
			return value.Str(e.Files.Local(path.Text))
		}
	case "hostvars":
		return e.hostvars()
	case "ansible_facts":
		return e.namespacedFacts(m.host)
	case "ansible_check_mode":
		return value.Bool(e.Fleet.Settings.Check)
	case "ansible_diff_mode":
		return value.Bool(e.Fleet.Settings.Diff)
	case "ansible_verbosity":
		return value.Int(e.Fleet.Settings.Display.Verbosity)
	}
	return nil
}

func (m *magic) ofPlay(name string) value.Value {
	e := m.e
	switch name {
	case "vars":
		return jinja.Foreign(m.all)
	case "ansible_play_name":
		_, name := e.playName()
		return name
	case "ansible_play_hosts_all":
		return value.Strings(e.playHosts(e.fleet.All, nil))
	case "ansible_play_hosts":
		return value.Strings(e.playHosts(e.fleet.All, e.fleet.Out))
	case "ansible_play_batch", "play_hosts":
		return value.Strings(e.playHosts(e.fleet.Batch, e.fleet.Out))
	case "ansible_play_role_names", "role_names":
		return value.Strings(e.roleNames(true, false))
	case "ansible_dependent_role_names":
		return value.Strings(e.roleNames(false, true))
	case "ansible_role_names":
		return value.Strings(e.roleNames(true, true))
	}
	return nil
}

func (m *magic) ofTask(name string) value.Value {
	switch name {
	case "ansible_search_path":
		dirs := m.e.searchDirs(m.task, m.scope)
		if dir := m.e.Files.Local(m.e.play.Dir); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		return value.Strings(dirs)
	case "environment":
		if _, own := m.all.Own(name); !own {
			return value.NewList(m.e.gathered(m.task, m.scope, play.Environment)...)
		}
	}
	role := m.scope.role
	if role == nil {
		return nil
	}
	switch name {
	case "role_name":
		return value.Str(role.Name)
	case "ansible_role_name":
		return value.Str(role.FullName())
	case "role_path":
		return value.Str(m.e.Files.Local(role.Path))
	case "ansible_collection_name":
		if role.Collection == "" {
			return value.None
		}
		return value.Str(role.Collection)
	case "ansible_parent_role_names":
		return parents(role, func(r *roleScope) string { return r.FullName() })
	case "ansible_parent_role_paths":
		return parents(role, func(r *roleScope) string { return m.e.Files.Local(r.Path) })
	}
	return nil
}

// parents describes the roles whose tasks brought a role in, or is nil.
func parents(role *roleScope, describe func(*roleScope) string) value.Value {
	var texts []string
	for ; role.outer != nil; role = role.outer {
		if role.included {
			texts = append(texts, describe(role.outer))
		}
	}
	if texts == nil {
		return nil
	}
	return value.Strings(texts)
}

// roleNames lists the play's roles, their dependencies, or both.
func (e *Executor) roleNames(own, dependencies bool) (names []string) {
	var add func(use *play.RoleUse, wanted bool)
	add = func(use *play.RoleUse, wanted bool) {
		role := e.play.Units.Roles[use.Role]
		if wanted && (!dependencies || !slices.Contains(names, role.FullName())) {
			names = append(names, role.FullName())
		}
		for _, dependency := range role.Dependencies {
			add(dependency.Role, dependencies)
		}
	}
	for _, s := range e.play.roles {
		add(s.use, own)
	}
	return names
}

func (e *Executor) namespacedFacts(h host) *value.Dict {
	if h.values != e.Values[e.Host] {
		return vars.Namespaced(h.values.Facts)
	}
	if e.fleet.facts == nil {
		e.fleet.facts = vars.Namespaced(h.values.Facts)
	}
	return e.fleet.facts
}

// connectionDefaults gives the connection variables that nothing has set.
type connectionDefaults magic

func (*connectionDefaults) Names() []string { return nil }

func (d *connectionDefaults) Lookup(name string) (value.Value, bool) {
	if d.delegate != nil {
		if v, ok := d.delegate.all.Own(name); ok && play.Restricted(name) {
			return v, true
		}
		return (*connectionDefaults)(d.delegate).Lookup(name)
	}
	var twin string
	var keyword play.Keyword
	switch strings.Replace(name, "ansible_ssh_", "ansible_", 1) {
	case "ansible_host":
		twin = "host"
	case "ansible_user":
		twin, keyword = "user", play.RemoteUser
	case "ansible_port":
		twin, keyword = "port", play.Port
	case "ansible_connection":
		keyword = play.Connection
	default:
		return nil, false
	}
	for _, prefix := range []string{"ansible_", "ansible_ssh_"} {
		if v, ok := d.all.Own(prefix + twin); ok {
			return v, true
		}
	}
	if twin == "host" {
		return value.Str(d.name), true
	}
	if d.scope != nil {
		if written := d.e.written(d.task, d.scope, keyword); len(written) > 0 {
			return written[0], true
		}
	}
	return nil, false
}
