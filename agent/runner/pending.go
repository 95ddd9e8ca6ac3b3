package runner

import (
	"cmp"
	"fmt"
	"slices"

	"krikri/agent/executor"
	"krikri/agent/job"
	"krikri/internal/masking"
	"krikri/protocol/api"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

var handlersFormat = wire.Format{Name: "pending-handlers", Version: 1}

// unknownID is the ID of the entry that stands for the handlers of a lost record, if they are not known.
const unknownID = "unknown"

// Pending lists the handlers that the runs of a job's assignment have left. It reads only the job's
// StateDir, Key and PendingHandlers, and follows no decision.
func Pending(j job.Job) (list []api.PendingHandler) {
	saved := &journal{dir: j.StateDir}
	for _, h := range recoverHandlers(j, readMemory(j.StateDir), saved, saved.read()) {
		list = append(list, describe(h))
	}
	return list
}

// recoverHandlers returns the pending handlers of the latest of a journal's records, or else of
// the memory. Those that cannot be read come back as lost.
func recoverHandlers(j job.Job, m *memory, saved *journal, records []record) []executor.PendingHandler {
	latest := record{PlainHandlers: m.PlainHandlers, SealedHandlers: m.SealedHandlers}
	isLost := m.isDamaged || (m.read == nil && len(j.PendingHandlers) > 0)
	if len(records) > 0 {
		latest = records[len(records)-1]
		isLost = false
	}
	list, err := openHandlers(j.Key, latest)
	if isLost || err != nil {
		return lostHandlers(j.PendingHandlers)
	}
	// A journal's first record is written in one step, so a journal with none has been damaged.
	isUnknown := func(h executor.PendingHandler) bool { return h.ID == unknownID }
	if len(records) == 0 && saved.exists() && !slices.ContainsFunc(list, isUnknown) {
		list = append(list, lostHandlers(nil)...)
	}
	return list
}

// lostHandlers returns what stands for a lost record, given what is known to have been in it.
func lostHandlers(known []api.PendingHandler) (list []executor.PendingHandler) {
	if len(known) == 0 {
		return []executor.PendingHandler{{ID: unknownID, Lost: true}}
	}
	for _, h := range known {
		list = append(list, executor.PendingHandler{ID: h.ID, Name: h.Name, Play: h.Play, Lost: true})
	}
	return list
}

// sealHandlers returns the pending handlers of a run as they are stored. It returns nil for none.
func sealHandlers(key seal.Key, run string, list []executor.PendingHandler) ([]byte, error) {
	if len(list) == 0 {
		return nil, nil
	}
	plain, err := handlersFormat.Marshal(withIDs(key, run, list))
	return key.Seal(plain), err
}

// openHandlers returns a record's pending handlers, which are either plain or sealed.
func openHandlers(key seal.Key, r record) (list []executor.PendingHandler, err error) {
	if r.SealedHandlers == nil {
		return withIDs(key, r.Run, r.PlainHandlers), nil
	}
	plain, err := key.Open(r.SealedHandlers)
	if err == nil {
		err = handlersFormat.Unmarshal(plain, &list)
	}
	return list, err
}

// withIDs gives an ID to the handlers that have none. It is the same whenever a run does so,
// and tells nothing of a notification, which may be secret.
func withIDs(key seal.Key, run string, list []executor.PendingHandler) []executor.PendingHandler {
	list = slices.Clone(list)
	for i, h := range list {
		if h.ID == "" {
			derived := key.Derive("pending handler", fmt.Sprintf("%s %d %q %q", run, h.Index, h.Play, h.Name))
			list[i].ID = fmt.Sprintf("%x", derived[:6])
		}
	}
	return list
}

// follow returns some handlers as they are once they have followed operators' decisions.
func follow(decisions api.HandlerDecisions, list []executor.PendingHandler) (left []executor.PendingHandler) {
	for _, h := range list {
		decision, found := decisions.About(h.ID, h.Decided)
		if found {
			h.Decided = decision.Number
			h.Ordered = true
			h.Lost = false
			h.Failures = nil
		}
		if !decision.Drop {
			left = append(left, h)
		}
	}
	return left
}

// withMasks returns pending handlers whose titles are not shown with any known secret.
func withMasks(known *masking.Known, list []executor.PendingHandler) []executor.PendingHandler {
	list = slices.Clone(list)
	for i, h := range list {
		titles := []string{h.Name, h.Handler.Title, h.Play}
		for _, failure := range h.Failures {
			titles = append(titles, failure.Task.Title)
		}
		masked := map[string]string{}
		for _, title := range titles {
			if cleared := known.Clear(cmp.Or(h.Masked[title], title)); cleared != title {
				masked[title] = cleared
			}
		}
		list[i].Masked = masked
	}
	return list
}

// describe returns what may be shown of a pending handler.
func describe(h executor.PendingHandler) api.PendingHandler {
	clip := func(text string) string { return fmt.Sprintf("%.*s", api.MaxHandlerText, cmp.Or(h.Masked[text], text)) }
	shown := api.PendingHandler{ID: h.ID, Name: clip(cmp.Or(h.Handler.Title, h.Name)), Play: clip(h.Play), State: api.HandlerDue, Decided: h.Decided}
	switch {
	case h.Lost:
		shown.State = api.HandlerLost
	case h.Gone:
		shown.State = api.HandlerGone
	case h.Ordered:
		shown.State = api.HandlerOrdered
	case len(h.Failures) > 0:
		shown.State = api.HandlerWaiting
		shown.Task = clip(h.Failures[0].Task.Title)
	}
	return shown
}
