//go:build hosts

package modules

import "testing"

func TestFirewallModules(t *testing.T) {
	if inside(t, "iptables nftables ufw firewalld", "firewall-cmd --state") {
		runOnTheHost(t, firewallRows(), "iptables-save | grep -v '^#' | cut -d[ -f1; nft -s list ruleset")
	}
}

// firewallRows run in order. Their messages are those that Ansible gave.
func firewallRows() []row {
	const stopped = ", (offline operation: only on-disk configs were altered)"
	said := func(msg string) args { return args{"msg": msg} }
	return []row{
		{module: "firewalld", args: args{"service": "http", "state": "enabled", "timeout": 900}, fields: said("Non-permanent operation, Changed service http to enabled")},
		{
			module: "firewalld", args: args{"interface": "e0", "zone": "dmz", "state": "enabled", "permanent": true, "immediate": true},
			fields: said("Permanent and Non-Permanent(immediate) operation, Changed e0 to zone dmz"), prints: content{"firewall-cmd --get-zone-of-interface e0": "dmz\n"},
		},
		{
			module: "firewalld", args: args{"port_forward": []args{{"port": 80, "proto": "tcp", "toport": 8080}}, "state": "enabled"},
			fields: said("Non-permanent operation, Changed port_forward port=80:proto=tcp:toport=8080:toaddr= to enabled"),
		},
		{module: "firewalld", args: args{"masquerade": false, "state": "disabled", "permanent": true}, fields: said("Permanent operation, Added masquerade to zone public")},
		{module: "firewalld", args: args{"zone": "own", "state": "present", "permanent": true}, fields: said("Permanent operation, Added zone own, Changed zone own to present")},
		{
			module: "firewalld", setup: "systemctl stop firewalld", args: args{"zone": "own", "target": "%%REJECT%%", "state": "present", "permanent": true},
			fields: said("Permanent operation, Set zone own target to %%REJECT%%" + stopped),
		},
		{
			module: "firewalld", args: args{"service": "ssh", "state": "disabled", "permanent": true, "immediate": true, "offline": true},
			fields: said("Permanent operation, Changed service ssh to disabled" + stopped), prints: content{"firewall-offline-cmd --list-services": "dhcpv6-client\n"},
		},
		{module: "iptables", args: args{"chain": "OWN", "chain_management": true, "ip_version": "both"}, prints: content{"ip6tables -S OWN": "-N OWN\n"}},
		{module: "iptables", args: args{"chain": "OWN", "jump": "DROP", "source": "10.0.0.0/8"}, fields: args{"rule": "-s 10.0.0.0/8 -j DROP"}},
		{
			module: "iptables", args: args{"chain": "OWN", "action": "insert", "protocol": "tcp", "destination_port": 22, "ctstate": "NEW", "comment": "a b", "jump": "ACCEPT"},
			prints: content{"iptables -S OWN": "-N OWN\n-A OWN -p tcp -m tcp --dport 22 -m conntrack --ctstate NEW -m comment --comment \"a b\" -j ACCEPT\n-A OWN -s 10.0.0.0/8 -j DROP\n"},
		},
		{module: "iptables", args: args{"chain": "OWN", "jump": "DROP", "source": "10.0.0.0/8", "state": "absent"}},
		{module: "iptables", life: repeats, args: args{"chain": "OWN", "flush": true}, prints: content{"iptables -S OWN": "-N OWN\n"}},
		{module: "iptables", args: args{"chain": "FORWARD", "policy": "DROP"}, prints: content{"iptables -S FORWARD": "-P FORWARD DROP\n"}},
		{module: "ufw", args: args{"rule": "limit", "port": 22, "proto": "tcp", "comment": "a b"}, fields: args{
			"msg": "Status: inactive", "commands.3": "/usr/sbin/ufw limit from any to any port 22 proto tcp comment 'a b'",
		}},
		{module: "ufw", args: args{"state": "enabled"}},
		{module: "ufw", args: args{"default": "reject", "logging": "high"}, prints: content{"ufw status verbose | cut -d, -f1 | sed -n 2,3p": "Logging: on (high)\nDefault: reject (incoming)\n"}},
		{
			module: "ufw", args: args{"rule": "deny", "from": "::1", "insert": 0, "insert_relative_to": "first-ipv6"},
			fields: args{"commands.3": "/usr/sbin/ufw insert 2 deny from ::1 to any"},
		},
		{module: "ufw", args: args{"rule": "limit", "port": 22, "proto": "tcp", "delete": true}, prints: content{"ufw show added | tail -n +2": "ufw deny from ::1\n"}},
		{module: "ufw", life: repeats, args: args{"state": "reset"}, fields: said("Status: inactive")},
	}
}
