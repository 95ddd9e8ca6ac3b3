package generated

import (
	"fmt"
	"slices"
	"strings"
)

const orNone = " | default('none')"

// attributes returns the variable's path as it follows the name in an expression.
func (v *known) attributes() string {
	if len(v.path) == 0 {
		return ""
	}
	return "." + strings.Join(v.path, ".")
}

// keys returns the variable's name and path as the extract filter takes them.
func (v *known) keys() string {
	if len(v.path) == 0 {
		return "'" + v.name + "'"
	}
	keys := "['" + v.name + "', '" + strings.Join(v.path, "', '") + "']"
	// The index of a list is a number.
	return strings.ReplaceAll(keys, "'0'", "0")
}

// selection is an expression for a host or a list of hosts, with the hosts that it can give.
type selection struct {
	expression string
	hosts      hostSet
}

// oneHost chooses a way to name one host.
func (g *generator) oneHost(at place) selection {
	host := pick(g.dice, g.all.each()...)
	some := pick(g.dice, g.groups...)
	choices := []selection{
		{"'" + host.name() + "'", host},
		{"'" + host.name() + "'", host},
		{some.members() + "[0]", some.hosts.each()[0]},
		{"buddy", g.all},
	}
	if at.canRead(g.facts) {
		choices = append(choices, selection{"ansible_local.machine.site.primary", g.all})
	}
	return pick(g.dice, choices...)
}

// someGroup chooses a group's list of hosts.
func (g *generator) someGroup() selection {
	some := pick(g.dice, append([]group{{name: "all", hosts: g.all}}, g.groups...)...)
	return selection{some.members(), some.hosts}
}

// form is one way to read hostvars. In its template HOST or HOSTS stands for whom it reads,
// NAME, PATH and KEYS for the variable, and DEFAULT for a default if one is needed.
type form struct {
	label, template string
	// computed is set if the name is not plain to see, so that a secret may be withheld.
	computed bool
}

var formsForOneHost = []form{
	{label: "attribute", template: "{{ hostvars[HOST].NAMEPATHDEFAULT }}"},
	{label: "attribute", template: "{{ hostvars[HOST].NAMEPATHDEFAULT }}"},
	{label: "subscript", template: "{{ hostvars[HOST]['NAME']PATHDEFAULT }}"},
	{label: "subscript", template: "{{ hostvars[HOST]['NAME']PATHDEFAULT }}"},
	{label: "get", template: "{{ hostvars[HOST].get('NAME', 'absent')PATHDEFAULT }}"},
	{label: "is defined", template: "{{ hostvars[HOST].NAMEPATH is defined }}"},
	{label: "extract one", template: "{{ HOST | extract(hostvars, KEYS)DEFAULT }}"},
	{label: "alias", template: "{% set peer = hostvars[HOST] %}{{ peer.NAMEPATHDEFAULT }}", computed: true},
	{label: "computed name", template: "{{ hostvars[HOST][name_of_NAME]PATHDEFAULT }}", computed: true},
	{label: "filter", template: "{{ (hostvars[HOST] | dict2items | selectattr('key', 'eq', 'NAME') | first).valuePATHDEFAULT }}", computed: true},
}

var formsForManyHosts = []form{
	{label: "extract", template: "{{ HOSTS | map('extract', hostvars, KEYS)EACHDEFAULT | join(',') }}"},
	{label: "extract", template: "{{ HOSTS | map('extract', hostvars, KEYS)EACHDEFAULT | join(',') }}"},
	{label: "for", template: "{% for h in HOSTS %}{{ h }}={{ hostvars[h].NAMEPATHDEFAULT }};{% endfor %}"},
	{label: "for if", template: "{% for h in HOSTS if hostvars[h].NAMEPATH is defined %}{{ hostvars[h]['NAME']PATH }};{% endfor %}"},
	{label: "map attribute", template: "{{ HOSTS | map('extract', hostvars) | map(attribute='NAMEPATH')EACHDEFAULT | join(',') }}", computed: true},
	{label: "selectattr", template: "{{ HOSTS | map('extract', hostvars) | selectattr('NAMEPATH', 'defined') | map(attribute='inventory_hostname') | join(',') }}", computed: true},
}

