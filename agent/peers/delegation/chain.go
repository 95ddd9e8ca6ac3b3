package delegation

import (
	"maps"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

var chainFormat = wire.Format{Name: "way", Version: 1}

// maxAncestors is above what the limits on nesting let a host come to.
const maxAncestors = 20_000

// A chain says how a requester came to a task.
type chain struct {
	// Ancestors lists the blocks, imports, includes and roles around it, the play itself first.
	Ancestors []chainEntry `cbor:"1,keyasint,omitempty"`
	// PublicRoles lists the roles that earlier includes have shown to the whole play.
	PublicRoles []chainEntry `cbor:"2,keyasint,omitempty"`
}

type chainEntry struct {
	// Parent counts the entries before this one. A delegate does not read it.
	Parent int `cbor:"1,keyasint,omitempty"`
	Task   int `cbor:"2,keyasint,omitempty"`
	// Role and Item are set for an include only.
	Role *play.RoleUse `cbor:"3,keyasint,omitempty"`
	Item *value.Dict   `cbor:"4,keyasint,omitempty"`
}

func encodeChain(request *Request) ([]byte, error) {
	var c chain
	for i, ancestor := range request.Ancestors {
		entry := chainEntry{Parent: i, Task: ancestor.Task.ID, Item: ancestor.Item}
		if ancestor.Task.Kind == play.IncludeRole {
			entry.Role = ancestor.Role
		}
		c.Ancestors = append(c.Ancestors, entry)
	}
	for _, role := range request.PublicRoles {
		c.PublicRoles = append(c.PublicRoles, chainEntry{Role: &play.RoleUse{Role: role.Role, From: role.From}})
	}
	return chainFormat.Marshal(c)
}

// A place is how far the delegate has followed a chain.
type place struct {
	outer *place
	task  *play.Task
	scope Scope
	// parents holds the task once with each file or role that it can have brought in.
	parents []play.Parent
	// inHandler is set if the chain has passed through a handler.
	inHandler bool
}

// followChain follows the requester's chain through this host's own release, and returns
// the scope in which the task stands. ok is false if the release has no such chain.
func (c *claim) followChain(root Scope) (scope Scope, ok bool) {
	var claimed chain
	if chainFormat.Unmarshal(c.request.Scopes, &claimed) != nil {
		return nil, false
	}
	ancestors := claimed.Ancestors
	if len(ancestors) == 0 || len(ancestors) > maxAncestors || ancestors[0].Task != c.play.Root.ID {
		return nil, false
	}
	for _, public := range claimed.PublicRoles {
		if !c.hasRole(public.Role) {
			return nil, false
		}
		root.Export(public.Role)
	}
	at := &place{task: c.play.Root, scope: root, parents: []play.Parent{c.play.Root.AsParent()}}
	for _, entry := range ancestors[1:] {
		at = c.enter(at, entry)
		if at == nil {
			return nil, false
		}
	}
	found, isHandler := c.findChild(at, c.task)
	if !found {
		return nil, false
	}
	// Tags do not select handlers.
	return at.scope, at.inHandler || isHandler || at.scope.MaySelect(c.task)
}

func (c *claim) hasRole(use *play.RoleUse) bool {
	return use != nil && c.play.Units.Roles[use.Role] != nil
}

// enter returns the place within the next ancestor, or nil if that cannot come next.
func (c *claim) enter(outer *place, entry chainEntry) *place {
	task := c.executor.Task(c.play, entry.Task)
	if task == nil {
		return nil
	}
	found, isHandler := c.findChild(outer, task)
	if !found {
		return nil
	}
	inner := &place{outer: outer, task: task, inHandler: outer.inHandler || isHandler}
	if task.Include == nil {
		inner.scope = outer.scope.Enter(task, task.Role, nil)
		inner.parents = []play.Parent{task.AsParent()}
		return inner
	}
	if !c.enterInclude(inner, entry) {
		return nil
	}
	return inner
}

// findChild reports whether a task can stand directly within a place, and whether as a
// handler. The block that an include applies stands where the include does, and around it.
func (c *claim) findChild(at *place, task *play.Task) (found, isHandler bool) {
	matches := func(child *play.Task) bool {
		return child == task || (child.Include != nil && child.Include.Apply == task)
	}
	for _, parent := range at.parents {
		for section, children := range c.play.Children(parent) {
			if !slices.ContainsFunc(children, matches) {
				continue
			}
			if section == play.InHandlers {
				return true, true
			}
			found = true
		}
	}
	isApplied := task.Include != nil && task.Include.Apply == at.task
	return found || isApplied, false
}

// A passage is a way through a dynamic include.
type passage struct {
	item *value.Dict
	// known is what the include brings in, if that rests neither on the requester's word nor on chance.
	known *play.Parent
}

// findPassage reports whether the requester can have gone through an include at the item that
// it claims. If the include rests on chance, one of many evaluations must lead there.
func (c *claim) findPassage(scope Scope, include *play.Task, claimed *value.Dict) (passage, bool) {
	for range samples {
		found, last, ok := c.tryPassage(scope.Evaluate(include), include, claimed)
		if ok || !restsOnChance(last) {
			return found, ok
		}
	}
	return passage{}, false
}

// tryPassage evaluates an include once, and returns the last state of that evaluation. What the
// requester's tasks can set may have changed since it came by, so its word counts where the
// loop, the condition or the name rests on that. Everything else is evaluated here.
func (c *claim) tryPassage(task Task, include *play.Task, claimed *value.Dict) (found passage, last Task, ok bool) {
	var readChangeable bool
	task.Watch(func(name string) { readChangeable = readChangeable || c.isChangeable(name) })
	if include.Loop != nil {
		found.item, ok = c.findItem(task, claimed)
		if !ok && !readChangeable {
			return found, task, false
		}
		task = task.AtItem(found.item, &gate.Values{})
	}
	if c.trusted() {
		return found, task, true
	}
	readChangeable = false
	if !task.WhenHolds() && !readChangeable {
		return found, task, false
	}
	readChangeable = false
	*task.Draws() = gate.Draws{}
	if included, isLoaded := task.Included(); isLoaded && !readChangeable && !restsOnChance(task) {
		found.known = &included
	}
	return found, task, true
}

// enterInclude fills in the place within a dynamic include, and reports whether the
// requester can have gone through it as it says.
func (c *claim) enterInclude(inner *place, entry chainEntry) bool {
	include := inner.task
	// The keywords that an include applies do not hold for the include itself.
	standsIn := inner.outer
	if standsIn.task == include.Include.Apply {
		standsIn = standsIn.outer
	}
	through, ok := c.findPassage(standsIn.scope, include, entry.Item)
	if !ok {
		return false
	}
	item, known := through.item, through.known
	units := c.unitsOf(include, known)
	if include.Kind == play.IncludeTasks {
		inner.scope = inner.outer.scope.Enter(include, nil, item)
		for _, unit := range units {
			inner.parents = append(inner.parents, play.Parent{Task: include, Unit: unit})
		}
		return true
	}
	role := entry.Role
	if !c.hasRole(role) || !slices.Contains(units, role.Role) {
		return false
	}
	// Parameters would replace variables of the author's.
	role.Params = nil
	if known != nil {
		role = known.Role
	}
	inner.scope = inner.outer.scope.Enter(include, role, item)
	inner.parents = []play.Parent{{Task: include, Role: role}}
	return true
}

// unitsOf returns the keys of the files or roles that an include can have brought in.
func (c *claim) unitsOf(include *play.Task, known *play.Parent) []string {
	switch {
	case known != nil:
		return []string{known.Unit}
	case c.trusted():
		units := slices.Collect(maps.Keys(c.play.Units.TaskFiles))
		return slices.AppendSeq(units, maps.Keys(c.play.Units.Roles))
	}
	return slices.Collect(maps.Values(include.Include.Choices))
}

// isChangeable reports whether a variable of the requester's can change in the course of a run.
func (c *claim) isChangeable(name string) bool {
	if c.trusted() || c.grant.Has(name) || strings.HasPrefix(name, "ansible_") {
		return true
	}
	return name == magic.Hostvars || name == magic.AllVars || name == "play_hosts"
}
