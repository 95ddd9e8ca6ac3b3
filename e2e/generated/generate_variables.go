package generated

import (
	"fmt"
	"slices"
	"strconv"
)

const (
	// operatorVariable is in the operator's environment, and in no agent's.
	operatorVariable = "DEPLOY_TOKEN"
	// keysFolder is in the operator's home, and holds a file for each host.
	keysFolder = "~/keys/"
)

// inventory makes the hosts, their facts, and the groups web and db.
func (g *generator) inventory() {
	count := pick(g.dice, 2, 2, 3, 3, 3, 4, 5)
	g.all = firstHosts(count)
	web := firstHosts(g.between(max(1, count-2), count-1))
	g.groups = []group{{name: "web", hosts: web}, {name: "db", hosts: g.all &^ web}}
	g.tiers = g.divide("blue", "green")
	g.zones = g.divide("east", "west")
	primary := pick(g.dice, g.all.names()...)
	for i, host := range g.all.each() {
		facts := []Fact{
			{"addr", fmt.Sprintf("10.%d.%d.%d", g.project.Seed/256%256, g.project.Seed%256, i+1)},
			{"zone", partWith(g.zones, host).name},
			{"primary", primary},
		}
		g.project.Hosts = append(g.project.Hosts, &Host{Name: host.name(), Groups: []string{partWith(g.groups, host).name}, Facts: facts})
		g.write(InventoryHost, host.name(), "tier", Value{Text, partWith(g.tiers, host).name})
		// No two hosts have the same buddy.
		g.write(InventoryHost, host.name(), "buddy", Value{Text, g.all.names()[(i+1)%count]})
	}
}

// divide splits the hosts in two parts, neither of which is empty.
func (g *generator) divide(first, second string) []group {
	some := hostSet(g.between(1, int(g.all)-1))
	return []group{{name: first, hosts: some}, {name: second, hosts: g.all &^ some}}
}

// partWith returns the first of parts that has a host.
func partWith(parts []group, host hostSet) group {
	return parts[slices.IndexFunc(parts, func(part group) bool { return part.hosts.covers(host) })]
}

func (g *generator) write(source Source, owner, name string, value Value) {
	g.project.Variables = append(g.project.Variables, Variable{Name: name, Value: value, Source: source, Owner: owner})
}

// inventoryVariables makes the variables that exist before the first play.
func (g *generator) inventoryVariables() {
	g.groupNames = g.add(&known{name: "group_names", on: g.all})
	g.facts = g.add(&known{name: "ansible_local", path: []string{"machine", "site", "addr"}})
	g.add(&known{name: "ansible_facts", path: []string{"ansible_local", "machine", "site", "addr"}, on: g.all, uses: []*known{g.facts}})
	g.add(&known{name: "app_port", on: g.all, literal: true})
	g.write(GroupVars, "all", "app_port", Value{Number, "80"})
	g.write(HostVars, pick(g.dice, g.all.names()...), "app_port", Value{Number, strconv.Itoa(g.between(8000, 8009))})
	g.settle()
	for range g.between(2, 5) {
		g.inventoryVariable()
		g.settle()
	}
}

func (g *generator) inventoryVariable() {
	v := &known{name: g.newName(), on: g.all}
	if g.percent(35) {
		g.variableOfEachHost(v)
		return
	}
	value := g.value(v, func(*known) bool { return true })
	source := pick(g.dice, GroupVars, GroupVars, GroupVars, InventoryGroup, ExtraVars)
	owner := "all"
	switch {
	case source == ExtraVars:
		owner = ""
		v.literal = false
	case g.percent(25):
		some := pick(g.dice, g.groups...)
		owner = some.name
		v.on = some.hosts
	}
	g.write(source, owner, v.name, value)
	g.add(v)
}

// variableOfEachHost gives a variable another plain value on each host.
func (g *generator) variableOfEachHost(v *known) {
	kind := pick(g.dice, Text, Text, Text, List, Unsafe, Vaulted)
	source := pick(g.dice, HostVars, InventoryHost)
	for _, host := range g.all.names() {
		g.write(source, host, v.name, plainValue(kind, v.name+"-of-"+host))
	}
	v.secret = kind == Vaulted
	v.literal = true
	g.add(v)
}

