package cycle

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

// A countdown measures the time of a disable --for by how long the machine has been up, so that
// setting its clock changes nothing. The time for which it is switched off does not count.
type countdown struct {
	// Left is the time that was left when the boot with the id Boot had lasted for Uptime.
	Left   time.Duration `cbor:"1,keyasint"`
	Boot   string        `cbor:"2,keyasint"`
	Uptime time.Duration `cbor:"3,keyasint"`
}

func (a *Agent) uptime() time.Duration {
	if a.Uptime != nil {
		return a.Uptime()
	}
	var since unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &since) // Every kernel that Go supports has this clock.
	return time.Duration(since.Nano())
}

func (a *Agent) startCountdown(left time.Duration) *countdown {
	return &countdown{Left: left, Boot: bootID(), Uptime: a.uptime()}
}

func (a *Agent) timeLeft(c *countdown) time.Duration {
	passed := a.uptime()
	if c.Boot == bootID() {
		passed -= c.Uptime
	}
	return c.Left - passed
}

// inForce returns an order to run nothing, unless its time is over. One with no countdown goes by the clock.
func (a *Agent) inForce(disabled *api.Disabled, c *countdown) *api.Disabled {
	if disabled == nil || c == nil {
		return disabled.At(a.now())
	}
	if a.timeLeft(c) <= 0 {
		return nil
	}
	return disabled
}

// ownDisable is the host's own order to run nothing.
type ownDisable struct {
	api.Disabled
	Countdown *countdown `cbor:"20,keyasint,omitempty"`
}

func (d *ownDisable) Format() wire.Format { return d.Disabled.Format() }

// Disable stops this host from running anything, for some time if that is not zero. It does
// not wait for a run, and does not stop one.
func (a *Agent) Disable(disabled *api.Disabled, length time.Duration) error {
	if length > 0 {
		disabled.Until = a.now().Add(length).UTC()
	}
	record := &ownDisable{Disabled: *disabled}
	if length > 0 {
		record.Countdown = a.startCountdown(length)
	}
	return a.changeDisable(func() error { return save(a.path("disabled"), record, true) })
}

// Enable undoes Disable.
func (a *Agent) Enable() error {
	if _, err := os.Lstat(a.path("disabled")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return a.changeDisable(func() error { return errors.Join(os.Remove(a.path("disabled")), durable.Sync(a.Dir)) })
}

// disableLockPatience is far longer than one write of the host's own order takes.
const disableLockPatience = 30 * time.Second

// changeDisable calls change while no other process may write the host's own order.
func (a *Agent) changeDisable(change func() error) error {
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return err
	}
	for started := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		lock, err := durable.TryLock(a.path("disabled.lock"))
		if err == nil {
			return errors.Join(change(), lock.Close())
		}
		if !errors.Is(err, durable.ErrLocked) || time.Since(started) > disableLockPatience {
			return err
		}
	}
}

// disabled returns the host's own order to run nothing, or nil. An order that cannot be
// read still holds.
func (a *Agent) disabled() *api.Disabled {
	var record ownDisable
	found, err := load(a.path("disabled"), &record)
	if err != nil {
		return &api.Disabled{Reason: "its record cannot be read; run krikri-agent enable"}
	}
	if !found {
		return nil
	}
	if record.Countdown != nil {
		// If the clock has been set, the end is told as the clock will then show it.
		end := a.now().Add(a.timeLeft(record.Countdown))
		if end.Sub(record.Until).Abs() > time.Second {
			record.Until = end.UTC()
		}
	}
	return a.inForce(&record.Disabled, record.Countdown)
}

// disabledByAnyone returns the order that keeps the host from running anything, or nil. While the
// controller answers, it alone says whether its own is in force.
func (a *Agent) disabledByAnyone(o *orders, online bool) *api.Disabled {
	ordered := o.Orders.Disabled
	if !online {
		ordered = a.inForce(ordered, o.Countdown)
	}
	return cmp.Or(a.disabled(), ordered)
}

// countdownOf starts the countdown of a disable in some orders, given the controller's clock.
// It returns nil if that has no end, or the clock is not known.
func (a *Agent) countdownOf(disabled *api.Disabled, clock time.Time) *countdown {
	if disabled == nil || disabled.Until.IsZero() || clock.IsZero() {
		return nil
	}
	return a.startCountdown(disabled.Until.Sub(clock))
}

// saveCountdowns notes how far the countdowns have come, so that a reboot does not put them back.
func (a *Agent) saveCountdowns(o *orders) (err error) {
	if running := o.Countdown; running != nil && running.Left > 0 {
		o.Countdown = a.startCountdown(a.timeLeft(running))
		err = save(a.path("orders"), o, true)
	}
	if _, statErr := os.Lstat(a.path("disabled")); statErr != nil {
		return err
	}
	return errors.Join(err, a.changeDisable(func() error {
		var record ownDisable
		found, _ := load(a.path("disabled"), &record)
		if !found || record.Countdown == nil || record.Countdown.Left <= 0 {
			return nil
		}
		record.Countdown = a.startCountdown(a.timeLeft(record.Countdown))
		return save(a.path("disabled"), &record, true)
	}))
}
