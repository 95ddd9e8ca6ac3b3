// Package accounts holds the modules for users and groups. They compare by
// reading the account files, and change them only through the shadow tools.
package accounts

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{userModule(), groupModule(), getentModule()}
}