// readThroughHostvars returns a line that reads a variable of some hosts, in one of the forms.
func (g *generator) readThroughHostvars(v *known, from selection, forms []form) Line {
	if v.isSecret() {
		forms = slices.DeleteFunc(slices.Clone(forms), func(f form) bool { return f.computed })
	}
	chosen := pick(g.dice, forms...)
	nameOf := "name_of_" + v.name
	isWritten := slices.ContainsFunc(g.project.Variables, func(v Variable) bool { return v.Name == nameOf })
	if strings.Contains(chosen.template, "name_of_") && !isWritten {
		g.write(GroupVars, "all", nameOf, Value{Text, v.name})
	}
	var orDefault, eachOrDefault string
	if !v.sharers().covers(from.hosts) || g.percent(25) {
		orDefault = orNone
		eachOrDefault = " | map('default', 'none')"
	}
	blanks := strings.NewReplacer("HOSTS", from.expression, "HOST", from.expression, "NAME", v.name, "PATH", v.attributes(),
		"KEYS", v.keys(), "EACHDEFAULT", eachOrDefault, "DEFAULT", orDefault)
	return Line{"hostvars " + chosen.label, blanks.Replace(chosen.template)}
}

// peersToRead chooses whose variables a task reads, and the forms that fit.
func (g *generator) peersToRead(at place) (selection, []form) {
	switch roll := g.below(100); {
	case roll < 12:
		return selection{"inventory_hostname", at.hosts}, formsForOneHost
	case roll < 58:
		return g.oneHost(at), formsForOneHost
	default:
		return g.someGroup(), formsForManyHosts
	}
}

// settledRead returns a template that has one right value in every run, and whether that is a secret.
func (g *generator) settledRead(at place) (template string, secret bool) {
	switch roll := g.below(100); {
	case roll < 10:
		return g.controlLookup().Template, true
	case roll < 40:
		from, forms := g.peersToRead(at)
		v := g.recent(func(v *known) bool { return v != g.groupNames && v.sharers().covers(from.hosts) })
		return g.readThroughHostvars(v, from, forms).Template, v.isSecret()
	default:
		v := g.recent(at.canRead)
		return fmt.Sprintf("{{ inventory_hostname }}-{{ %s%s }}", v.name, v.attributes()), v.isSecret()
	}
}

// look adds a line to a record that shows a variable, as the host itself or hostvars has it.
func (g *generator) look(at place, record *Record, v *known) {
	if g.percent(25) || at.branched && v.isUnsettled() {
		g.lookAtOwn(at, record, v)
		return
	}
	from, forms := g.peersToRead(at)
	if g.percent(15) {
		from = selection{pick(g.dice, "ansible_play_hosts", "ansible_play_batch"), at.inPlay}
		forms = formsForManyHosts
	}
	g.lookAtPeers(record, v, from, forms)
}

func (g *generator) lookAtPeers(record *Record, v *known, from selection, forms []form) {
	record.Lines = append(record.Lines, g.readThroughHostvars(v, from, forms))
}

func (g *generator) lookAtOwn(at place, record *Record, v *known) {
	read := v.name + v.attributes()
	if !at.canRead(v) {
		read += orNone
	}
	record.Lines = append(record.Lines, Line{"own", "{{ " + read + " }}"})
}

// record returns a task that records some variables, and a few things more.
func (g *generator) record(at place, subjects ...*known) *Task {
	record := &Record{FromFile: g.percent(25)}
	for _, v := range subjects {
		g.look(at, record, v)
	}
	for range g.between(1, 2) {
		switch roll := g.below(100); {
		case roll < 8:
			record.Lines = append(record.Lines, g.controlLookup())
		case roll < 18:
			g.lookAtPlayHosts(record)
		default:
			g.look(at, record, g.recent(func(*known) bool { return true }))
		}
	}
	return g.newTask(record)
}

func (g *generator) lookAtPlayHosts(record *Record) {
	name := pick(g.dice, "ansible_play_hosts", "ansible_play_hosts", "ansible_play_batch", "ansible_play_hosts_all")
	record.Lines = append(record.Lines, Line{name, "{{ " + name + " | join(',') }}"})
}

// condition returns a condition that holds on some of the hosts of a place, and those hosts.
func (g *generator) condition(at place) selection {
	host := pick(g.dice, at.hosts.each()...)
	tier := partWith(g.tiers, host)
	some := partWith(g.groups, host)
	choices := []selection{
		{fmt.Sprintf("inventory_hostname == '%s'", host.name()), host},
		{fmt.Sprintf("tier == '%s'", tier.name), tier.hosts},
		{fmt.Sprintf("'%s' in group_names", some.name), some.hosts},
	}
	zone := partWith(g.zones, host)
	if at.canRead(g.facts) {
		choices = append(choices, selection{fmt.Sprintf("ansible_local.machine.site.zone == '%s'", zone.name), zone.hosts})
	}
	if g.facts.sharers().covers(host) {
		peers := fmt.Sprintf("hostvars['%s'].ansible_local.machine.site.zone == '%s'", host.name(), zone.name)
		choices = append(choices, selection{peers, g.all})
	}
	chosen := pick(g.dice, choices...)
	chosen.hosts &= at.hosts
	return chosen
}
