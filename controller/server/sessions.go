package server

import (
	"crypto/rand"
	"slices"
	"time"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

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

func (s *Server) closeSession(c *call) error { return s.inSession(c, c.PathValue("session"), s.end) }

// invite adds the hosts of a live release to its session. Those with an excuse
// depart at once.
func (s *Server) invite(c *call, id string, r store.Release, hosts []string, excuses map[string]string) error {
	return s.inSession(c, id, func(session *session) {
		for _, host := range hosts {
			for _, former := range []*guest{session.guests[host], s.relay.find(host, r.Sequence)} {
				if former != nil {
					s.relay.remove(former)
				}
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
