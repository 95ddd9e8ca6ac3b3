package cycle

import (
	"krikri/agent/spool"
	"krikri/protocol/event"
)

// everySink gives each event to several sinks.
type everySink []event.Sink

func (sinks everySink) Emit(e event.Event) {
	for _, sink := range sinks {
		sink.Emit(e)
	}
}

// Log returns the host's name and its latest runs, the oldest first, with nothing masked.
func (a *Agent) Log() (host string, runs []*spool.LoggedRun, err error) {
	me, err := a.identity()
	if err != nil {
		return "", nil, err
	}
	return me.Credential.Host, a.newCycle(me).log.Runs(), nil
}
