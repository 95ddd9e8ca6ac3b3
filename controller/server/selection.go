package server

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

const maxReason = 1000

// census is every name that the controller knows, with its groups. The inventory
// stays with the publisher, so patterns are matched against this.
type census struct {
	hosts  map[string]*store.Host
	groups map[string][]string
	pools  map[string]bool
	newest []store.Assignment
}

// census leaves each name's groups empty unless they are wanted, since reading them takes a while.
func (s *Server) census(tx *store.Tx, withGroups bool) *census {
	c := &census{hosts: s.hosts(tx), groups: map[string][]string{}, pools: map[string]bool{}, newest: tx.Newest()}
	if withGroups {
		c.groups = tx.Groups()
	}
	for _, row := range c.newest {
		if row.Pool {
			c.pools[row.Host] = true
		}
		if !withGroups && row.Slot != release.LiveSlot {
			c.groups[row.Host] = nil
		}
	}
	for name := range c.hosts {
		c.groups[name] = append([]string{}, c.groups[name]...)
	}
	return c
}

// match returns the sorted names, of hosts and pools, that a pattern selects: terms
// with commas or colons between, each a host, group or pool, with wildcards, and
// with & to intersect or ! to exclude.
func (c *census) match(pattern string) ([]string, error) {
	names := slices.Sorted(maps.Keys(c.groups))
	if pattern == "" {
		return names, nil
	}
	if _, exact := c.groups[pattern]; exact && !c.pools[pattern] {
		return []string{pattern}, nil
	}
	separator := ":"
	if strings.Contains(pattern, ",") {
		separator = ","
	}
	terms := strings.Split(pattern, separator)
	names = slices.DeleteFunc(names, func(name string) bool { return !c.selects(terms, name) })
	if len(names) == 0 {
		return nil, api.Errorf(api.NotFound, "cannot find a host that matches %q; see krikri-controller hosts", pattern)
	}
	return names, nil
}

func (c *census) selects(terms []string, name string) bool {
	labels := append([]string{"all", name}, c.groups[name]...)
	if host := c.hosts[name]; host != nil && host.Pool != "" {
		labels = append(labels, host.Pool)
	}
	fits := func(term string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { ok, _ := path.Match(term, label); return ok })
	}
	plain, chosen, narrowed := false, false, false
	for _, term := range terms {
		switch term = strings.TrimSpace(term); {
		case term == "":
		case term[0] == '!' && fits(term[1:]), term[0] == '&' && !fits(term[1:]):
			return false
		case term[0] == '!' || term[0] == '&':
			narrowed = true
		default:
			plain, chosen = true, chosen || fits(term)
		}
	}
	return chosen || narrowed && !plain
}

// affect applies fn to each name that a request selects, and answers with those
// for which it did something.
func (s *Server) affect(c *call, action string, request operator.Selection, fn func(tx *change, all *census, name string) bool) error {
	if request.Pattern == "" {
		return api.Errorf(api.Invalid, "cannot %s hosts without a pattern; for every host give \"all\"", action)
	}
	affected := operator.Affected{Hosts: []string{}}
	err := s.act(c, action, func(tx *change) (string, error) {
		all := s.census(tx.Tx, true)
		names, err := all.match(request.Pattern)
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
	return s.affect(c, "disable", request, func(tx *change, all *census, name string) bool {
		if !all.pools[name] {
			tx.SetDisabled(name, request.Disabled)
		}
		return !all.pools[name]
	})
}

func (s *Server) enable(c *call) error {
	var request operator.Selection
	if err := c.readJSON(&request); err != nil {
		return err
	}
	return s.affect(c, "enable", request, func(tx *change, _ *census, name string) bool {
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
	return s.affect(c, "retire", request, func(tx *change, _ *census, name string) bool {
		held := slices.ContainsFunc(tx.AssignmentsOf(name), func(row store.Assignment) bool { return row.Slot == slot })
		if held {
			tx.Retire(name, slot)
		}
		return held
	})
}
