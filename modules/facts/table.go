// Package facts holds the modules that describe a host. They read /proc, /sys
// and netlink, and start a program only for what no file tells.
package facts

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{setupModule(""), gatherFactsModule(), mountFactsModule("")}
}
