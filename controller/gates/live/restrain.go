package live

import (
	"errors"
	"maps"

	"krikri/controller/gates"
	"krikri/protocol/gate"
)

// restrain cuts an enrolled host's request down to what the current play lets one
// host do to another, and makes all its text data. Temporary agents share this
// machine, and take what the run gives them on trust.
func (r *run) restrain(h *host, request *gate.Request) error {
	own := request.Values[h.name].AsData()
	request.Values = map[string]*gate.Values{h.name: own}
	if h.member == nil || h.member.Phase == gates.Left {
		if request.Outcome = nil; !h.dismissed && (request.Delegate != nil || request.Change != nil || request.Abort != nil) {
			return errors.New("it acts in a play that it is not in")
		}
		return nil
	}
	grants := r.Builder.Grants(r.play)
	if job := request.Delegate; job != nil {
		if task := r.play.Task(job.Task); job.Play != r.play.Index || task == nil || (job.Transfer != nil && !task.Transfers) {
			return errors.New("it delegates what the play does not")
		}
	}
	if request.Change != nil {
		change, ok := request.Change.Within(grants)
		if request.Change = &change; !ok {
			return errors.New("it changes the inventory, which the play does not")
		}
	}
	report := request.Outcome
	if report == nil {
		return nil
	}
	given := func(values *gate.Values) *gate.Values {
		kept, refused := values.Within(grants.OnPeers)
		for _, name := range refused {
			r.Console.Warn(gate.NotGranted(name))
		}
		return kept
	}
	maps.DeleteFunc(report.For, func(name string, _ *gate.Values) bool { return !r.Builder.MayGive(r.play, name) })
	for name, values := range report.For {
		report.For[name] = given(values)
	}
	if order := report.ForAll; order != nil {
		if order.Values, order.Fail = given(order.Values), false; !grants.Steers {
			report.ForAll = &gate.Effect{Values: order.Values}
		}
	}
	return nil
}
