package services

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type systemdParams struct {
	Name    *string `arg:"name" aliases:"service,unit" doc:"The unit; without a suffix, a service."`
	State   string  `arg:"state" choices:"reloaded,restarted,started,stopped" doc:"Whether it is to run. restarted and reloaded always act."`
	Enabled *bool   `arg:"enabled" doc:"Whether it starts at boot."`
	Masked  *bool   `arg:"masked" doc:"Whether it is barred from starting."`
	Force   *bool   `arg:"force" doc:"Replace links that are in the way."`
	Reload  bool    `arg:"daemon_reload" default:"false" aliases:"daemon-reload" doc:"Make systemd read its unit files first."`
	Reexec  bool    `arg:"daemon_reexec" default:"false" aliases:"daemon-reexec" doc:"Make systemd start itself anew first."`
	Scope   string  `arg:"scope" default:"system" choices:"system,user,global" doc:"The system's manager, the user's, or the settings of all users."`
	NoBlock bool    `arg:"no_block" default:"false" doc:"Queue the job and do not wait for it."`
}

func systemdModule() *sdk.Module {
	needName := []string{"name"}
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.systemd_service", Also: []string{"ansible.builtin.systemd"}, Doc: "Starts, stops, enables and masks systemd units.", Check: true,
		Rules: sdk.Rules{RequiredBy: []sdk.RequiredBy{{Option: "state", Needs: needName}, {Option: "enabled", Needs: needName}, {Option: "masked", Needs: needName}}},
	}, runSystemd)
}

// unit is one run of the module.
type unit struct {
	*systemdParams
	t       *sdk.Task
	name    string
	command []string
	result  *sdk.Result
	status  *sdk.Dict
}

func runSystemd(t *sdk.Task, p *systemdParams) (*sdk.Result, error) {
	u := &unit{systemdParams: p, t: t, name: sdk.Or(p.Name, ""), status: sdk.NewDict()}
	if i := strings.IndexAny(u.name, "*?["); i >= 0 {
		return nil, sdk.Failf("This module does not currently support using glob patterns, found '%c' in service name: %s", u.name[i], u.name)
	}
	systemctl, err := t.FindProgram("systemctl")
	if err != nil {
		return nil, err
	}
	u.command = slices.DeleteFunc([]string{
		systemctl, sdk.Pick(p.Scope != "system", "--"+p.Scope, ""), sdk.Pick(p.NoBlock, "--no-block", ""), sdk.Pick(sdk.Or(p.Force, false), "--force", ""),
	}, func(word string) bool { return word == "" })
	u.result = sdk.Changed(false).Set("name", p.Name).Set("status", u.status)
	if err := u.tellDaemon(p.Reload, "daemon-reload"); err != nil {
		return nil, err
	}
	if err := u.tellDaemon(p.Reexec, "daemon-reexec"); err != nil || u.name == "" {
		return u.result, err
	}
	found, err := u.look()
	if err == nil && p.Masked != nil {
		err = u.mask(found)
	}
	if err == nil && (p.Enabled != nil || p.State != "") && !found {
		return nil, notFound(u.name, "host")
	}
	if err == nil && p.Enabled != nil {
		err = u.enable()
	}
	if err == nil && p.State != "" {
		err = u.setState()
	}
	return u.result, err
}

func notFound(name, where string) error {
	return sdk.Failf("Could not find the requested service %s: %s", name, where)
}

func (u *unit) cmd(args ...string) sdk.Cmd {
	c := sdk.Command(slices.Concat(u.command, args)...)
	if u.t.Getenv("XDG_RUNTIME_DIR") == "" {
		c.Env = []string{fmt.Sprintf("XDG_RUNTIME_DIR=/run/user/%d", os.Geteuid())}
	}
	return c
}

// about returns the command that applies a verb to the unit.
func (u *unit) about(verb string, flags ...string) sdk.Cmd {
	if strings.HasPrefix(u.name, "-") {
		return u.cmd(slices.Concat([]string{verb}, flags, []string{"--", u.name})...)
	}
	return u.cmd(append([]string{verb, u.name}, flags...)...)
}

func (u *unit) ask(verb string, flags ...string) (*sdk.Output, error) {
	return u.t.Query(u.about(verb, flags...))
}

// act applies a verb to the unit, unless in check mode.
func (u *unit) act(verb string) (*sdk.Output, error) {
	if u.result.Changed = true; u.t.Check {
		return new(sdk.Output), nil
	}
	return u.t.Exec(u.about(verb))
}

// offline reports whether there is no systemd to talk to, as when an image is built.
func (u *unit) offline() bool {
	own, ownErr := os.Stat("/")
	first, firstErr := os.Stat("/proc/1/root/.")
	return u.t.Getenv("SYSTEMD_OFFLINE") == "1" || ownErr == nil && firstErr == nil && !os.SameFile(own, first)
}

func (u *unit) tellDaemon(wanted bool, verb string) error {
	if !wanted || u.t.Check {
		return nil
	}
	out, err := u.t.Exec(u.cmd(verb))
	switch {
	case err != nil || out.RC == 0:
		return err
	case u.offline():
		u.t.Warnf("%s failed, but target is a chroot or systemd is offline. Continuing. Error was: %d / %s", verb, out.RC, out.Stderr)
		return nil
	}
	return sdk.Failf("failure %d during %s: %s", out.RC, verb, out.Stderr)
}

