package peers

import (
	"context"

	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A gatekeeper answers a run's requests.
type gatekeeper interface {
	// answer blocks until the reply. An error ends the run.
	answer(ctx context.Context, request *gate.Request) (*gate.Reply, error)
}

// exchange sends a request over a link, which is nil if no controller could be reached.
func exchange(ctx context.Context, link job.Link, request *gate.Request) (*gate.Reply, error) {
	if link == nil {
		return nil, job.ErrNoController
	}
	encoded, err := gate.RequestFormat.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer, err := link.Exchange(ctx, encoded)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	reply := &gate.Reply{}
	return reply, gate.ReplyFormat.Unmarshal(answer, reply)
}

// A conversation puts a run's questions to its gatekeeper, and acts on all that a reply
// holds besides the answer.
type conversation struct {
	gatekeeper gatekeeper
	run        Run
	trust      trust
	view       *View
	news       *News
	delegate   *delegation.Delegate
	// requester is the host whose task is being served, or empty.
	requester string
	// hasAbandoned is set if the run has stopped waiting for an answer.
	hasAbandoned bool
}

func (f *Fleet) newConversation(run Run, keeper gatekeeper) *conversation {
	f.conversation = &conversation{gatekeeper: keeper, run: run, trust: f.trust, view: f.View, news: f.News, delegate: f.delegate}
	return f.conversation
}

// ask asks a question at the run's position. With a nil question it only sends the news.
func (c *conversation) ask(ctx context.Context, question gate.Question) (*gate.Reply, error) {
	request := &gate.Request{Question: question}
	if index, at, inPlay := c.run.Position(); inPlay {
		request.Play = index
		request.At = at
	}
	return c.send(ctx, request)
}

// tell is ask for a question whose answer holds nothing.
func (c *conversation) tell(ctx context.Context, question gate.Question) error {
	_, err := c.ask(ctx, question)
	return err
}

// askFromTemplate is ask for a question that comes up while a template is rendered.
func (c *conversation) askFromTemplate(question gate.Question) (reply *gate.Reply, err error) {
	err = c.run.FromTemplate(func(ctx context.Context) error {
		reply, err = c.ask(ctx, question)
		return err
	})
	return reply, err
}

// send sends a request with all news since the last one, and serves delegations until
// the answer comes.
func (c *conversation) send(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	request.ForRequester = c.requester
	// The host's own news waits for its own next question.
	if c.requester == "" {
		request.News = c.news.take()
	}
	for {
		reply, err := c.answer(ctx, request)
		if err != nil {
			return nil, err
		}
		c.applyEffects(reply.Effects, gate.Asks[*gate.CatchUp](request))
		c.view.update(reply)
		for _, peer := range reply.Peers {
			// A host that has left the play cannot render what run_once has included for it.
			peer.Values.Included = gate.RestoreTemplates(peer.Values.Included, c.run.VarsFiles)
		}
		if reply.Serve != nil {
			request.News = gate.News{}
			request.Served = c.serve(reply.Serve)
			continue
		}
		switch reply.Verdict {
		case gate.Hold:
			return nil, &Held{Reason: reply.Reason, Fails: reply.Fails}
		case gate.EndRun:
			return nil, ErrRunOver
		}
		return reply, nil
	}
}

// answer has the gatekeeper answer one request. One that carries the result of a served task is
// sent even if the deadline has passed meanwhile.
func (c *conversation) answer(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	asking := ctx
	if request.Served != nil && ctx.Err() != nil {
		var done func()
		asking, done = c.run.Outlast(resultPatience)
		defer done()
	}
	reply, err := c.gatekeeper.answer(asking, request)
	if err != nil && asking.Err() != nil {
		c.hasAbandoned = c.hasAbandoned || c.requester == ""
		return nil, context.Cause(ctx)
	}
	return reply, err
}

// applyEffects does to this host what other hosts' tasks have done to it. areKnown is set
// if the controller shows them to the host's peers by itself.
func (c *conversation) applyEffects(effects []*gate.Effect, areKnown bool) {
	for _, effect := range effects {
		if !c.trust.maySteer() {
			*effect = gate.Effect{Values: effect.Values, Fail: effect.Fail, OnLocalhost: effect.OnLocalhost, Change: effect.Change}
		}
		if effect.ClearErrors {
			c.run.ClearErrors()
		}
		if effect.Values == nil {
			continue
		}
		kept, refused := c.trust.setByPeer(effect.Values)
		for _, name := range refused {
			c.run.Warn(gate.NotGranted(name))
		}
		kept.Included = gate.RestoreTemplates(kept.Included, c.run.VarsFiles)
		switch {
		case effect.OnLocalhost:
			c.run.StoreGiven(play.Localhost, kept)
		case areKnown:
			c.run.StoreGiven(c.view.release.Host, kept)
		default:
			c.run.Store(kept)
		}
	}
}

// serve runs a delegated task, which sees the fleet as its requester does. It has the
// time that the requester has, since it may be the requester's cleanup after a deadline.
func (c *conversation) serve(request *gate.Delegation) *gate.DelegationResult {
	ctx, done := c.run.Outlast(request.TimeLeft)
	defer done()
	restore := c.view.showRequesters(request)
	defer restore()
	c.requester = request.From
	defer func() { c.requester = "" }()
	return c.delegate.Serve(ctx, request)
}

// readPeer returns another host's variables, and asks for them unless the view has them.
func (c *conversation) readPeer(name, dir string) (vars.Host, error) {
	if c.view.peers[name] == nil {
		if _, err := c.askFromTemplate(&gate.ReadPeer{Host: name}); err != nil {
			return vars.Host{}, err
		}
	}
	return c.view.peer(name, dir), nil
}

// carry sends a delegation, and returns its delegate's answer.
func (c *conversation) carry(ctx context.Context, request *gate.Delegation) (*gate.DelegationResult, error) {
	request.View = c.view.playHosts()
	request.TimeLeft = timeLeft(ctx)
	reply, err := c.ask(ctx, request)
	if err != nil {
		c.run.Stop(err)
		return nil, err
	}
	return reply.Served, nil
}
