package firewall

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type iptablesParams struct {
	Table           string  `arg:"table" default:"filter" choices:"filter,nat,mangle,raw,security" doc:"The table."`
	Chain           *string `arg:"chain" doc:"The chain."`
	State           string  `arg:"state" default:"present" choices:"absent,present" doc:"Whether the rule, or with no rule the chain, is to exist."`
	Action          string  `arg:"action" default:"append" choices:"append,insert" doc:"Whether a new rule goes last or first."`
	RuleNum         string  `arg:"rule_num" doc:"The position at which to insert."`
	IPVersion       string  `arg:"ip_version" default:"ipv4" choices:"ipv4,ipv6,both" doc:"Which firewall to change."`
	Wait            *string `arg:"wait" doc:"The seconds to wait for the firewall's lock."`
	Flush           bool    `arg:"flush" default:"false" doc:"Delete all rules of the chain, or of the table."`
	Policy          string  `arg:"policy" choices:"ACCEPT,DROP,QUEUE,RETURN" doc:"Set the chain's policy instead of a rule."`
	ChainManagement bool    `arg:"chain_management" default:"false" doc:"With no rule, make or delete the chain."`
	Numeric         bool    `arg:"numeric" default:"false" doc:"Look up no names when listing a chain."`
	firewallRule
}

func iptablesModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.iptables", Doc: "Changes a rule, chain or policy of the running firewall.", Check: true,
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{"set_dscp_mark", "set_dscp_mark_class"}, {"flush", "policy"}},
			RequiredBy:        []sdk.RequiredBy{{Option: "set_dscp_mark", Needs: []string{"jump"}}, {Option: "set_dscp_mark_class", Needs: []string{"jump"}}},
			RequiredIf: []sdk.RequiredIf{
				{Option: "jump", Equals: "TEE", Needs: []string{"gateway"}}, {Option: "jump", Equals: "tee", Needs: []string{"gateway"}},
				{Option: "flush", Equals: false, Needs: []string{"chain"}},
			},
		},
	}, runIptables)
}

func runIptables(t *sdk.Task, p *iptablesParams) (*sdk.Result, error) {
	result := sdk.Changed(false).Set("ip_version", p.IPVersion).Set("table", p.Table).Set("chain", p.Chain).Set("flush", p.Flush).
		Set("rule", strings.Join(p.words(p.IPVersion), " ")).Set("state", p.State).Set("chain_management", p.ChainManagement).Set("wait", p.Wait)
	if p.LogPrefix != nil || p.LogLevel != nil {
		if sdk.Or(p.Jump, "LOG") != "LOG" {
			return nil, sdk.Failf("Logging options can only be used with the LOG jump target.")
		}
		p.Jump = new("LOG")
	}
	for _, version := range sdk.Pick(p.IPVersion == "both", []string{"ipv4", "ipv6"}, []string{p.IPVersion}) {
		program, err := t.FindProgram(sdk.Pick(version == "ipv4", "iptables", "ip6tables"))
		if err != nil {
			return nil, err
		}
		f := netfilter{p, t, program}
		change, err := f.plan(p.words(version))
		if err == nil && change != nil && !t.Check {
			_, err = t.Exec(sdk.Cmd{Argv: change, MustSucceed: true})
		}
		if err != nil {
			return nil, err
		}
		result.Changed = result.Changed || change != nil
	}
	return result, nil
}

// netfilter is iptables or ip6tables.
type netfilter struct {
	*iptablesParams
	t       *sdk.Task
	program string
}

func (f netfilter) command(verb string, rest ...string) []string {
	argv := []string{f.program, "-t", f.Table, verb}
	if f.Chain != nil {
		argv = append(argv, *f.Chain)
	}
	if verb == "-I" && f.RuleNum != "" {
		argv = append(argv, f.RuleNum)
	}
	if sdk.Or(f.Wait, "") != "" {
		argv = append(argv, "-w", *f.Wait)
	}
	if verb == "-L" && f.Numeric {
		argv = append(argv, "--numeric")
	}
	return slices.Concat(argv, rest)
}

// plan returns the command that makes the task's change, or nil if none is due.
func (f netfilter) plan(rule []string) ([]string, error) {
	if f.Flush {
		return f.command("-F"), nil
	}
	present := f.State == "present"
	question := sdk.Pick(f.Policy != "" || len(rule) == 0, f.command("-L"), f.command("-C", rule...))
	out, err := f.t.Query(sdk.Cmd{Argv: question, MustSucceed: f.Policy != ""})
	const busy = 4 // also a lack of permission; either way the answer is unknown
	switch {
	case err != nil:
		return nil, err
	case out.RC == busy:
		return nil, out.Failure()
	case f.Policy != "":
		head, _, _ := strings.Cut(out.Stdout, "\n")
		if !strings.Contains(head, "(policy ") {
			return nil, sdk.Failf("Can't detect current policy")
		}
		return sdk.Pick(strings.Contains(head, "(policy "+f.Policy), nil, f.command("-P", f.Policy)), nil
	case (out.RC == 0) == present:
		return nil, nil
	case len(rule) == 0 && !f.ChainManagement:
		f.t.Warnf("The chain %s is left as it is, since chain_management is not set.", *f.Chain)
		return nil, nil
	case len(rule) == 0:
		return f.command(sdk.Pick(present, "-N", "-X")), nil
	case present:
		return f.command(sdk.Pick(f.Action == "insert", "-I", "-A"), rule...), nil
	}
	return f.command("-D", rule...), nil
}
