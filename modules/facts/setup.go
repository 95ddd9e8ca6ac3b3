package facts

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"krikri/internal/py/fnmatch"
	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type setupParams struct {
	Subset   []string `arg:"gather_subset" default:"all" doc:"Which groups of facts to gather, such as min, hardware or network. A leading ! leaves one out."`
	Timeout  int      `arg:"gather_timeout" default:"10" doc:"The seconds after which facts that have not come are left out."`
	Filter   []string `arg:"filter" default:"" doc:"Wildcards; only facts whose names match one are returned."`
	FactPath string   `arg:"fact_path,path" default:"/etc/ansible/facts.d" doc:"The folder of .fact files that make up ansible_local."`
}

// probe is what a collector works with.
type probe struct {
	*sdk.Task
	machine.Root
	factPath string
	// deadline ends a little before the gathering does, for a collector that
	// can return what it has.
	deadline context.Context

	pythonOnce                sync.Once
	pythonPath, pythonVersion string
}

// collector gathers one subset of facts, named without the ansible_ prefix.
type collector struct {
	name    string
	collect func(*probe) *sdk.Dict
	minimal bool
	also    string // other names that select it
	needs   string // the subsets that come with it
	// onRequest marks a program that may ask a cloud's metadata service. It runs
	// only if the task names it.
	onRequest bool
}

func collectors() []collector {
	return []collector{
		{name: "platform", collect: platform, minimal: true, also: "system kernel kernel_version machine python_version architecture machine_id"},
		{name: "distribution", collect: distribution, minimal: true, also: "distribution_version distribution_release distribution_major_version os_family"},
		{name: "lsb", collect: lsb, minimal: true},
		{name: "selinux", collect: selinux, minimal: true},
		{name: "apparmor", collect: apparmor, minimal: true},
		{name: "fips", collect: fips, minimal: true},
		{name: "pkg_mgr", collect: packageManager, minimal: true, needs: "distribution"},
		{name: "service_mgr", collect: serviceManager, minimal: true, needs: "platform distribution"},
		{name: "caps", collect: capabilities, minimal: true, also: "system_capabilities system_capabilities_enforced"},
		{name: "cmdline", collect: kernelArguments, minimal: true},
		{name: "date_time", collect: dateTime, minimal: true},
		{name: "env", collect: environment, minimal: true},
		{name: "ssh_pub_keys", collect: hostKeys, minimal: true,
			also: "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_rsa_public ssh_host_key_ecdsa_public ssh_host_key_ed25519_public"},
		{name: "user", collect: user, minimal: true,
			also: "user_id user_uid user_gid user_gecos user_dir user_shell real_user_id effective_user_id effective_group_ids"},
		{name: "python", collect: python, minimal: true},
		{name: "dns", collect: resolver, minimal: true},
		{name: "local", collect: localFacts, minimal: true},
		{name: "chroot", collect: chroot, also: "is_chroot"},
		{name: "loadavg", collect: loadAverage},
		{name: "systemd", collect: systemd},
		{name: "hardware", collect: hardware, also: "processor processor_cores processor_count mounts devices", needs: "platform"},
		{name: "network", collect: network, also: "interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses", needs: "platform distribution"},
		{name: "virtual", collect: virtualization, also: "virtualization_type virtualization_role virtualization_tech_guest virtualization_tech_host"},
		{name: "fibre_channel_wwn", collect: fibreChannel},
		{name: "iscsi", collect: iscsi},
		{name: "nvme", collect: nvme},
		{name: "facter", collect: facter, onRequest: true},
		{name: "ohai", collect: ohai, onRequest: true},
	}
}

func setupModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.setup", Doc: "Gathers facts about the host.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, p *setupParams) (*sdk.Result, error) {
		chosen, err := choose(p.Subset)
		if err != nil {
			return nil, err
		}
		all := gather(&probe{Task: t, Root: root, factPath: p.FactPath}, chosen, time.Duration(sdk.Pick(p.Timeout > 0, p.Timeout, 10))*time.Second)
		all.Set("gather_subset", sdk.ValueOf(p.Subset)).Set("module_setup", sdk.Bool(true))
		return sdk.Changed(false).Set("ansible_facts", filtered(all, p.Filter)), t.Err()
	})
}

