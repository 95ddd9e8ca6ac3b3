package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"krikri/controller/fleet/cluster"
	"krikri/protocol/operator"
	"krikri/protocol/wire"
)

// others is what a server knows of the fleet's other controllers. With a store that
// is not shared there are none. It implements peers.Member.
type others struct {
	server  *Server
	network *cluster.Network // nil until a server with a shared store has started

	mu     sync.Mutex
	guests map[string]guestList // by controller
	// lost is when a controller that led live runs was last given up.
	lost time.Time
	// unsent is the news that waits to be told, and pending is signalled when it has some.
	unsent  news
	pending chan struct{}
	deaf    bool
}

// guestList holds, by host, the live releases to which one controller has invited it.
type guestList map[string][]uint64

func guestListFormat() wire.Format { return wire.Format{Name: "guest-list", Version: 1} }

// news is what one controller has done that the others must act on.
type news struct {
	Rung      []string    `cbor:"1,keyasint,omitempty"` // hosts whose long polls are to look again
	Dismissed []dismissal `cbor:"2,keyasint,omitempty"`
	// Taken is the guests that are now the teller's, and Revoked the operators whose sessions are over.
	Taken   []operator.Guest `cbor:"3,keyasint,omitempty"`
	Revoked []string         `cbor:"4,keyasint,omitempty"`
}

func (*news) Format() wire.Format { return wire.Format{Name: "peer-news", Version: 1} }

// joinOthers returns what must run for the controllers to hear each other.
func (s *Server) joinOthers(ctx context.Context) (run func(), err error) {
	o := &s.others
	o.server, o.guests, o.pending = s, map[string]guestList{}, make(chan struct{}, 1)
	o.network = cluster.New(s.store, s.rowKey("peers"), o)
	listen, err := o.network.Join(ctx)
	return func() {
		var teller sync.WaitGroup
		teller.Go(func() { o.keepTelling(ctx) })
		listen()
		teller.Wait()
	}, err
}

// tell adds to the news, which goes out without anybody waiting for it.
func (o *others) tell(add func(*news)) {
	if o.network == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	add(&o.unsent)
	select {
	case o.pending <- struct{}{}:
	default:
	}
}

func (o *others) keepTelling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.pending:
		}
		o.mu.Lock()
		told := o.unsent
		o.unsent = news{}
		o.mu.Unlock()
		// News that is lost only delays: polls ask again, and silent guests are given up.
		if data, err := wire.Encode(&told); err == nil {
			_ = o.network.Tell(data)
		}
	}
}

// invitations returns the live releases that others lead for a host.
func (o *others) invitations(host string) (sequences []uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, guests := range o.guests {
		sequences = append(sequences, guests[host]...)
	}
	return sequences
}

// mayBeReopened reports whether a session that no controller has may yet come back.
func (o *others) mayBeReopened() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.deaf || time.Since(o.lost) < sessionSilence
}

func (o *others) Status() []byte {
	data, _ := guestListFormat().Marshal(o.server.relay.guestList()) // names and numbers always encode
	return data
}

func (o *others) Heard(peer string, status []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var guests guestList
	former := o.guests[peer]
	if status == nil || guestListFormat().Unmarshal(status, &guests) != nil {
		if delete(o.guests, peer); len(former) > 0 {
			o.lost = time.Now()
		}
		o.server.log.Warn("another controller has gone")
		o.server.bells.ringAll() // for what it had stored, and not yet told
		return
	}
	o.guests[peer] = guests
	for host, sequences := range guests {
		if !slices.Equal(sequences, former[host]) {
			o.server.bells.ring(host)
		}
	}
}

func (o *others) Told(data []byte) {
	var told news
	if wire.Decode(data, &told) != nil {
		return
	}
	s := o.server
	for _, d := range told.Dismissed {
		s.dismissHere(d)
	}
	s.relay.yield(told.Taken)
	s.endSessionsOf(told.Revoked...)
	s.bells.ring(told.Rung...)
}

func (o *others) Missed(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cause != nil && !o.deaf {
		o.server.log.Error("cannot hear the other controllers", "error", cause)
	}
	if o.deaf = cause != nil; !o.deaf {
		o.server.bells.ringAll()
	}
}
