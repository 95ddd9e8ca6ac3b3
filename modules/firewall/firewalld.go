package firewall

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type firewalldParams struct {
	State     string `arg:"state,required" choices:"absent,disabled,enabled,present" doc:"enabled or disabled for a setting; present or absent for a zone or its target."`
	Zone      string `arg:"zone" doc:"The zone; by default firewalld's default one."`
	Permanent bool   `arg:"permanent" default:"false" doc:"Change the stored configuration."`
	Immediate bool   `arg:"immediate" default:"false" doc:"Change the running firewall. Without permanent it always is."`
	Offline   bool   `arg:"offline" default:"false" doc:"Pass over immediate if firewalld is not running."`
	Timeout   int    `arg:"timeout" default:"0" doc:"The seconds after which the running firewall drops a new service, protocol, port, forwarded port, rich rule or ICMP block."`
	zoneSettings
}

func firewalldModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.posix.firewalld", Check: true,
		Doc: "Changes one setting of a firewalld zone, or makes or removes a zone, with firewall-cmd or firewall-offline-cmd. " +
			"A port within a range that is open counts as open.",
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{
				"icmp_block", "icmp_block_inversion", "service", "protocol", "port", "port_forward", "rich_rule", "interface", "forward", "masquerade", "source", "target",
			}},
			RequiredBy: []sdk.RequiredBy{{Option: "interface", Needs: []string{"zone"}}, {Option: "target", Needs: []string{"zone"}}},
		},
	}, runFirewalld)
}

// firewalld is one task's dealings with the daemon, or with its files while it is stopped.
type firewalld struct {
	*firewalldParams
	t       *sdk.Task
	program string
	stopped bool
	said    []string
}

func runFirewalld(t *sdk.Task, p *firewalldParams) (*sdk.Result, error) {
	if p.Offline && !p.Permanent {
		return nil, sdk.Failf("offline cannot be enabled unless permanent changes are allowed")
	}
	f := &firewalld{firewalldParams: p, t: t}
	if err := f.connect(); err != nil {
		return nil, err
	}
	p.Immediate = (p.Immediate || !p.Permanent) && (!p.Offline || !f.stopped)
	if p.Immediate && f.stopped {
		return nil, sdk.Failf("firewall is not currently running, unable to perform immediate actions without a running firewall daemon")
	}
	s, err := f.setting()
	if err != nil {
		return nil, err
	}
	changed := false
	if s != nil {
		if changed, err = f.apply(s); err != nil {
			return nil, err
		}
	}
	if changed && t.Check {
		return sdk.Changed(true), nil
	}
	if f.stopped {
		f.said = append(f.said, "(offline operation: only on-disk configs were altered)")
	}
	return sdk.Changed(changed).Set("msg", strings.Join(f.said, ", ")), nil
}

// connect chooses the program, and the zone if the task names none.
func (f *firewalld) connect() (err error) {
	const noBus, notRunning = 36, 252
	if f.program, err = f.t.FindProgram("firewall-cmd"); err != nil {
		return err
	}
	out, err := f.t.Query(machine.Untranslated(f.program, "--get-default-zone"))
	if f.stopped = err == nil && (out.RC == notRunning || out.RC == noBus); f.stopped {
		if f.program, err = f.t.FindProgram("firewall-offline-cmd"); err != nil || f.Zone != "" {
			return err
		}
		out, err = f.t.Query(machine.Untranslated(f.program, "--get-default-zone"))
	}
	if err != nil {
		return err
	} else if out.RC != 0 {
		return f.failure(out)
	}
	f.Zone = cmp.Or(f.Zone, strings.TrimSpace(out.Stdout))
	return nil
}

// apply brings the stored and the running configuration, as far as they are asked for, into line.
func (f *firewalld) apply(s *setting) (changed bool, err error) {
	scopes := slices.Concat(sdk.Pick(f.Permanent, []bool{true}, nil), sdk.Pick(f.Immediate, []bool{false}, nil))
	var due []bool
	for _, permanent := range scopes {
		out, err := f.t.Query(f.command(permanent, s.query))
		if err != nil {
			return false, err
		}
		if out.RC != 0 && (out.RC != 1 || strings.TrimSpace(out.Stdout) != "no") {
			return false, f.failure(out)
		}
		if holds := out.RC == 0 && (s.listed == "" || slices.Contains(strings.Fields(strings.ReplaceAll(out.Stdout, "%", "")), s.listed)); holds != s.wanted {
			due = append(due, permanent)
		}
	}
	f.said = []string{sdk.Pick(len(scopes) == 2, "Permanent and Non-Permanent(immediate)", sdk.Pick(f.Permanent, "Permanent", "Non-permanent")) + " operation"}
	if len(due) == 0 || f.t.Check {
		return len(due) > 0, nil
	}
	for _, permanent := range due {
		cmd := f.command(permanent, s.change)
		if s.expires && s.wanted && !permanent && f.Timeout != 0 {
			cmd.Argv = append(cmd.Argv, "--timeout="+strconv.Itoa(f.Timeout))
		}
		if out, err := f.t.Exec(cmd); err != nil {
			return false, err
		} else if out.RC != 0 {
			return false, f.failure(out)
		}
	}
	f.said = append(f.said, s.report)
	return true, nil
}

func (f *firewalld) command(permanent bool, args []string) sdk.Cmd {
	return machine.Untranslated(slices.Concat([]string{f.program}, sdk.Pick(permanent && !f.stopped, []string{"--permanent"}, nil), args)...)
}

func (f *firewalld) failure(out *sdk.Output) error {
	cause := strings.TrimPrefix(strings.TrimSpace(cmp.Or(out.Stderr, out.Stdout)), "Error: ")
	if !f.stopped && !strings.HasPrefix(cause, "INVALID_RULE") {
		cause = "org.fedoraproject.FirewallD1.Exception: " + cause
	}
	if strings.Contains(cause, "INVALID_SERVICE") {
		f.said = append(f.said, "Services are defined by port/tcp relationship and named as they are in /etc/services (on most systems)")
	}
	return sdk.Failf("ERROR: Exception caught: %s", strings.TrimSpace(cause+" "+strings.Join(f.said, ", ")))
}
