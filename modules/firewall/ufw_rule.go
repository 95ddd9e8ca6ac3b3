package firewall

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// ruleMark starts the comment by which ufw remembers a rule.
const ruleMark = "### tuple"

type ufwRule struct {
	Direction    string `arg:"direction" choices:"in,incoming,out,outgoing,routed" doc:"in or out for a rule; the others for default."`
	Delete       bool   `arg:"delete" default:"false" doc:"Remove the rule."`
	Route        bool   `arg:"route" default:"false" doc:"The rule is for forwarded traffic."`
	Insert       *int   `arg:"insert" doc:"The position of a new rule, counted from 1."`
	RelativeTo   string `arg:"insert_relative_to" default:"zero" choices:"zero,first-ipv4,last-ipv4,first-ipv6,last-ipv6" doc:"The rule whose position is added to insert."`
	Rule         string `arg:"rule" choices:"allow,deny,limit,reject" doc:"What the rule does with the traffic that it matches."`
	Interface    string `arg:"interface" aliases:"if" doc:"The interface in direction."`
	InterfaceIn  string `arg:"interface_in" aliases:"if_in" doc:"The interface on which traffic arrives."`
	InterfaceOut string `arg:"interface_out" aliases:"if_out" doc:"The interface on which it leaves."`
	Log          bool   `arg:"log" default:"false" doc:"Log new connections that match."`
	FromIP       string `arg:"from_ip" aliases:"from,src" default:"any" doc:"The source address or network."`
	FromPort     string `arg:"from_port" doc:"The source port."`
	ToIP         string `arg:"to_ip" aliases:"dest,to" default:"any" doc:"The destination address or network."`
	ToPort       string `arg:"to_port" aliases:"port" doc:"The destination port, or a range such as 60:70."`
	Proto        string `arg:"proto" aliases:"protocol" choices:"ah,any,esp,ipv6,tcp,udp,gre,igmp,vrrp" doc:"The protocol."`
	Name         string `arg:"name" aliases:"app" doc:"An application profile, in place of ports."`
	Comment      string `arg:"comment" doc:"A remark that ufw keeps with the rule."`
}

// words returns the rule in ufw's full syntax.
func (r *ufwRule) words(position string) []string {
	words := slices.Concat(sdk.Pick(r.Route, []string{"route"}, nil), sdk.Pick(r.Delete, []string{"delete"}, nil))
	for _, part := range [][2]string{
		{"insert", position}, {"", r.Rule}, {"", r.Direction}, {"on", r.Interface}, {"in on", r.InterfaceIn}, {"out on", r.InterfaceOut},
		{"", sdk.Pick(r.Log, "log", "")}, {"from", r.FromIP}, {"port", r.FromPort}, {"to", r.ToIP}, {"port", r.ToPort},
		{"proto", r.Proto}, {"app", r.Name}, {"comment", r.Comment},
	} {
		if part[1] != "" {
			words = append(append(words, strings.Fields(part[0])...), part[1])
		}
	}
	return words
}

func (u *ufw) setRule() (bool, error) {
	if u.Rule == "" {
		return false, nil
	}
	position, err := u.position()
	if err != nil {
		return false, err
	}
	version, err := u.ask("--version")
	if err != nil {
		return false, err
	}
	var major, minor int
	if n, _ := fmt.Sscanf(version, "ufw %d.%d", &major, &minor); n == 2 && major == 0 && minor < 35 && u.Comment != "" {
		return false, sdk.Failf("cannot set a comment with ufw %d.%d: it takes 0.35 or later", major, minor)
	}
	if !u.t.Check {
		return false, u.tell(u.words(position)...)
	}
	preview, err := u.ask(append([]string{"--dry-run"}, u.words(position)...)...)
	if err != nil || !strings.Contains(preview, "### RULES ###") {
		return false, err
	}
	// The preview holds all the rules of each IP version that it does not skip.
	addresses := u.FromIP + u.ToIP
	shows := map[bool]bool{false: !strings.Contains(addresses, ":"), true: addresses == "anyany" || strings.Contains(addresses, ":")}
	for line := range strings.Lines(preview) {
		if strings.HasPrefix(line, "Skipping") {
			shows[strings.Contains(line, "v6")] = false
		}
	}
	return !slices.Equal(rulesIn(preview, shows), rulesIn(u.rules, shows)), nil
}

// rulesIn returns the rules in a text. wanted is keyed by whether a rule is for IPv6.
func rulesIn(text string, wanted map[bool]bool) (rules []string) {
	const destination = 6
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); strings.HasPrefix(line, ruleMark) && len(fields) > destination && wanted[strings.Contains(fields[destination], ":")] {
			rules = append(rules, line)
		}
	}
	return rules
}

// position returns the number that the rule is to have, or "" to put it last.
func (u *ufw) position() (string, error) {
	if u.Insert == nil || u.Delete {
		return "", nil
	}
	if u.RelativeTo == "zero" {
		return strconv.Itoa(*u.Insert), nil
	}
	out, err := u.t.Query(machine.Untranslated(u.program, "status", "numbered"))
	if err != nil {
		return "", err
	}
	last, lastV4 := 0, 0
	for line := range strings.Lines(out.Stdout) {
		if n, _ := fmt.Sscanf(line, "[%d]", &last); n == 1 && !strings.Contains(line, "(v6)") {
			lastV4 = last
		}
	}
	firstV6 := lastV4 + 1
	position := *u.Insert + map[string]int{"first-ipv4": 1, "last-ipv4": max(lastV4, 1), "first-ipv6": firstV6, "last-ipv6": max(last, firstV6)}[u.RelativeTo]
	return sdk.Pick(position > last, "", strconv.Itoa(position)), nil
}
