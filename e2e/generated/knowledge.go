package generated

import "slices"

// known is what the generator knows of a variable, at the point that it has reached in the playbook.
type known struct {
	name string
	// path leads from the variable to the part that tasks read, such as "stdout".
	path []string
	// on holds the hosts that have the variable. settled holds those of them for which
	// every peer finds it in hostvars, whichever batch or branch the peer is in.
	on, settled hostSet
	// uses holds the variables that its template reads. If it reads them through
	// hostvars, peers holds the hosts that it reads them from.
	uses  []*known
	peers hostSet
	// scoped is set for a variable of a play or a role, which hostvars never has.
	scoped bool
	// ownerOnly is set if its template may be undefined when hostvars renders it.
	ownerOnly bool
	// secret is set if it comes from the vault or the control machine.
	secret bool
	// literal is set for a plain value of the inventory, which a play may override.
	literal bool
}

// owners returns the hosts whose own tasks can read the variable.
func (v *known) owners() hostSet {
	hosts := v.on
	for _, used := range v.uses {
		switch {
		case v.peers == 0:
			hosts &= used.owners()
		case !used.sharers().covers(v.peers):
			return 0
		}
	}
	return hosts
}

// sharers returns the hosts for which hostvars is sure to have the variable.
func (v *known) sharers() hostSet {
	if v.ownerOnly {
		return 0
	}
	hosts := v.settled
	for _, used := range v.uses {
		hosts &= used.sharers()
	}
	return hosts
}

// closure returns the variable and all that it uses.
func (v *known) closure() []*known {
	all := []*known{v}
	for _, used := range v.uses {
		all = append(all, used.closure()...)
	}
	return all
}

func (v *known) restsOn(test func(*known) bool) bool { return slices.ContainsFunc(v.closure(), test) }

func (v *known) isSecret() bool { return v.restsOn(func(v *known) bool { return v.secret }) }

// isUnsettled reports whether some hosts are yet to set the variable, in another batch or branch.
func (v *known) isUnsettled() bool {
	return v.restsOn(func(v *known) bool { return !v.scoped && v.on != v.settled })
}

// knowledge holds the variables that are in scope.
type knowledge struct {
	variables []*known
}

func (k *knowledge) add(v *known) *known {
	k.variables = append(k.variables, v)
	return v
}

func (k *knowledge) matching(test func(*known) bool) []*known {
	return slices.DeleteFunc(slices.Clone(k.variables), func(v *known) bool { return !test(v) })
}

// forget takes variables out of scope.
func (k *knowledge) forget(variables []*known) {
	k.variables = k.matching(func(v *known) bool { return !slices.Contains(variables, v) })
}

// settle notes that all hosts have come to the same point.
func (k *knowledge) settle() {
	for _, v := range k.variables {
		if !v.scoped {
			v.settled = v.on
		}
	}
}
