package sessions

import (
	"context"
	"errors"
	"time"

	"krikri/controller/fleet/cluster"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/wire"
)

// request is a request about a session, in the form in which a controller that does not
// have the session forwards it. The first controller has identified Host or Owner.
type request struct {
	// A host sends Exchange or Alive.
	Host     string        `cbor:"1,keyasint,omitempty"`
	Exchange *api.Exchange `cbor:"2,keyasint,omitzero"`
	Alive    *api.Alive    `cbor:"3,keyasint,omitzero"`
	// A session's owner sends one of the rest.
	Owner   string          `cbor:"4,keyasint,omitempty"`
	Session string          `cbor:"5,keyasint,omitempty"`
	Invite  *Invitation     `cbor:"6,keyasint,omitzero"`
	Poll    *operator.Relay `cbor:"7,keyasint,omitzero"`
	Replies *operator.Relay `cbor:"8,keyasint,omitzero"`
	Close   bool            `cbor:"9,keyasint,omitempty"`
}

func (*request) Format() wire.Format { return wire.Format{Name: "errand", Version: 1} }

// response is the answer of the controller that has the session.
type response struct {
	// Answered tells an empty Body from a long poll that ended with nothing.
	Answered bool       `cbor:"1,keyasint,omitempty"`
	Body     []byte     `cbor:"2,keyasint,omitempty"`
	Refusal  *api.Error `cbor:"3,keyasint,omitempty"`
}

func (*response) Format() wire.Format { return wire.Format{Name: "errand-outcome", Version: 1} }

// errNotHere means that a controller does not have a request's session or participant.
var errNotHere = errors.New("no such session")

// handle carries out a request on this controller. It returns the body of the answer, or nil for none.
func (r *relay) handle(ctx context.Context, req *request) (body []byte, err error) {
	switch {
	case req.Exchange != nil:
		return r.exchange(ctx, req.Host, req.Exchange)
	case req.Alive != nil:
		return nil, r.heardFrom(req.Host, req.Alive.Sequence, req.Alive.Suspended)
	case req.Invite != nil:
		return nil, r.inSession(req.Owner, req.Session, func(s *session) { r.invite(s, req.Invite) })
	case req.Poll != nil:
		requests, err := r.takeRequests(ctx, req.Owner, req.Session, req.Poll.Cursor)
		if requests == nil {
			return nil, err
		}
		return wire.Encode(requests)
	case req.Replies != nil:
		return nil, r.inSession(req.Owner, req.Session, func(s *session) { r.passReplies(s, req.Replies.Items) })
	case req.Close:
		return nil, r.inSession(req.Owner, req.Session, r.end)
	}
	return nil, api.Errorf(api.Conflict, "the controller that has this session does not know the request; upgrade it")
}

// forward has a request handled by whichever other controller has its session.
func (s *Sessions) forward(ctx context.Context, req *request) ([]byte, error) {
	question, err := wire.Encode(req)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(s.core.Polls.Stopping(), cancel)
	defer stopWatching()
	answer, err := s.core.Cluster.Ask(ctx, question, api.LongPoll+5*time.Second)
	if err == nil && answer == nil {
		return nil, errNotHere
	}
	var result response
	if err == nil {
		err = wire.Decode(answer, &result)
	}
	switch {
	case err != nil:
		return nil, api.Errorf(api.Busy, "cannot reach the controller that has the session: %v", err)
	case result.Refusal != nil:
		return nil, result.Refusal
	case result.Answered:
		return append([]byte{}, result.Body...), nil
	}
	return nil, nil
}

// Answer implements cluster.Sessions: it is the other end of forward.
func (r *relay) Answer(ctx context.Context, question []byte) []byte {
	var req request
	if wire.Decode(question, &req) != nil {
		return nil
	}
	body, err := r.handle(ctx, &req)
	if errors.Is(err, errNotHere) {
		return nil
	}
	result := response{Answered: body != nil, Body: body}
	if refusal, refused := errors.AsType[*api.Error](err); refused {
		result.Refusal = refusal
	} else if err != nil {
		result.Refusal = api.Errorf(api.Busy, "the controller that has the session failed: %v", err)
	}
	answer, _ := wire.Encode(&result) // Bytes and text always encode.
	return answer
}

// Invitations implements cluster.Sessions.
func (r *relay) Invitations() cluster.Invitations {
	r.mu.Lock()
	defer r.mu.Unlock()
	invitations := cluster.Invitations{}
	for host, participants := range r.byHost {
		for _, p := range participants {
			invitations[host] = append(invitations[host], p.sequence)
		}
	}
	return invitations
}

// Apply implements cluster.Sessions.
func (r *relay) Apply(notice *cluster.Notice) {
	for _, d := range notice.Dismissed {
		r.dismiss(d)
	}
	r.drop(notice.Taken)
	for _, owner := range notice.Revoked {
		r.endAllOf(owner)
	}
}
