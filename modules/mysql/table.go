// Package mysql holds the modules for MySQL and MariaDB servers. They speak the
// server's protocol themselves; only dumps and imports run its client programs.
package mysql

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{dbModule(), queryModule(), userModule(), variablesModule()}
}
