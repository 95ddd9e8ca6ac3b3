// Package access holds the modules that say who may log in, and what they and their programs may do.
package access

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		aclModule(), authorizedKeyModule(), capabilitiesModule(), htpasswdModule(), pamLimitsModule(), pamdModule(), sudoersModule(),
	}
}
