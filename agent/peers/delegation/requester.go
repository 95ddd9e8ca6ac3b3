package delegation

import (
	"context"
	"errors"
	"slices"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Policy decides how far another host is trusted.
type Policy interface {
	// ForDelegate returns the part of a host's values that is sent with a task which
	// reads the given variables.
	ForDelegate(identity string, values *gate.Values, reads []string) *gate.Values
	// Admit reports whether a delegation's sender may delegate tasks of that play here.
	Admit(request *gate.Delegation) (admitted Admission, ok bool)
	// AllowsTransfer reports whether this host moves a file for a task.
	AllowsTransfer(task *play.Task) bool
}

// Carrier takes a delegation to its delegate.
type Carrier interface {
	// AgentOf returns the name of the agent that runs what is delegated to a host. It
	// returns an *actions.UnreachableError if there can be none.
	AgentOf(host string) (string, error)
	// Carry blocks until the delegate has answered. The result is nil if the controller gave none.
	Carry(ctx context.Context, request *gate.Delegation) (*gate.DelegationResult, error)
}

// Attempt is a task on the requester, for one item of its loop if it has one.
type Attempt interface {
	// Request describes the attempt to a delegate.
	Request() *Request
	// WillChange makes the run durable before the delegate can change anything.
	WillChange() error
	// UsedSecret marks the attempt's result as secret.
	UsedSecret()
}

// Request is all that a requester knows of an attempt. The delegate gets only a part of it.
type Request struct {
	Play int
	Task *play.Task
	Host vars.Host
	// Ancestors lists what stands around the task, the play itself first.
	Ancestors []Ancestor
	// PublicRoles lists the roles that earlier includes have shown to the whole play.
	PublicRoles []*play.RoleUse
	// Item holds the loop variables, and LoopValues what the loop's earlier items have set.
	Item       *value.Dict
	LoopValues *gate.Values
}

// An Ancestor is a play, block, import, include or role that stands around a task.
type Ancestor struct {
	Task *play.Task
	// Role is set if the task brought one in. Item holds the loop variables of an include.
	Role *play.RoleUse
	Item *value.Dict
}

// Requester is the end of a delegation on the host whose task it is.
type Requester struct {
	Release *job.Release
	Policy  Policy
	Carrier Carrier
}

// Delegate has another host's agent run an attempt, and returns its result as data.
func (r *Requester) Delegate(ctx context.Context, attempt Attempt, to string) (*module.Result, error) {
	served, err := r.send(ctx, attempt, to, nil)
	if err != nil {
		return nil, err
	}
	return resultOf(served)
}

// resultOf returns a delegate's result as data.
func resultOf(served *gate.DelegationResult) (*module.Result, error) {
	result := served.Result
	if result == nil {
		return nil, errors.New("the delegate gave no result")
	}
	result.Fields = value.DictAsData(result.Fields)
	result.Invocation = value.DictAsData(result.Invocation)
	return result, nil
}

// send asks a delegate to run an attempt or, if transfer is set, to move a piece of its file.
func (r *Requester) send(ctx context.Context, attempt Attempt, to string, transfer *gate.Transfer) (*gate.DelegationResult, error) {
	agent, err := r.Carrier.AgentOf(to)
	if err != nil {
		return nil, err
	}
	if transfer == nil {
		if err := attempt.WillChange(); err != nil {
			return nil, err
		}
	}
	delegation, err := r.encode(attempt.Request())
	if err != nil {
		return nil, err
	}
	delegation.To = agent
	delegation.Transfer = transfer

	served, err := r.Carrier.Carry(ctx, delegation)
	switch {
	case err != nil:
		return nil, err
	case served == nil:
		return nil, errors.New("the controller gave no answer from the delegate")
	case served.Unreachable != "":
		return nil, &actions.UnreachableError{Reason: served.Unreachable}
	}
	if served.Secret {
		attempt.UsedSecret()
	}
	if served.Err != nil {
		return nil, served.Err
	}
	return served, nil
}

// encode returns what a delegate needs to follow the chain to a task, and to run it.
func (r *Requester) encode(request *Request) (*gate.Delegation, error) {
	chain, err := encodeChain(request)
	if err != nil {
		return nil, err
	}
	reads := slices.Clone(request.Task.Reads)
	for _, ancestor := range slices.Backward(request.Ancestors) {
		reads = append(reads, ancestor.Task.Reads...)
	}
	identity := request.Host.Name
	return &gate.Delegation{
		Play:        request.Play,
		Task:        request.Task.ID,
		Scopes:      chain,
		Item:        request.Item,
		Values:      r.Policy.ForDelegate(identity, request.Host.Values, reads),
		LoopValues:  r.Policy.ForDelegate(identity, request.LoopValues, reads),
		Root:        r.Release.Files.Root,
		AsLocalhost: identity != r.Release.Host,
	}, nil
}
