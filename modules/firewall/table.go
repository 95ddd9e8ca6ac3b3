// Package firewall holds the modules for iptables, ufw and firewalld.
package firewall

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{iptablesModule(), ufwModule(), firewalldModule()}
}
