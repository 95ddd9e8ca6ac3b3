// Package services holds the modules that drive init systems and cron.
package services

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		systemdModule(), serviceModule(""), sysvinitModule(""), serviceFactsModule(""), cronModule(""),
	}
}
