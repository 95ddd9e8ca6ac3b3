// Package packages holds the modules that manage software packages, their
// repositories and their signing keys.
package packages

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		aptModule(""), aptKeyModule(""), aptRepositoryModule("", launchpad{"https://api.launchpad.net/1.0", "hkp://keyserver.ubuntu.com:80"}),
		deb822Module(""), debconfModule(""), dpkgSelectionsModule(""),
		dnfModule(), dnf5Module(), rpmKeyModule(), yumRepositoryModule(),
		apkModule(), packageModule(), packageFactsModule(""), pipModule(),
	}
}
