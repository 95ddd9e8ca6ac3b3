package gates

import (
	"errors"

	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Rights says what an enrolled host may do to other hosts in the play that it asks about.
// They come from the text of the playbook, and never from what a host claims.
type Rights struct {
	Host string
	// Outside is set if the host is not in the play. It may then do nothing to others.
	Outside bool
	// ChangesInventory is set if the host may send an inventory change of some kind.
	ChangesInventory bool
	// MayGiveFacts reports whether delegate_facts can set variables on a host.
	MayGiveFacts func(host string) bool
	// MayGiveAt is the same for a task of any of the host's plays. Where it is nil, none can.
	MayGiveAt func(play int, host string) bool
	// MayDelegate reports whether the play has a delegated task of that kind. Where it is
	// nil, the delegate alone judges that, as it always does too, from its own release.
	MayDelegate func(*gate.Delegation) bool
	// MayPrompt reports whether the host is in a task that asks the operator so. Where it
	// is nil, there is no operator to ask.
	MayPrompt func(*gate.Prompt) bool
	// Grants bounds the variables that the host may set on others. Where it is nil, each
	// receiving agent alone applies the grants, from its own release.
	Grants *play.Grants
}

// The reasons for which Restrict refuses a request.
var (
	ErrOutside    = errors.New("it acts in a play that it is not in")
	ErrDelegation = errors.New("it delegates what the play does not")
	ErrPrompt     = errors.New("it asks the operator what its task does not")
	ErrInventory  = errors.New("it changes the inventory, which the play does not")
)

// Restrict cuts a request down to what the rights allow, and makes all its text data. It
// returns the names of the variables that it has dropped for lack of a grant. After an
// error, nothing of the request may be used.
func (r Rights) Restrict(request *gate.Request) (dropped []string, err error) {
	if err := r.restrictQuestion(request); err != nil {
		return nil, err
	}
	for identity, values := range request.Values {
		if identity == r.Host || identity == play.Localhost {
			request.Values[identity] = values.AsData()
		} else {
			delete(request.Values, identity)
		}
	}
	if r.Outside {
		request.Outcome = nil
	}
	request.Steps = r.restrictSteps(request.Steps)
	if request.Outcome == nil {
		return nil, nil
	}
	return r.restrictOutcome(request.Outcome), nil
}

func (r Rights) restrictSteps(steps []gate.Step) (kept []gate.Step) {
	for _, step := range steps {
		isOwn := step.Of == r.Host || step.Of == play.Localhost
		mayGive := r.MayGiveAt != nil && r.MayGiveAt(step.Moment.Play, step.Of)
		if (step.Given && mayGive) || (!step.Given && isOwn) {
			step.Values = step.Values.AsData()
			kept = append(kept, step)
		}
	}
	return kept
}

func (r Rights) restrictQuestion(request *gate.Request) error {
	switch question := request.Question.(type) {
	case *gate.Abort:
		if r.Outside {
			return ErrOutside
		}
	case *gate.Delegation:
		if r.Outside {
			return ErrOutside
		}
		if r.MayDelegate != nil && !r.MayDelegate(question) {
			return ErrDelegation
		}
	case *gate.Prompt:
		if r.MayPrompt == nil || !r.MayPrompt(question) {
			return ErrPrompt
		}
	case *gate.InventoryChange:
		if r.Outside {
			return ErrOutside
		}
		return r.restrictChange(question)
	}
	return nil
}

func (r Rights) restrictChange(change *gate.InventoryChange) error {
	if !r.ChangesInventory {
		return ErrInventory
	}
	if change.IsGroupBy() {
		change.Host = r.Host
	}
	if r.Grants == nil {
		return nil
	}
	kept, granted := change.Within(*r.Grants)
	if !granted {
		return ErrInventory
	}
	*change = kept
	return nil
}

func (r Rights) restrictOutcome(outcome *gate.Outcome) (dropped []string) {
	restrict := func(values *gate.Values) *gate.Values {
		if r.Grants == nil {
			return values.AsData()
		}
		kept, refused := values.Within(r.Grants.OnPeers)
		dropped = append(dropped, refused...)
		return kept
	}
	for host, values := range outcome.For {
		if r.MayGiveFacts(host) {
			outcome.For[host] = restrict(values)
		} else {
			delete(outcome.For, host)
		}
	}
	if effect := outcome.ForAll; effect != nil {
		effect.Values = restrict(effect.Values)
		effect.Fail = false
		if r.Grants != nil && !r.Grants.Steers {
			*effect = gate.Effect{Values: effect.Values, Change: effect.Change}
		}
	}
	return dropped
}
