// Package sessions passes requests and replies between the hosts of a live run and the
// play or exec command that leads it.
//
// The command's operator owns a session, and only the owner can use it. A host takes
// part from its invitation until its departure, in one of three states:
//
//	invited    it has yet to call; after the release's WaitFor it departs as Absent
//	joined     it has called; after a minute's silence it departs as Vanished
//	suspended  it is rebooting, and may be silent for WaitFor
//
// A request reaches the owner once, however often its host sends it. The traffic is
// unmasked, so it is never stored: a session lives in the memory of the controller that
// opened it, and the other members of the cluster forward requests there. If that
// controller is lost, the owner opens a new session that takes the participants over.
package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/cluster"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// reopenWithin is how long after a restart a session may take to come back, before its
// hosts are told that it is over.
const reopenWithin = 20 * time.Second

// Sessions is the live sessions of the whole fleet, as one controller reaches them.
type Sessions struct {
	core  *core.Core
	relay *relay
}

// New returns Sessions with none open on this controller.
func New(c *core.Core) *Sessions { return &Sessions{core: c, relay: newRelay(c)} }

// Open starts a session on this controller.
func (s *Sessions) Open(ctx context.Context, owner access.Operator, request operator.SessionRequest) (operator.Session, error) {
	if !s.core.Serving.Load() {
		return operator.Session{}, api.Errorf(api.Conflict, "cannot reach enrolled hosts: krikri-controller serve is not running; start it")
	}
	id := s.relay.open(owner.Name)
	for _, p := range request.Participants {
		if err := s.takeOver(ctx, owner, id, p); err != nil {
			return operator.Session{}, err
		}
	}
	return operator.Session{ID: id}, nil
}

// takeOver brings a participant of a lost session into a new one. If its run has ended
// meanwhile, it departs at once.
func (s *Sessions) takeOver(ctx context.Context, owner access.Operator, id string, p operator.Participant) error {
	r, err := core.Query(s.core, func(tx *store.Tx) (store.Release, error) {
		r, _ := tx.Releases().Get(p.Release)
		return r, nil
	})
	if err != nil {
		return err
	}
	if r.Mode != release.Live || r.PublishedBy != owner.Name {
		return api.Errorf(api.Forbidden, "cannot take over release %d: it is no live run of this operator's", p.Release)
	}
	invitation := Invitation{Sequence: r.Sequence, WaitFor: r.Rollout.Terms.WaitFor, Hosts: []string{p.Host}}
	if err := s.Invite(ctx, owner, id, invitation); err != nil {
		return err
	}
	s.core.Cluster.Notify(func(n *cluster.Notice) { n.Taken = append(n.Taken, p) })
	// The run is read after the invitation, so that a report between the two is not missed.
	run, err := core.Query(s.core, func(tx *store.Tx) (store.HostRun, error) {
		return tx.Runs().Latest(p.Host, p.Release), nil
	})
	if err != nil {
		return err
	}
	if run.State != "" {
		s.RunEnded(p.Host, p.Release, run.State, run.Reason)
	}
	return nil
}

// Invitation names the hosts of a live release.
type Invitation struct {
	Sequence uint64        `cbor:"1,keyasint"`
	WaitFor  time.Duration `cbor:"2,keyasint"`
	Hosts    []string      `cbor:"3,keyasint"`
	// Unavailable gives the reason for each host that cannot come. Such a host departs at once.
	Unavailable map[string]string `cbor:"4,keyasint,omitempty"`
}

// Invite makes hosts participants of a session.
func (s *Sessions) Invite(ctx context.Context, owner access.Operator, id string, invitation Invitation) error {
	return s.fromOwner(ctx, &request{Owner: owner.Name, Session: id, Invite: &invitation})
}

// Poll waits for what a session's hosts have sent after the cursor. It returns nil if
// nothing has come within api.LongPoll.
func (s *Sessions) Poll(ctx context.Context, owner access.Operator, id string, cursor int64) (*operator.Relay, error) {
	requests, err := s.relay.takeRequests(ctx, owner.Name, id, cursor)
	if !errors.Is(err, errNotHere) {
		return requests, err
	}
	body, err := s.forward(ctx, &request{Owner: owner.Name, Session: id, Poll: &operator.Relay{Cursor: cursor}})
	if body == nil {
		return nil, explainLoss(err)
	}
	requests = &operator.Relay{}
	return requests, wire.Decode(body, requests)
}

// Reply answers requests that Poll has given. Sending a reply twice is harmless.
func (s *Sessions) Reply(ctx context.Context, owner access.Operator, id string, replies *operator.Relay) error {
	return s.fromOwner(ctx, &request{Owner: owner.Name, Session: id, Replies: replies})
}

// Close ends a session.
func (s *Sessions) Close(ctx context.Context, owner access.Operator, id string) error {
	return s.fromOwner(ctx, &request{Owner: owner.Name, Session: id, Close: true})
}

