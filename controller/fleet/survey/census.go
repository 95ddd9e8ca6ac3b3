package survey

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// Census is every name that the controller knows. The inventory stays with the
// publisher, so patterns are matched against this.
type Census struct {
	tx     *store.Tx
	scope  store.Scope
	hosts  map[string]*store.Host
	newest []store.Standing
	pools  map[string]bool
	names  []string            // of hosts and pools, sorted
	groups map[string][]string // read when first needed, since that takes a while
}

// Count takes a census, given those hosts of its scope that are enrolled. It lasts as long as tx.
func Count(tx *store.Tx, scope store.Scope, hosts map[string]*store.Host) *Census {
	c := &Census{tx: tx, scope: scope, hosts: hosts, pools: map[string]bool{}, newest: tx.Standings().Newest(scope)}
	c.names = make([]string, 0, len(hosts))
	assigned := make(map[string]bool, len(hosts))
	for _, row := range c.newest {
		if row.Pool {
			c.pools[row.Host] = true
		}
		if row.Slot != release.LiveSlot && !assigned[row.Host] {
			c.names = append(c.names, row.Host)
			assigned[row.Host] = true
		}
	}
	for name := range hosts {
		if !assigned[name] {
			c.names = append(c.names, name)
		}
	}
	slices.Sort(c.names) // quickly, since the rows came in order
	return c
}

// IsPool reports whether a name is that of a pool.
func (c *Census) IsPool(name string) bool { return c.pools[name] }

func (c *Census) knows(name string) bool {
	_, found := slices.BinarySearch(c.names, name)
	return found && !c.pools[name]
}

func (c *Census) groupsOf(name string) []string {
	if c.groups == nil {
		c.groups = c.tx.Standings().Groups(c.scope)
	}
	return c.groups[name]
}

// Match returns the sorted names, of hosts and pools, that a pattern selects: terms
// with commas or colons between, each a host, group or pool, with wildcards, and
// with & to intersect or ! to exclude.
func (c *Census) Match(pattern string) ([]string, error) {
	if pattern == "" {
		return slices.Clone(c.names), nil
	}
	if c.knows(pattern) {
		return []string{pattern}, nil
	}
	separator := ":"
	if strings.Contains(pattern, ",") {
		separator = ","
	}
	terms := strings.Split(pattern, separator)
	names := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return !c.selects(terms, name) })
	if len(names) == 0 {
		namesRelease := slices.ContainsFunc(c.newest, func(row store.Standing) bool {
			return string(row.Slot) == pattern || fmt.Sprint(row.Sequence) == pattern
		})
		if namesRelease {
			return nil, api.Errorf(api.NotFound, "cannot find a host that matches %q: that names a release, as in krikri-controller recap --release %s", pattern, pattern)
		}
		return nil, api.Errorf(api.NotFound, "cannot find a host that matches %.300q; see krikri-controller hosts", pattern)
	}
	return names, nil
}

func (c *Census) selects(terms []string, name string) bool {
	labels := append([]string{"all", name}, c.groupsOf(name)...)
	if host := c.hosts[name]; host != nil && host.Pool != "" {
		labels = append(labels, host.Pool)
	}
	fits := func(term string) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			ok, _ := path.Match(term, label)
			return ok
		})
	}
	var hasPlainTerm, chosen, narrowed bool
	for _, term := range terms {
		term = strings.TrimSpace(term)
		switch {
		case term == "":
		case term[0] == '!':
			if fits(term[1:]) {
				return false
			}
			narrowed = true
		case term[0] == '&':
			if !fits(term[1:]) {
				return false
			}
			narrowed = true
		default:
			hasPlainTerm = true
			chosen = chosen || fits(term)
		}
	}
	if hasPlainTerm {
		return chosen
	}
	// A pattern that only narrows starts from all hosts.
	return narrowed
}
