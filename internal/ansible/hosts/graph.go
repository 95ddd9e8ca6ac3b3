// Package hosts holds the shape of an inventory, without its variables: host
// names, groups, and the patterns that select among them.
package hosts

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"krikri/internal/value"
)

// The groups that every inventory has.
const (
	All       = "all"
	Ungrouped = "ungrouped"
)

const allID, ungroupedID = 0, 1

type group struct {
	name                     string
	hosts, children, parents []int
}

// Graph is hosts and groups, each in the order of their first mention. A group
// with no parent is a child of all, and a host with no group is in ungrouped.
// It may be read from several goroutines, while none changes it.
type Graph struct {
	hosts    []string
	memberOf [][]int // by host: the groups that name it directly
	groups   []group
	hostID   map[string]int
	groupID  map[string]int
	// implicit is the name of the implicit localhost. It is empty if that is "localhost".
	implicit string
}

// New returns a graph with no hosts.
func New() *Graph {
	g := &Graph{hostID: map[string]int{}, groupID: map[string]int{}}
	g.group(All)
	g.link(allID, g.group(Ungrouped))
	return g
}

// Clone returns a copy that shares nothing with g.
func (g *Graph) Clone() *Graph {
	c := &Graph{hosts: slices.Clone(g.hosts), hostID: maps.Clone(g.hostID), groupID: maps.Clone(g.groupID), implicit: g.implicit}
	for _, ids := range g.memberOf {
		c.memberOf = append(c.memberOf, slices.Clone(ids))
	}
	for _, gr := range g.groups {
		c.groups = append(c.groups, group{gr.name, slices.Clone(gr.hosts), slices.Clone(gr.children), slices.Clone(gr.parents)})
	}
	return c
}

// Has reports whether a host is in the inventory.
func (g *Graph) Has(host string) bool {
	_, ok := g.hostID[host]
	return ok
}

// HasGroup reports whether a group exists.
func (g *Graph) HasGroup(name string) bool {
	_, ok := g.groupID[name]
	return ok
}

// Names returns the hosts in the order of their first mention. The caller must
// not change the slice.
func (g *Graph) Names() []string { return g.hosts }

func (g *Graph) group(name string) int {
	id, ok := g.groupID[name]
	if !ok {
		id = len(g.groups)
		g.groups, g.groupID[name] = append(g.groups, group{name: name}), id
	}
	return id
}

func (g *Graph) link(parent, child int) {
	g.groups[parent].children = append(g.groups[parent].children, child)
	g.groups[child].parents = append(g.groups[child].parents, parent)
}

// AddGroup adds a group, and reports whether it is new.
func (g *Graph) AddGroup(name string) bool {
	before := len(g.groups)
	return g.group(name) == before
}

// AddHost adds a host and puts it in groups, which are made as needed. It
// reports whether anything changed.
func (g *Graph) AddHost(name string, groups ...string) (changed bool) {
	host, known := g.hostID[name]
	if !known {
		host = len(g.hosts)
		g.hosts, g.memberOf, g.hostID[name] = append(g.hosts, name), append(g.memberOf, nil), host
	}
	for _, name := range groups {
		if id := g.group(name); !slices.Contains(g.memberOf[host], id) {
			g.memberOf[host], g.groups[id].hosts = append(g.memberOf[host], id), append(g.groups[id].hosts, host)
			changed = true
		}
	}
	return changed || !known
}

// AddChild puts one group in another; either is made as needed. It reports
// whether anything changed, and refuses to make a loop.
func (g *Graph) AddChild(parent, child string) (changed bool, err error) {
	p, c := g.group(parent), g.group(child)
	switch {
	case p == c:
		return false, errors.New("can't add group to itself")
	case slices.Contains(g.groups[c].parents, p):
		return false, nil
	case c == allID || slices.Contains(g.ancestry([]int{p}), c):
		return false, fmt.Errorf("Adding group '%s' as child to '%s' creates a recursive dependency loop.", child, parent)
	}
	g.link(p, c)
	return true, nil
}

// Settle fixes the place in all of the groups that have no parent, so that
// groups added later do not change the order of its hosts.
func (g *Graph) Settle() {
	for _, id := range g.orphans() {
		g.link(allID, id)
	}
}

