// Package selinux holds the modules for SELinux's mode, policy and booleans.
// They use the kernel's files, and need none of SELinux's Python bindings.
package selinux

import (
	"cmp"
	"os"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

const (
	kernelDir = "/sys/fs/selinux"
	configDir = "/etc/selinux"
)

// Table lists the family's modules.
func Table() []*sdk.Module { return []*sdk.Module{selinuxModule(""), sebooleanModule("")} }

// runningState returns enforcing, permissive or disabled.
func runningState(root machine.Root) string {
	switch root.Read(kernelDir + "/enforce") {
	case "":
		return "disabled"
	case "0":
		return "permissive"
	}
	return "enforcing"
}

// systemPolicy returns the name of the policy that SELinux's tools work with.
func systemPolicy(root machine.Root) string {
	return cmp.Or(root.Variables(configDir + "/config")["SELINUXTYPE"], "targeted")
}

// tellKernel writes a flag to one of the kernel's files, except in check mode.
func tellKernel(t *sdk.Task, root machine.Root, name string, on bool) error {
	return t.Change(func() error {
		return os.WriteFile(string(root)+kernelDir+"/"+name, []byte(sdk.Pick(on, "1", "0")), 0o644)
	})
}
