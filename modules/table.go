// Package modules joins the built-in families of modules, and serves them as
// the agent's plugin.
package modules

import (
	"runtime"
	"slices"

	"krikri/modules/access"
	"krikri/modules/accounts"
	"krikri/modules/checks"
	"krikri/modules/commands"
	"krikri/modules/facts"
	"krikri/modules/files"
	"krikri/modules/firewall"
	"krikri/modules/foreign"
	"krikri/modules/kernel"
	"krikri/modules/keys"
	"krikri/modules/mysql"
	"krikri/modules/network"
	"krikri/modules/packages"
	"krikri/modules/sdk"
	"krikri/modules/selinux"
	"krikri/modules/services"
	"krikri/modules/settings"
)

// All returns every built-in module. None of them does any work until it is run.
func All() []*sdk.Module {
	return slices.Concat(
		commands.Table(),
		firewall.Table(),
		selinux.Table(),
		accounts.Table(),
		services.Table(),
		packages.Table(),
		facts.Table(),
		files.Table(),
		access.Table(),
		keys.Table(),
		mysql.Table(),
		settings.Table(),
		kernel.Table(),
		network.Table(),
		checks.Table(),
		foreign.Table(),
	)
}

// Serve makes this process the agent's plugin. It never returns.
func Serve() {
	runtime.GOMAXPROCS(1) // modules run one at a time, and more threads would only wake each other
	sdk.Serve(All()...)
}
