package report

import (
	"testing"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/wire"
)

func sampleLog() []byte {
	log, _ := AppendEvent(nil, event.Event{Task: &event.Task{Name: "one"}})
	log, _ = AppendEvent(log, event.Event{Result: &event.Result{Fields: value.NewDict().Set("msg", value.Str("two"))}})
	return log
}

func TestATornLogGivesItsWholeEvents(t *testing.T) {
	log := sampleLog()
	events, err := Events(new(wire.Deflater).Deflate(log[:len(log)-1]))
	if len(events) != 1 || events[0].Task.Name != "one" || err == nil || err.Error() != "cannot read all of the run's events: the report is damaged" {
		t.Errorf("got %+v, %v", events, err)
	}
}

func FuzzReadEvents(f *testing.F) {
	f.Add(sampleLog())
	f.Fuzz(func(t *testing.T, log []byte) {
		last := 0
		for _, end := range ReadEvents(log) {
			if end <= last || end > len(log) {
				t.Fatalf("an event ends at %d, after one at %d, in %d bytes", end, last, len(log))
			}
			last = end
		}
	})
}
