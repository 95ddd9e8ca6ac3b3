package sessions

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"krikri/controller/fleet/cluster"
	"krikri/controller/fleet/core"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// relay is the sessions that this controller holds. It never touches the store.
type relay struct {
	core *core.Core

	mu       sync.Mutex
	sessions map[string]*session
	byHost   map[string][]*participant // in the order of invitation
}

func newRelay(c *core.Core) *relay {
	return &relay{core: c, sessions: map[string]*session{}, byHost: map[string][]*participant{}}
}

// open starts a session, and returns its ID.
func (r *relay) open(owner string) string {
	s := &session{id: rand.Text(), owner: owner, deadline: time.Now().Add(ownerSilence), participants: map[string]*participant{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions[s.id] = s
	return s.id
}

// inSession runs fn under the lock, if owner has opened that session here. It counts as
// a sign of life of the owner.
func (r *relay) inSession(owner, id string, fn func(*session)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.sessions[id]
	if s == nil || s.owner != owner {
		return errNotHere
	}
	s.deadline = time.Now().Add(ownerSilence)
	fn(s)
	return nil
}

// takeRequests waits for what a session's hosts have sent after the cursor. It returns nil for nothing.
func (r *relay) takeRequests(ctx context.Context, owner, id string, cursor int64) (*operator.Relay, error) {
	var polled *session
	err := r.inSession(owner, id, func(s *session) {
		polled = s
		s.polls++
	})
	if err != nil {
		return nil, err
	}
	defer r.endPoll(ctx, polled)
	var requests operator.Relay
	err = r.core.Polls.Poll(ctx, pollKey(id), func() (bool, error) {
		err := r.inSession(owner, id, func(s *session) { requests = s.requestsAfter(cursor) })
		if err != nil {
			// Waking a key forgets it, so that unknown sessions take no room.
			r.core.Polls.Wake(pollKey(id))
		}
		return len(requests.Items) > 0, err
	})
	if err != nil || len(requests.Items) == 0 {
		return nil, err
	}
	return &requests, nil
}

// endPoll notes how a poll has ended. Its context ends if its connection does.
func (r *relay) endPoll(ctx context.Context, s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.polls--
	s.brokenAt = time.Time{}
	if ctx.Err() != nil {
		s.brokenAt = r.core.Now()
	}
}

// exchange queues a host's request, and waits for its reply.
func (r *relay) exchange(ctx context.Context, host string, x *api.Exchange) (reply []byte, err error) {
	if err := r.heardFrom(host, x.Sequence, false); err != nil {
		return nil, err
	}
	err = r.core.Polls.Poll(ctx, host, func() (done bool, err error) {
		reply, err = r.queueOnce(host, x)
		return reply != nil, err
	})
	return reply, err
}

// queueOnce queues a request unless that has been done, and returns its reply if there is one yet.
func (r *relay) queueOnce(host string, x *api.Exchange) (reply []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.find(host, x.Sequence)
	switch {
	case p == nil:
		return nil, errNotHere
	case p.lastNumber == x.Number:
		return p.reply, nil
	case p.lastNumber > x.Number:
		return nil, api.Overtaken()
	case p.queued >= maxQueued:
		return nil, api.Errorf(api.Busy, "the session has not yet taken this host's earlier requests")
	}
	p.lastNumber = x.Number
	p.reply = nil
	p.queued++
	p.session.queue = append(p.session.queue, operator.Relayed{Host: host, Number: x.Number, Body: x.Body})
	r.core.Polls.Wake(pollKey(p.session.id))
	return nil, nil
}

// heardFrom notes a participant's sign of life.
func (r *relay) heardFrom(host string, sequence uint64, suspended bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.find(host, sequence)
	if p == nil {
		return errNotHere
	}
	p.extendDeadline(r.core.Now(), suspended)
	return nil
}

func (r *relay) invitationsOf(host string) (sequences []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.byHost[host] {
		sequences = append(sequences, p.sequence)
	}
	return sequences
}

func (r *relay) dismiss(d cluster.Dismissal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range slices.Clone(r.byHost[d.Host]) {
		if d.Sequence != 0 && d.Sequence != p.sequence {
			continue
		}
		if d.How == operator.Absent && p.joined {
			continue
		}
		r.depart(p, d.How, d.Reason)
	}
}

// drop forgets the participants that another controller has taken over.
func (r *relay) drop(taken []operator.Participant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range taken {
		if p := r.find(other.Host, other.Release); p != nil {
			r.remove(p)
		}
	}
}

func (r *relay) endAllOf(owner string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sessions {
		if s.owner == owner {
			r.end(s)
		}
	}
}

func (r *relay) expire() {
	now := r.core.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sessions {
		// The owner's deadline is that of a connection, so a change of the clock does not move it.
		if time.Now().After(s.deadline) || (s.isAbandoned(now) && r.isInTheWay(s)) {
			r.end(s)
		}
		for _, p := range s.participants {
			if now.After(p.deadline) {
				how, reason := p.overdue()
				r.depart(p, how, reason)
			}
		}
	}
}

// The methods from here on are called with the lock held.

func (r *relay) find(host string, sequence uint64) *participant {
	for _, p := range r.byHost[host] {
		if p.sequence == sequence {
			return p
		}
	}
	return nil
}

// isInTheWay reports whether another session has invited a host of this one.
func (r *relay) isInTheWay(s *session) bool {
	for host := range s.participants {
		if len(r.byHost[host]) > 1 {
			return true
		}
	}
	return false
}

// invite replaces a host's earlier part in this session, or in another session of the same release.
func (r *relay) invite(s *session, in *Invitation) {
	for _, host := range in.Hosts {
		if former := s.participants[host]; former != nil {
			r.remove(former)
		}
		if former := r.find(host, in.Sequence); former != nil {
			r.remove(former)
		}
		p := &participant{session: s, host: host, sequence: in.Sequence, waitFor: in.WaitFor, deadline: r.core.Now().Add(in.WaitFor)}
		s.participants[host] = p
		r.byHost[host] = append(r.byHost[host], p)
		if reason := in.Unavailable[host]; reason != "" {
			r.depart(p, operator.Absent, reason)
		}
	}
	r.core.Polls.Wake(in.Hosts...)
	r.core.Cluster.Greet()
}

func (r *relay) passReplies(s *session, replies []operator.Relayed) {
	for _, reply := range replies {
		p := s.participants[reply.Host]
		if p != nil && p.lastNumber == reply.Number && p.reply == nil {
			p.reply = append([]byte{}, reply.Body...)
			r.core.Polls.Wake(p.host)
		}
	}
}

func (r *relay) remove(p *participant) {
	delete(p.session.participants, p.host)
	r.byHost[p.host] = slices.DeleteFunc(r.byHost[p.host], func(other *participant) bool { return other == p })
	if len(r.byHost[p.host]) == 0 {
		delete(r.byHost, p.host)
	}
}

// depart removes a participant, and tells the session's owner why.
func (r *relay) depart(p *participant, how operator.Departure, reason string) {
	r.remove(p)
	p.session.queue = append(p.session.queue, operator.Relayed{Host: p.host, Departure: how, Reason: reason})
	r.core.Polls.Wake(pollKey(p.session.id), p.host)
}

func (r *relay) end(s *session) {
	for _, p := range s.participants {
		r.remove(p)
		r.core.Polls.Wake(p.host)
	}
	delete(r.sessions, s.id)
	r.core.Polls.Wake(pollKey(s.id))
}
