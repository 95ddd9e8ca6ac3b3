package report

import (
	"encoding/binary"
	"errors"
	"iter"

	"krikri/protocol/event"
	"krikri/protocol/wire"
)

func eventFormat() wire.Format { return wire.Format{Name: "event", Version: 1} }

// AppendEvent adds one record to a log of events: a length, then a document.
// A report's body is such a log, deflated.
func AppendEvent(log []byte, e event.Event) ([]byte, error) {
	data, err := eventFormat().Marshal(e)
	if err != nil {
		return log, err
	}
	return append(binary.AppendUvarint(log, uint64(len(data))), data...), nil
}

// ReadEvents yields the events of a log, each with the offset of its end. It stops
// at the first record that is damaged, as the last may be after a crash.
func ReadEvents(log []byte) iter.Seq2[event.Event, int] {
	return func(yield func(event.Event, int) bool) {
		for at := 0; at < len(log); {
			size, width := binary.Uvarint(log[at:])
			if width <= 0 || size > uint64(len(log)-at-width) {
				return
			}
			start := at + width
			at = start + int(size)
			var e event.Event
			if eventFormat().Unmarshal(log[start:at], &e) != nil || !yield(e, at) {
				return
			}
		}
	}
}

// Events returns the events of a report's body.
func Events(body []byte) ([]event.Event, error) {
	if len(body) == 0 {
		return nil, nil
	}
	log, err := wire.Inflate(body, MaxEvents)
	if err != nil {
		return nil, err
	}
	var events []event.Event
	read := 0
	for e, end := range ReadEvents(log) {
		events = append(events, e)
		read = end
	}
	if read != len(log) {
		return events, errors.New("cannot read all of the run's events: the report is damaged")
	}
	return events, nil
}
