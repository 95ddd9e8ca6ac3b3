package executor

import (
	"context"
	"slices"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

func (e *Executor) report() *gate.Outcome {
	if e.news.Outcome == nil {
		e.news.Outcome = &gate.Outcome{}
	}
	return e.news.Outcome
}

// ask puts a request to the controller, with all news since the last one, and
// serves delegations until the answer comes.
func (e *Executor) ask(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	if p := e.play; p != nil {
		request.Play, request.At = p.Index, p.position()
	}
	if e.Live {
		request.Stats = new(*e.stats())
	}
	news := e.news
	e.news = gate.News{}
	request.Outcome, request.Values = news.Outcome, news.Values
	for identity, change := range news.Values {
		request.Values[identity] = e.shareable(identity, change)
	}
	for {
		reply, err := e.Gates.Ask(ctx, request)
		if err != nil {
			return nil, err
		}
		e.absorb(reply)
		switch {
		case reply.Serve != nil:
			request.Outcome, request.Values, request.Served = nil, nil, e.serve(ctx, reply.Serve)
		case reply.Verdict == gate.Hold:
			return nil, &Held{Reason: reply.Reason}
		case reply.Verdict == gate.EndRun:
			return nil, errDone
		default:
			return reply, nil
		}
	}
}

// askAside is ask for a template, which can only fail. The step ends with the error.
func (e *Executor) askAside(request *gate.Request) (*gate.Reply, error) {
	if e.stopped != nil {
		return nil, e.stopped
	}
	reply, err := e.ask(e.ctx, request)
	e.stopped = err
	return reply, err
}

// received returns values that came from another host. Only temporary agents,
// which share one machine and one project, trust each other's text.
func (e *Executor) received(values *gate.Values) *gate.Values {
	if values == nil {
		return &gate.Values{}
	}
	if e.Temporary {
		return values
	}
	return values.AsData()
}

// given returns what another host's task has set on this one, as far as the
// release has a task that can. The play command does that for a temporary agent.
func (e *Executor) given(values *gate.Values) *gate.Values {
	if e.Temporary {
		return values
	}
	kept, refused := values.Within(e.Fleet.Grants.OnPeers)
	for _, name := range refused {
		e.warn(gate.NotGranted(name))
	}
	return kept
}

func (e *Executor) absorb(reply *gate.Reply) {
	f := &e.fleet
	for _, order := range reply.Effects {
		if order.Values != nil {
			e.store(e.identity(), e.given(order.Values))
		}
		if order.ClearErrors {
			e.clearErrors()
		}
	}
	if view := reply.View; view != nil {
		if view.All != nil {
			f.All, f.Batch = view.All, view.All
		}
		if view.Batch != nil {
			f.Batch = view.Batch
		}
		if view.All != nil || view.Out != nil {
			f.Out = view.Out
		}
		if view.Graph != nil {
			f.graph = view.Graph
			f.changed()
		}
		if view.Inventory != nil && e.Temporary {
			f.Inventory = view.Inventory
			f.changed()
		}
	}
	if reply.Members != nil {
		f.members = reply.Members
		f.changed()
	}
	for _, change := range reply.Changes {
		if change, ok := change.Within(e.Fleet.Grants); ok && !slices.ContainsFunc(e.Changes, change.Equal) {
			e.Changes = append(e.Changes, change)
			f.changed()
		}
	}
	for name, peer := range reply.Peers {
		if f.peers == nil {
			f.peers = gate.Peers{}
		}
		if peer.Values = e.received(peer.Values); !e.Temporary {
			peer.Inventory = nil
		}
		f.peers[name] = peer
	}
}

// shareable returns the part of an identity's values that peers may read. They
// take it as data, so what include_vars left unrendered is rendered here.
func (e *Executor) shareable(identity string, values *gate.Values) *gate.Values {
	if e.Temporary {
		return values
	}
	shared := values.Shared(e.Fleet.Sharing)
	shared.Included = e.rendered(identity, shared.Included)
	return shared
}

// rendered returns stored values as the identity's hostvars show them.
func (e *Executor) rendered(identity string, stored *value.Dict) *value.Dict {
	if e.play == nil || !value.HasTemplate(stored) {
		return stored
	}
	out := value.NewDict()
	for name, v := range stored.Named() {
		c := e.engine.Context(e.hostVariables(e.own(identity)))
		v, err := c.Resolve(v)
		if err != nil {
			v = value.Unavailable{Err: diag.Errorf(diag.Pos{}, "cannot read %q of %s: it cannot be rendered there", name, identity)}
		} else if c.Secret() {
			v = value.MarkSecret(v)
		}
		out.Set(name, v)
	}
	return out
}

// pass waits at the gate before a task, if there is one. A nil step is the play's end.
func (e *Executor) pass(ctx context.Context, s *step) (*gate.Reply, error) {
	p := e.play
	var ask gate.RunTask
	if s != nil {
		a := e.newAttempt(s, e.own(p.As))
		s.once, _ = a.flag(play.RunOnce, false)
		ask = gate.RunTask{Task: s.task.ID, Once: s.once || a.traits.Once}
		ask.MayFollow = value.HasTemplate(value.NewList(e.written(s.task, s.scope, play.RunOnce)...))
		ask.Throttle, _ = a.number(play.Throttle, 0)
		if s.task.Kind == play.Meta {
			ask.Each = metaForEach(metaName(s.task))
			ask.Once = ask.Once || !ask.Each
		}
		if s.Awaited = !p.Lockstep && e.gatedAlone(a, ask); !p.Lockstep && !s.Awaited {
			return &gate.Reply{}, nil
		}
		if !ask.Once && !ask.Each && e.news.Outcome == nil && time.Since(p.aloneSince) < gate.Leeway {
			return &gate.Reply{}, nil
		}
	} else if !p.Lockstep {
		return &gate.Reply{}, nil
	}
	ask.Ended = p.Ended
	reply, err := e.ask(ctx, &gate.Request{Question: &ask})
	if p.aloneSince = (time.Time{}); err == nil && reply.Alone && reply.Verdict == gate.Go {
		p.aloneSince = time.Now()
	}
	return reply, err
}

// gatedAlone reports whether a task is a gate although the hosts are not in step.
func (e *Executor) gatedAlone(a *attempt, ask gate.RunTask) bool {
	settings := &e.Fleet.Settings
	if !settings.Gated || e.play.As != e.Host || (!a.once && ask.Throttle == 0 && a.module != catalog.Builtin+"add_host") {
		return false
	}
	// Where every host is its own localhost, each needs what is done there.
	target, _ := a.text(play.DelegateTo)
	return settings.Localhost != "" || !e.isLocalhost(target)
}
