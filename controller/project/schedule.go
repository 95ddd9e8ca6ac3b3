package project

import (
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// Schedule renders the keywords that say which hosts run a play. They may read
// groups and hostvars, to which learnt, if it is not nil, adds what tasks have set.
func (p *Project) Schedule(within *compile.Play, learnt func(host string) *gate.Values) (*compile.Schedule, error) {
	variables := p.Magic()
	variables.PlaybookDir = within.Dir
	entry := func(host string) value.Value {
		return value.Deferred(func() value.Value { return p.hostvarsEntry(host, within, variables, learnt) })
	}
	hostvars := value.Deferred(func() value.Value {
		graph := p.Inventory.Graph()
		all := value.NewDict()
		for _, host := range graph.Names() {
			all.Set(host, entry(host))
		}
		all.Unlisted = value.NewDict()
		for _, name := range []string{play.Localhost, "127.0.0.1", "::1"} {
			all.Unlisted.Set(name, entry(graph.Localhost(name)))
		}
		return all
	})
	return within.Schedule(jinja.Over(value.NewDict().Set(magic.Hostvars, hostvars), &variables))
}

// nameLocalhost gives the implicit localhost the first of its names that a play is for.
func (p *Project) nameLocalhost() {
	for _, each := range p.Playbook.Plays {
		terms := hosts.Split(strings.Join(each.WrittenPatterns(), ","))
		if at := slices.IndexFunc(terms, hosts.IsLocalhost); at >= 0 {
			p.Inventory.Graph().NameLocalhost(terms[at])
			return
		}
	}
}

// hostvarsEntry returns what hostvars shows of a host before a play starts.
func (p *Project) hostvarsEntry(host string, within *compile.Play, variables magic.Variables, learnt func(string) *gate.Values) value.Value {
	vars, err := p.HostVars(host, within)
	if err != nil {
		return value.Unavailable{Err: diag.From(err)}
	}
	if learnt != nil {
		values := learnt(host)
		vars.Update(values.Facts).Update(values.Included).Update(values.Set)
	}
	vars.Update(p.ExtraVars)
	variables.Host = host
	variables.HostVars = vars
	return jinja.Foreign(compile.Layers{&variables, jinja.Vars(vars)})
}
