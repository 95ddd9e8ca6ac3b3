package firewall

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type tcpFlags struct {
	Flags []string `arg:"flags" doc:"The flags to examine."`
	Set   []string `arg:"flags_set" doc:"Those of them that must be set."`
}

// firewallRule is the options that make up a rule. A leading ! negates most of them.
type firewallRule struct {
	Protocol         *string   `arg:"protocol" doc:"The protocol, by name or number."`
	Source           *string   `arg:"source" doc:"The source address or network."`
	Destination      *string   `arg:"destination" doc:"The destination address or network."`
	Match            []string  `arg:"match" default:"" doc:"Match extensions to load."`
	TCPFlags         *tcpFlags `arg:"tcp_flags" doc:"The TCP flags to match."`
	Jump             *string   `arg:"jump" doc:"The target."`
	Gateway          *string   `arg:"gateway" doc:"Where the TEE target sends its copy."`
	LogPrefix        *string   `arg:"log_prefix" doc:"The text before each line of the LOG target."`
	LogLevel         *string   `arg:"log_level" choices:"0,1,2,3,4,5,6,7,emerg,alert,crit,error,warning,notice,info,debug" doc:"The priority of the LOG target."`
	ToDestination    *string   `arg:"to_destination" doc:"The new destination, for DNAT."`
	DestinationPorts []string  `arg:"destination_ports" default:"" doc:"Several destination ports or ranges."`
	ToSource         *string   `arg:"to_source" doc:"The new source, for SNAT."`
	Goto             *string   `arg:"goto" doc:"The chain to continue in, with no return."`
	InInterface      *string   `arg:"in_interface" doc:"The interface that the packet came in on."`
	OutInterface     *string   `arg:"out_interface" doc:"The interface that the packet leaves by."`
	Fragment         *string   `arg:"fragment" doc:"Match second and later fragments."`
	SetCounters      *string   `arg:"set_counters" doc:"The rule's first packet and byte counts."`
	SourcePort       *string   `arg:"source_port" doc:"The source port, or a range FIRST:LAST."`
	DestinationPort  *string   `arg:"destination_port" doc:"The destination port, or a range FIRST:LAST."`
	ToPorts          *string   `arg:"to_ports" doc:"The new ports, for REDIRECT or MASQUERADE."`
	DSCPMark         *string   `arg:"set_dscp_mark" doc:"The value for the DSCP target."`
	DSCPClass        *string   `arg:"set_dscp_mark_class" doc:"The class for the DSCP target."`
	Syn              string    `arg:"syn" default:"ignore" choices:"ignore,match,negate" doc:"Whether to match packets that open a connection."`
	States           []string  `arg:"ctstate" default:"" doc:"The connection states to match."`
	SourceRange      *string   `arg:"src_range" doc:"A range of source addresses."`
	DestinationRange *string   `arg:"dst_range" doc:"A range of destination addresses."`
	MatchSet         *string   `arg:"match_set" doc:"An ipset to match."`
	MatchSetFlags    *string   `arg:"match_set_flags" choices:"src,dst,src\\,dst,dst\\,src,src\\,src,dst\\,dst" doc:"Which ends of the packet the set is asked about."`
	Limit            *string   `arg:"limit" doc:"The highest average rate, such as 2/second."`
	LimitBurst       *string   `arg:"limit_burst" doc:"The packets allowed before the limit applies."`
	UIDOwner         *string   `arg:"uid_owner" doc:"The user whose packets match."`
	GIDOwner         *string   `arg:"gid_owner" doc:"The group whose packets match."`
	RejectWith       *string   `arg:"reject_with" doc:"The error that REJECT answers with."`
	ICMPType         *string   `arg:"icmp_type" doc:"The ICMP type to match."`
	Comment          *string   `arg:"comment" doc:"A comment on the rule."`
}

// ruleWords is a rule as iptables takes it.
type ruleWords []string

