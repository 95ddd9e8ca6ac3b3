// Package alert tells a webhook of rollouts that fail or halt.
//
// An alert is stored by the transaction that causes it, so none is lost, and any
// controller of the fleet may deliver it. It holds names and places, and never a
// task's message or result.
package alert

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"krikri/controller/fleet/store"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Event is what an alert is about.
type Event string

// The events.
const (
	RolloutFailed Event = "rollout_failed"
	RolloutHalted Event = "rollout_halted"
)

// Message is the body of a request to the webhook.
type Message struct {
	ID         string       `json:"id"` // the same in every attempt
	Event      Event        `json:"event"`
	Time       time.Time    `json:"time"`
	Text       string       `json:"text"` // a line that a chat service shows as it is
	Fleet      string       `json:"fleet"`
	Release    uint64       `json:"release"`
	Assignment string       `json:"assignment"`
	Mode       release.Mode `json:"mode"`
	URL        string       `json:"url,omitempty"` // of the rollout's page
	Reason     string       `json:"reason,omitempty"`
	Host       string       `json:"host,omitempty"`
	Task       string       `json:"task,omitempty"`
	Origin     diag.Pos     `json:"origin,omitzero"`
}

// Failed raises the alert for a host's failure in a rollout. A release has only one.
func Failed(tx *store.Tx, now time.Time, r *store.Release, host string, run *report.Report) {
	m := Message{ID: "failed", Event: RolloutFailed, Text: "failed on " + host, Host: host, Reason: string(run.State)}
	if len(run.Failures) > 0 {
		m.Task = run.Failures[0].Name
		m.Origin = run.Failures[0].Origin
		m.Text += fmt.Sprintf(", at the task %q", m.Task)
	}
	raise(tx, now, r, m)
}

// Halted raises the alert for a release that has just been halted.
func Halted(tx *store.Tx, now time.Time, r *store.Release) {
	reason := r.Rollout.Halted
	raise(tx, now, r, Message{ID: fmt.Sprint("halted-", now.UnixMicro()), Event: RolloutHalted, Text: "is halted: " + reason, Reason: reason})
}

func raise(tx *store.Tx, now time.Time, r *store.Release, m Message) {
	m.Fleet = tx.Settings().Get(store.FleetID)
	m.Release = r.Sequence
	m.Assignment = r.Assignment
	m.Mode = r.Mode
	m.Time = now.UTC()
	m.ID = fmt.Sprintf("%s-%d-%s", m.Fleet, r.Sequence, m.ID)
	// Chat services take these for mentions and links, and a host chooses part of the text.
	m.Text = strings.NewReplacer("<", "‹", ">", "›", "@", "＠").Replace(fmt.Sprintf("Release %d of %s %s", r.Sequence, r.Slot(), m.Text))
	if url := tx.Settings().Get(store.URL); url != "" {
		m.URL = fmt.Sprintf("%s/releases/%d", api.SplitURL(url)[0], r.Sequence)
	}
	body, _ := json.Marshal(m) // it holds nothing that JSON cannot
	tx.Alerts().Raise(store.Alert{ID: m.ID, Sequence: r.Sequence, Raised: now, Body: string(body)})
}
