package live

import (
	"krikri/controller/gates"
	"krikri/controller/gates/relay"
	"krikri/internal/diag"
	"krikri/protocol/gate"
)

// receive takes in a host's request, or the news that it is gone.
func (r *run) receive(in relay.Request) {
	h := r.hosts.get(in.Host)
	if in.Gone != nil {
		r.depart(h, in.Gone.Error())
		return
	}
	request, err := gate.ParseRequest(in.Body)
	if err != nil {
		r.refuse(h, in, err)
		return
	}
	h.came = true
	r.reminded = false
	if err := r.authorise(h, request); err != nil {
		r.refuse(h, in, err)
		return
	}
	r.takeNews(h, request.News)
	if reply := r.replyAtOnce(h, request); reply != nil {
		r.send(in.Reply, reply)
		return
	}
	h.reply = in.Reply
	if request.Served != nil {
		r.delegations().Complete(h.name, request.Served)
	} else {
		r.takeQuestion(h, request)
	}
	r.deliver(h)
}

// refuse ends the part of a host whose request cannot be taken.
func (r *run) refuse(h *host, in relay.Request, cause error) {
	// A host that has yet to hear that the run is over may still act in its last play.
	if h.dismissed {
		r.send(in.Reply, &gate.Reply{Verdict: gate.EndRun})
		return
	}
	r.send(in.Reply, &gate.Reply{Verdict: gate.Hold, Reason: cause.Error()})
	r.depart(h, diag.Wrap(cause, diag.Pos{}, "cannot understand the agent of %s", h.name).Error())
}

// authorise cuts an enrolled host's request down to what the current play lets one host
// do to another. Temporary agents take what the run gives them on trust, so this is their
// only guard.
func (r *run) authorise(h *host, request *gate.Request) error {
	if h.temporary {
		return nil
	}
	rights := gates.Rights{Host: h.name, Outside: !h.inPlay()}
	if !rights.Outside {
		rights.Grants = new(r.Builder.Grants(r.play))
		rights.ChangesInventory = true
		rights.MayGiveFacts = func(name string) bool { return r.Builder.MayGive(r.play, name) }
		rights.MayDelegate = r.playDelegates
		rights.MayPrompt = func(question *gate.Prompt) bool { return r.mayPrompt(h, request.At, question) }
	}
	dropped, err := rights.Restrict(request)
	for _, name := range dropped {
		r.Console.Warn(gate.NotGranted(name))
	}
	return err
}

// takeNews prints a host's events, and passes on what its last task means for others.
func (r *run) takeNews(h *host, news gate.News) {
	for _, e := range news.Events {
		if e.Task != nil {
			h.task = *e.Task
		}
	}
	r.output.show(h.name, news.Events)
	if news.Stats != nil {
		h.stats = *news.Stats
	}
	h.values.AddNews(news)
	r.Facts.Apply(h.name, news.Values[h.name])
	outcome := news.Outcome
	if outcome == nil {
		return
	}
	for _, total := range outcome.Totals {
		r.totals.Add(h.name, total)
	}
	// The hosts are in step, so what a peer sets on a host counts as that host's latest.
	for name, values := range outcome.For {
		target := r.hosts.get(name)
		target.values.Add(name, values)
		r.Facts.Apply(name, values)
		target.effects = append(target.effects, &gate.Effect{Values: values})
	}
	if h.member == nil {
		return
	}
	h.member.TakeOutcome(outcome)
	if outcome.ForAll != nil {
		r.applyToAll(h, outcome.ForAll)
	}
}

// applyToAll does the part of an effect that the batch does not: it changes what peers
// read, and clears the errors of hosts that are out of the batch.
func (r *run) applyToAll(leader *host, effect *gate.Effect) {
	for _, name := range r.fleet.Batch {
		// The leader has sent its own values, with what it has rendered of them.
		if name != leader.name {
			r.hosts.get(name).values.Add(name, effect.Values)
			r.Facts.Apply(name, effect.Values)
		}
	}
	if !effect.ClearErrors {
		return
	}
	for _, name := range r.fleet.All {
		h := r.hosts.get(name)
		h.failed = false
		h.unreachable = false
	}
}

// replyAtOnce answers a request that need not wait, and returns nil for any other. Such a
// request leaves the host's conversation alone, since a host may make it while it serves.
func (r *run) replyAtOnce(h *host, request *gate.Request) *gate.Reply {
	switch question := request.Question.(type) {
	case *gate.ReadPeer:
		return &gate.Reply{Peers: gate.Peers{question.Host: r.peer(h, question.Host)}}
	case *gate.Load:
		return &gate.Reply{Loaded: r.load(h, request.Play, question)}
	case *gate.InventoryChange:
		reply := &gate.Reply{Changed: r.changeInventory(h, *question)}
		r.inform(h, reply)
		return reply
	case nil, *gate.Begin, *gate.Finish:
		if request.Served == nil {
			return &gate.Reply{}
		}
	}
	return nil
}

// takeQuestion makes a request the one at which its host waits.
func (r *run) takeQuestion(h *host, request *gate.Request) {
	h.conversation.Open = true
	// What a host asks while it serves another's task leaves its own question standing.
	if !h.conversation.Serving {
		r.withdrawPrompt(h)
	}
	if h.dismissed {
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
		return
	}
	switch question := request.Question.(type) {
	case *gate.EnterPlay:
		h.idle = true
		r.admit(h)
	case *gate.Delegation:
		r.delegate(h, question)
	case *gate.Withdraw:
		r.withdraw(h, request)
	case *gate.Abort:
		r.failure = question.Err
	default:
		r.askBatch(h, request)
	}
}

// withdraw takes back the question at which a host was waiting, and the task that it has delegated.
func (r *run) withdraw(h *host, request *gate.Request) {
	h.awaitedDelegation = 0
	for _, delegate := range r.hosts {
		delegate.conversation.Withdraw(h.name)
	}
	if h.inPlay() {
		h.member.TakeQuestion(request)
	}
	r.answer(h, &gate.Reply{})
}

// askBatch gives the batch a question about a task, an include or the play's end.
func (r *run) askBatch(h *host, request *gate.Request) {
	if !h.inPlay() {
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
		return
	}
	h.member.TakeQuestion(request)
	switch question := request.Question.(type) {
	case *gate.Prompt:
		h.prompt = question
		r.prompting = append(r.prompting, h)
	case *gate.RankIncludes:
		r.output.includes[h.name] = question
	case *gate.RunTask:
		if r.batch.Free && question.Once && !question.ByNature {
			r.Console.Warn(diag.Errorf(diag.Pos{}, "Using run_once with the free strategy is not currently supported. "+
				"This task will still be executed for every host in the inventory list."))
		}
		if request.At.IsEnd() && (h.member.Failed || question.Ended) {
			r.fleet.putOut(h.name)
		}
	case *gate.LeavePlay:
		if h.member.Out() {
			r.fleet.putOut(h.name)
		}
		r.answer(h, &gate.Reply{})
	}
}
