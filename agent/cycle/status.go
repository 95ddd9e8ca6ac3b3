package cycle

import (
	"cmp"
	"errors"
	"time"

	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// Status is what a host knows of itself. Its JSON is what status --json prints.
type Status struct {
	Host        string        `json:"host"`
	Pool        string        `json:"pool,omitempty"`
	Fleet       string        `json:"fleet"`
	Controller  string        `json:"controller,omitempty"` // It is empty for an air-gapped host.
	Revoked     bool          `json:"revoked,omitempty"`
	Disabled    *api.Disabled `json:"disabled,omitempty"`
	Running     bool          `json:"running"`
	Spooled     int           `json:"spooled_reports"`
	Assignments []Assignment  `json:"assignments"`
}

// Assignment is one release that the host holds.
type Assignment struct {
	Name    string       `json:"assignment"`
	Mode    release.Mode `json:"mode"`
	Release uint64       `json:"release"`
	Halted  string       `json:"halted,omitempty"`
	Stale   bool         `json:"stale,omitempty"`
	// Held says why a --once release waits for an operator, if it does.
	Held string `json:"held,omitempty"`
	// WindowClosed is when the host stopped repeating the release, if it has.
	WindowClosed time.Time `json:"window_closed,omitzero"`
	LastRun      *LastRun  `json:"last_run,omitempty"`
	// PendingHandlers holds those that have been notified and have not run.
	PendingHandlers []api.PendingHandler `json:"pending_handlers,omitempty"`
}

// Status reads the state folder. It neither waits for a run nor calls the controller.
func (a *Agent) Status() (*Status, error) {
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	me := c.me.Credential
	status := &Status{
		Host:        me.Host,
		Pool:        me.Pool,
		Fleet:       me.Fleet,
		Controller:  cmp.Or(c.me.Controllers, c.me.URL),
		Revoked:     c.orders.Revoked != "",
		Spooled:     c.spool.Len(),
		Disabled:    a.disabledByAnyone(c.orders, false),
		Assignments: []Assignment{},
	}
	lock, err := durable.TryLock(a.path("lock"))
	status.Running = errors.Is(err, durable.ErrLocked)
	if err == nil {
		lock.Close()
	}
	for _, s := range c.sortedSlots() {
		if s.release == nil {
			continue
		}
		m := s.release.Manifest
		entry := Assignment{Name: m.Assignment, Mode: m.Mode, Release: m.Sequence, LastRun: s.ledger.Last, Stale: isExpired(m.Terms, a.now())}
		if s.isInDoubt() && (s.ledger.Active == nil || (entry.LastRun != nil && entry.LastRun.Reason == inDoubt)) {
			entry.Held = inDoubt
		}
		if m.Terms.HasStoppedRepeating(a.now()) {
			entry.WindowClosed = m.Terms.NotAfter
		}
		// The handlers of a run that is under way are not pending yet.
		if !status.Running {
			c.readHandlers(s, nil)
		}
		entry.PendingHandlers = s.ledger.pendingHandlers()
		for _, offer := range c.orders.Orders.Offers {
			if offer.Slot == s.name {
				entry.Halted = offer.Halted
			}
		}
		status.Assignments = append(status.Assignments, entry)
	}
	return status, nil
}
