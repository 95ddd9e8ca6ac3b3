package fleet

import (
	"context"
	"errors"

	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
)

const maxRunID = 64

// Links is the controller's end of each run's Link. It passes a live run's requests to
// its session, and a standing run's to the gates of its release.
type Links struct {
	sessions *sessions.Sessions
	gates    *rollout.Gates
}

// Exchange takes one request of a run, and waits for its reply. It returns nil if there is
// none within api.LongPoll; the host then sends the request again.
func (l *Links) Exchange(ctx context.Context, host store.Host, x *api.Exchange) ([]byte, error) {
	if x.Number < 1 || x.Run == "" || len(x.Run) > maxRunID {
		return nil, api.Errorf(api.Invalid, "cannot take the exchange: its run or number is out of range")
	}
	if x.Body == nil {
		x.Body = []byte{}
	}
	if x.Serves {
		return l.gates.Exchange(ctx, host, x)
	}
	reply, err := l.sessions.Exchange(ctx, host.Name, x)
	notLive, isStanding := errors.AsType[*sessions.NotLiveError](err)
	if !isStanding {
		return reply, err
	}
	if !notLive.Release.Gated {
		return nil, api.Errorf(api.Invalid, "release %d has no gates", x.Sequence)
	}
	return l.gates.Exchange(ctx, host, x)
}

// Alive takes a run's heartbeat. A standing run needs nothing done, since any call marks its host as seen.
func (l *Links) Alive(ctx context.Context, host store.Host, beat *api.Alive) error {
	err := l.sessions.Alive(ctx, host.Name, beat)
	if _, isStanding := errors.AsType[*sessions.NotLiveError](err); isStanding {
		return nil
	}
	return err
}

// Awaited says for which hosts a standing run waits.
func (l *Links) Awaited(host store.Host, run *api.Alive) (*api.Awaited, error) {
	return l.gates.Awaited(host, run.Sequence)
}
