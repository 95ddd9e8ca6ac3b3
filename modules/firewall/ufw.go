package firewall

import (
	"cmp"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type ufwParams struct {
	State   string `arg:"state" choices:"enabled,disabled,reloaded,reset" doc:"Turn the firewall on or off, now and at boot; reload it; or turn it off and restore its first settings."`
	Default string `arg:"default" aliases:"policy" choices:"allow,deny,reject" doc:"What happens to traffic in direction that no rule matches."`
	Logging string `arg:"logging" choices:"full,high,low,medium,off,on" doc:"How much is logged."`
	ufwRule
}

func ufwModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.ufw", Check: true,
		Doc: "Changes ufw's state, policies, logging and rules. While ufw is off it shows neither policies nor logging, " +
			"so as in Ansible a new default is then set but reported as no change, and logging always as one.",
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{"name", "proto", "logging"}, {"direction", "interface_in"}, {"direction", "interface_out"}},
			RequiredOneOf:     [][]string{{"state", "default", "rule", "logging"}},
			RequiredBy:        []sdk.RequiredBy{{Option: "interface", Needs: []string{"direction"}}},
		},
	}, runUfw)
}

// ufw is one task's dealings with the program.
type ufw struct {
	*ufwParams
	t             *sdk.Task
	program, grep string
	commands      []string
	// status and rules are as the task found them.
	status, rules string
}

func runUfw(t *sdk.Task, p *ufwParams) (_ *sdk.Result, err error) {
	u := &ufw{ufwParams: p, t: t}
	if u.program, err = t.FindProgram("ufw"); err != nil {
		return nil, err
	}
	if u.grep, err = t.FindProgram("grep"); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	if u.status, err = u.ask("status", "verbose"); err != nil {
		return nil, err
	}
	if u.rules, err = u.storedRules(); err != nil {
		return nil, err
	}
	changed := false
	for _, step := range []func() (bool, error){u.setState, u.setDefault, u.setRule, u.setLogging} {
		known, err := step()
		if err != nil {
			return nil, err
		}
		changed = changed || known
	}
	if t.Check {
		return sdk.Changed(changed).Set("commands", u.commands), nil
	}
	status, err := u.ask("status", "verbose")
	if err == nil && !changed {
		var rules string
		rules, err = u.storedRules()
		changed = status != u.status || rules != u.rules
	}
	return sdk.Changed(changed).Set("commands", u.commands).Set("msg", strings.TrimRight(status, " \n")), err
}

// check refuses a task before any of its steps has changed the firewall.
func (p *ufwParams) check() error {
	short := p.Direction == "in" || p.Direction == "out"
	switch {
	case p.Default != "" && short:
		return sdk.Failf(`For default, direction must be one of "outgoing", "incoming" and "routed", or direction must not be specified.`)
	case p.Rule != "" && p.Direction != "" && !short:
		return sdk.Failf(`For rules, direction must be one of "in" and "out", or direction must not be specified.`)
	case p.Rule != "" && !p.Route && p.InterfaceIn != "" && p.InterfaceOut != "":
		return sdk.Failf("Only route rules can combine interface_in and interface_out")
	}
	return nil
}

// run starts ufw, and notes the command for the result.
func (u *ufw) run(how func(sdk.Cmd) (*sdk.Output, error), args []string) (string, error) {
	shown := []string{u.program}
	for i, word := range args {
		quoted := i > 0 && (args[i-1] == "app" || args[i-1] == "comment")
		shown = append(shown, sdk.Pick(quoted, "'"+word+"'", word))
	}
	u.commands = append(u.commands, strings.Join(shown, " "))
	out, err := how(machine.Untranslated(append([]string{u.program}, args...)...))
	if err != nil {
		return "", err
	}
	if out.RC != 0 {
		return "", sdk.Failf("%s", cmp.Or(out.Stderr, out.Stdout)).With("commands", u.commands)
	}
	return out.Stdout, nil
}

func (u *ufw) ask(args ...string) (string, error) { return u.run(u.t.Query, args) }

// tell does nothing in check mode.
func (u *ufw) tell(args ...string) (err error) {
	if !u.t.Check {
		_, err = u.run(u.t.Exec, args)
	}
	return err
}

// storedRules returns the line that stands for each rule in ufw's files. The
// result lists this command, so it is grep that reads them.
func (u *ufw) storedRules() (string, error) {
	argv := []string{u.grep, "-h", "^" + ruleMark}
	for _, dir := range []string{"/lib/ufw", "/etc/ufw", "/var/lib/ufw"} {
		argv = append(argv, dir+"/user.rules", dir+"/user6.rules")
	}
	u.commands = append(u.commands, sdk.JoinWords(argv...))
	out, err := u.t.Query(sdk.Command(argv...))
	if err != nil {
		return "", err
	}
	return out.Stdout, nil
}

// Each step reports a change that it knows of. Outside check mode, the others show in the status and the rules afterwards.

func (u *ufw) setState() (bool, error) {
	switch active := strings.Contains(u.status, "Status: active"); u.State {
	case "enabled", "disabled":
		return u.t.Check && active != (u.State == "enabled"), u.tell("-f", strings.TrimSuffix(u.State, "d"))
	case "reloaded", "reset":
		return true, u.tell("-f", strings.TrimSuffix(u.State, "ed"))
	}
	return false, nil
}

func (u *ufw) setDefault() (bool, error) {
	if u.Default == "" {
		return false, nil
	}
	shows := func(policy string) bool {
		return strings.Contains(u.status, policy+" ("+cmp.Or(u.Direction, "incoming")+")")
	}
	return u.t.Check && !shows(u.Default) && !shows("disabled"), u.tell(strings.Fields("default " + u.Default + " " + u.Direction)...)
}

func (u *ufw) setLogging() (bool, error) {
	if u.Logging == "" {
		return false, nil
	}
	wanted := sdk.Pick(u.Logging == "on" || u.Logging == "off", u.Logging, "on ("+u.Logging+")")
	return !strings.Contains(u.status, "Logging: "+wanted), u.tell("logging", u.Logging)
}
