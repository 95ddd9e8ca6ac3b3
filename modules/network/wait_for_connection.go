package network

import "krikri/modules/sdk"

type connectionParams struct {
	Delay          int `arg:"delay" default:"0" doc:"The seconds to wait first."`
	Timeout        int `arg:"timeout" default:"600" doc:"The seconds after which to give up."`
	ConnectTimeout int `arg:"connect_timeout" default:"5" doc:"The seconds that one attempt may take."`
	Sleep          int `arg:"sleep" default:"1" doc:"The seconds between attempts."`
}

func waitForConnectionModule() *sdk.Module {
	return sdk.Describe[connectionParams](sdk.Spec{
		Name: "ansible.builtin.wait_for_connection",
		Doc:  "Waits until a module can run. The agent is already on the host, so the first attempt succeeds unless its plugin cannot start.",
	})
}
