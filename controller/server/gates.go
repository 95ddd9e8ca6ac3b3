package server

import (
	"errors"
	"fmt"
	"time"

	"krikri/controller/keeper"
	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// link takes one request of a run's Link, and waits a while for its reply.
func (s *Server) link(c *call) error {
	var x api.Exchange
	if err := c.readDocument(&x); err != nil {
		return err
	}
	if x.Lane < 0 || x.Lane > api.MaxLane || x.Number < 1 || x.Run == "" || len(x.Run) > 64 {
		return api.Errorf(api.Invalid, "cannot take the exchange: its run, lane or number is out of range")
	}
	if x.Body == nil {
		x.Body = []byte{}
	}
	if s.relay.touch(c.host.Name, x.Sequence, false, s.now()) {
		return s.relayExchange(c, &x)
	}
	if r, err := s.standing(c, x.Sequence); err != nil {
		return err
	} else if !r.Gated {
		return api.Errorf(api.Invalid, "release %d has no gates", x.Sequence)
	}
	if err := s.write(func(tx *change) error { return s.arrive(tx, c.host.Name, &x) }); err != nil {
		return err
	}
	return s.longPoll(c, c.host.Name, func() (bool, error) {
		var lane store.Lane
		err := s.store.Read(func(tx *store.Tx) error {
			lane = tx.Lane(x.Sequence, c.host.Name, x.Lane)
			return recognise(tx, c)
		})
		switch {
		case err != nil:
			return true, err
		case lane.Run != x.Run || lane.Number != x.Number:
			return true, errOvertaken()
		case lane.Reply == nil:
			return false, nil
		}
		reply, err := s.gateKey(x.Sequence, c.host.Name).Open(lane.Reply)
		if err != nil {
			return true, err
		}
		return true, c.send(octets, reply)
	})
}

func errOvertaken() error {
	return api.Errorf(api.Conflict, "a later request has taken this one's lane; is the host's key in use on two machines?")
}

// arrive gives the gatekeeper a new request's body, and for a repeated one nothing.
func (s *Server) arrive(tx *change, host string, x *api.Exchange) error {
	in := keeper.Input{Host: host, Run: x.Run, Lane: x.Lane}
	switch lane := tx.Lane(x.Sequence, host, x.Lane); {
	case lane.Run != x.Run || lane.Number < x.Number:
		lane.Run, lane.Number, in.Body = x.Run, x.Number, x.Body
		tx.Await(lane)
	case lane.Number > x.Number:
		return errOvertaken()
	case lane.Reply != nil:
		return nil
	}
	r, _ := tx.Release(x.Sequence)
	if err := s.stepGates(tx, &r, in); err != nil {
		return api.Errorf(api.Forbidden, "the gates of release %d refused the request: %v", x.Sequence, err)
	}
	return nil
}

// gateKey seals the replies to a host, or with no host the gates' state.
func (s *Server) gateKey(sequence uint64, host string) seal.Key {
	return s.ring.Load().StoreKey(fmt.Sprintf("gates\x00%d\x00%s", sequence, host))
}

// tellGates gives news to a release's gates, if it has any. Their failure must
// not stop a halt or a report, so it is logged, and they are woken again later.
func (s *Server) tellGates(tx *change, r *store.Release, in keeper.Input) {
	if !r.Gated {
		return
	}
	if err := s.stepGates(tx, r, in); err != nil {
		s.log.Error("cannot step the gates", "release", r.Sequence, "error", err)
		tx.PutGates(r.Sequence, tx.Gates(r.Sequence), tx.now.Add(time.Minute))
	}
}

func (s *Server) stepGates(tx *change, r *store.Release, in keeper.Input) error {
	if s.Gatekeeper == nil {
		return errors.New("this controller has no gatekeeper")
	}
	state, plan, err := s.openGates(tx, r)
	if err != nil {
		return err
	}
	s.describeRollout(tx, r, &in)
	out, err := s.Gatekeeper.Step(state, plan, in)
	if err != nil {
		return err
	}
	tx.PutGates(r.Sequence, s.gateKey(r.Sequence, "").Seal(out.State), out.WakeAt)
	for _, reply := range out.Replies {
		tx.Answer(r.Sequence, reply.Host, reply.Lane, s.gateKey(r.Sequence, reply.Host).Seal(reply.Body))
		tx.hosts = append(tx.hosts, reply.Host)
	}
	for _, host := range out.Summon {
		tx.Summon(host, r.Sequence)
		tx.hosts = append(tx.hosts, host)
	}
	if out.Halt != "" && r.Rollout.Halted == "" {
		r.Rollout = r.Rollout.Halt(out.Halt)
		tx.Record(tx.now, "the gates", "halt", fmt.Sprintf("release %d: %s", r.Sequence, out.Halt))
		s.saveRollout(tx, r, keeper.Input{})
	}
	return nil
}

func (s *Server) openGates(tx *change, r *store.Release) (state, plan []byte, err error) {
	secret, err := s.secretOf(*r)
	if err != nil {
		return nil, nil, err
	}
	if plan, err = release.PlanKey(secret).Open(tx.Plan(r.Sequence)); err != nil {
		return nil, nil, fmt.Errorf("cannot open their plan: %w", err)
	}
	if sealed := tx.Gates(r.Sequence); len(sealed) > 0 {
		if state, err = s.gateKey(r.Sequence, "").Open(sealed); err != nil {
			return nil, nil, fmt.Errorf("cannot open their state: %w", err)
		}
	}
	if len(state) == 0 {
		state = nil
	}
	return state, plan, nil
}

func (s *Server) describeRollout(tx *change, r *store.Release, in *keeper.Input) {
	in.Now, in.WaitFor, in.Halted, in.SkipGates = tx.now, r.Rollout.Terms.WaitFor, r.Rollout.Halted != "", r.SkipGates
	in.Peers = peers{s, tx.Tx, r.Slot()}
	in.Wave, in.Pools = map[string]int{}, map[string][]string{}
	for _, row := range tx.AssignmentsIn(r.Sequence) {
		if row.Pool {
			in.Pools[row.Host] = append([]string{}, in.Pools[row.Host]...)
			continue
		}
		if row.Target != row.Host {
			if host, _ := tx.Host(row.Host); !present(&host, tx.now) {
				continue
			}
			in.Pools[row.Target] = append(in.Pools[row.Target], row.Host)
		}
		if in.Wave[row.Host] = row.Wave; row.Wave <= r.Rollout.Open {
			in.Admitted = append(in.Admitted, row.Host)
		}
	}
}

// present reports whether a host is still to be counted on.
func present(host *store.Host, now time.Time) bool {
	return !host.Revoked && !host.Offline && now.Sub(host.Seen) < operator.SilentAfter
}

type peers struct {
	server *Server
	tx     *store.Tx
	slot   release.Slot
}

func (p peers) open(host string, slot release.Slot) []byte {
	// Values that cannot be opened count as none, like those never sent.
	values, _ := p.server.sharedKey(host, slot).Open(p.tx.Shared(host, slot))
	return values
}

func (p peers) Shared(host string) []byte { return p.open(host, p.slot) }

func (p peers) Facts(host string) []byte { return p.open(host, store.FactsSlot) }

func (p peers) Seen(host string) time.Time {
	stored, _ := p.tx.Host(host)
	return stored.Seen
}