// choose applies gather_subset: the minimum, plus what is named, less what is
// excluded and not also named.
func choose(subset []string) ([]collector, error) {
	table := collectors()
	known := []string{"all"}
	for _, c := range table {
		known = append(append(known, c.name), strings.Fields(c.also)...)
	}
	for _, name := range subset {
		if name != "min" && !strings.HasPrefix(name, "!") && !slices.Contains(known, name) {
			slices.Sort(known)
			return nil, sdk.Failf("Bad subset '%s' given to Ansible. gather_subset options allowed: %s", name, strings.Join(known, ", "))
		}
	}
	has := func(name string) bool { return slices.Contains(subset, name) }
	var names []string
	for _, c := range table {
		implied := c.minimal && !has("!min") || !c.minimal && !c.onRequest && (has("all") || len(subset) == 0) && !has("!all")
		if has(c.name) || slices.ContainsFunc(strings.Fields(c.also), has) || implied && !has("!"+c.name) {
			names = append(append(names, c.name), strings.Fields(c.needs)...)
		}
	}
	return slices.DeleteFunc(table, func(c collector) bool { return !slices.Contains(names, c.name) }), nil
}

// gather runs the collectors at once. One that is stuck in the kernel is left behind.
func gather(p *probe, chosen []collector, limit time.Duration) *sdk.Dict {
	const grace = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(p.Task, limit)
	defer cancel()
	p.deadline, cancel = context.WithTimeout(ctx, limit-grace)
	defer cancel()
	answers := make([]chan *sdk.Dict, len(chosen))
	for i, c := range chosen {
		answers[i] = make(chan *sdk.Dict, 1)
		go func() {
			defer close(answers[i])
			defer func() {
				if fault := recover(); fault != nil {
					p.Warnf("cannot gather the %s facts: %v", c.name, fault)
				}
			}()
			answers[i] <- c.collect(p)
		}()
	}
	all := sdk.NewDict()
	for i, c := range chosen {
		found, ok := await(ctx, answers[i])
		if !ok {
			p.Warnf("The %s facts did not come within gather_timeout (%v), and are left out.", c.name, limit)
		}
		prefix := sdk.Pick(c.onRequest, c.name+"_", "ansible_")
		for name, v := range found.Named() {
			all.Set(prefix+strings.ReplaceAll(name, "-", "_"), v)
		}
	}
	return all
}

// await takes an answer that is there, also once ctx has ended.
func await[T any](ctx context.Context, answer <-chan T) (v T, ok bool) {
	select {
	case v = <-answer:
		return v, true
	case <-ctx.Done():
	}
	select {
	case v = <-answer:
		return v, true
	default:
		return v, false
	}
}

func filtered(all *sdk.Dict, patterns []string) *sdk.Dict {
	if len(patterns) == 0 {
		return all
	}
	kept := sdk.NewDict()
	for name, v := range all.Named() {
		if slices.ContainsFunc(patterns, func(p string) bool { return p == "" || fnmatch.Match(p, name) || fnmatch.Match("ansible_"+p, name) }) {
			kept.Set(name, v)
		}
	}
	return kept
}

// output returns what a program prints, and whether it exists and succeeded in time.
func (p *probe) output(argv ...string) (string, bool) {
	path, err := p.FindProgram(argv[0])
	if err != nil {
		return "", false
	}
	out, err := p.Query(sdk.Cmd{Argv: append([]string{path}, argv[1:]...), Env: []string{"LC_ALL=C"}, Timeout: p.timeLeft()})
	if err != nil {
		return "", false
	}
	return out.Stdout, out.RC == 0
}

func (p *probe) timeLeft() time.Duration {
	end, _ := p.deadline.Deadline()
	return max(time.Until(end), time.Millisecond)
}

func dictOf(fields any) *sdk.Dict { return sdk.ValueOf(fields).(*sdk.Dict) }
