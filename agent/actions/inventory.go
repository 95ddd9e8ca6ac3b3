package actions

import (
	"context"
	"errors"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// notHostVariables lists the arguments of add_host that do not become variables of the new host.
var notHostVariables = []string{"name", "hostname", "groupname", "groups", kv.Raw}

// addHost has no struct of options. The catalog names them, since the publisher reads them too.
func addHost(ctx context.Context, t *Task) (*module.Result, error) {
	written, given := firstGiven(t.Args, catalog.AddedHostArgs())
	if !given {
		return nil, errors.New("name, host or hostname needs to be provided")
	}
	name, port := catalog.AddedHost(value.Text(written))
	if name == "" {
		return nil, errors.New("Invalid empty host name provided:")
	}
	if groups, _ := firstGiven(t.Args, catalog.AddedGroupsArgs()); value.Truth(groups) && groups.Type() != "str" && groups.Type() != "list" {
		return nil, failf("Groups must be specified as a list.")
	}
	change := gate.InventoryChange{Host: name, Groups: addedGroups(t.Args), Vars: value.NewDict()}
	if port != 0 {
		change.Vars.Set(catalog.AddedPort, value.Int(port))
	}
	for name, v := range t.Args.Named() {
		if !slices.Contains(notHostVariables, name) {
			change.Vars.Set(name, v)
		}
	}
	added := value.NewDict().
		Set("host_name", value.Str(change.Host)).
		Set("groups", value.Strings(change.Groups)).
		Set("host_vars", change.Vars)
	if t.Run.Secret() {
		change.Vars = vars.MarkSecret(change.Vars)
	}
	changed, err := t.Play.ChangeInventory(ctx, change)
	r := &module.Result{Changed: changed}
	return r.Set("add_host", added), err
}

// addedGroups returns the groups that add_host names, each once.
func addedGroups(args *value.Dict) []string {
	written, _ := firstGiven(args, catalog.AddedGroupsArgs())
	if text, ok := written.(value.String); ok {
		written = value.Strings(catalog.AddedGroups(text.Text))
	}
	var groups []string
	for _, group := range play.AsList(written) {
		name := strings.TrimSpace(value.Text(group))
		if name != "" && !slices.Contains(groups, name) {
			groups = append(groups, name)
		}
	}
	return groups
}

type groupByOptions struct {
	Key     value.Value `option:"key"`
	Parents value.Value `option:"parents"`
}

func groupBy(ctx context.Context, t *Task, o *groupByOptions) (*module.Result, error) {
	if !t.Args.Has(catalog.GroupKey) {
		return refusef("the 'key' param is required when using group_by")
	}
	group := catalog.GroupName(value.Text(o.Key))
	if group == "" {
		return nil, errors.New("Invalid empty/false group name provided:")
	}
	var parents []string
	for _, parent := range play.AsList(o.Parents) {
		parents = append(parents, catalog.GroupName(value.Text(parent)))
	}
	if parents == nil {
		parents = []string{hosts.All}
	}
	changed, err := t.Play.ChangeInventory(ctx, gate.InventoryChange{Groups: []string{group}, Parents: parents})
	r := &module.Result{Changed: changed}
	r.Set("add_group", value.Str(group))
	r.Set("parent_groups", value.Strings(parents))
	return r, err
}
