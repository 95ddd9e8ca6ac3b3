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
	switch question := request.Question.(type) {
	case *gate.ReadPeer:
		return &gate.Reply{Peers: gate.Peers{question.Host: {Values: &gate.Values{}, Final: true}}}, nil
	case *gate.Delegation:
		return &gate.Reply{Served: &gate.DelegationResult{Unreachable: "this host is air-gapped, so it cannot delegate to " + question.To}}, nil
	}
	return &gate.Reply{}, nil
}
