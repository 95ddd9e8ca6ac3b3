package peers

import (
	"context"

	"krikri/agent/job"
	"krikri/protocol/gate"
)

// AirGapped returns the fleet of a standing release with gates, on a host that never connects.
func AirGapped(release *job.Release, run Run) *Fleet {
	return newGatedFleet(release, run, airGap{})
}

// airGap is the gatekeeper of a host that has no peers. The host is a batch of its own:
// it never waits, it runs each run_once task, and no peer has shared anything.
type airGap struct{}

func (airGap) answer(_ context.Context, request *gate.Request) (*gate.Reply, error) {
	reply := &gate.Reply{}
	switch question := request.Question.(type) {
	case *gate.ReadPeer:
		reply.Peers = gate.Peers{question.Host: {Values: &gate.Values{}, Final: true}}
	case *gate.Delegation:
		reply.Served = &gate.DelegationResult{Unreachable: "this host is air-gapped, so it cannot delegate to " + question.To}
	}
	return reply, nil
}
