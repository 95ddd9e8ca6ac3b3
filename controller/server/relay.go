package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/operator"
)

const (
	// A session ends when its command has not polled for this long.
	sessionSilence = api.LongPoll + 20*time.Second
	// After a restart, a session has this long to come back before its hosts are told that it is over.
	reopenWithin = 20 * time.Second
	// A host has vanished when its run has missed this many heartbeats.
	guestSilence = 6 * api.Heartbeat
	// maxQueued bounds what one host has sent and its session has not yet taken.
	maxQueued = api.MaxLane + 1
)

// relay passes Link exchanges between agents and the command that leads their
// live run. That traffic is unmasked, so it is held in memory only.
type relay struct {
	mu       sync.Mutex
	sessions map[string]*session
	guests   map[string][]*guest // by host, in the order of invitation
}

type session struct {
	id, owner string
	deadline  time.Time
	taken     int64 // how many items came before queue
	queue     []operator.Relayed
	guests    map[string]*guest
}

// guest is one host of a session, from its invitation until its departure.
type guest struct {
	session           *session
	host              string
	sequence          uint64
	waitFor           time.Duration
	deadline          time.Time
	joined, suspended bool
	queued            int
	lanes             map[int]*lane
}

type lane struct {
	number int64
	reply  []byte // nil while the request waits
}

// bell cannot be a host's name.
func (s *session) bell() string { return "/" + s.id }

func (r *relay) find(host string, sequence uint64) *guest {
	for _, g := range r.guests[host] {
		if g.sequence == sequence {
			return g
		}
	}
	return nil
}

func (r *relay) remove(g *guest) {
	delete(g.session.guests, g.host)
	if r.guests[g.host] = slices.DeleteFunc(r.guests[g.host], func(other *guest) bool { return other == g }); len(r.guests[g.host]) == 0 {
		delete(r.guests, g.host)
	}
}

// invitations returns the live releases that a host is to join or continue.
func (r *relay) invitations(host string) (sequences []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range r.guests[host] {
		sequences = append(sequences, g.sequence)
	}
	return sequences
}

func (r *relay) guestList() guestList {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := guestList{}
	for host, guests := range r.guests {
		for _, g := range guests {
			list[host] = append(list[host], g.sequence)
		}
	}
	return list
}

// yield drops the guests that another controller has taken over.
func (r *relay) yield(taken []operator.Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range taken {
		if g := r.find(other.Host, other.Release); g != nil {
			r.remove(g)
		}
	}
}

// touch notes a guest's sign of life.
func (r *relay) touch(host string, sequence uint64, suspended bool, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.find(host, sequence)
	if g == nil {
		return errNotHere
	}
	// A suspended run may go on talking for a moment, before its machine goes down.
	if suspended {
		g.deadline, g.suspended = now.Add(max(g.waitFor, guestSilence)), true
	} else if next := now.Add(guestSilence); !g.suspended || next.After(g.deadline) {
		g.deadline, g.suspended = next, false
	}
	g.joined = true
	return nil
}

// depart removes a guest and tells its session. The caller holds the lock.
func (s *Server) depart(g *guest, how operator.Departure, reason string) {
	s.relay.remove(g)
	g.session.queue = append(g.session.queue, operator.Relayed{Host: g.host, Departure: how, Reason: reason})
	s.bells.ring(g.session.bell(), g.host)
}

// dismiss takes a host out of the session of one release, or with 0 out of all.
// A host that has joined cannot be Absent, and stays.
func (s *Server) dismiss(host string, sequence uint64, how operator.Departure, reason string) {
	d := dismissal{host, sequence, how, reason}
	if s.dismissHere(d); len(s.others.invitations(host)) > 0 {
		s.others.tell(func(n *news) { n.Dismissed = append(n.Dismissed, d) })
	}
}

type dismissal struct {
	Host     string             `cbor:"1,keyasint"`
	Sequence uint64             `cbor:"2,keyasint,omitempty"`
	How      operator.Departure `cbor:"3,keyasint"`
	Reason   string             `cbor:"4,keyasint"`
}

func (s *Server) dismissHere(d dismissal) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, g := range slices.Clone(s.relay.guests[d.Host]) {
		if (d.Sequence == 0 || g.sequence == d.Sequence) && (d.How != operator.Absent || !g.joined) {
			s.depart(g, d.How, d.Reason)
		}
	}
}

func (s *Server) endSessionsOf(owners ...string) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, session := range s.relay.sessions {
		if slices.Contains(owners, session.owner) {
			s.end(session)
		}
	}
}

// sweep ends the sessions and dismisses the guests whose time is up.
func (s *Server) sweep(now time.Time) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, session := range s.relay.sessions {
		// The deadline is of the connection, so a change of the clock does not move it.
		if time.Now().After(session.deadline) {
			s.end(session)
		}
		for _, g := range session.guests {
			switch {
			case !now.After(g.deadline):
			case g.suspended:
				s.depart(g, operator.Vanished, fmt.Sprintf("it did not come back within %s", max(g.waitFor, guestSilence)))
			case g.joined:
				s.depart(g, operator.Vanished, fmt.Sprintf("its agent has been silent for %s", guestSilence))
			default:
				s.depart(g, operator.Absent, fmt.Sprintf("its agent did not call within %s", g.waitFor))
			}
		}
	}
}

func (s *Server) end(session *session) {
	for _, g := range session.guests {
		s.relay.remove(g)
		s.bells.ring(g.host)
	}
	delete(s.relay.sessions, session.id)
	s.bells.ring(session.bell())
}

// relayExchange queues a request once, however often it is sent, and waits for its reply.
func (s *Server) relayExchange(ctx context.Context, host string, x *api.Exchange) (reply []byte, err error) {
	if err := s.relay.touch(host, x.Sequence, false, s.now()); err != nil {
		return nil, err
	}
	look := func() (reply []byte, err error) {
		s.relay.mu.Lock()
		defer s.relay.mu.Unlock()
		g := s.relay.find(host, x.Sequence)
		if g == nil {
			return nil, errNotHere
		}
		switch l := g.lanes[x.Lane]; {
		case l != nil && l.number == x.Number:
			return l.reply, nil
		case l != nil && l.number > x.Number:
			return nil, errOvertaken()
		case g.queued >= maxQueued:
			return nil, api.Errorf(api.Busy, "the session has not yet taken this host's earlier requests")
		}
		g.lanes[x.Lane] = &lane{number: x.Number}
		g.queued++
		g.session.queue = append(g.session.queue, operator.Relayed{Host: g.host, Lane: x.Lane, Number: x.Number, Body: x.Body})
		s.bells.ring(g.session.bell())
		return nil, nil
	}
	err = s.longPoll(ctx, host, func() (done bool, err error) {
		reply, err = look()
		return reply != nil, err
	})
	return reply, err
}

// Expel takes a host out of its sessions, for a temporary agent that has ended.
func (s *Server) Expel(host string, how operator.Departure, reason string) {
	s.dismiss(host, 0, how, reason)
}
