package live

import (
	"cmp"
	"fmt"

	"krikri/controller/gates"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// conversations is a run's hosts as gates.Hosts.
type conversations struct{ r *run }

func (c conversations) Conversation(name string) *gates.Conversation {
	return &c.r.hosts.get(name).conversation
}

func (c conversations) Awaits(name string, id uint64) bool {
	return c.r.hosts.get(name).awaitedDelegation == id
}

func (c conversations) Answer(name string, reply *gate.Reply) {
	h := c.r.hosts.get(name)
	h.awaitedDelegation = 0
	c.r.answer(h, reply)
}

func (r *run) delegations() gates.Delegations {
	return gates.Delegations{Hosts: conversations{r}, Count: &r.delegationCount}
}

// playDelegates reports whether the current play has the task that a delegation names.
func (r *run) playDelegates(d *gate.Delegation) bool {
	task := r.play.Task(d.Task)
	if d.Play != r.play.Index || task == nil {
		return false
	}
	return !d.NeedsControlMachine() || task.Transfers
}

// delegate hands the task at which a host waits to the host that is to run it, and calls
// that one's agent if need be.
func (r *run) delegate(requester *host, d *gate.Delegation) {
	name := d.To
	if name == play.Localhost {
		name = r.Inventory.Graph().Localhost(name)
	}
	delegate := r.hosts.get(name)
	r.delegations().Accept(d, requester.name)
	requester.awaitedDelegation = d.ID
	if !requester.temporary && d.NeedsControlMachine() {
		if err := r.Builder.CheckClaims(cmp.Or(requester.pool, requester.name), d); err != nil {
			r.delegations().Refuse(d, fmt.Sprintf("the operator's machine refuses what %s asks: %v", requester.name, err))
			return
		}
	}
	if !requester.temporary {
		d.Grant = new(r.Builder.Grants(r.play).Own)
	}
	if err := r.prepareDelegate(delegate, d); err != nil {
		r.failure = err
		return
	}
	if delegate.gone != "" {
		r.delegations().Refuse(d, delegate.gone)
		return
	}
	r.delegations().Queue(d, delegate.name)
	r.deliver(delegate)
}

// prepareDelegate invites a delegate. A temporary one has no release to tell it of the
// requester, so the delegation is given what it needs.
func (r *run) prepareDelegate(delegate *host, d *gate.Delegation) error {
	if err := r.invite([]string{delegate.name}); err != nil || !delegate.temporary {
		return err
	}
	d.Units = new(newUnitsFor(delegate, r.play))
	vars, err := r.inventoryOf(d.From)
	d.Inventory = vars
	return err
}
