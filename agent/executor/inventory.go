package executor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

func (a *attempt) addHost(ctx context.Context, args *value.Dict) (*module.Result, error) {
	written, given := first(args, "name", "hostname", "host")
	if !given {
		return nil, errors.New("name, host or hostname needs to be provided")
	}
	change := gate.InventoryChange{Host: value.Text(written), Vars: value.NewDict()}
	if name, port, ok := hosts.ParseAddress(change.Host); ok && port != 0 {
		change.Host = name
		change.Vars.Set("ansible_ssh_port", value.Int(port))
	}
	groups, _ := first(args, "groupname", "groups", "group")
	if text, ok := groups.(value.String); ok {
		groups = value.Strings(strings.Split(text.Text, ","))
	}
	for _, group := range play.AsList(groups) {
		if name := strings.TrimSpace(value.Text(group)); name != "" && !slices.Contains(change.Groups, name) {
			change.Groups = append(change.Groups, name)
		}
	}
	for name, v := range args.Named() {
		if !slices.Contains([]string{"name", "hostname", "groupname", "groups", kv.Raw}, name) {
			change.Vars.Set(name, v)
		}
	}
	told := value.NewDict().Set("host_name", value.Str(change.Host)).Set("groups", value.Strings(change.Groups)).Set("host_vars", change.Vars)
	if a.secret() {
		change.Vars = allSecret(change.Vars)
	}
	return a.changeInventory(ctx, change, (&module.Result{}).Set("add_host", told))
}

func (a *attempt) groupBy(ctx context.Context, args *value.Dict) (*module.Result, error) {
	if err := a.refuseOthers(args, "key", "parents"); err != nil {
		return nil, err
	}
	if !args.Has("key") {
		return module.Fail("the 'key' param is required when using group_by"), nil
	}
	name := func(v value.Value) string { return strings.ReplaceAll(value.Text(v), " ", "-") }
	change := gate.InventoryChange{Groups: []string{name(get(args, "key"))}}
	for _, parent := range play.AsList(get(args, "parents")) {
		change.Parents = append(change.Parents, name(parent))
	}
	if change.Parents == nil {
		change.Parents = []string{hosts.All}
	}
	return a.changeInventory(ctx, change, (&module.Result{}).Set("add_group", value.Str(change.Groups[0])).Set("parent_groups", value.Strings(change.Parents)))
}

func (a *attempt) changeInventory(ctx context.Context, change gate.InventoryChange, r *module.Result) (*module.Result, error) {
	r.Changed, a.e.stopped = a.e.change(ctx, change)
	return r, a.e.stopped
}

// change alters the inventory, and reports whether that changed anything.
func (e *Executor) change(ctx context.Context, change gate.InventoryChange) (bool, error) {
	if change.Host == "" {
		change.Host = e.play.As
	}
	if e.Live {
		reply, err := e.ask(ctx, &gate.Request{Question: &change})
		return err == nil && reply.Changed, err
	}
	// A release holds the inventory as it was published, so there is nothing to refresh.
	if change.Refresh {
		return false, nil
	}
	before, known := e.graph().GroupNames(change.Host), e.graph().Has(change.Host)
	e.Changes = append(e.Changes, change)
	e.fleet.changed()
	changed := !known || change.Vars.Len() > 0 || !slices.Equal(before, e.graph().GroupNames(change.Host))
	if !e.Fleet.Settings.Gated {
		return changed, nil
	}
	_, err := e.ask(ctx, &gate.Request{Question: &change})
	return changed, err
}
