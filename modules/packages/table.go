// Package packages holds the modules that manage software packages, their
// repositories and their signing keys.
package packages

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		aptModule(""),
	}
}
