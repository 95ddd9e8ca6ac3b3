package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"krikri/agent/cache"
	"krikri/agent/pull"
	"krikri/protocol/api"
	"krikri/protocol/gate"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// patience is how long a host keeps trying a controller that does not answer.
const patience = time.Minute

// host is an agent that keeps its state in memory, and runs nothing.
type host struct {
	identity *api.Identity
	outcome  *report.Report
	known    string // the tag of its orders
	offer    api.Offer
	held     uint64 // the release that it has pulled
	blobs    []release.Ref
	// What its last pull fetched, and the run whose report was last acknowledged.
	fetched  []release.Ref
	reported string
}

// session is one waking of a host, on a connection of its own.
type session struct {
	*host
	*pull.Client
	run string
}

func (h *host) wake() *session {
	return &session{h, pull.New(*h.identity, func(api.Identity) {}), rand.Text()}
}

// converge is all that an agent says to its controller in one run with no gates.
func (h *host) converge(ctx context.Context) error {
	s := h.wake()
	defer s.Close()
	if err := s.pull(ctx); err != nil {
		return err
	}
	return s.report(ctx)
}

// checkIn reports whether the host has new orders.
func (s *session) checkIn(ctx context.Context, wait bool) (news bool, err error) {
	err = api.Retry(ctx, patience, func() error {
		orders, err := s.CheckIn(ctx, &api.CheckIn{Known: s.known, Wait: wait, Version: "load", Clock: time.Now(), BootID: s.identity.Credential.Host})
		if news = orders != nil; news {
			if s.known = orders.Tag; len(orders.Offers) > 0 {
				s.offer = orders.Offers[0]
			}
		}
		return err
	})
	return news, err
}

func (s *session) pull(ctx context.Context) error {
	if _, err := s.checkIn(ctx, false); err != nil || s.offer.Sequence == s.held {
		return err
	}
	return api.Retry(ctx, patience, func() error {
		delivery, err := s.Delivery(ctx, s.offer.Sequence)
		if err != nil {
			return err
		}
		accepted, err := cache.Accept(delivery, s.identity, cache.Expected{Slot: s.offer.Slot, Sequence: s.offer.Sequence, Floor: s.held, Now: time.Now()})
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(accepted.Refs(), func(ref release.Ref) bool { return slices.Contains(s.blobs, ref) })
		if err = s.Fetch(ctx, s.offer.Sequence, missing, 0, verify); err == nil {
			s.held, s.blobs, s.fetched = s.offer.Sequence, accepted.Refs(), missing
		}
		return err
	})
}

func verify(ref release.Ref, src io.Reader) error {
	data := make([]byte, ref.Size)
	if _, err := io.ReadFull(src, data); err != nil {
		return err
	} else if seal.Sum(data) != ref.Digest {
		return errors.New("a blob does not match its digest")
	}
	return nil
}

func (s *session) report(ctx context.Context) error {
	r, now := *s.outcome, time.Now()
	r.Run, r.Number, r.Sequence, r.Started, r.Ended = s.run, now.UnixMicro(), s.offer.Sequence, now.Add(-3*time.Second), now
	document, err := wire.Encode(&r)
	if err == nil {
		err = api.Retry(ctx, patience, func() error { return s.Send(ctx, api.RouteReports, document) })
	}
	if err == nil {
		s.reported = s.run
	}
	return err
}

// asker puts a request to the gates, and returns their verdict.
type asker func(gate.Request) gate.Verdict

// runGated takes a run through its gates, with play for the part between its
// beginning and its end.
func (s *session) runGated(ctx context.Context, play func(asker)) (err error) {
	link := s.Link(s.offer.Sequence, s.run, 0, patience)
	ask := func(request gate.Request) gate.Verdict {
		reply := gate.Reply{Verdict: gate.Hold}
		if err != nil {
			return reply.Verdict
		}
		var body []byte
		if body, err = gate.RequestFormat.Marshal(request); err == nil {
			body, err = link.Exchange(ctx, body)
		}
		if err == nil {
			reply = gate.Reply{}
			err = gate.ReplyFormat.Unmarshal(body, &reply)
		}
		if err == nil && reply.Verdict == gate.Hold {
			err = fmt.Errorf("it was held: %s", reply.Reason)
		}
		return reply.Verdict
	}
	ask(gate.Request{Question: &gate.Begin{}})
	play(ask)
	ask(gate.Request{Question: &gate.Finish{}, Play: 1})
	if err != nil {
		return err
	}
	return s.report(ctx)
}
