package executor

import (
	"fmt"
	"io"
	"os"
	"slices"

	"krikri/agent/actions"
	"krikri/protocol/event"
)

// moduleHost answers what a running module asks.
type moduleHost struct {
	*attempt
	streams actions.Streams
}

func (h *moduleHost) Open(name string) (io.ReadCloser, error) {
	if path, vendored := h.e.Fleet.Settings.Vendored[name]; vendored {
		return os.Open(h.e.Files.Local(path))
	}
	if h.streams.Open == nil {
		return nil, fmt.Errorf("cannot send %q: the task offers no file", name)
	}
	return h.streams.Open(name)
}

func (h *moduleHost) Create(name string) (io.WriteCloser, error) {
	if h.streams.Create == nil {
		return nil, fmt.Errorf("cannot take %q: the task expects no file", name)
	}
	return h.streams.Create(name)
}

func (h *moduleHost) Transcript(output []byte) {
	h.e.emit(event.Event{Terminal: &event.Terminal{Output: slices.Clone(output), Secret: h.secret() || h.call.NoLog}})
}

// WillChange makes the task's position, and what it would notify, durable. Later
// items of a loop need that only if they notify something new.
func (h *moduleHost) WillChange() error {
	if h.e.Journal == nil || h.e.play.current != h.step {
		return nil
	}
	known := len(h.WouldNotify)
	notifications, _ := h.notifications()
	for _, notification := range notifications {
		if !slices.Contains(h.WouldNotify, notification) {
			h.WouldNotify = append(h.WouldNotify, notification)
		}
	}
	if h.journaled && known == len(h.WouldNotify) {
		return nil
	}
	if err := h.e.Journal.Save(h.e.State); err != nil {
		return err
	}
	h.journaled = true
	return nil
}
