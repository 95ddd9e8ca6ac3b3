package gates

import "krikri/protocol/gate"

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
	switch {
	case !c.Open:
		return nil
	case len(c.Delegations) > 0:
		c.Open = false
		c.Serving = true
		return &gate.Reply{Serve: c.Delegations[0]}
	case c.Answer != nil:
		answer := c.Answer
		c.Open = false
		c.Answer = nil
		return answer
	}
	return nil
}
