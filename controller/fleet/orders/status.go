package orders

import (
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/api"
)

// skewTolerance, in seconds, hides the time that a request spends on its way.
const skewTolerance = 30

// lastSecond is the end of the year 9999, after which a time cannot be stored.
const lastSecond = 253402300799

// CleanCheckIn makes what a host says of itself fit to store and show, or refuses it.
func CleanCheckIn(in *api.CheckIn) error {
	outOfRange := api.Errorf(api.Invalid, "cannot take the check-in: a text or time in it is out of range")
	if len(in.Version) > 100 || len(in.BootID) > 100 || len(in.Retired) > api.MaxRetirements || !cleanHandlers(in.PendingHandlers) {
		return outOfRange
	}
	in.Version = harmless.Line(in.Version)
	disabled := in.Disabled
	if disabled == nil {
		return nil
	}
	if len(disabled.Reason)+len(disabled.By) > 2*api.MaxReason || disabled.Until.UTC().Year() > 9999 {
		return outOfRange
	}
	disabled.Reason = harmless.Line(disabled.Reason)
	disabled.By = harmless.Line(disabled.By)
	return nil
}

// saveStatus stores what a host says of itself, unless the store has that already.
func (d *Dispatcher) saveStatus(host store.Host, in api.CheckIn) error {
	if err := d.saveHandlers(host, in.PendingHandlers); err != nil {
		return err
	}
	if err := d.saveRetirements(host, in.Retired); err != nil {
		return err
	}
	if withStatus(host, in, d.Core.Now()) == host {
		return nil
	}
	return d.Core.Write(func(tx *core.Change) error {
		current, err := access.Recheck(tx.Tx, host)
		if err != nil {
			return err
		}
		tx.Hosts().Put(withStatus(current, in, tx.Now))
		return nil
	})
}

// withStatus returns host with what it says of itself. If that is nothing new, the result equals host.
func withStatus(host store.Host, in api.CheckIn, now time.Time) store.Host {
	next := host
	next.Version = in.Version
	skew := in.Clock.Unix() - now.Unix()
	switch {
	case in.Clock.IsZero() || abs(skew) < skewTolerance:
		next.Skew = 0
	case abs(skew-host.Skew) >= skewTolerance:
		next.Skew = skew
	}
	if in.BootID != "" && in.BootID != host.BootID {
		next.Cloned = host.Cloned || in.BootID == host.FormerBootID
		next.BootID = in.BootID
		next.FormerBootID = host.BootID
	}
	if disabled := byOwnClock(in.Disabled, next.Skew); !sameDisabled(host.Disabled, disabled) {
		next.Disabled = disabled
	}
	if copies := in.Copies.Bounded(); !copies.Equal(host.Copies) {
		next.Copies = copies
	}
	return next
}

func abs(n int64) int64 { return max(n, -n) }

// byOwnClock returns a host's own disable with its end by the controller's clock. The host's is skew seconds ahead.
func byOwnClock(disabled *api.Disabled, skew int64) *api.Disabled {
	if disabled == nil || disabled.Until.IsZero() {
		return disabled
	}
	moved := *disabled
	moved.Until = time.Unix(min(max(disabled.Until.Unix()-skew, 0), lastSecond), 0).UTC()
	return &moved
}

func sameDisabled(a, b *api.Disabled) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Reason == b.Reason && a.By == b.By && a.Until.Sub(b.Until).Abs() <= time.Second
}
