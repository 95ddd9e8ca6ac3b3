package server

import (
	"cmp"
	"slices"
	"time"

	"krikri/controller/fleet/store"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

func (s *Server) checkIn(c *call) error {
	var in api.CheckIn
	if err := c.readDocument(&in); err != nil {
		return err
	}
	if err := tidy(&in); err != nil {
		return err
	}
	if _, changed := noted(c.host, in, s.now()); changed {
		err := s.write(func(tx *change) error {
			err := recognise(tx.Tx, c)
			if err == nil {
				c.host, _ = noted(c.host, in, tx.now)
				tx.PutHost(c.host)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	var orders *api.Orders
	err := s.longPoll(c.Context(), c.host.Name, func() (done bool, err error) {
		orders, err = s.ordersOf(c)
		return err != nil || !in.Wait || orders.Tag != in.Known, err
	})
	if err != nil || orders.Tag == in.Known {
		return err
	}
	return c.sendDocument(orders)
}

// tidy makes what a host says of itself fit to store and show.
func tidy(in *api.CheckIn) error {
	d := in.Disabled
	if len(in.Version) > 100 || len(in.BootID) > 100 || d != nil && (len(d.Reason)+len(d.By) > 2*maxReason || d.Until.UTC().Year() > 9999) {
		return api.Errorf(api.Invalid, "cannot take the check-in: a text or time in it is out of range")
	}
	if in.Version = harmless.Line(in.Version); d != nil {
		d.Reason, d.By = harmless.Line(d.Reason), harmless.Line(d.By)
	}
	return nil
}

// skewTolerance hides the time that a request spends on its way.
const skewTolerance = 30

// noted returns host with what it says of itself, and whether that is news.
func noted(host store.Host, in api.CheckIn, now time.Time) (store.Host, bool) {
	next := host
	next.Version = in.Version
	skew := in.Clock.Unix() - now.Unix()
	switch {
	case in.Clock.IsZero() || max(skew, -skew) < skewTolerance:
		next.Skew = 0
	case max(skew-host.Skew, host.Skew-skew) >= skewTolerance:
		next.Skew = skew
	}
	if in.BootID != "" && in.BootID != host.BootID {
		next.Cloned = host.Cloned || in.BootID == host.FormerBootID
		next.BootID, next.FormerBootID = in.BootID, host.BootID
	}
	a, b := host.Disabled, in.Disabled
	if a == nil || b == nil || a.Reason != b.Reason || a.By != b.By || !a.Until.Equal(b.Until) {
		next.Disabled = in.Disabled
	}
	return next, next != host
}

// ordersOf returns the caller's orders. It writes only if that admits the host.
func (s *Server) ordersOf(c *call) (*api.Orders, error) {
	var orders *api.Orders
	var admissions []uint64
	compose := func(tx *store.Tx) error {
		err := recognise(tx, c)
		orders, admissions = standingOrders(tx, c.host, s.now(), false)
		orders.URL = tx.Setting(store.GivenURL)
		return err
	}
	err := s.store.Read(compose)
	if err == nil && len(admissions) > 0 {
		err = s.write(func(tx *change) error {
			err := compose(tx.Tx)
			for _, sequence := range admissions {
				tx.Admit(c.host.Name, sequence)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	if disabled := cmp.Or(orders.Disabled, c.host.Disabled.At(s.now())); disabled != nil {
		s.dismiss(c.host.Name, 0, operator.Absent, "it is "+disabled.String())
	}
	orders.Live = slices.Compact(slices.Sorted(slices.Values(append(s.relay.invitations(c.host.Name), s.others.invitations(c.host.Name)...))))
	return orders, tag(orders)
}

func tag(orders *api.Orders) error {
	data, err := wire.Encode(orders)
	orders.Tag = seal.Sum(data).String()[:32]
	return err
}

// standingOrders offers, in each slot, the newest release that the host has been
// admitted to or may be now. The caller is to store the latter, in admissions.
// With early, a release is offered before its window opens.
func standingOrders(tx *store.Tx, host store.Host, now time.Time, early bool) (orders *api.Orders, admissions []uint64) {
	orders = &api.Orders{Disabled: tx.Disabled(host.Name).At(now), Successions: tx.Successions()}
	enabled := orders.Disabled == nil && host.Disabled.At(now) == nil
	offered := map[release.Slot]bool{}
	for _, row := range tx.AssignmentsOf(host.Name) {
		if offered[row.Slot] || !row.Admitted && !enabled {
			continue
		}
		r, _ := tx.Release(row.Sequence)
		if early {
			r.Rollout.Terms.NotBefore = time.Time{}
		}
		if !row.Admitted {
			if !r.Rollout.Admits(row.Wave, now) {
				continue
			}
			admissions = append(admissions, row.Sequence)
		}
		offered[row.Slot] = true
		orders.Offers = append(orders.Offers, api.Offer{Slot: row.Slot, Sequence: row.Sequence, Halted: r.Rollout.Halted, Summons: row.Summons})
	}
	slices.SortFunc(orders.Offers, func(a, b api.Offer) int { return cmp.Compare(a.Slot, b.Slot) })
	return orders, admissions
}
