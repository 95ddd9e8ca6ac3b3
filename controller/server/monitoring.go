package server

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"

	"krikri/controller/fleet"
	"krikri/controller/server/metrics"
	"krikri/protocol/api"
)

// readyWithin is how long the store may take to answer a probe.
const readyWithin = 3 * time.Second

// monitor answers load balancers and Prometheus.
type monitor struct {
	fleet      *fleet.Fleet
	counters   *metrics.Counters
	hasWebhook bool
	probing    singleflight.Group
}

func (m *monitor) healthy(c *call) error { return c.send(plainText, []byte("ok\n")) }

// ready tells a load balancer whether to send hosts here.
func (m *monitor) ready(c *call) error {
	err := m.probeStore()
	if m.fleet.Core.Polls.Stopping().Err() != nil {
		return api.Errorf(api.Busy, "the controller is stopping")
	}
	if err != nil {
		m.fleet.Core.Log.Error("not ready", "error", err)
		return api.Errorf(api.Busy, "the controller cannot use its store; its log says why")
	}
	return m.healthy(c)
}

// probeStore lets probes share one look at the store, so that they cannot pile up behind one that hangs.
func (m *monitor) probeStore() error {
	probe := m.probing.DoChan("", func() (any, error) { return nil, m.fleet.Upkeep.CheckStore() })
	select {
	case result := <-probe:
		return result.Err
	case <-time.After(readyWithin):
		return errors.New("the store does not answer")
	}
}

func (m *monitor) metrics(c *call) error {
	totals, err := m.fleet.Views.Totals()
	if err != nil {
		return err
	}
	// Alerts are stored in any case, but without a webhook they wait for nothing.
	if !m.hasWebhook {
		totals.OpenAlerts = 0
	}
	m.counters.Handler(totals).ServeHTTP(response{c}, c.Request)
	return nil
}

// count notes a call that has ended.
func (m *monitor) count(c *call, err error) {
	code := "ok"
	if err != nil && c.Context().Err() != nil {
		code = "abandoned"
	} else if err != nil {
		code = string(cmp.Or(api.CodeOf(err), api.Internal))
	}
	m.counters.Answered(c.Pattern, code, time.Since(c.began))
}
