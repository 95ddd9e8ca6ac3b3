package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/module"
)

// managerOptions holds the one option that package and service keep from their module.
type managerOptions struct {
	Use string `option:"use"`
}

// communityManagers lists the package managers whose modules are in community.general.
var communityManagers = []string{"apk", "pacman", "zypper", "portage", "xbps", "opkg", "swupd", "urpmi", "apt_rpm", "homebrew"}

// packageAction hands the task to the host's package manager.
func packageAction(ctx context.Context, t *Task, o *managerOptions) (*module.Result, error) {
	chosen := o.Use
	if isAuto(chosen) {
		configured, defined, err := t.Run.Var(magic.PackageUse)
		if err != nil {
			return nil, err
		}
		if defined && value.Truth(configured) {
			chosen = value.Text(configured)
		}
	}
	name, err := managerOf(ctx, t, chosen, "pkg_mgr")
	if err != nil {
		return nil, err
	}
	name = fqcn.Short(name)
	switch {
	case name == "apt" || name == "dnf" || name == "dnf5":
		name = catalog.Builtin + name
	case name == "yum":
		name = catalog.Builtin + "dnf"
	case slices.Contains(communityManagers, name):
		name = "community.general." + name
	case strings.Count(name, ".") < 2:
		return nil, fmt.Errorf("Could not find a matching action for the \"%s\" package manager.", name)
	}
	return handOver(ctx, t, name, without(t.Args, "use"))
}

// serviceAction hands the task to the module for the host's init system.
func serviceAction(ctx context.Context, t *Task, o *managerOptions) (*module.Result, error) {
	name, err := managerOf(ctx, t, strings.ToLower(o.Use), "service_mgr")
	if err != nil {
		return nil, err
	}
	name = fqcn.Short(name)
	args := without(t.Args, "use")
	switch name {
	case "systemd", "systemd_service":
		for _, unused := range []string{"pattern", "runlevel", "sleep", "arguments", "args"} {
			if args.Delete(unused) {
				t.Run.Warn(fmt.Sprintf(`Ignoring "%s" as it is not used in "%s"`, unused, name))
			}
		}
	case "sysvinit":
	default:
		name = "service"
	}
	return handOver(ctx, t, catalog.Builtin+name, args)
}

func isAuto(manager string) bool { return manager == "" || manager == "auto" }

// managerOf returns the manager that the task has chosen. If it has chosen none, it returns
// the fact pkg_mgr or service_mgr, which is gathered if the play has not done so.
func managerOf(ctx context.Context, t *Task, chosen, fact string) (string, error) {
	if !isAuto(chosen) {
		return chosen, nil
	}
	known, _, err := t.Run.Var("ansible_facts")
	if err != nil {
		return "", err
	}
	facts, _ := known.(*value.Dict)
	if v, ok := facts.Get(fact); ok {
		return value.Text(v), nil
	}
	call := t.Call
	call.Module = catalog.Builtin + "setup"
	call.Written = fqcn.Legacy + "setup"
	call.Args = value.NewDict().Set("gather_subset", value.Strings([]string{"!all", "!min", fact}))
	result, err := t.Run.Module(ctx, &call, Streams{})
	if err != nil {
		return "", err
	}
	facts, _ = get(result.Fields, "ansible_facts").(*value.Dict)
	if v, ok := facts.Get("ansible_" + fact); ok {
		return value.Text(v), nil
	}
	return "", fmt.Errorf("Failed to fetch ansible_%s to determine the action backend: %s", fact, value.Text(get(result.Fields, "msg")))
}

// handOver runs another module in the task's place, with that module's defaults.
func handOver(ctx context.Context, t *Task, name string, args *value.Dict) (*module.Result, error) {
	args, err := t.Run.Defaults(name, args)
	if err != nil {
		return nil, err
	}
	call := t.Call
	call.Module = name
	call.Written = strings.Replace(name, fqcn.Builtin, fqcn.Legacy, 1)
	call.Args = args
	return t.Run.Module(ctx, &call, Streams{})
}
