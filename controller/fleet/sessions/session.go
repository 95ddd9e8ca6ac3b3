package sessions

import (
	"fmt"
	"slices"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/operator"
)

const (
	// ownerSilence is how long a session lasts if its command does not poll.
	ownerSilence = api.LongPoll + 20*time.Second
	// reconnectWithin is how long a command whose poll has broken off keeps a host that another session waits for.
	reconnectWithin = 3 * time.Second
	// participantSilence is how long a host that has joined may miss its heartbeats.
	participantSilence = 6 * api.Heartbeat
	// maxQueued bounds the requests that one host has sent and the owner has not yet taken.
	maxQueued = 256
)

// session is one play or exec. The relay's lock guards it.
type session struct {
	id, owner string
	deadline  time.Time
	// polls counts the owner's polls that wait. brokenAt is when the latest broke off, or zero if it has not.
	polls    int
	brokenAt time.Time
	// queue holds the requests and departures that the owner has not acknowledged, and
	// acknowledged counts those that came before them.
	queue        []operator.Relayed
	acknowledged int64
	participants map[string]*participant
}

// pollKey returns the key under which a session's owner waits. It cannot be a host's name.
func pollKey(id string) string { return "/" + id }

// isAbandoned reports whether the owner's command seems to have died. It may only have lost its network.
func (s *session) isAbandoned(now time.Time) bool {
	return s.polls == 0 && !s.brokenAt.IsZero() && now.Sub(s.brokenAt) > reconnectWithin
}

// requestsAfter drops the items up to the cursor, which the owner has had, and returns
// as many of the rest as fit one answer.
func (s *session) requestsAfter(cursor int64) operator.Relay {
	had := min(max(cursor-s.acknowledged, 0), int64(len(s.queue)))
	for _, item := range s.queue[:had] {
		if p := s.participants[item.Host]; p != nil && item.Departure == 0 {
			p.queued--
		}
	}
	s.queue = slices.Delete(s.queue, 0, int(had))
	s.acknowledged += had

	var answer operator.Relay
	size := 0
	for _, item := range s.queue {
		if size >= api.MaxExchange {
			break
		}
		answer.Items = append(answer.Items, item)
		size += len(item.Body)
	}
	answer.Cursor = s.acknowledged + int64(len(answer.Items))
	return answer
}

// participant is one host of a session, from its invitation until its departure.
type participant struct {
	session           *session
	host              string
	sequence          uint64
	waitFor           time.Duration
	deadline          time.Time
	joined, suspended bool
	// queued counts the host's requests in the session's queue.
	queued int
	// lastNumber is the number of the host's latest request, and reply is nil while that waits.
	lastNumber int64
	reply      []byte
}

// extendDeadline notes that the host has called. With suspended, it is about to reboot.
func (p *participant) extendDeadline(now time.Time, suspended bool) {
	p.joined = true
	if suspended {
		p.suspended = true
		p.deadline = now.Add(p.rebootTime())
		return
	}
	// A suspended run may go on calling for a moment before its machine goes down,
	// which must not shorten its time to come back.
	next := now.Add(participantSilence)
	if !p.suspended || next.After(p.deadline) {
		p.suspended = false
		p.deadline = next
	}
}

func (p *participant) rebootTime() time.Duration { return max(p.waitFor, participantSilence) }

// overdue says how the host departs once its deadline has passed.
func (p *participant) overdue() (how operator.Departure, reason string) {
	switch {
	case p.suspended:
		return operator.Vanished, fmt.Sprintf("it did not come back within %s", p.rebootTime())
	case p.joined:
		return operator.Vanished, fmt.Sprintf("its agent has been silent for %s", participantSilence)
	}
	return operator.Absent, fmt.Sprintf("its agent did not call within %s", p.waitFor)
}
