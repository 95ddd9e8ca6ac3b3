// Package steer holds what an operator can do to running releases and hosts without
// publishing: halt and resume a release, disable and enable hosts, and retire an assignment.
//
// None of these needs the signing key, since none can make a host run anything that was
// not signed for it. Each is one transaction, with an entry in the activity log.
package steer

import (
	"cmp"
	"fmt"
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/releases"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Steering carries out operators' decisions about releases and hosts.
type Steering struct {
	Core     *core.Core
	Rollouts *rollout.Driver
}

// Halt stops a release, named as for releases.Find.
func (s *Steering) Halt(by access.Operator, which, reason string) (operator.Release, error) {
	if len(reason) > api.MaxReason {
		return operator.Release{}, api.Errorf(api.Invalid, "cannot take a reason of over %d bytes", api.MaxReason)
	}
	reason = cmp.Or(reason, "halted") + " (by " + by.Name + ")"
	return s.changeRelease(by, "halt", which, func(tx *core.Change, r *store.Release) { s.Rollouts.Halt(tx, r, reason) })
}

// Resume undoes Halt, and any halt by the waves or the gates.
func (s *Steering) Resume(by access.Operator, which string) (operator.Release, error) {
	return s.changeRelease(by, "resume", which, s.Rollouts.Resume)
}

// changeRelease applies change to one release, and returns the release's summary.
func (s *Steering) changeRelease(by access.Operator, action, which string, change func(*core.Change, *store.Release)) (summary operator.Release, err error) {
	err = s.Core.ActUrgently(by.Name, action, func(tx *core.Change) (string, error) {
		r, err := releases.Find(tx.Tx, which)
		if err != nil {
			return "", err
		}
		change(tx, &r)
		summary = survey.Summary(tx.Tx, r)
		return diag.Join(fmt.Sprintf("release %d", r.Sequence), r.Rollout.Halted), nil
	})
	return summary, err
}

// Disable stops hosts from running anything.
func (s *Steering) Disable(by access.Operator, request operator.Selection) (operator.Affected, error) {
	if request.Disabled == nil || len(request.Disabled.Reason) > api.MaxReason {
		return operator.Affected{}, api.Errorf(api.Invalid, "cannot disable hosts without a reason of up to %d bytes", api.MaxReason)
	}
	disabled := *request.Disabled
	disabled.By = by.Name
	request.Disabled = &disabled
	return s.changeHosts(by, "disable", request, func(tx *core.Change, name string, isPool bool) bool {
		if isPool {
			return false
		}
		tx.Disables().Set(name, request.Disabled)
		return true
	})
}

// Enable undoes Disable.
func (s *Steering) Enable(by access.Operator, request operator.Selection) (operator.Affected, error) {
	return s.changeHosts(by, "enable", request, func(tx *core.Change, name string, _ bool) bool {
		wasDisabled := tx.Disables().Get(name).At(tx.Now) != nil
		tx.Disables().Set(name, nil)
		return wasDisabled
	})
}

// Retire takes an assignment away from hosts and pools.
func (s *Steering) Retire(by access.Operator, request operator.Selection) (operator.Affected, error) {
	slot := release.SlotOf(request.Assignment, release.Enforce)
	if request.Audit {
		slot = release.SlotOf(request.Assignment, release.Audit)
	}
	return s.changeHosts(by, "retire", request, func(tx *core.Change, name string, _ bool) bool {
		held := slices.ContainsFunc(tx.Assignments().Of(name), func(row store.Assignment) bool { return row.Slot == slot })
		// A host from which a release has withdrawn the assignment may still serve it, or hold a lease.
		isWithdrawn := tx.Retirements().IsWithdrawn(name, slot)
		if held || isWithdrawn {
			tx.Retirements().Retire(name, slot)
			s.Rollouts.Retired(tx, name, slot)
		}
		return held || isWithdrawn
	})
}

// hostChange changes one host or pool, and reports whether that made a difference.
type hostChange func(tx *core.Change, name string, isPool bool) bool

// changeHosts applies change to each name that a request selects, and returns those that it affected.
func (s *Steering) changeHosts(by access.Operator, action string, request operator.Selection, change hostChange) (operator.Affected, error) {
	affected := operator.Affected{Hosts: []string{}}
	if request.Pattern == "" {
		return affected, api.Errorf(api.Invalid, "cannot %s hosts without a pattern; for every host give \"all\"", action)
	}
	err := s.Core.ActUrgently(by.Name, action, func(tx *core.Change) (string, error) {
		census := s.Core.Census(tx.Tx, request.Pattern)
		names, err := census.Match(request.Pattern)
		if err != nil {
			return "", err
		}
		affected.Hosts = []string{}
		for _, name := range names {
			if change(tx, name, census.IsPool(name)) {
				affected.Hosts = append(affected.Hosts, name)
			}
		}
		tx.WakeAll()
		return subjectOf(request, len(affected.Hosts)), nil
	})
	return affected, err
}

// subjectOf describes a request for the activity log.
func subjectOf(request operator.Selection, affected int) string {
	hosts := fmt.Sprintf("%s, hosts: %d", request.Pattern, affected)
	switch {
	case request.Disabled != nil:
		return hosts + ", " + request.Disabled.String()
	case request.Handler != "":
		return fmt.Sprintf("%s, handler %q", hosts, request.Handler)
	case request.Assignment != "":
		return request.Assignment + " from " + hosts
	}
	return hosts
}
