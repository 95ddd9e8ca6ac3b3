// Package settings holds the modules for a host's name, time zone, locales and default programs.
package settings

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{alternativesModule(), hostnameModule(), localeGenModule(""), timezoneModule("")}
}
