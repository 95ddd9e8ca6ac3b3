package project

import (
	"krikri/controller/compile"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// Schedule renders the keywords that say which hosts run a play. They may read
// groups and hostvars, to which learnt, if it is not nil, adds what tasks have set.
func (p *Project) Schedule(within *compile.Play, learnt func(host string) *gate.Values) (*compile.Schedule, error) {
	graph := p.Inventory.Graph()
	entry := func(host string) value.Value {
		return value.Deferred(func() value.Value {
			vars, err := p.HostVars(host, within)
			if err != nil {
				return value.Unavailable{Err: diag.From(err)}
			}
			if learnt != nil {
				vars.Update(learnt(host).Facts).Update(learnt(host).Included).Update(learnt(host).Set)
			}
			vars.Update(p.ExtraVars).Set("inventory_hostname", value.Str(host)).Set("group_names", value.Strings(graph.GroupNames(host)))
			return jinja.Foreign(jinja.Vars(vars))
		})
	}
	hostvars := value.Deferred(func() value.Value {
		all := value.NewDict()
		for _, host := range graph.Names() {
			all.Set(host, entry(host))
		}
		all.Unlisted = value.NewDict().Set("localhost", entry(graph.Localhost("localhost")))
		return all
	})
	return within.Schedule(value.NewDict().Set("hostvars", hostvars).Set("groups", value.Deferred(func() value.Value { return graph.Groups() })))
}
