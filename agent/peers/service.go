package peers

import (
	"context"
	"time"

	"krikri/agent/job"
	"krikri/protocol/gate"
)

// Serving returns the fleet of a host that serves the delegations of a release, and runs none
// of its plays. It goes when nobody needs it, or soon after leave is closed.
func Serving(release *job.Release, run Run, link job.Link, leave <-chan struct{}) *Fleet {
	f := newStandingFleet(release, run)
	conversation := f.newConversation(run, serviceLink{link: link, leave: leave})
	hosts := standingHosts{conversation: conversation, view: f.View, news: f.News}
	f.Gates = serviceGates{conversation: conversation}
	f.Hosts = hosts
	f.Requester.Carrier = hosts
	return f
}

// serviceGates has no play for the host, and says so when the service is over.
type serviceGates struct {
	ungatedGates
	conversation *conversation
}

func (g serviceGates) NextPlay(ctx context.Context, _ bool) (Play, error) {
	if err := g.conversation.tell(ctx, &gate.Attend{}); err != nil {
		return Play{}, err
	}
	return Play{}, ErrRunOver
}

// serviceLink is the gatekeeper of a service.
type serviceLink struct {
	link  job.Link
	leave <-chan struct{}
}

const (
	// idleBeforeLeaving keeps a service from leaving between two pieces of one file.
	idleBeforeLeaving = 500 * time.Millisecond
	// farewellLimit bounds the request by which it says that it goes.
	farewellLimit = 5 * time.Second
)

func (s serviceLink) answer(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	if !gate.Asks[*gate.Attend](request) {
		return exchange(ctx, s.link, request)
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	idle := time.AfterFunc(idleBeforeLeaving, func() {
		select {
		case <-s.leave:
			stop()
		case <-waiting.Done():
		}
	})
	defer idle.Stop()
	reply, err := exchange(waiting, s.link, request)
	if err == nil || waiting.Err() == nil {
		return reply, err
	}

	// The last result goes along, in case the request that had it has not arrived.
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellLimit)
	defer cancel()
	return exchange(farewell, s.link, &gate.Request{Served: request.Served, Question: &gate.Attend{Leaves: true}})
}
