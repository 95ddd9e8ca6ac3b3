// Package files holds the modules that make, edit, inspect and move files.
package files

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		assembleModule(), blockinfileModule(), copyModule(), fetchModule(), fileModule(), findModule(),
		lineinfileModule(), replaceModule(), slurpModule(), statModule(), tempfileModule(), templateModule(), unarchiveModule(),
	}
}
