// Package keys holds the modules that make private keys and read certificates.
package keys

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{certificateInfoModule(), keypairModule(), privateKeyModule()}
}
