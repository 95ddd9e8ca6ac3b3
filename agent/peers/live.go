package peers

import (
	"context"

	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/protocol/gate"
)

// Live returns the fleet of an enrolled host under play or exec.
func Live(release *job.Release, run Run, operator *Operator) *Fleet {
	f := newEnrolledFleet(release, run, controlMachine{})
	f.followOperator(run, operator)
	return f
}

// followOperator gives the fleet the gates and the hosts that the operator's process keeps.
func (f *Fleet) followOperator(run Run, operator *Operator) *conversation {
	conversation := f.newConversation(run, withStats{operator: operator, run: run})
	hosts := liveHosts{conversation: conversation, view: f.View, news: f.News}
	f.Gates = &liveGates{
		host:         f.release.Host,
		conversation: conversation,
		tasks:        taskGates{conversation: conversation, news: f.News},
	}
	f.Hosts = hosts
	if f.release.Fleet.Settings.Attended {
		f.Terminal = operatorsTerminal{conversation}
	}
	f.Requester.Carrier = hosts
	return conversation
}

// withStats is the gatekeeper of a live run. It adds the host's recap to each request,
// since the operator's process prints it.
type withStats struct {
	operator *Operator
	run      Run
}

func (w withStats) answer(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	request.Stats = new(w.run.Stats())
	return w.operator.send(ctx, request)
}

// liveGates lets the operator's process choose the plays, and makes every task a gate.
type liveGates struct {
	host         string
	conversation *conversation
	tasks        taskGates
}

// NextPlay asks also for a host that has failed, since another host may clear its errors.
// It waits past the deadline, since others may delegate their cleanup here.
func (g *liveGates) NextPlay(context.Context, bool) (Play, error) {
	ctx, done := g.conversation.run.Outlast(0)
	defer done()
	g.tasks.enterPlay()
	reply, err := g.conversation.ask(ctx, &gate.EnterPlay{})
	if err != nil {
		return Play{}, err
	}
	return Play{Index: reply.Play, Identity: g.host, Lockstep: true}, nil
}

func (g *liveGates) AwaitTask(ctx context.Context, _ Play, task Task) (Permit, error) {
	return g.tasks.awaitTask(ctx, task)
}

// ResumeTask announces the task again, since the first banner may have been lost with the process.
func (*liveGates) ResumeTask(announce func()) { announce() }

func (g *liveGates) EndTask(ctx context.Context) error { return g.conversation.tell(ctx, nil) }

func (g *liveGates) RankIncludes(ctx context.Context, _ Play, includes []Include) ([]int, error) {
	question := rankQuestion(includes)
	for i := range includes {
		question.Told = append(question.Told, &includes[i].Shown)
	}
	return g.tasks.rank(ctx, question)
}

func (g *liveGates) AwaitEnd(ctx context.Context, _ Play, early bool) (Verdict, error) {
	permit, err := g.tasks.await(ctx, &gate.RunTask{Ended: early})
	return permit.Verdict, err
}

func (g *liveGates) LeavePlay(ctx context.Context, _ Play, ending gate.LeavePlay) error {
	return g.conversation.tell(ctx, &ending)
}

func (g *liveGates) Abort(ctx context.Context, fault *diag.Error) {
	// The run ends with the fault, whatever the answer is.
	_ = g.conversation.tell(ctx, &gate.Abort{Err: fault})
}

// liveHosts leaves every change to the operator's process, whose replies bring it into the view.
type liveHosts struct {
	conversation *conversation
	view         *View
	news         *News
}

func (h liveHosts) Peer(name, dir string) (vars.Host, error) {
	return h.conversation.readPeer(name, dir)
}

func (h liveHosts) SetFacts(host string, values *gate.Values) {
	if _, isOwn := h.view.Identity(host); !isOwn {
		h.news.noteFacts(host, values)
		h.view.forgetPeer(host)
	}
}

func (h liveHosts) ChangeInventory(ctx context.Context, change gate.InventoryChange) (bool, error) {
	reply, err := h.conversation.ask(ctx, &change)
	if err != nil {
		return false, err
	}
	return reply.Changed, nil
}

func (h liveHosts) AddTotal(total gate.Total) { h.news.noteTotal(total) }

// AgentOf implements delegation.Carrier. Under play, localhost has an agent of its own.
func (liveHosts) AgentOf(host string) (string, error) { return host, nil }

// Carry implements delegation.Carrier.
func (h liveHosts) Carry(ctx context.Context, request *gate.Delegation) (*gate.DelegationResult, error) {
	return h.conversation.carry(ctx, request)
}