func (u *unit) property(name string) string {
	if v, ok := u.status.Get(name); ok {
		return sdk.Text(v)
	}
	return ""
}

// look reads the unit's properties, and reports whether it or an init script exists.
func (u *unit) look() (found bool, err error) {
	out, err := u.ask("show")
	if err != nil {
		return false, err
	}
	if out.RC == 0 && strings.Contains(out.Stdout, "=") {
		parseProperties(out.Stdout, u.status)
		state := u.property("LoadState")
		if found = state != "" && state != "not-found"; found && state != "masked" && u.status.Has("LoadError") {
			return false, sdk.Failf("Error loading unit file '%s': %s", u.name, u.property("LoadError"))
		}
	} else if strings.Contains(out.Stderr, "Failed to parse bus message") {
		found, err = u.lookInPart(out.Stdout)
	} else {
		found, err = u.lookForFile()
	}
	if err != nil {
		return false, err
	}
	if !found && sdk.Exists("/etc/init.d/"+u.name) {
		u.t.Warnf("The service (%s) is actually an init script but the system is managed by systemd", u.name)
		return true, nil
	}
	return found, nil
}

// lookInPart is for a systemctl that stops showing properties at one which it cannot print,
// as old ones do on a kernel with capabilities that they do not know.
func (u *unit) lookInPart(shown string) (bool, error) {
	parseProperties(shown, u.status)
	out, err := u.ask("is-active")
	if err != nil {
		return false, err
	}
	state := strings.TrimSpace(out.Stdout)
	u.status.Set("ActiveState", sdk.Str(state))
	// A unit that runs need not have a file.
	if out.RC == 0 {
		return true, nil
	}
	return u.lookForFile()
}

// lookForFile is for a unit that has no properties: a template, or any while systemd is not running.
func (u *unit) lookForFile() (bool, error) {
	out, err := u.ask("is-enabled")
	if err != nil {
		return false, err
	}
	if state := strings.TrimSpace(out.Stdout); state != "" && state != "not-found" {
		return true, nil
	}
	reach := u.cmd()
	reach.MustSucceed = true
	_, err = u.t.Query(reach)
	return false, err
}

// parseProperties reads the output of show, where a command in braces may span lines.
func parseProperties(text string, into *sdk.Dict) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		name, v, ok := strings.Cut(lines[i], "=")
		for strings.HasPrefix(name, "Exec") && strings.HasPrefix(v, "{") && !strings.HasSuffix(v, "}") && i+1 < len(lines) {
			i++
			v += "\n" + lines[i]
		}
		if ok {
			into.Set(name, sdk.Str(strings.TrimSpace(v)))
		}
	}
}

func (u *unit) mask(found bool) error {
	out, err := u.ask("is-enabled")
	if err != nil || (strings.TrimSpace(out.Stdout) == "masked") == *u.Masked {
		return err
	}
	verb := sdk.Pick(*u.Masked, "mask", "unmask")
	switch out, err = u.act(verb); {
	case err != nil || out.RC == 0:
		return err
	case !found:
		return notFound(u.name, "host")
	}
	return sdk.Failf("Failed to %s the service (%s): %s", verb, u.name, strings.TrimSpace(out.Stderr))
}

func (u *unit) enable() error {
	// The links that enable a unit follow its state, so an alias or a template that has any counts as enabled.
	out, err := u.ask("is-enabled", "-l")
	if err != nil {
		return err
	}
	state := strings.TrimSpace(out.Stdout)
	enabled := out.RC == 0 && state != "enabled-runtime" && state != "indirect" && state != "alias"
	if out.RC == 1 && u.Scope == "system" && !strings.HasSuffix(state, "disabled") && sdk.Exists("/etc/init.d/"+u.name) {
		enabled = startsIn("", u.name, "?")
	}
	if u.result.Set("enabled", *u.Enabled); enabled == *u.Enabled {
		return nil
	}
	verb := sdk.Pick(*u.Enabled, "enable", "disable")
	if out, err = u.act(verb); err == nil && out.RC != 0 {
		return sdk.Failf("Unable to %s service %s: %s", verb, u.name, out.Stdout+out.Stderr)
	}
	return err
}

func (u *unit) setState() error {
	u.result.Set("state", u.State)
	active := u.property("ActiveState")
	if active == "" && u.offline() {
		u.t.Warnf("Target is a chroot or systemd is offline. This can lead to false positives or prevent the init system tools from working.")
		return nil
	} else if active == "" {
		return sdk.Failf("Service is in unknown state").With("status", u.status)
	}
	running := active == "active" || active == "activating"
	u.result.Set("state", sdk.Pick(u.State == "stopped", "stopped", "started"))
	verb := verbFor(u.State, running || u.State == "stopped" && (active == "deactivating" || active == "reloading"))
	if verb == "" {
		return nil
	}
	out, err := u.act(verb)
	if err == nil && out.RC != 0 {
		return sdk.Failf("Unable to %s service %s: %s", verb, u.name, out.Stderr)
	}
	return err
}

// verbFor returns what brings a service to a state, or "" if it is there.
func verbFor(state string, running bool) string {
	switch {
	case state == "stopped":
		return sdk.Pick(running, "stop", "")
	case !running:
		return "start"
	case state == "started":
		return ""
	}
	return strings.TrimSuffix(state, "ed")
}
