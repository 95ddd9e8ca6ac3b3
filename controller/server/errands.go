package server

import (
	"context"
	"errors"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// errand is a request about a live session. A session is in the memory of the
// controller that opened it, and any other passes its errands on.
type errand struct {
	// A host sends Exchange or Alive.
	Host     string        `cbor:"1,keyasint,omitempty"`
	Exchange *api.Exchange `cbor:"2,keyasint,omitzero"`
	Alive    *api.Alive    `cbor:"3,keyasint,omitzero"`
	// A session's owner sends one of the rest.
	Owner   string          `cbor:"4,keyasint,omitempty"`
	Session string          `cbor:"5,keyasint,omitempty"`
	Invite  *invitation     `cbor:"6,keyasint,omitzero"`
	Poll    *operator.Relay `cbor:"7,keyasint,omitzero"`
	Replies *operator.Relay `cbor:"8,keyasint,omitzero"`
	Close   bool            `cbor:"9,keyasint,omitempty"`
}

func (*errand) Format() wire.Format { return wire.Format{Name: "errand", Version: 1} }

// outcome is what an errand's controller answers.
type outcome struct {
	// Answered tells an empty Body from a long poll that has no news.
	Answered bool       `cbor:"1,keyasint,omitempty"`
	Body     []byte     `cbor:"2,keyasint,omitempty"`
	Refusal  *api.Error `cbor:"3,keyasint,omitempty"`
}

func (*outcome) Format() wire.Format { return wire.Format{Name: "errand-outcome", Version: 1} }

// errNotHere means that a controller does not have an errand's session or guest.
var errNotHere = errors.New("no such session")

// runHere returns the body of the errand's answer, or nil if it has none.
func (s *Server) runHere(ctx context.Context, e *errand) (body []byte, err error) {
	switch {
	case e.Exchange != nil:
		return s.relayExchange(ctx, e.Host, e.Exchange)
	case e.Alive != nil:
		return nil, s.relay.touch(e.Host, e.Alive.Sequence, e.Alive.Suspended, s.now())
	case e.Invite != nil:
		return nil, s.inSession(e, func(session *session) { s.admitGuests(session, e.Invite) })
	case e.Poll != nil:
		return s.takeRequests(ctx, e)
	case e.Replies != nil:
		return nil, s.inSession(e, func(session *session) { s.passReplies(session, e.Replies.Items) })
	case e.Close:
		return nil, s.inSession(e, s.end)
	}
	return nil, api.Errorf(api.Conflict, "the controller that has this session does not know the request; upgrade it")
}

// runElsewhere is runHere on whichever other controller has the session.
func (s *Server) runElsewhere(ctx context.Context, e *errand) ([]byte, error) {
	if s.others.network == nil {
		return nil, errNotHere
	}
	question, err := wire.Encode(e)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	answer, err := s.others.network.Ask(ctx, question, api.LongPoll+5*time.Second)
	var result outcome
	if err == nil && answer == nil {
		return nil, errNotHere
	} else if err == nil {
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

func (o *others) Answer(ctx context.Context, question []byte) []byte {
	var e errand
	if wire.Decode(question, &e) != nil {
		return nil
	}
	body, err := o.server.runHere(ctx, &e)
	if errors.Is(err, errNotHere) {
		return nil
	}
	result := outcome{Answered: body != nil, Body: body}
	if refusal, refused := errors.AsType[*api.Error](err); refused {
		result.Refusal = refusal
	} else if err != nil {
		result.Refusal = api.Errorf(api.Busy, "the controller that has the session failed: %v", err)
	}
	answer, _ := wire.Encode(&result) // bytes and text always encode
	return answer
}

// ownersErrand runs an errand of a session's owner, wherever the session is.
func (s *Server) ownersErrand(c *call, e errand) ([]byte, error) {
	e.Owner = c.operator
	body, err := s.runHere(c.Context(), &e)
	if errors.Is(err, errNotHere) {
		body, err = s.runElsewhere(c.Context(), &e)
	}
	if errors.Is(err, errNotHere) {
		err = api.Errorf(api.Ended, "the controller no longer has this session: it was restarted, or the connection was lost for too long")
	}
	return body, err
}

// guestsErrand runs an errand of a host's run, if that is a live one. Otherwise it
// returns the standing release that the run is of.
func (s *Server) guestsErrand(c *call, sequence uint64, e errand) (standing *store.Release, err error) {
	e.Host = c.host.Name
	body, err := s.runHere(c.Context(), &e)
	var r store.Release
	if errors.Is(err, errNotHere) {
		err = s.store.Read(func(tx *store.Tx) error {
			_, err := admitted(tx, e.Host, sequence)
			r, _ = tx.Release(sequence)
			return err
		})
		if err != nil || r.Mode != release.Live {
			return &r, err
		}
		body, err = s.runElsewhere(c.Context(), &e)
	}
	switch {
	case body != nil:
		return nil, c.send(octets, body)
	case !errors.Is(err, errNotHere):
		return nil, err
	case r.Published.Before(s.started) && s.now().Sub(s.started) < reopenWithin || s.others.mayBeReopened():
		return nil, api.Errorf(api.Busy, "a controller has been restarted, and the session of release %d is not yet back", sequence)
	}
	return nil, api.Errorf(api.Ended, "the session of release %d is over for host %q", sequence, e.Host)
}
