// Package files holds the modules that make, edit, inspect and move files.
package files

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		archiveModule(), assembleModule(), blockinfileModule(), copyModule(), fetchModule(), fileModule(), findModule(),
		iniFileModule(), lineinfileModule(), replaceModule(), slurpModule(), statModule(), synchronizeModule(),
		tempfileModule(), templateModule(), unarchiveModule(),
	}
}