func (w *ruleWords) add(option string, v *string) {
	if v == nil {
		return
	}
	text, negated := strings.CutPrefix(*v, "!")
	if negated {
		*w = append(*w, "!")
	}
	*w = append(*w, option, text)
}

func (w *ruleWords) addIf(condition bool, words ...string) {
	if condition {
		*w = append(*w, words...)
	}
}

// words returns the rule in Ansible's order, which decides whether iptables
// finds a rule that Ansible added.
func (r *firewallRule) words(version string) []string {
	var w ruleWords
	w.add("-p", r.Protocol)
	w.add("-s", r.Source)
	w.add("-d", r.Destination)
	for _, match := range r.Match {
		w.add("-m", &match)
	}
	if f := r.TCPFlags; f != nil && f.Flags != nil && f.Set != nil {
		w = append(w, "--tcp-flags", strings.Join(f.Flags, ","), strings.Join(f.Set, ","))
	}
	w.add("-j", r.Jump)
	if strings.EqualFold(sdk.Or(r.Jump, ""), "tee") {
		w.add("--gateway", r.Gateway)
	}
	w.add("--log-prefix", r.LogPrefix)
	w.add("--log-level", r.LogLevel)
	w.add("--to-destination", r.ToDestination)
	w.addIf(len(r.DestinationPorts) > 0, "-m", "multiport", "--dports", strings.Join(r.DestinationPorts, ","))
	w.add("--to-source", r.ToSource)
	w.add("-g", r.Goto)
	w.add("-i", r.InInterface)
	w.add("-o", r.OutInterface)
	w.add("-f", r.Fragment)
	w.add("-c", r.SetCounters)
	w.add("--source-port", r.SourcePort)
	w.add("--destination-port", r.DestinationPort)
	w.add("--to-ports", r.ToPorts)
	w.add("--set-dscp", r.DSCPMark)
	w.add("--set-dscp-class", r.DSCPClass)
	w.addIf(r.Syn == "negate", "!")
	w.addIf(r.Syn != "ignore", "--syn")
	r.addExtensions(&w)
	w.addIf(r.Jump == nil && r.RejectWith != nil, "-j", "REJECT")
	w.add("--reject-with", r.RejectWith)
	w.add(map[string]string{"ipv4": "--icmp-type", "ipv6": "--icmpv6-type", "both": "--icmp-type --icmpv6-type"}[version], r.ICMPType)
	w.addIf(sdk.Or(r.Comment, "") != "", "-m", "comment", "--comment", sdk.Or(r.Comment, ""))
	return w
}

// addExtensions adds the options that need a match extension, and loads those that match does not.
func (r *firewallRule) addExtensions(w *ruleWords) {
	loaded := func(extension string) bool { return slices.Contains(r.Match, extension) }
	if len(r.States) > 0 {
		old := loaded("state") && !loaded("conntrack")
		w.addIf(!old && !loaded("conntrack"), "-m", "conntrack")
		*w = append(*w, sdk.Pick(old, "--state", "--ctstate"), strings.Join(r.States, ","))
	}
	w.addIf((r.SourceRange != nil || r.DestinationRange != nil) && !loaded("iprange"), "-m", "iprange")
	w.add("--src-range", r.SourceRange)
	w.add("--dst-range", r.DestinationRange)
	w.addIf(r.MatchSet != nil && !loaded("set"), "-m", "set")
	w.add("--match-set", r.MatchSet)
	w.addIf(r.MatchSet != nil && r.MatchSetFlags != nil, sdk.Or(r.MatchSetFlags, ""))
	w.addIf(r.Limit != nil || r.LimitBurst != nil, "-m", "limit")
	w.add("--limit", r.Limit)
	w.add("--limit-burst", r.LimitBurst)
	w.addIf(r.UIDOwner != nil, "-m", "owner")
	w.add("--uid-owner", r.UIDOwner)
	w.addIf(r.GIDOwner != nil, "-m", "owner")
	w.add("--gid-owner", r.GIDOwner)
}
