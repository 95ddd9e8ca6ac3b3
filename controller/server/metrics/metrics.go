// Package metrics is what a controller tells Prometheus. Every label takes its values
// from a fixed list, so the number of series does not grow with the fleet.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/views"
	"krikri/protocol/operator"
)

// Counters counts what one controller has done since it started.
type Counters struct {
	runs, requests, webhook *prometheus.CounterVec
	runSeconds              prometheus.Histogram
	requestSeconds          *prometheus.HistogramVec
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// New returns counters at zero.
func New() *Counters {
	c := &Counters{
		runs:     counter("krikri_runs_total", "Runs that were reported to this controller.", "outcome"),
		requests: counter("krikri_requests_total", "Requests that this controller has answered.", "route", "code"),
		webhook:  counter("krikri_webhook_attempts_total", "Calls of the webhook by this controller.", "result"),
		runSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "krikri_run_duration_seconds", Help: "How long the reported runs took.", Buckets: []float64{1, 5, 15, 60, 300, 900, 3600},
		}),
		requestSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "krikri_request_duration_seconds", Help: "How long requests took, long polls included.", Buckets: []float64{.005, .025, .1, .25, 1, 5, 30},
		}, []string{"route"}),
	}
	// A series that starts at one would hide its first rise.
	otherOutcomes := []operator.State{operator.Converged, operator.Changed, operator.Held, operator.Stale}
	for _, state := range operator.States() {
		if state.Failure() || slices.Contains(otherOutcomes, state) {
			c.runs.WithLabelValues(string(state))
		}
	}
	for _, result := range []alert.Result{alert.Delivered, alert.Retried, alert.Dropped} {
		c.webhook.WithLabelValues(string(result))
	}
	return c
}

// Ran counts a run that has ended.
func (c *Counters) Ran(outcome operator.State, took time.Duration) {
	c.runs.WithLabelValues(string(outcome)).Inc()
	c.runSeconds.Observe(took.Seconds())
}

// Answered counts a request. route is its pattern in the table of routes, never its path.
func (c *Counters) Answered(route, code string, took time.Duration) {
	c.requests.WithLabelValues(route, code).Inc()
	c.requestSeconds.WithLabelValues(route).Observe(took.Seconds())
}

// Called counts an attempt at the webhook.
func (c *Counters) Called(result alert.Result) { c.webhook.WithLabelValues(string(result)).Inc() }

// Handler serves the counters, and the totals of the whole fleet.
func (c *Counters) Handler(fleet views.Totals) http.Handler {
	registry := prometheus.NewRegistry()
	hosts := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "krikri_hosts", Help: "Hosts in each state."}, []string{"state"})
	for _, state := range operator.States() {
		hosts.WithLabelValues(string(state)).Set(float64(fleet.Hosts[state]))
	}
	gauge := func(name, help string, n int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(n) })
	}
	registry.MustRegister(
		hosts, c.runs, c.runSeconds, c.requests, c.requestSeconds, c.webhook,
		gauge("krikri_hosts_drifting", "Hosts that some task changes on every run.", fleet.Drifting),
		gauge("krikri_hosts_cloned", "Hosts whose key has been in use on two machines.", fleet.Cloned),
		gauge("krikri_releases_halted", "Halted releases that are some host's newest.", fleet.Halted),
		gauge("krikri_releases_rolling_out", "Releases that some host has yet to run for the first time.", fleet.Rolling),
		gauge("krikri_webhook_pending", "Alerts that wait for the webhook.", fleet.OpenAlerts),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
