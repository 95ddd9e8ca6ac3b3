// Package orders answers a host's check-in with what it is to run.
//
// In each slot a host is offered the newest release to which it has been admitted, or can
// be now. Offering a release admits the host, for good: a later halt stops its runs, but
// does not take it back to a former release. A host whose failure halts a release is not told
// of that halt, so that it tries again. A disabled host is admitted to nothing new.
// A check-in that changes nothing costs no write.
package orders

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// Dispatcher gives hosts their orders.
type Dispatcher struct {
	Core     *core.Core
	Sessions *sessions.Sessions
}

// CheckIn stores what a host says of itself, and returns its orders. It returns nil while
// they are those that the host knows: at once, or with in.Wait after api.LongPoll.
func (d *Dispatcher) CheckIn(ctx context.Context, host store.Host, in api.CheckIn) (*api.Orders, error) {
	if err := CleanCheckIn(&in); err != nil {
		return nil, err
	}
	// A full disk must not keep a halt from the host, which will say the same at its next check-in.
	if err := d.saveStatus(host, in); err != nil && !errors.Is(err, store.ErrFull) {
		return nil, err
	}
	var orders *api.Orders
	err := d.Core.Polls.Poll(ctx, host.Name, func() (done bool, err error) {
		orders, err = d.ordersOf(host)
		if err != nil {
			return false, err
		}
		return !in.Wait || orders.Tag != in.Known, nil
	})
	if err != nil || orders.Tag == in.Known {
		return nil, err
	}
	return orders, nil
}

// ordersOf returns a host's orders. It writes only if they admit the host to a release.
func (d *Dispatcher) ordersOf(caller store.Host) (*api.Orders, error) {
	var host store.Host
	var draft Draft
	when := heedWindow
	compose := func(tx *store.Tx) (err error) {
		host, err = access.Recheck(tx, caller)
		if err != nil {
			return err
		}
		draft = draftFor(tx, host, d.Core.Now(), when)
		draft.Orders.MayServe = tx.Services().Any(host)
		draft.Orders.URL = tx.Settings().Get(store.GivenURL)
		return nil
	}
	err := d.Core.Store.Read(compose)
	if err == nil && len(draft.admissions) > 0 {
		err = d.Core.Write(func(tx *core.Change) error {
			// The orders are composed again, since a halt may have come in between.
			if err := compose(tx.Tx); err != nil {
				return err
			}
			draft.Admit(tx.Tx)
			return nil
		})
	}
	// With no room to admit the host to a new release, it must still hear that its own is halted.
	if errors.Is(err, store.ErrFull) {
		when = alreadyAdmitted
		isHalted := func(offer api.Offer) bool { return offer.Halted != "" }
		if d.Core.Store.Read(compose) == nil && slices.ContainsFunc(draft.Orders.Offers, isHalted) {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	orders := &draft.Orders
	if disabled := cmp.Or(orders.Disabled, host.Disabled.At(d.Core.Now())); disabled != nil {
		d.Sessions.Dismiss(host.Name, operator.Absent, "it is "+disabled.String())
	}
	orders.Live = d.Sessions.InvitationsOf(host.Name)
	data, err := wire.Encode(orders)
	if err != nil {
		return nil, err
	}
	orders.Tag = seal.Sum(data).String()[:32]
	if orders.Disabled != nil {
		orders.Clock = d.Core.Now()
	}
	return orders, nil
}

// Draft is a host's orders for standing releases. Admit must be committed before they are handed over.
type Draft struct {
	Orders api.Orders
	host   string
	// admissions lists the offered releases to which the host has not been admitted yet.
	admissions []uint64
}

// Admit admits the host to the releases that it is offered.
func (d *Draft) Admit(tx *store.Tx) {
	for _, sequence := range d.admissions {
		tx.Assignments().Admit(d.host, sequence)
	}
}

// ForParcel returns the orders that a parcel is to carry. It will arrive later, so they
// offer a release whose window has yet to open, and they disregard that the host has
// disabled itself. The host heeds both.
func ForParcel(tx *store.Tx, host store.Host, now time.Time) Draft {
	host.Disabled = nil
	return draftFor(tx, host, now, beforeWindow)
}

// timing says from when a release may be offered.
type timing int

const (
	heedWindow timing = iota
	beforeWindow
	alreadyAdmitted
)

// mustRunOtherFirst reports whether a host is to wait for a release until it has run an older one
// of another name. Other hosts have begun that without this one, and the two could wait for each other.
func mustRunOtherFirst(tx *store.Tx, host string, r *store.Release, now time.Time) bool {
	if !r.Gated {
		return false
	}
	isPassed := map[release.Slot]bool{r.Slot(): true}
	for _, row := range tx.Assignments().Of(host) {
		isReplaced := isPassed[row.Slot]
		isPassed[row.Slot] = true
		if isReplaced || row.Run != "" || row.Sequence > r.Sequence || row.Slot < r.Slot() {
			continue
		}
		other, _ := tx.Releases().Get(row.Sequence)
		if other.Gated && other.Rollout.Admits(row.Wave, now) && tx.Assignments().IsBegunBefore(other.Sequence, r.Sequence, host, now.Add(-time.Minute)) {
			return true
		}
	}
	return false
}

func draftFor(tx *store.Tx, host store.Host, now time.Time, when timing) Draft {
	draft := Draft{host: host.Name}
	orders := &draft.Orders
	orders.Disabled = tx.Disables().Get(host.Name).At(now)
	orders.Retired = tx.Retirements().Of(host.Name)
	orders.Successions = tx.Successions().All()
	enabled := orders.Disabled == nil && host.Disabled.At(now) == nil
	offered := map[release.Slot]bool{}
	for _, row := range tx.Assignments().Of(host.Name) {
		if offered[row.Slot] {
			continue
		}
		if !row.Admitted && (!enabled || when == alreadyAdmitted) {
			continue
		}
		r, _ := tx.Releases().Get(row.Sequence)
		if when == beforeWindow {
			r.Rollout.Terms.NotBefore = time.Time{}
		}
		if !row.Admitted {
			if !r.Rollout.Admits(row.Wave, now) || (when == heedWindow && mustRunOtherFirst(tx, host.Name, &r, now)) {
				continue
			}
			draft.admissions = append(draft.admissions, row.Sequence)
		}
		offered[row.Slot] = true
		if r.Rollout.Halted != "" && tx.Retries().Has(row.Sequence, host.Name) {
			r.Rollout.Halted = ""
		}
		offer := api.Offer{Slot: row.Slot, Sequence: row.Sequence, Halted: r.Rollout.Halted, Summons: row.Summons}
		offer.HasRun = r.Rollout.Terms.Once && row.Run != "" && tx.Runs().HasRun(host.Name, row.Sequence)
		orders.Offers = append(orders.Offers, offer)
	}
	for i, offer := range orders.Offers {
		orders.Offers[i].Decisions = tx.PendingHandlers().Decisions(host.Name, offer.Slot)
	}
	slices.SortFunc(orders.Offers, func(a, b api.Offer) int { return cmp.Compare(a.Slot, b.Slot) })
	return draft
}
