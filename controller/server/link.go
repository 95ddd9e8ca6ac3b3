package server

import (
	"krikri/controller/keeper"
	"krikri/controller/store"
	"krikri/protocol/api"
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
	return s.awaitGates(c, &x)
}

// awaitGates gives the gates a request once, however often it is sent. Asking again costs no write.
func (s *Server) awaitGates(c *call, x *api.Exchange) error {
	host := c.host.Name
	isNew := func(lane store.Lane) bool { return lane.Run != x.Run || lane.Number < x.Number }
	first := true
	return s.longPoll(c, host, func() (bool, error) {
		var lane store.Lane
		err := s.store.Read(func(tx *store.Tx) error {
			lane = tx.Lane(x.Sequence, host, x.Lane)
			return recognise(tx, c)
		})
		if err == nil && first && isNew(lane) {
			err = s.write(func(tx *change) (err error) {
				if isNew(tx.Lane(x.Sequence, host, x.Lane)) {
					err = s.arrive(tx, host, x)
				}
				lane = tx.Lane(x.Sequence, host, x.Lane)
				return err
			})
		}
		switch first = false; {
		case err != nil:
			return true, err
		case lane.Run != x.Run || lane.Number != x.Number:
			return true, errOvertaken()
		case lane.Reply == nil:
			return false, nil
		}
		reply, err := s.rowKey(store.ReplyRow(x.Sequence, host)).Open(lane.Reply)
		if err != nil {
			return true, err
		}
		return true, c.send(octets, reply)
	})
}

func errOvertaken() error {
	return api.Errorf(api.Conflict, "a later request has taken this one's lane; is the host's key in use on two machines?")
}

func (s *Server) arrive(tx *change, host string, x *api.Exchange) error {
	tx.Await(store.Lane{Sequence: x.Sequence, Host: host, Lane: x.Lane, Run: x.Run, Number: x.Number})
	r, _ := tx.Release(x.Sequence)
	if err := s.stepGates(tx, &r, keeper.Input{Host: host, Run: x.Run, Lane: x.Lane, Body: x.Body}); err != nil {
		return api.Errorf(api.Forbidden, "the gates of release %d refused the request: %v", x.Sequence, err)
	}
	return nil
}
