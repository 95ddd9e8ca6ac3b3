// Package kernel holds the modules that set up the running kernel, now and for
// later boots.
package kernel

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{sysctlModule(""), mountModule(""), modprobeModule("")}
}
