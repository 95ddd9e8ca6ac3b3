package gates

import (
	"slices"

	"krikri/protocol/gate"
)

// Hosts is how Delegations reaches the hosts of one kind of gates.
type Hosts interface {
	// Conversation returns a host's conversation, which the caller may change.
	Conversation(host string) *Conversation
	// Awaits reports whether a host still waits for the result of a delegation.
	Awaits(host string, id uint64) bool
	// Answer ends a host's wait.
	Answer(host string, reply *gate.Reply)
}

// Delegations carries delegated tasks to their delegates, and the results back.
type Delegations struct {
	Hosts Hosts
	// Count is how many delegations there have been. It gives each its ID.
	Count *uint64
}

// Accept numbers a delegation and names its requester. It drops whatever the requester
// has put in the fields that only a controller may fill.
func (ds Delegations) Accept(d *gate.Delegation, requester string) {
	*ds.Count++
	d.ID = *ds.Count
	d.From = requester
	d.Inventory = nil
	d.Units = nil
	d.Grant = nil
	d.Changes = nil
}

// Queue puts an accepted delegation behind those that its delegate has yet to serve.
func (ds Delegations) Queue(d *gate.Delegation, delegate string) {
	c := ds.Hosts.Conversation(delegate)
	c.Delegations = append(c.Delegations, d)
}

// Refuse tells a requester that its delegate is unreachable, and why.
func (ds Delegations) Refuse(d *gate.Delegation, why string) {
	ds.answer(d, &gate.DelegationResult{Unreachable: why})
}

// Complete takes a result from a delegate, which then waits for its own answer again.
// A result for any other task than the one that the delegate was handed is ignored.
func (ds Delegations) Complete(delegate string, result *gate.DelegationResult) {
	c := ds.Hosts.Conversation(delegate)
	c.Open = true
	if c.Serving && len(c.Delegations) > 0 && c.Delegations[0].ID == result.ID {
		ds.answer(takeFirst(c), result)
	}
}

// GiveUpFirst refuses the oldest task of a delegate. The task may have been started,
// so it is never handed out again.
func (ds Delegations) GiveUpFirst(delegate, why string) {
	ds.Refuse(takeFirst(ds.Hosts.Conversation(delegate)), why)
}

// GiveUpAll refuses every task of a delegate that will not come back.
func (ds Delegations) GiveUpAll(delegate, why string) {
	for range len(ds.Hosts.Conversation(delegate).Delegations) {
		ds.GiveUpFirst(delegate, why)
	}
}

func (ds Delegations) answer(d *gate.Delegation, result *gate.DelegationResult) {
	if ds.Hosts.Awaits(d.From, d.ID) {
		ds.Hosts.Answer(d.From, &gate.Reply{Served: result})
	}
}

func takeFirst(c *Conversation) *gate.Delegation {
	first := c.Delegations[0]
	c.Delegations = c.Delegations[1:]
	c.Serving = false
	return first
}

// Withdraw takes back the tasks of a requester that the host has not been handed yet,
// and reports whether there were any.
func (c *Conversation) Withdraw(requester string) bool {
	before := len(c.Delegations)
	for i, d := range slices.Backward(c.Delegations) {
		handedOut := i == 0 && c.Serving
		if d.From == requester && !handedOut {
			c.Delegations = slices.Delete(c.Delegations, i, i+1)
		}
	}
	return len(c.Delegations) < before
}
