// Package system holds the modules for a host's name and its firewall.
package system

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{hostnameModule(), iptablesModule()}
}
