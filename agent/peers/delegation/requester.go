package delegation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Policy decides how far another host is trusted.
type Policy interface {
	// ForDelegate returns the part of a host's values that is sent with a task which
	// reads the given variables. render renders variables as that task sees them.
	ForDelegate(values *gate.Values, reads []string, render func(*value.Dict) *value.Dict) *gate.Values
	// OwnLocalhost reports whether every host stands for localhost itself.
	OwnLocalhost() bool
	// Grouped returns what group_by has done to a host.
	Grouped(identity string) []gate.InventoryChange
	// Admit reports whether a delegation's sender may delegate tasks of that play here.
	Admit(request *gate.Delegation) (admitted Admission, ok bool)
	// AllowsTransfer reports whether this host moves a file for a task.
	AllowsTransfer(task *play.Task) bool
	// IsControlMachine reports whether a host is the one that stands for the control machine.
	IsControlMachine(host string) bool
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
	// Asker describes the attempt to a delegate.
	Asker() Asker
	// WillChange makes the run durable before the delegate can change anything.
	WillChange() error
	// UsedSecret marks the attempt's result as secret.
	UsedSecret()
	// HeardOfSecrets takes in what a delegate has said of the secrets in its answer.
	HeardOfSecrets(served *gate.DelegationResult)
}

// Request is all that a requester knows of an attempt. The delegate gets only a part of it.
type Request struct {
	Play *play.Play
	Task *play.Task
	Host vars.Host
	// Ancestors lists what stands around the task, the play itself first.
	Ancestors []Ancestor
	// PublicRoles lists the roles that earlier includes have shown to the whole play.
	PublicRoles []*play.RoleUse
	// Item holds the loop variables, and LoopValues what the loop's earlier items have set.
	Item       *value.Dict
	LoopValues *gate.Values
	// Latest holds what the last try has registered and set, for the conditions that judge it.
	Latest *gate.Values
	Draws  gate.Draws
	// Localhost holds what the requester has set as localhost.
	Localhost *gate.Values
	// Render renders variables as the task sees them. It is nil for a play's vars_files, which only ask queries.
	Render func(stored *value.Dict) *value.Dict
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

	answers answerLog
}

// Delegate has another host's agent run an attempt, and returns its result as data. For a
// fetch that has read a file, fetched holds that, and the caller is to store it.
func (r *Requester) Delegate(ctx context.Context, attempt Attempt, to string) (result *module.Result, fetched *gate.Transfer, err error) {
	served, err := r.send(ctx, attempt, to, nil)
	if err != nil {
		return nil, nil, err
	}
	result, err = resultOf(served)
	return result, served.Transfer, err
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
	if _, err := r.Carrier.AgentOf(to); err != nil {
		return nil, err
	}
	if transfer == nil {
		if err := attempt.WillChange(); err != nil {
			return nil, err
		}
	}
	asker := attempt.Asker()
	request := asker.Request()
	r.answers.begin(asker, request)
	// The task may change the control machine's files.
	defer func() { clear(r.answers.current) }()
	served, err := r.carry(ctx, request, to, func(d *gate.Delegation) { d.Transfer = transfer })
	if served != nil {
		attempt.HeardOfSecrets(served)
	}
	return served, err
}

// carry sends a delegation, once purpose has said what it is for. With an error of the
// delegate's it returns the rest of the answer too.
func (r *Requester) carry(ctx context.Context, request *Request, to string, purpose func(*gate.Delegation)) (*gate.DelegationResult, error) {
	agent, err := r.Carrier.AgentOf(to)
	if err != nil {
		return nil, err
	}
	delegation := &gate.Delegation{To: agent}
	purpose(delegation)
	if err := r.describe(delegation, request, r.Policy.IsControlMachine(to)); err != nil {
		return nil, err
	}
	served, err := r.Carrier.Carry(ctx, delegation)
	switch {
	case err != nil:
		return nil, err
	case served == nil:
		return nil, errors.New("the controller gave no answer from the delegate")
	case served.Unreachable != "":
		return nil, &actions.UnreachableError{Reason: served.Unreachable}
	case served.Err != nil:
		return served, served.Err
	}
	return served, nil
}

// describe adds what a delegate needs to follow the chain to a task, and to evaluate it.
func (r *Requester) describe(d *gate.Delegation, request *Request, toControlMachine bool) (err error) {
	reads := slices.Clone(request.Task.Reads)
	for _, ancestor := range slices.Backward(request.Ancestors) {
		reads = append(reads, ancestor.Task.Reads...)
	}
	identity := request.Host.Name
	cut := func(values *gate.Values) *gate.Values { return r.Policy.ForDelegate(values, reads, request.Render) }
	if d.Query != nil {
		// To render an included variable could be to ask this very query.
		cut = func(values *gate.Values) *gate.Values {
			if slices.Contains(reads, play.AnyVariable) {
				return values.Map((*value.Dict).Clone)
			}
			return values.Shared(play.Sharing{Names: reads})
		}
	}
	d.Values = cut(cmp.Or(request.Host.Values, &gate.Values{}))
	d.LoopValues = cut(cmp.Or(request.LoopValues, &gate.Values{}))
	if d.Query != nil && request.Latest != nil {
		d.Values.Facts = d.Values.Facts.Clone()
		d.Values.Apply(cut(request.Latest))
		d.LoopValues.Apply(cut(request.Latest))
	}
	if r.Policy.OwnLocalhost() && request.Localhost != nil && slices.Contains(reads, magic.Hostvars) {
		d.Localhost = cut(request.Localhost)
	}
	d.Play = request.Play.Index
	d.Task = request.Task.ID
	d.Item = request.Item
	d.Draws = request.Draws
	d.Grouped = r.Policy.Grouped(identity)
	// The control machine's paths are every host's, so no delegate is to move them.
	if r.Release.Files.Root != r.Release.ControlRoot() {
		d.Root = r.Release.Files.Root
	}
	d.AsLocalhost = identity != r.Release.Host
	d.Answers = r.answers.along(request, toControlMachine)
	d.TakesFetched = !toControlMachine
	d.Scopes, err = encodeChain(request)
	return err
}
