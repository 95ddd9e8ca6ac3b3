package facts

import "krikri/modules/sdk"

type gatherParams struct {
	Parallel *bool `arg:"parallel" doc:"false asks that the modules run in turn and their facts merge in that order. They always do; true only gives up that promise."`
}

func gatherFactsModule() *sdk.Module {
	return sdk.Describe[gatherParams](sdk.Spec{
		Name: "ansible.builtin.gather_facts", Check: true,
		Doc: "Runs the modules that the variable ansible_facts_modules lists, by default setup, which gets every option but parallel.",
	})
}
