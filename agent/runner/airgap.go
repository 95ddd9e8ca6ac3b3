package runner

import (
	"context"

	"krikri/protocol/gate"
)

// airGappedGates answers for a host that has no peers. It is a batch of its own:
// every turn is its, it runs each run_once task, and no peer has shared anything.
type airGappedGates struct{}

// Ask implements executor.Gates.
func (airGappedGates) Ask(_ context.Context, request *gate.Request) (*gate.Reply, error) {
	switch {
	case request.Peer != "":
		return &gate.Reply{Peers: gate.Peers{request.Peer: {Values: &gate.Values{}, Final: true}}}, nil
	case request.Delegate != nil:
		return &gate.Reply{Served: &gate.DelegationResult{Unreachable: "this host is air-gapped, so it cannot delegate to " + request.Delegate.To}}, nil
	}
	return &gate.Reply{}, nil
}
