package gates

import (
	"slices"

	"krikri/protocol/gate"
)

// Conversation is the exchange of requests and replies with one host. While the host
// waits for an answer, it is handed the tasks that others delegate to it.
type Conversation struct {
	// Open is set while a request has had no reply.
	Open bool `cbor:"1,keyasint,omitempty"`
	// Answer is the reply to the host's own question, from when it is decided until it is sent.
	Answer *gate.Reply `cbor:"2,keyasint,omitempty"`
	// Delegations holds the tasks that the host is to run for others, oldest first.
	// If Serving is set, it has been handed the first of them.
	Delegations []*gate.Delegation `cbor:"3,keyasint,omitempty"`
	Serving     bool               `cbor:"4,keyasint,omitempty"`
}

// Next returns the reply to send the host now, or nil if there is none.
func (c *Conversation) Next() *gate.Reply {
	return c.NextIf(func(*gate.Delegation) bool { return true })
}

// NextIf is Next for a host that is not ready for every delegation. The others stay queued.
func (c *Conversation) NextIf(isReady func(*gate.Delegation) bool) *gate.Reply {
	if !c.Open {
		return nil
	}
	switch at := slices.IndexFunc(c.Delegations, isReady); {
	case at >= 0:
		next := c.Delegations[at]
		c.Delegations = slices.Insert(slices.Delete(c.Delegations, at, at+1), 0, next)
		c.Open = false
		c.Serving = true
		return &gate.Reply{Serve: next}
	case c.Answer != nil:
		answer := c.Answer
		c.Open = false
		c.Answer = nil
		return answer
	}
	return nil
}
