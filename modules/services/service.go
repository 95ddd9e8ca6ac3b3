package services

import (
	"cmp"
	"time"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type serviceParams struct {
	Name      string `arg:"name,required" doc:"The service."`
	State     string `arg:"state" choices:"reloaded,restarted,started,stopped" doc:"Whether it is to run. restarted and reloaded always act."`
	Enabled   *bool  `arg:"enabled" doc:"Whether it starts at boot."`
	Sleep     *int   `arg:"sleep" doc:"The seconds between the stop and the start of a restart. Not for systemd."`
	Pattern   string `arg:"pattern" doc:"Text in a process's command line that shows it runs. Not for systemd."`
	Runlevel  string `arg:"runlevel" default:"default" doc:"The OpenRC runlevel that enabled concerns."`
	Arguments string `arg:"arguments" default:"" aliases:"args" doc:"Further arguments for the script. Not for systemd."`
	Use       string `arg:"use,action" default:"auto" doc:"The module to hand the task to, in place of the one for the host's init system."`
}

// serviceModule is what the service action falls back on: it serves OpenRC, and
// hosts whose init system has no module of its own.
func serviceModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.service", Doc: "Starts, stops and enables a service of systemd, OpenRC or System V init.", Check: true,
		Rules: sdk.Rules{RequiredOneOf: [][]string{{"state", "enabled"}}},
	}, func(t *sdk.Task, p *serviceParams) (*sdk.Result, error) {
		s := script{t, root, p.Name, p.Arguments, p.Pattern}
		if root.BootedWithSystemd() || !sdk.Exists(s.path()) && root.Link("/sbin/init") == "systemd" {
			return runSystemd(t, &systemdParams{Name: &p.Name, State: p.State, Enabled: p.Enabled, Scope: "system"})
		}
		if !sdk.Exists(s.path()) {
			return nil, notFound(p.Name, "host")
		}
		result := sdk.Changed(false).Set("name", p.Name)
		if p.Enabled != nil {
			changed, err := p.enable(s)
			if err != nil {
				return nil, err
			}
			result.Set("enabled", *p.Enabled).Changed = changed
		}
		if p.State == "" {
			return result, nil
		}
		return result, p.setState(s, result)
	})
}

func (p *serviceParams) enable(s script) (changed bool, err error) {
	update, _ := s.t.FindProgram("rc-update")
	switch {
	case update == "" && startsIn(s.root, p.Name, "?") != *p.Enabled:
		_, err = s.setBoot(*p.Enabled, nil)
		return true, err
	case update == "" || s.root.Exists("/etc/runlevels/"+p.Runlevel+"/"+p.Name) == *p.Enabled:
		return false, nil
	case !s.t.Check:
		_, err = s.t.Exec(sdk.Cmd{Argv: []string{update, sdk.Pick(*p.Enabled, "add", "delete"), p.Name, p.Runlevel}, MustSucceed: true})
	}
	return true, err
}

func (p *serviceParams) setState(s script, result *sdk.Result) error {
	result.Set("state", sdk.Pick(p.State == "stopped", "stopped", "started"))
	running, err := s.running()
	verbs := []string{verbFor(p.State, running)}
	if err != nil || verbs[0] == "" {
		return err
	}
	// OpenRC's own restart also brings back the services that depend on this one.
	if verbs[0] == "restart" && (p.Sleep != nil || !s.t.HasProgram("rc-service")) {
		verbs = []string{"stop", "start"}
	}
	_, out, err := s.perform(time.Duration(sdk.Or(p.Sleep, 0))*time.Second, verbs...)
	if err == nil && out.RC != 0 {
		return sdk.Failf("%s", cmp.Or(out.Stderr, out.Stdout))
	}
	result.Changed = true
	return err
}