// fromOwner carries out an owner's request that has no answer, wherever the session is.
func (s *Sessions) fromOwner(ctx context.Context, r *request) error {
	_, err := s.relay.handle(ctx, r)
	if errors.Is(err, errNotHere) {
		_, err = s.forward(ctx, r)
	}
	return explainLoss(err)
}

// explainLoss turns errNotHere, once no controller has the session, into a refusal for its owner.
func explainLoss(err error) error {
	if errors.Is(err, errNotHere) {
		return api.Errorf(api.Ended, "the controller no longer has this session: it was restarted, or the connection was lost for too long")
	}
	return err
}

// NotLiveError means that a host's request is about a standing release to which it has been admitted.
type NotLiveError struct {
	Release store.Release
}

func (e *NotLiveError) Error() string {
	return fmt.Sprintf("release %d is not a live one", e.Release.Sequence)
}

// Exchange passes a host's request to its session, and waits for the reply. It returns nil
// if there is none within api.LongPoll, and a *NotLiveError for a standing release.
func (s *Sessions) Exchange(ctx context.Context, host string, x *api.Exchange) (reply []byte, err error) {
	return s.fromHost(ctx, x.Sequence, &request{Host: host, Exchange: x})
}

// Alive notes a host's heartbeat. Its errors are those of Exchange.
func (s *Sessions) Alive(ctx context.Context, host string, beat *api.Alive) error {
	_, err := s.fromHost(ctx, beat.Sequence, &request{Host: host, Alive: beat})
	return err
}

// fromHost carries out a host's request, wherever its session is.
func (s *Sessions) fromHost(ctx context.Context, sequence uint64, r *request) ([]byte, error) {
	body, err := s.relay.handle(ctx, r)
	if !errors.Is(err, errNotHere) {
		return body, err
	}
	stored, err := core.Query(s.core, func(tx *store.Tx) (store.Release, error) {
		_, err := access.Admitted(tx, r.Host, sequence)
		stored, _ := tx.Releases().Get(sequence)
		return stored, err
	})
	if err != nil {
		return nil, err
	}
	if stored.Mode != release.Live {
		return nil, &NotLiveError{Release: stored}
	}
	body, err = s.forward(ctx, r)
	if !errors.Is(err, errNotHere) {
		return body, err
	}
	if s.mayBeReopened(stored) {
		return nil, api.Errorf(api.Busy, "a controller has been restarted, and the session of release %d is not yet back", sequence)
	}
	return nil, api.Errorf(api.Ended, "the session of release %d is over for host %q", sequence, r.Host)
}

// mayBeReopened reports whether the session of a release, which no controller has, may yet come back.
func (s *Sessions) mayBeReopened(r store.Release) bool {
	started := s.core.Started
	justRestarted := r.Published.Before(started) && s.core.Now().Sub(started) < reopenWithin
	return justRestarted || s.core.Cluster.Unsettled(ownerSilence)
}

// InvitationsOf returns, in order, the live releases that a host is to join or continue.
func (s *Sessions) InvitationsOf(host string) []uint64 {
	sequences := append(s.relay.invitationsOf(host), s.core.Cluster.InvitationsOf(host)...)
	slices.Sort(sequences)
	return slices.Compact(sequences)
}

// Dismiss takes a host out of all of its sessions. A host that has joined one cannot be
// Absent, and stays in it.
func (s *Sessions) Dismiss(host string, how operator.Departure, reason string) {
	s.dismiss(cluster.Dismissal{Host: host, How: how, Reason: reason})
}

// RunEnded takes a host out of the session of a release, unless the host is only rebooting.
func (s *Sessions) RunEnded(host string, sequence uint64, state report.State, reason string) {
	if state == report.Suspended || sequence == 0 {
		return
	}
	reason = diag.Join("its run ended as "+string(state), reason)
	s.dismiss(cluster.Dismissal{Host: host, Sequence: sequence, How: operator.Ended, Reason: reason})
}

func (s *Sessions) dismiss(d cluster.Dismissal) {
	s.relay.dismiss(d)
	if len(s.core.Cluster.InvitationsOf(d.Host)) > 0 {
		s.core.Cluster.Notify(func(n *cluster.Notice) { n.Dismissed = append(n.Dismissed, d) })
	}
}

// EndAllOf ends the sessions of an operator who has been revoked.
func (s *Sessions) EndAllOf(owner string) {
	s.relay.endAllOf(owner)
	s.core.Cluster.Notify(func(n *cluster.Notice) { n.Revoked = append(n.Revoked, owner) })
}

// Expire ends this controller's sessions, and dismisses their participants, whose time is up.
func (s *Sessions) Expire() { s.relay.expire() }

// ForCluster returns this controller's sessions as the other members reach them.
func (s *Sessions) ForCluster() cluster.Sessions { return s.relay }