func (g *Graph) orphans() []int {
	var ids []int
	for id := range g.groups {
		if id != allID && len(g.groups[id].parents) == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// closure returns start and all that next reaches from it, breadth first.
func closure(start []int, next func(id int) []int) []int {
	var found []int
	seen := map[int]bool{}
	visit := func(ids []int) {
		for _, id := range ids {
			if !seen[id] {
				found, seen[id] = append(found, id), true
			}
		}
	}
	visit(start)
	for i := 0; i < len(found); i++ { //nolint:intrange // found grows
		visit(next(found[i]))
	}
	return found
}

func (g *Graph) ancestry(ids []int) []int {
	return closure(ids, func(id int) []int { return g.groups[id].parents })
}

func (g *Graph) isUngrouped(host int) bool {
	return !slices.ContainsFunc(g.memberOf[host], func(id int) bool { return id > ungroupedID })
}

// members returns a group's own hosts, then those of its children, level by level.
func (g *Graph) members(id int) []int {
	groups := closure([]int{id}, func(id int) []int {
		if id == allID {
			return slices.Concat(g.groups[id].children, g.orphans())
		}
		return g.groups[id].children
	})
	var hosts []int
	seen := make([]bool, len(g.hosts))
	add := func(host, id int) {
		if !seen[host] && (id != ungroupedID || g.isUngrouped(host)) {
			hosts, seen[host] = append(hosts, host), true
		}
	}
	for _, id := range groups {
		for _, host := range g.groups[id].hosts {
			add(host, id)
		}
		for host := 0; id == ungroupedID && host < len(g.hosts); host++ {
			add(host, id)
		}
	}
	return hosts
}

// Direct returns the hosts and the groups that a group names itself.
func (g *Graph) Direct(group string) (hosts, children []string) {
	id, ok := g.groupID[group]
	if !ok {
		return nil, nil
	}
	for _, host := range g.groups[id].hosts {
		hosts = append(hosts, g.hosts[host])
	}
	for _, child := range g.groups[id].children {
		children = append(children, g.groups[child].name)
	}
	return hosts, children
}

// Members returns the hosts of a group and of the groups within it.
func (g *Graph) Members(group string) []string {
	id, ok := g.groupID[group]
	if !ok {
		return nil
	}
	ids := g.members(id)
	names := make([]string, len(ids))
	for i, host := range ids {
		names[i] = g.hosts[host]
	}
	return names
}

// Groups returns the groups variable. It is built anew on each call.
func (g *Graph) Groups() *value.Dict {
	groups := value.NewDict()
	for _, gr := range g.groups {
		groups.Set(gr.name, value.Strings(g.Members(gr.name)))
	}
	return groups
}

// GroupNames returns the group_names variable: a host's groups but all, sorted.
func (g *Graph) GroupNames(host string) []string {
	id, ok := g.hostID[host]
	if !ok {
		return nil
	}
	direct := slices.DeleteFunc(slices.Clone(g.memberOf[id]), func(id int) bool { return id <= ungroupedID })
	if len(direct) == 0 {
		direct = []int{ungroupedID}
	}
	var names []string
	for _, id := range g.ancestry(direct) {
		if id != allID {
			names = append(names, g.groups[id].name)
		}
	}
	slices.Sort(names)
	return names
}

// Depth returns the length of the longest chain of children from all to a group.
func (g *Graph) Depth(group string) int {
	depths := map[int]int{allID: 0}
	var depth func(id int) int
	depth = func(id int) int {
		d, known := depths[id]
		if !known {
			d = 1
			for _, parent := range g.groups[id].parents {
				d = max(d, depth(parent)+1)
			}
			depths[id] = d
		}
		return d
	}
	return depth(g.groupID[group])
}

// Replace returns a copy of g in which each host that is a key of members has
// given its places to the hosts listed there.
func (g *Graph) Replace(members map[string][]string) *Graph {
	c := &Graph{hostID: map[string]int{}, groupID: maps.Clone(g.groupID), implicit: g.implicit}
	successors := make([][]int, len(g.hosts))
	for old, name := range g.hosts {
		names, replaced := members[name]
		if !replaced {
			names = []string{name}
		}
		for _, name := range names {
			if _, taken := c.hostID[name]; !taken {
				c.hostID[name], successors[old] = len(c.hosts), append(successors[old], len(c.hosts))
				c.hosts, c.memberOf = append(c.hosts, name), append(c.memberOf, slices.Clone(g.memberOf[old]))
			}
		}
	}
	for _, gr := range g.groups {
		var ids []int
		for _, old := range gr.hosts {
			ids = append(ids, successors[old]...)
		}
		c.groups = append(c.groups, group{gr.name, ids, slices.Clone(gr.children), slices.Clone(gr.parents)})
	}
	return c
}
