// Package commands holds the modules that run what a task tells them to.
package commands

import "krikri/modules/sdk"

// Table lists the family's modules.
func Table() []*sdk.Module {
	return []*sdk.Module{
		asyncStatusModule(), commandModule(), expectModule(), makeModule(), pingModule(), rawModule(), scriptModule(), shellModule(),
	}
}