func plainValue(kind ValueKind, word string) Value {
	switch kind {
	case List:
		return Value{kind, word + " more"}
	case Unsafe:
		return Value{kind, word + " {{ app_port }}"}
	default:
		return Value{kind, word}
	}
}

// value chooses the value of a variable that is rendered when it is read, and notes in v
// what it rests on. It uses only variables that are usable.
func (g *generator) value(v *known, usable func(*known) bool) Value {
	switch roll := g.below(100); {
	case roll < 18:
		kind := pick(g.dice, Text, Unsafe, Vaulted, Vaulted)
		v.secret = kind == Vaulted
		v.literal = true
		return plainValue(kind, v.name+"-plain")
	case roll < 30:
		v.secret = true
		return Value{Text, g.controlLookup().Template}
	case roll < 40:
		return g.valueFromPeers(v)
	default:
		return g.derivedValue(v, usable)
	}
}

// valueFromPeers returns a list of what a group's hosts have, as a balancer's variables do.
func (g *generator) valueFromPeers(v *known) Value {
	from := pick(g.dice, g.groups...)
	used := g.recent(func(v *known) bool {
		return v != g.groupNames && (v == g.facts || v.sharers().covers(from.hosts))
	})
	v.uses = []*known{used}
	v.peers = from.hosts
	// Within hostvars, hostvars itself is undefined.
	v.ownerOnly = true
	v.ownerOnly = true
	return Value{Text, fmt.Sprintf("{{ %s | map('extract', hostvars, %s) | join('+') }}", from.members(), used.keys())}
}

// derivedValue returns a template that reads other variables of the same host.
func (g *generator) derivedValue(v *known, usable func(*known) bool) Value {
	used := g.recent(func(v *known) bool { return v != g.groupNames && usable(v) })
	if usable(g.facts) && g.percent(35) {
		used = g.facts
	}
	port := g.matching(func(v *known) bool { return v.name == "app_port" })[0]
	v.uses = []*known{used, port}
	read := used.name + used.attributes()
	kind := Text
	switch roll := g.below(100); {
	case roll < 12:
		read = fmt.Sprintf("vars['%s']%s", used.name, used.attributes())
		v.ownerOnly = true
	case roll < 24:
		read = fmt.Sprintf("lookup('vars', '%s')%s", used.name, used.attributes())
	case roll < 34 && !used.isSecret():
		read = fmt.Sprintf("lookup('vars', q('varnames', '^%s$') | first)%s", used.name, used.attributes())
	case roll < 46:
		kind = TemplateFile
	}
	return Value{kind, fmt.Sprintf("{{ inventory_hostname }}/{{ %s }}:{{ app_port }}", read)}
}

// controlLookup returns a lookup that only the operator's machine answers rightly.
func (g *generator) controlLookup() Line {
	return pick(g.dice,
		Line{"env", "{{ lookup('env', '" + operatorVariable + "') }}"},
		Line{"pipe", "{{ lookup('pipe', 'echo $" + operatorVariable + "-' ~ inventory_hostname) }}"},
		Line{"file", "{{ lookup('file', '" + keysFolder + "' ~ inventory_hostname ~ '.pub') }}"},
	)
}

// scopedVariables makes the variables of a play or the defaults of a role. Some have the
// name of an inventory variable, which hostvars must still show.
func (g *generator) scopedVariables(at place) (variables []Variable, added []*known) {
	if g.percent(20) {
		shadowed := g.recent(func(v *known) bool { return v.literal && v.on == g.all })
		variables = append(variables, Variable{Name: shadowed.name, Value: Value{Text, shadowed.name + "-scoped"}})
	}
	if g.percent(45) {
		v := &known{name: g.newName(), on: g.all, scoped: true}
		variables = append(variables, Variable{Name: v.name, Value: g.value(v, at.canRead)})
		v.literal = false
		added = append(added, g.add(v))
	}
	return variables, added
}

// canRead reports whether each host that comes to a place has a variable.
func (at place) canRead(v *known) bool { return v.owners().covers(at.hosts) }

// recent chooses a variable that passes a test, and prefers those that were made last.
// The variable app_port passes every test but that for overriding.
func (g *generator) recent(test func(*known) bool) *known {
	choices := g.matching(test)
	return choices[max(g.below(len(choices)), g.below(len(choices)))]
}
