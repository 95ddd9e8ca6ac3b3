package gates

import "krikri/protocol/gate"

// Conversation is the conversation with one host. While the host waits for an answer, it
// is handed the tasks that others delegate to it.
type Conversation struct {
	// Open is set while a request awaits a reply.
	Open   bool        `cbor:"1,keyasint,omitempty"`
	Answer *gate.Reply `cbor:"2,keyasint,omitempty"`
	// Delegations holds the delegations to serve, the one in hand first if Serving is set.
	Delegations []*gate.Delegation `cbor:"3,keyasint,omitempty"`
	Serving     bool               `cbor:"4,keyasint,omitempty"`
}

// Next returns what to send the host now, or nil.
func (l *Conversation) Next() *gate.Reply {
	if !l.Open {
		return nil
	}
	reply := l.Answer
	if len(l.Delegations) > 0 {
		reply, l.Serving = &gate.Reply{Serve: l.Delegations[0]}, true
	} else {
		l.Answer = nil
	}
	l.Open = reply == nil
	return reply
}

// Served notes that the host has come back from a job, and returns that job. It
// is nil if the host had none, or names another.
func (l *Conversation) Served(served *gate.DelegationResult) *gate.Delegation {
	l.Open = true
	if !l.Serving || len(l.Delegations) == 0 || l.Delegations[0].ID != served.ID {
		return nil
	}
	job := l.Delegations[0]
	l.Delegations, l.Serving = l.Delegations[1:], false
	return job
}
