package server

import (
	"fmt"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

const maxReason = 1000

// affect applies fn to each name that a request selects, and answers with those
// for which it did something.
func (s *Server) affect(c *call, action string, request operator.Selection, fn func(tx *change, all *survey.Census, name string) bool) error {
	if request.Pattern == "" {
		return api.Errorf(api.Invalid, "cannot %s hosts without a pattern; for every host give \"all\"", action)
	}
	affected := operator.Affected{Hosts: []string{}}
	err := s.act(c, action, func(tx *change) (string, error) {
		all := s.census(tx.Tx, request.Pattern)
		names, err := all.Match(request.Pattern)
		for _, name := range names {
			if fn(tx, all, name) {
				affected.Hosts = append(affected.Hosts, name)
			}
		}
		tx.announce()
		subject := fmt.Sprintf("%s, hosts: %d", request.Pattern, len(affected.Hosts))
		if request.Disabled != nil {
			subject += ", " + request.Disabled.String()
		} else if request.Assignment != "" {
			subject = request.Assignment + " from " + subject
		}
		return subject, err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(affected)
}

func (s *Server) disable(c *call) error {
	var request operator.Selection
	if err := c.readJSON(&request); err != nil {
		return err
	}
	if request.Disabled == nil || len(request.Disabled.Reason) > maxReason {
		return api.Errorf(api.Invalid, "cannot disable hosts without a reason of up to %d bytes", maxReason)
	}
	request.Disabled.By = c.operator
	return s.affect(c, "disable", request, func(tx *change, all *survey.Census, name string) bool {
		if !all.IsPool(name) {
			tx.SetDisabled(name, request.Disabled)
		}
		return !all.IsPool(name)
	})
}

func (s *Server) enable(c *call) error {
	var request operator.Selection
	if err := c.readJSON(&request); err != nil {
		return err
	}
	return s.affect(c, "enable", request, func(tx *change, _ *survey.Census, name string) bool {
		was := tx.Disabled(name).At(tx.now) != nil
		tx.SetDisabled(name, nil)
		return was
	})
}

func (s *Server) retire(c *call) error {
	var request operator.Selection
	if err := c.readJSON(&request); err != nil {
		return err
	}
	slot := release.SlotOf(request.Assignment, release.Enforce)
	if request.Audit {
		slot = release.SlotOf(request.Assignment, release.Audit)
	}
	return s.affect(c, "retire", request, func(tx *change, _ *survey.Census, name string) bool {
		held := slices.ContainsFunc(tx.AssignmentsOf(name), func(row store.Assignment) bool { return row.Slot == slot })
		if held {
			tx.Retire(name, slot)
		}
		return held
	})
}
