package services

import (
	"slices"
	"time"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type sysvinitParams struct {
	Name      string   `arg:"name,required" aliases:"service" doc:"The script in /etc/init.d."`
	State     string   `arg:"state" choices:"started,stopped,restarted,reloaded" doc:"Whether it is to run. restarted and reloaded always act."`
	Enabled   *bool    `arg:"enabled" doc:"Whether it starts at boot."`
	Sleep     int      `arg:"sleep" default:"1" doc:"The seconds between the stop and the start of a restart."`
	Pattern   string   `arg:"pattern" doc:"Text in a process's command line that shows it runs, for a script with no status."`
	Arguments string   `arg:"arguments" aliases:"args" doc:"Further arguments for the script."`
	Runlevels []string `arg:"runlevels" doc:"The runlevels that enabled concerns, in place of the script's own."`
	Daemonize bool     `arg:"daemonize" default:"false" doc:"Detach the script from the task. Every script runs in a session of its own, so both values do."`
}

func sysvinitModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.sysvinit", Doc: "Drives a System V init script and its runlevel links.", Check: true,
		Rules: sdk.Rules{RequiredOneOf: [][]string{{"state", "enabled"}}},
	}, func(t *sdk.Task, p *sysvinitParams) (*sdk.Result, error) {
		return p.run(script{t, root, p.Name, p.Arguments, p.Pattern})
	})
}

func stepStatus(changed bool, out *sdk.Output) *sdk.Dict {
	if out == nil {
		return sdk.DictOf("changed", changed, "rc", nil, "stdout", nil, "stderr", nil)
	}
	return sdk.DictOf("changed", changed, "rc", out.RC, "stdout", out.Stdout, "stderr", out.Stderr)
}

func (p *sysvinitParams) run(s script) (*sdk.Result, error) {
	if !sdk.Exists(s.path()) {
		return nil, notFound(p.Name, "")
	}
	running, err := s.running()
	if err != nil {
		return nil, err
	}
	status := sdk.DictOf("enabled", stepStatus(false, nil))
	result := sdk.Changed(false).Set("name", p.Name).Set("status", status)
	if p.Enabled != nil && slices.ContainsFunc(sdk.Pick(len(p.Runlevels) > 0, p.Runlevels, []string{"?"}), func(level string) bool {
		return startsIn(s.root, p.Name, level) != *p.Enabled
	}) {
		out, err := s.setBoot(*p.Enabled, p.Runlevels)
		if err != nil {
			return nil, err
		}
		step := stepStatus(true, out)
		if len(p.Runlevels) > 0 {
			step.Set("runlevels", sdk.ValueOf(p.Runlevels))
		}
		result.Changed = true
		status.Set("enabled", step)
	}
	if p.State == "" {
		return result, nil
	}
	verbs := map[string][]string{"restarted": {"stop", "start"}, "reloaded": {"reload"}}[p.State]
	if verb := verbFor(p.State, running); verbs == nil && verb == "" {
		status.Set(p.State, stepStatus(false, nil))
		return result, nil
	} else if verbs == nil {
		verbs = []string{verb}
	}
	verb, out, err := s.perform(time.Duration(p.Sleep)*time.Second, verbs...)
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, sdk.Failf("Failed to %s service: %s", verb, p.Name).With("rc", out.RC).With("stdout", out.Stdout).With("stderr", out.Stderr)
	}
	result.Changed = true
	status.Set(p.State, stepStatus(true, out))
	return result, nil
}
