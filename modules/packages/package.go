package packages

import "krikri/modules/sdk"

type packageParams struct {
	Name  sdk.Value `arg:"name,required" doc:"The packages, as the host's manager names them."`
	State string    `arg:"state,required" doc:"present, absent, or another state that the manager's module has."`
	Use   string    `arg:"use" default:"auto" doc:"The module to use. auto takes the variable ansible_package_use, or else the fact pkg_mgr."`
}

func packageModule() *sdk.Module {
	return sdk.Describe[packageParams](sdk.Spec{
		Name: "ansible.builtin.package", Check: true, Diff: true,
		Doc: "Hands the task to the module for the host's package manager, with every option but use.",
	})
}
