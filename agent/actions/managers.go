package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// handOver runs another module in the task's place, with that module's defaults.
func handOver(ctx context.Context, t *Task, name string, args *value.Dict) (*module.Result, error) {
	call := t.Call
	call.Module, call.Written = name, strings.Replace(name, "ansible.builtin.", "ansible.legacy.", 1)
	var err error
	if call.Args, err = t.Run.Defaults(name, args); err != nil {
		return nil, err
	}
	return t.Run.Module(ctx, &call, Streams{})
}

// managerOf returns chosen, unless that is empty or auto; then it returns the
// fact pkg_mgr or service_mgr, which is gathered if the play has not done so.
func managerOf(ctx context.Context, t *Task, chosen, fact string) (string, error) {
	if chosen != "" && chosen != "auto" {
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
	call.Module, call.Written = "ansible.builtin.setup", "ansible.legacy.setup"
	call.Args = value.NewDict().Set("gather_subset", value.Strings([]string{"!all", "!min", fact}))
	result, err := t.Run.Module(ctx, &call, Streams{})
	if err != nil {
		return "", err
	}
	gathered, _ := result.Fields.Get("ansible_facts")
	facts, _ = gathered.(*value.Dict)
	if v, ok := facts.Get("ansible_" + fact); ok {
		return value.Text(v), nil
	}
	msg, _ := result.Fields.Get("msg")
	return "", fmt.Errorf("Failed to fetch ansible_%s to determine the action backend: %s", fact, value.Text(msg))
}

func shortModule(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
}

// packageAction hands the task to the host's package manager.
func packageAction(ctx context.Context, t *Task) (*module.Result, error) {
	args, use := takeArg(t, "use")
	if use == "" || use == "auto" {
		v, defined, err := t.Run.Var("ansible_package_use")
		if err != nil {
			return nil, err
		}
		if defined && value.Truth(v) {
			use = value.Text(v)
		}
	}
	use, err := managerOf(ctx, t, use, "pkg_mgr")
	if err != nil {
		return nil, err
	}
	switch use = shortModule(use); {
	case use == "apt" || use == "dnf" || use == "dnf5":
		use = "ansible.builtin." + use
	case use == "yum":
		use = "ansible.builtin.dnf"
	case slices.Contains([]string{"apk", "pacman", "zypper", "portage", "xbps", "opkg", "swupd", "urpmi", "apt_rpm", "homebrew"}, use):
		use = "community.general." + use
	case strings.Count(use, ".") < 2:
		return nil, fmt.Errorf("Could not find a matching action for the \"%s\" package manager.", use)
	}
	return handOver(ctx, t, use, args)
}

// serviceAction hands the task to the module for the host's init system.
func serviceAction(ctx context.Context, t *Task) (*module.Result, error) {
	args, use := takeArg(t, "use")
	use, err := managerOf(ctx, t, strings.ToLower(use), "service_mgr")
	if err != nil {
		return nil, err
	}
	switch use = shortModule(use); use {
	case "systemd", "systemd_service":
		for _, name := range []string{"pattern", "runlevel", "sleep", "arguments", "args"} {
			if args.Delete(name) {
				t.Run.Warn(fmt.Sprintf(`Ignoring "%s" as it is not used in "%s"`, name, use))
			}
		}
	case "sysvinit":
	default:
		use = "service"
	}
	return handOver(ctx, t, "ansible.builtin."+use, args)
}
