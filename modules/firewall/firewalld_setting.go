package firewall

import (
	"fmt"
	"strings"

	"krikri/modules/sdk"
)

// zoneSettings is what a task may change in a zone. It names at most one.
type zoneSettings struct {
	ICMPBlock   *string     `arg:"icmp_block" doc:"An ICMP type to block."`
	Inversion   *bool       `arg:"icmp_block_inversion" doc:"Let only the listed ICMP types pass. false turns state around."`
	Service     *string     `arg:"service" doc:"A service that firewalld knows."`
	Protocol    *string     `arg:"protocol" doc:"A protocol to accept."`
	Port        *string     `arg:"port" doc:"A port or range, such as 80/tcp or 60-70/udp."`
	PortForward []*sdk.Dict `arg:"port_forward" doc:"One port to forward: its port, proto and toport, and for another machine toaddr."`
	RichRule    *string     `arg:"rich_rule" doc:"A rule in firewalld's rich language."`
	Source      *string     `arg:"source" doc:"A network whose traffic belongs to the zone."`
	Interface   *string     `arg:"interface" doc:"An interface that belongs to the zone. It is taken from any other."`
	Forward     *bool       `arg:"forward" doc:"Forward traffic within the zone. false turns state around."`
	Masquerade  *bool       `arg:"masquerade" doc:"Masquerade what leaves through the zone. false turns state around."`
	Target      *string     `arg:"target" choices:"default,ACCEPT,DROP,%%REJECT%%" doc:"What happens to traffic that nothing matches. Removing it restores default."`
}

// setting is how to ask firewall-cmd about one thing, and how to change it.
type setting struct {
	query, change []string
	// listed is the word that the query prints if the setting holds. If it is empty, the exit code tells.
	listed  string
	wanted  bool
	expires bool // it takes a timeout
	report  string
}

// setting returns what the task asks for, or nil if that is nothing.
func (f *firewalld) setting() (*setting, error) {
	wholeZone := f.State == "present" || f.State == "absent"
	s, err := f.member()
	switch {
	case err != nil:
		return nil, err
	case s != nil && wholeZone:
		return nil, sdk.Failf("absent and present state can only be used in zone level operations")
	case s != nil || !wholeZone && f.Target == nil:
		return s, nil
	case f.Immediate:
		return nil, sdk.Failf("Zone operations must be permanent. Make sure you didn't set the 'permanent' flag to 'false' or the 'immediate' flag to 'true'.")
	}
	wanted := f.State == "present" || f.State == "enabled"
	if f.Target == nil {
		return &setting{
			query: []string{"--get-zones"}, listed: f.Zone, wanted: wanted, change: []string{sdk.Pick(wanted, "--new-zone=", "--delete-zone=") + f.Zone},
			report: fmt.Sprintf("%s zone %s, Changed zone %[2]s to %s", sdk.Pick(wanted, "Added", "Removed"), f.Zone, f.State),
		}, nil
	}
	target := sdk.Pick(wanted, *f.Target, "default")
	return &setting{
		query: []string{"--zone=" + f.Zone, "--get-target"}, listed: strings.Trim(*f.Target, "%"), wanted: wanted,
		change: []string{"--zone=" + f.Zone, "--set-target=" + target},
		report: fmt.Sprintf("%s zone %s target to %s", sdk.Pick(wanted, "Set", "Reset"), f.Zone, target),
	}, nil
}

// member returns the setting for what is added to a zone or removed from it, or nil.
func (f *firewalld) member() (*setting, error) {
	enabled := f.State == "enabled"
	toggle := func(flag string, wanted bool, what string) *setting {
		return &setting{
			query: []string{"--zone=" + f.Zone, "--query-" + flag}, change: []string{"--zone=" + f.Zone, sdk.Pick(wanted, "--add-", "--remove-") + flag},
			wanted: wanted, report: fmt.Sprintf(sdk.Pick(wanted, "Added %s to zone %s", "Removed %s from zone %s"), what, f.Zone),
		}
	}
	entry := func(flag, option, text string) *setting {
		s := toggle(flag+"="+text, enabled, text)
		s.expires, s.report = true, fmt.Sprintf("Changed %s %s to %s", option, text, f.State)
		return s
	}
	switch {
	case f.ICMPBlock != nil:
		return entry("icmp-block", "icmp-block", *f.ICMPBlock), nil
	case f.Inversion != nil:
		s := toggle("icmp-block-inversion", enabled == *f.Inversion, "")
		s.report = fmt.Sprintf("Changed icmp-block-inversion %s to %s", sdk.Repr(*f.Inversion), f.State)
		return s, nil
	case f.Service != nil:
		s := entry("service", "service", *f.Service)
		if f.stopped && !enabled { // the offline program gives --remove-service another meaning
			s.change[1] = "--remove-service-from-zone=" + *f.Service
		}
		return s, nil
	case f.Protocol != nil:
		return entry("protocol", "protocol", *f.Protocol), nil
	case f.Port != nil:
		if _, protocol, _ := strings.Cut(*f.Port, "/"); strings.TrimSpace(protocol) == "" {
			return nil, sdk.Failf("improper port format (missing protocol?)")
		}
		return entry("port", "port", strings.TrimSpace(*f.Port)), nil
	case f.PortForward != nil:
		text, err := forwarding(f.PortForward)
		s := entry("forward-port", "port_forward", strings.TrimSuffix(text, ":toaddr="))
		s.report = fmt.Sprintf("Changed port_forward %s to %s", text, f.State)
		return s, err
	case f.RichRule != nil:
		return entry("rich-rule", "rich_rule", *f.RichRule), nil
	case f.Source != nil:
		return toggle("source="+*f.Source, enabled, *f.Source), nil
	case f.Interface != nil:
		s := toggle("interface="+*f.Interface, enabled, *f.Interface)
		if enabled {
			s.change[1], s.report = "--change-interface="+*f.Interface, fmt.Sprintf("Changed %s to zone %s", *f.Interface, f.Zone)
		}
		return s, nil
	case f.Forward != nil:
		return toggle("forward", enabled == *f.Forward, "forward"), nil
	case f.Masquerade != nil:
		return toggle("masquerade", enabled == *f.Masquerade, "masquerade"), nil
	}
	return nil, nil
}

// forwarding returns port_forward as firewall-cmd takes it.
func forwarding(ports []*sdk.Dict) (string, error) {
	if len(ports) != 1 {
		return "", sdk.Failf("Only one port forward supported at a time")
	}
	var parts []string
	for _, key := range []string{"port", "proto", "toport", "toaddr"} {
		v, given := ports[0].Get(key)
		if !given && key != "toaddr" {
			return "", sdk.Failf("%s must be specified for port forward", sdk.Pick(key == "proto", "proto udp/tcp", key))
		}
		parts = append(parts, key+"="+sdk.Pick(given, sdk.Text(v), ""))
	}
	return strings.Join(parts, ":"), nil
}
