package server

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"krikri/controller/fleet/store"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// inSession runs fn under the lock, on an errand's session if its owner opened that here.
func (s *Server) inSession(e *errand, fn func(*session)) error {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	session := s.relay.sessions[e.Session]
	if session == nil || session.owner != e.Owner {
		return errNotHere
	}
	session.deadline = time.Now().Add(sessionSilence)
	fn(session)
	return nil
}

func (s *Server) openSession(c *call) error {
	var request operator.SessionRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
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
	for _, g := range request.Guests {
		if err := s.readmit(c, opened.id, g); err != nil {
			return err
		}
	}
	return c.sendJSON(operator.Session{ID: opened.id})
}

// readmit brings a host of a lost session into a new one. If its run has ended
// meanwhile, it departs at once.
func (s *Server) readmit(c *call, id string, g operator.Guest) error {
	var r store.Release
	if err := s.store.Read(func(tx *store.Tx) error { r, _ = tx.Release(g.Release); return nil }); err != nil {
		return err
	}
	if r.Mode != release.Live || r.PublishedBy != c.operator {
		return api.Errorf(api.Forbidden, "cannot take over release %d: it is no live run of this operator's", g.Release)
	}
	if err := s.invite(c, id, r, []string{g.Host}, nil); err != nil {
		return err
	}
	s.others.tell(func(n *news) { n.Taken = append(n.Taken, g) })
	// Looking comes after inviting, so that a report between the two is not missed.
	var run store.HostRun
	if err := s.store.Read(func(tx *store.Tx) error { run = tx.RunOf(g.Host, g.Release); return nil }); err != nil {
		return err
	}
	if run.State != "" {
		s.runEnded(g.Host, g.Release, run.State, run.Reason)
	}
	return nil
}

// runEnded takes a host out of a release's session, unless it is only rebooting.
func (s *Server) runEnded(host string, sequence uint64, state report.State, reason string) {
	if state != report.Suspended && sequence != 0 {
		s.dismiss(host, sequence, operator.Ended, diag.Join("its run ended as "+string(state), reason))
	}
}

func (s *Server) closeSession(c *call) error {
	_, err := s.ownersErrand(c, errand{Session: c.PathValue("session"), Close: true})
	return err
}

// invitation names the hosts of a live release. Those with an excuse depart at once.
type invitation struct {
	Sequence uint64            `cbor:"1,keyasint"`
	WaitFor  time.Duration     `cbor:"2,keyasint"`
	Hosts    []string          `cbor:"3,keyasint"`
	Excuses  map[string]string `cbor:"4,keyasint,omitempty"`
}

func (s *Server) invite(c *call, id string, r store.Release, hosts []string, excuses map[string]string) error {
	_, err := s.ownersErrand(c, errand{Session: id, Invite: &invitation{r.Sequence, r.Rollout.Terms.WaitFor, hosts, excuses}})
	return err
}

// admitGuests is called with the lock held, as is passReplies.
func (s *Server) admitGuests(session *session, in *invitation) {
	for _, host := range in.Hosts {
		for _, former := range []*guest{session.guests[host], s.relay.find(host, in.Sequence)} {
			if former != nil {
				s.relay.remove(former)
			}
		}
		g := &guest{session: session, host: host, sequence: in.Sequence, waitFor: in.WaitFor, deadline: s.now().Add(in.WaitFor), lanes: map[int]*lane{}}
		session.guests[host], s.relay.guests[host] = g, append(s.relay.guests[host], g)
		if in.Excuses[host] != "" {
			s.depart(g, operator.Absent, in.Excuses[host])
		}
	}
	if s.bells.ring(in.Hosts...); s.others.network != nil {
		s.others.network.Greet()
	}
}

func (s *Server) pollSession(c *call) error {
	var asked operator.Relay
	if err := c.readDocument(&asked); err != nil {
		return err
	}
	body, err := s.ownersErrand(c, errand{Session: c.PathValue("session"), Poll: &asked})
	if body == nil {
		return err
	}
	return c.send("application/cbor", body)
}

// takeRequests waits for what a session's hosts have sent after the poll's cursor.
func (s *Server) takeRequests(ctx context.Context, e *errand) ([]byte, error) {
	var answer operator.Relay
	bell := "/" + e.Session
	err := s.longPoll(ctx, bell, func() (bool, error) {
		err := s.inSession(e, func(session *session) {
			done := min(max(e.Poll.Cursor-session.taken, 0), int64(len(session.queue)))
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
			s.bells.ring(bell) // which forgets the bell
		}
		return len(answer.Items) > 0, err
	})
	if err != nil || len(answer.Items) == 0 {
		return nil, err
	}
	return wire.Encode(&answer)
}

func (s *Server) replySession(c *call) error {
	var replies operator.Relay
	if err := c.readDocument(&replies); err != nil {
		return err
	}
	_, err := s.ownersErrand(c, errand{Session: c.PathValue("session"), Replies: &replies})
	return err
}

func (s *Server) passReplies(session *session, replies []operator.Relayed) {
	for _, reply := range replies {
		if g := session.guests[reply.Host]; g != nil {
			if l := g.lanes[reply.Lane]; l != nil && l.number == reply.Number && l.reply == nil {
				l.reply = append([]byte{}, reply.Body...)
				s.bells.ring(g.host)
			}
		}
	}
}
