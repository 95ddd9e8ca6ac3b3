package server

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
)

const (
	// A session ends when its command has not polled for this long.
	sessionSilence = api.LongPoll + 20*time.Second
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

// touch notes a sign of life, and reports whether it came from a guest.
func (r *relay) touch(host string, sequence uint64, suspended bool, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.find(host, sequence)
	if g == nil {
		return false
	}
	// A suspended run may go on talking for a moment, before its machine goes down.
	if suspended {
		g.deadline, g.suspended = now.Add(max(g.waitFor, guestSilence)), true
	} else if next := now.Add(guestSilence); !g.suspended || next.After(g.deadline) {
		g.deadline, g.suspended = next, false
	}
	g.joined = true
	return true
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
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, g := range slices.Clone(s.relay.guests[host]) {
		if (sequence == 0 || g.sequence == sequence) && (how != operator.Absent || !g.joined) {
			s.depart(g, how, reason)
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

// inSession runs fn under the lock, on a session that the caller opened.
func (s *Server) inSession(c *call, id string, fn func(*session)) error {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	session := s.relay.sessions[id]
	if session == nil || session.owner != c.operator {
		return api.Errorf(api.Ended, "the controller no longer has this session: it was restarted, or the connection was lost for too long")
	}
	session.deadline = time.Now().Add(sessionSilence)
	fn(session)
	return nil
}

func (s *Server) openSession(c *call) error {
	if !s.serving.Load() {
		return api.Errorf(api.Conflict, "cannot reach enrolled hosts: krikri-controller serve is not running; start it")
	}
	opened := &session{id: rand.Text(), owner: c.operator, deadline: time.Now().Add(sessionSilence), guests: map[string]*guest{}}
	s.relay.mu.Lock()
	if s.relay.sessions == nil {
		s.relay.sessions, s.relay.guests = map[string]*session{}, map[string][]*guest{}
	}
	s.relay.sessions[opened.id] = opened
	s.relay.mu.Unlock()
	return c.sendJSON(operator.Session{ID: opened.id})
}

func (s *Server) closeSession(c *call) error { return s.inSession(c, c.PathValue("session"), s.end) }

// invite adds the hosts of a live release to its session. Those with an excuse
// depart at once.
func (s *Server) invite(c *call, id string, r store.Release, hosts []string, excuses map[string]string) error {
	return s.inSession(c, id, func(session *session) {
		for _, host := range hosts {
			if former := session.guests[host]; former != nil {
				s.relay.remove(former)
			}
			waitFor := r.Rollout.Terms.WaitFor
			g := &guest{session: session, host: host, sequence: r.Sequence, waitFor: waitFor, deadline: s.now().Add(waitFor), lanes: map[int]*lane{}}
			session.guests[host], s.relay.guests[host] = g, append(s.relay.guests[host], g)
			if excuses[host] != "" {
				s.depart(g, operator.Absent, excuses[host])
			}
		}
		s.bells.ring(hosts...)
	})
}

func (s *Server) pollSession(c *call) error {
	var asked operator.Relay
	if err := c.readDocument(&asked); err != nil {
		return err
	}
	id := c.PathValue("session")
	return s.longPoll(c, "/"+id, func() (bool, error) {
		var answer operator.Relay
		err := s.inSession(c, id, func(session *session) {
			done := min(max(asked.Cursor-session.taken, 0), int64(len(session.queue)))
			for _, item := range session.queue[:done] {
				if g := session.guests[item.Host]; g != nil && item.Departure == 0 {
					g.queued--
				}
			}
			session.queue, session.taken = slices.Delete(session.queue, 0, int(done)), session.taken+done
			for size := 0; len(answer.Items) < len(session.queue) && size < api.MaxExchange; {
				item := session.queue[len(answer.Items)]
				answer.Items, size = append(answer.Items, item), size+len(item.Body)
			}
			answer.Cursor = session.taken + int64(len(answer.Items))
		})
		if err != nil {
			s.bells.ring("/" + id) // which forgets the bell
		}
		if err != nil || len(answer.Items) == 0 {
			return false, err
		}
		return true, c.sendDocument(&answer)
	})
}

func (s *Server) replySession(c *call) error {
	var replies operator.Relay
	if err := c.readDocument(&replies); err != nil {
		return err
	}
	return s.inSession(c, c.PathValue("session"), func(session *session) {
		for _, reply := range replies.Items {
			if g := session.guests[reply.Host]; g != nil {
				if l := g.lanes[reply.Lane]; l != nil && l.number == reply.Number && l.reply == nil {
					l.reply = append([]byte{}, reply.Body...)
					s.bells.ring(g.host)
				}
			}
		}
	})
}

// relayExchange queues a request once, however often it is sent, and waits for its reply.
func (s *Server) relayExchange(c *call, x *api.Exchange) error {
	look := func() (reply []byte, err error) {
		s.relay.mu.Lock()
		defer s.relay.mu.Unlock()
		g := s.relay.find(c.host.Name, x.Sequence)
		if g == nil {
			return nil, api.Errorf(api.Ended, "the session of release %d is over for host %q", x.Sequence, c.host.Name)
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
	return s.longPoll(c, c.host.Name, func() (bool, error) {
		reply, err := look()
		if reply == nil {
			return false, err
		}
		return true, c.send(octets, reply)
	})
}

// Expel takes a host out of its sessions, for a temporary agent that has ended.
func (s *Server) Expel(host string, how operator.Departure, reason string) {
	s.dismiss(host, 0, how, reason)
}
