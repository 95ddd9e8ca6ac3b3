// Package network holds the modules that fetch from, talk to or wait for other machines.
package network

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{getURLModule(), gitModule(), gitConfigModule(), knownHostsModule(), subversionModule(), uriModule(), waitForModule(), waitForConnectionModule()}
}
