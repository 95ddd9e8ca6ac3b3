package needs

import (
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A view is the variables as one task sees them on one host.
type view struct {
	*analyser
	task *play.Task
	host string
	// consulted names the variables that were read and that differ between hosts.
	consulted *[]string
	depth     int
}

func texts(list ...string) []value.Value { return value.Strings(list).Items() }

// known returns the values that a variable may have, or nil if it may have any.
func (v view) known(name string) []value.Value {
	if v.task.Loop != nil && name == loopVariable(v.task) && v.depth >= 0 {
		return v.items(v.task)
	}
	if values, isMagic := v.magic(name); isMagic {
		return values
	}
	if extra, ok := v.project.ExtraVars.Get(name); ok {
		return []value.Value{extra}
	}
	if v.unknowable[name] || (strings.HasPrefix(name, "ansible_") && !v.inInventory[name]) {
		return nil
	}
	var values []value.Value
	for _, d := range v.definitions[name] {
		if d.hosts == nil {
			values = append(values, d.value)
		}
	}
	if own, ok := v.task.Vars.Get(name); ok && !v.settable[name] && v.task.Include != nil {
		return []value.Value{own}
	}
	if v.inInventory[name] {
		v.consult(name)
		if own, ok := v.inventory[v.host].Get(name); ok {
			values = append(values, own)
		}
	}
	for _, include := range v.includeLoops[name] {
		if include == v.task {
			continue
		}
		items := v.items(include)
		if items == nil {
			return nil
		}
		values = append(values, items...)
	}
	return values
}

func (v view) consult(name string) {
	if !slices.Contains(*v.consulted, name) {
		*v.consulted = append(*v.consulted, name)
	}
}

func (v view) magic(name string) (values []value.Value, isMagic bool) {
	role := v.Play.RoleOf(v.task)
	switch name {
	case "playbook_dir":
		return texts(inRelease + v.Play.Dir), true
	case "role_path":
		if role != nil {
			return texts(inRelease + role.Path), true
		}
	case "role_name", "ansible_role_name":
		if role != nil {
			return texts(role.Name, role.FullName()), true
		}
	case "ansible_parent_role_paths", "ansible_search_path":
		for _, dir := range v.Play.SearchPath(v.task) {
			values = append(values, value.Strings([]string{inRelease + dir}))
		}
	case "groups":
		if !v.files.Dynamic {
			values = []value.Value{v.files.groups()}
		}
	case "inventory_hostname", "inventory_hostname_short", "group_names", "inventory_dir", "inventory_file":
		if v.host == self {
			return texts(self), true
		}
		v.consult(name)
		if own := v.ofHost(name); own != nil {
			values = []value.Value{own}
		}
	default:
		return nil, false
	}
	return values, true
}

// ofHost returns the value of a variable that differs between hosts, or nil.
func (v view) ofHost(name string) value.Value {
	pool := v.host == "" || v.files.IsPool(v.host)
	switch short, _, _ := strings.Cut(v.host, "."); {
	case name == "group_names" && !v.files.Dynamic:
		return value.Strings(v.project.Inventory.Graph().GroupNames(v.host))
	case name == "inventory_hostname" && !pool:
		return value.Str(v.host)
	case name == "inventory_hostname_short" && !pool:
		return value.Str(short)
	}
	own, ok := v.inventory[v.host].Get(name)
	if !ok {
		return nil
	}
	if name == "inventory_dir" || name == "inventory_file" {
		return value.Str(inRelease + value.Text(own))
	}
	return own
}

// items returns what a task's loop variable may be, or nil.
func (v view) items(task *play.Task) (items []value.Value) {
	if v.depth > 3 || v.depth < -3 {
		return nil
	}
	// A loop's own terms cannot see its variable, which a negative depth tells.
	outer := v
	outer.task, outer.depth = task, -max(v.depth, -v.depth)-1
	for _, terms := range v.Play.Engine.PatternsOf(task.Loop.Terms.Value, outer.known) {
		list := play.AsList(terms)
		if _, isText := terms.(value.String); isText && strings.Contains(value.Text(terms), wildcard) && task.Loop.Lookup != "first_found" {
			return nil
		}
		switch strings.TrimPrefix(task.Loop.Lookup, catalog.Builtin) {
		case "", "list", "random_choice":
			items = append(items, list...)
		case "items", "flattened", "community.general.flattened":
			for _, item := range list {
				items = append(items, play.AsList(item)...)
			}
		case "first_found":
			tried, _, _ := jinja.FirstFound(list, nil)
			items = append(items, texts(tried...)...)
		case "fileglob":
			for _, pattern := range list {
				items = append(items, value.Str(fromGlob(value.Text(pattern))))
			}
		case "dict":
			for _, each := range list {
				dict, _ := each.(*value.Dict)
				for key, entry := range dict.All() {
					items = append(items, value.NewDict().Set("key", key).Set("value", entry))
				}
			}
		default:
			return nil
		}
	}
	if items == nil {
		return []value.Value{}
	}
	return items
}

// eachHost calls use with the values that evaluate gives. If they are the same
// for all of the play's hosts, that is once, with an empty name. only, if not nil,
// narrows the hosts.
func (a *analyser) eachHost(task *play.Task, only []string, evaluate func(view) []value.Value, use func(hosts []string, values []value.Value)) {
	hosts := only
	if only == nil {
		hosts = a.hosts
	}
	var consulted []string
	if len(hosts) == 0 {
		use([]string{""}, evaluate(view{a, task, "", &consulted, 0}))
		return
	}
	type class struct {
		hosts  []string
		values []value.Value
	}
	var order []*class
	classes := map[string]*class{}
	for _, host := range hosts {
		v := view{a, task, host, &consulted, 0}
		c := classes[v.signature()]
		if c == nil {
			c = &class{values: evaluate(v)}
			classes[v.signature()], order = c, append(order, c)
		}
		if len(consulted) == 0 && only == nil {
			use([]string{""}, c.values)
			return
		}
		c.hosts = append(c.hosts, host)
	}
	for _, c := range order {
		if len(c.hosts) == len(a.hosts) && len(a.hosts) > 1 {
			c.hosts = []string{""}
		}
		use(c.hosts, c.values)
	}
}

// signature is the same for two hosts that agree in every consulted variable.
func (v view) signature() string {
	var b strings.Builder
	for _, name := range *v.consulted {
		b.WriteString(value.Repr(v.ofHost(name)) + "\x00")
	}
	return b.String()
}

// names returns the texts among values, and within their lists.
func names(values []value.Value) (list []string) {
	for _, v := range values {
		switch v, _ := value.Reveal(v); v := v.(type) {
		case *value.List:
			list = append(list, names(v.Items())...)
		case value.String, value.Int, value.Float:
			if text := value.Text(v); text != "" && !slices.Contains(list, text) {
				list = append(list, text)
			}
		}
	}
	return list
}

// stored returns an evaluation of a value as it is written.
func (a *analyser) stored(written value.Value) func(view) []value.Value {
	return func(v view) []value.Value { return a.Play.Engine.PatternsOf(written, v.known) }
}

func (a *analyser) expression(e jinja.Expr) func(view) []value.Value {
	return func(v view) []value.Value { return a.Play.Engine.Patterns(e, v.known) }
}

// argument returns an evaluation of the first given of a task's arguments, which
// may also come from a template or from module_defaults.
func (a *analyser) argument(task *play.Task, keys ...string) func(view) []value.Value {
	return func(v view) (values []value.Value) {
		for _, key := range keys {
			if written, ok := task.Args.Get(key); ok {
				return a.stored(written)(v)
			}
		}
		var sources []value.Value
		for _, from := range task.ArgsFrom {
			sources = append(sources, from.Value)
		}
		for _, other := range a.Play.Tasks() {
			if defaults, ok := other.Keywords.Get(play.ModuleDefaults).(*value.Dict); ok && defaults.Has(task.Module) {
				sources = append(sources, get(defaults, task.Module))
			}
		}
		for _, args := range a.stored(value.NewList(sources...))(v) {
			for _, each := range play.AsList(args) {
				dict, isDict := each.(*value.Dict)
				if !isDict {
					values = append(values, value.Str(wildcard))
				}
				for _, key := range keys {
					values = append(values, get(dict, key))
				}
			}
		}
		return values
	}
}
