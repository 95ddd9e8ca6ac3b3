package spool

import (
	"bytes"

	"krikri/internal/masking"
	"krikri/protocol/event"
)

// maxHeldBack bounds the output of a terminal that waits for the end of its line.
const maxHeldBack = 64 << 10

// A masker passes events on as they may be stored.
type masker struct {
	known *masking.Known
	// line is a terminal's unfinished line, since a secret may lie across two pieces of its output.
	line []byte
}

// masked returns what is to be stored once an event has happened.
func (m *masker) masked(e event.Event) (events []event.Event) {
	output := m.line
	m.line = nil
	isPlainOutput := e.Terminal != nil && !e.Terminal.Secret
	if isPlainOutput {
		output = append(output, e.Terminal.Output...)
		if end := bytes.LastIndexByte(output, '\n') + 1; len(output)-end <= maxHeldBack {
			m.line = bytes.Clone(output[end:])
			output = output[:end]
		}
	}
	if len(output) > 0 {
		events = append(events, event.Event{Terminal: &event.Terminal{Output: output}}.Masked(m.known))
	}
	if !isPlainOutput {
		events = append(events, slim(e).Masked(m.known))
	}
	return events
}
