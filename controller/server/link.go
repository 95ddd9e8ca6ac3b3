package server

import (
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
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
	if r, err := s.guestsErrand(c, x.Sequence, errand{Exchange: &x}); err != nil || r == nil {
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
	var lane store.Lane
	read := func(tx *store.Tx) error {
		lane = tx.Lane(x.Sequence, host, x.Lane)
		return recognise(tx, c)
	}
	first := true
	err := s.longPoll(c.Context(), host, func() (bool, error) {
		err := s.store.Read(read)
		if err == nil && first && isNew(lane) {
			err = s.write(func(tx *change) (err error) {
				if isNew(tx.Lane(x.Sequence, host, x.Lane)) {
					err = s.arrive(tx, host, x)
				}
				lane = tx.Lane(x.Sequence, host, x.Lane)
				return err
			})
		}
		if first = false; err == nil && (lane.Run != x.Run || lane.Number != x.Number) {
			err = errOvertaken()
		}
		return lane.Reply != nil, err
	})
	if err != nil || lane.Reply == nil {
		return err
	}
	reply, err := s.rowKey(store.ReplyRow(x.Sequence, host)).Open(lane.Reply)
	if err != nil {
		return err
	}
	return c.send(octets, reply)
}

// alive needs to do nothing for a standing run: any call marks its host as seen.
func (s *Server) alive(c *call) error {
	var beat api.Alive
	if err := c.readDocument(&beat); err != nil {
		return err
	}
	_, err := s.guestsErrand(c, beat.Sequence, errand{Alive: &beat})
	return err
}

func errOvertaken() error {
	return api.Errorf(api.Conflict, "a later request has taken this one's lane; is the host's key in use on two machines?")
}

func (s *Server) arrive(tx *change, host string, x *api.Exchange) error {
	tx.Await(store.Lane{Sequence: x.Sequence, Host: host, Lane: x.Lane, Run: x.Run, Number: x.Number})
	r, _ := tx.Release(x.Sequence)
	if err := s.stepGates(tx, &r, standing.Input{Host: host, Run: x.Run, Body: x.Body}); err != nil {
		return api.Errorf(api.Forbidden, "the gates of release %d refused the request: %v", x.Sequence, err)
	}
	return nil
}
