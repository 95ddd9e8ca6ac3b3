package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// checkAddedHosts refuses a play for a host that add_host is sure to make. No agent would run it,
// since a release is sealed for the hosts of the inventory. An agent fails any other such add_host.
func checkAddedHosts(b *Builder) error {
	graph := b.graph().Replace(nil)
	addedBy := map[string]*needs.ReachedTask{}
	for _, planned := range b.plays {
		if len(addedBy) > 0 {
			pattern := strings.Join(planned.schedule.Patterns, ",")
			for _, host := range graph.MatchWithin(pattern, b.project.Inventory.LimitTerms()) {
				if task := addedBy[host]; task != nil {
					return play.UnknownAddedHost(task.Origin, host, planned.schedule.Name)
				}
			}
		}
		isSure := b.sureToFail(planned)
		for _, task := range planned.Tasks {
			if len(task.Added) == 0 || !spellsOutAddedHost(task) || !isSure(task) {
				continue
			}
			for _, host := range task.Added {
				if !b.graph().Has(host) && !hosts.IsLocalhost(host) {
					addedBy[host] = task
					graph.AddHost(host, task.Groups...)
				}
			}
		}
	}
	return nil
}

// spellsOutAddedHost reports whether an add_host gives its host and groups with no template. Of a
// template the analysis knows every value that it may have, and not the one that it will.
func spellsOutAddedHost(task *needs.ReachedTask) bool {
	isTemplate := func(argument string) bool { return value.HasTemplate(get(task.Args, argument)) }
	isGiven := slices.ContainsFunc(catalog.AddedHostArgs(), task.Args.Has)
	arguments := slices.Concat(catalog.AddedHostArgs(), catalog.AddedGroupsArgs())
	return isGiven && len(task.ArgsFrom) == 0 && !slices.ContainsFunc(arguments, isTemplate)
}

// varsForAdded returns, by group, the variables that hosts read by name of a host which add_host makes.
// No agent renders for such a host, so one that is a template or a secret fails where it is read.
func varsForAdded(b *Builder) (byGroup map[string]*value.Dict, err error) {
	inventory := b.project.Inventory
	byGroup = map[string]*value.Dict{}
	for _, planned := range b.plays {
		if !planned.Grants.AddsHosts {
			continue
		}
		dirs := planned.Play.Dirs
		ofAll, err := inventory.OfGroup(hosts.All, dirs)
		if err != nil {
			return nil, err
		}
		for _, group := range append(inventory.GroupsWithVars(dirs, needs.KnownGroups(planned.newGroups)), hosts.All) {
			vars, err := inventory.OfGroup(group, dirs)
			if err != nil {
				return nil, err
			}
			for _, name := range b.sharing.Names {
				v, isSet := vars.Get(name)
				if !isSet || (group != hosts.All && ofAll.Has(name) && value.Repr(v) == value.Repr(get(ofAll, name))) {
					continue
				}
				byGroup[group] = byGroup[group].Clone().Set(name, valueForAdded(name, v))
			}
		}
	}
	return byGroup, nil
}

func valueForAdded(name string, v value.Value) value.Value {
	if !value.HasTemplate(v) && !needs.IsSecret(name, v) {
		return value.AsData(v)
	}
	err := diag.Errorf(diag.Pos{}, "cannot read %q of a host that add_host has made: its group's value is a template or a secret", name)
	return value.Unavailable{Err: err.WithHelp("Give the value to add_host, or put the host in the inventory.").Of(diag.Withheld)}
}
