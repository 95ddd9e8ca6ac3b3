package cycle

import (
	"fmt"

	"krikri/agent/spool"
	"krikri/protocol/event"
	"krikri/protocol/report"
)

// everySink gives each event to several sinks.
type everySink []event.Sink

func (sinks everySink) Emit(e event.Event) {
	for _, sink := range sinks {
		sink.Emit(e)
	}
}

func (c *cycle) log() spool.Log { return spool.Log{Dir: c.path("log"), Key: c.key.Derive("log", "")} }

// logRun keeps a run that has been reported, with the events that whole has recorded.
func (c *cycle) logRun(s *slot, reported report.Report, whole *spool.Recorder) {
	reported.Body = nil
	whole.Fill(&reported)
	if err := c.log().Put(&spool.LoggedRun{Slot: s.name, Report: &reported}); err != nil {
		c.warn(fmt.Errorf("cannot keep the run for krikri-agent log: %w", err))
	}
}

// Log returns the host's name and its latest runs, the oldest first, with nothing masked.
func (a *Agent) Log() (host string, runs []*spool.LoggedRun, err error) {
	me, err := a.identity()
	if err != nil {
		return "", nil, err
	}
	return me.Credential.Host, a.newCycle(me).log().Runs(), nil
}
