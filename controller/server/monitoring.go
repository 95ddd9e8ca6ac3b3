package server

import (
	"cmp"
	"errors"
	"time"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/store"
	"krikri/controller/server/metrics"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

const (
	plainText = "text/plain; charset=utf-8"
	// readyWithin is how long the store may take to answer a probe.
	readyWithin = 3 * time.Second
)

func (s *Server) healthy(c *call) error { return c.send(plainText, []byte("ok\n")) }

// ready tells a load balancer whether to send hosts here.
func (s *Server) ready(c *call) error {
	// Probes share one look at the store, so that they cannot pile up behind one that hangs.
	probe := s.probing.DoChan("", func() (any, error) {
		return look(s, func(tx *store.Tx) (int64, error) { return tx.Count(store.Generation), nil })
	})
	var err error
	select {
	case result := <-probe:
		err = result.Err
	case <-time.After(readyWithin):
		err = errors.New("the store does not answer")
	}
	select {
	case <-s.stopping.Done():
		return api.Errorf(api.Busy, "the controller is stopping")
	default:
	}
	if err != nil {
		s.log.Error("not ready", "error", err)
		return api.Errorf(api.Busy, "the controller cannot use its store; its log says why")
	}
	return s.healthy(c)
}

func (s *Server) metrics(c *call) error {
	fleet, err := look(s, func(tx *store.Tx) (metrics.Fleet, error) {
		fleet, v := metrics.Fleet{Hosts: map[operator.State]int{}}, s.survey(tx, "")
		if s.webhook != nil {
			fleet.OpenAlerts = tx.OpenAlerts(s.now().Add(-alert.MaxAge))
		}
		glances, err := v.Glances("")
		for _, host := range glances {
			if fleet.Hosts[host.State]++; host.Drifting {
				fleet.Drifting++
			}
			if host.Cloned {
				fleet.Cloned++
			}
		}
		fleet.Halted, fleet.Rolling = v.Rollouts()
		return fleet, err
	})
	if err == nil {
		s.counters.Handler(fleet).ServeHTTP(response{c}, c.Request)
	}
	return err
}

// count notes a call that has ended.
func (s *Server) count(c *call, err error) {
	code := "ok"
	if err != nil && c.Context().Err() != nil {
		code = "abandoned"
	} else if err != nil {
		code = string(cmp.Or(api.CodeOf(err), api.Internal))
	}
	s.counters.Answered(c.Pattern, code, time.Since(c.began))
}
