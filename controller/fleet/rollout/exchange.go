package rollout

import (
	"context"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/api"
)

// Exchange gives the gates a request of a host that has been admitted to their release, or serves it,
// and waits for the reply. It returns nil if there is none within api.LongPoll. The gates
// get a request once, however often it is sent, and sending it again costs no write.
func (g *Gates) Exchange(ctx context.Context, host store.Host, x *api.Exchange) ([]byte, error) {
	caller := host.Name
	if x.Serves {
		caller = standing.ServiceOf(host.Name)
	}
	var last store.GateRequest
	firstLook := true
	err := g.core.Polls.Poll(ctx, host.Name, func() (done bool, err error) {
		last, err = g.lastRequest(host, caller, x)
		if err != nil {
			return false, err
		}
		if firstLook && isNew(x, last) {
			last, err = g.submit(caller, x)
			if err != nil {
				return false, err
			}
		}
		firstLook = false
		if last.Run != x.Run || last.Number != x.Number {
			return false, api.Overtaken()
		}
		return last.Reply != nil, nil
	})
	if err != nil || last.Reply == nil {
		return nil, err
	}
	reply, err := g.core.Keys.ForRow(store.ReplyRow(x.Sequence, caller)).Open(last.Reply)
	if err == nil && reply == nil {
		reply = []byte{}
	}
	return reply, err
}

func isNew(x *api.Exchange, last store.GateRequest) bool {
	return x.Run != last.Run || x.Number > last.Number
}

// lastRequest returns the latest request of a host's run or service, unless the host has been
// revoked meanwhile, or is not one that may serve.
func (g *Gates) lastRequest(host store.Host, caller string, x *api.Exchange) (store.GateRequest, error) {
	return core.Query(g.core, func(tx *store.Tx) (store.GateRequest, error) {
		_, err := access.Recheck(tx, host)
		if err == nil && x.Serves {
			_, err = access.Serving(tx, host.Name, x.Sequence)
		}
		return tx.Gates().LastRequest(x.Sequence, caller), err
	})
}

// maxAwaited is how many of the hosts that a run waits for are named.
const maxAwaited = 10

// Awaited says for which hosts one waits at the gates of a release.
func (g *Gates) Awaited(host store.Host, sequence uint64) (*api.Awaited, error) {
	awaited := &api.Awaited{}
	// Only a write may touch the gates in memory, though this one stores nothing.
	err := g.core.Write(func(tx *core.Change) error {
		if _, err := access.Admitted(tx.Tx, host.Name, sequence); err != nil {
			return err
		}
		r, _ := tx.Releases().Get(sequence)
		if !r.Gated {
			return nil
		}
		gates, err := g.upToDate(tx, &r)
		if err != nil {
			return err
		}
		g.loaded[sequence] = gates
		names := gates.machine.Awaited(g.complete(tx, &r, gates, standing.Input{Host: host.Name}))
		awaited.Hosts = names[:min(len(names), maxAwaited)]
		awaited.More = len(names) - len(awaited.Hosts)
		return nil
	})
	return awaited, err
}

// submit records a request and steps the gates with it, in one transaction. It returns
// the host's latest request as it then stands.
func (g *Gates) submit(host string, x *api.Exchange) (last store.GateRequest, err error) {
	err = g.core.Write(func(tx *core.Change) error {
		last = tx.Gates().LastRequest(x.Sequence, host)
		if !isNew(x, last) {
			return nil // Another copy of the request came first.
		}
		tx.Gates().AddRequest(x.Sequence, host, x.Run, x.Number)
		r, _ := tx.Releases().Get(x.Sequence)
		if err := g.step(tx, &r, standing.Input{Host: host, Run: x.Run, Body: x.Body}); err != nil {
			return api.Errorf(api.Forbidden, "the gates of release %d refused the request: %v", x.Sequence, err)
		}
		last = tx.Gates().LastRequest(x.Sequence, host)
		return nil
	})
	return last, err
}
