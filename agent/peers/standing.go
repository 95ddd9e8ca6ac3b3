package peers

import (
	"context"
	"errors"

	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Standing returns the fleet of a standing release with gates. link is nil if the
// controller could not be reached. The run keeps cache up to date for later runs.
func Standing(release *job.Release, run Run, link job.Link, cache *Cache) *Fleet {
	keeper := &controller{link: link, cache: cache}
	f := newGatedFleet(release, run, keeper)
	keeper.news = f.News
	f.News.withMoments = release.Fleet.Ties.Has(play.Marked)
	f.News.keepsAll = !f.News.withMoments
	return f
}

// newStandingFleet returns the parts that all standing runs have in common.
func newStandingFleet(release *job.Release, run Run) *Fleet {
	f := newEnrolledFleet(release, run, controlMachineOf(release))
	f.View.addsSelf = true
	return f
}

func newGatedFleet(release *job.Release, run Run, keeper gatekeeper) *Fleet {
	f := newStandingFleet(release, run)
	conversation := f.newConversation(run, keeper)
	hosts := standingHosts{conversation: conversation, view: f.View, news: f.News}
	f.Gates = &standingGates{
		release:      release,
		playlist:     f.playlist,
		conversation: conversation,
		tasks:        taskGates{conversation: conversation, news: f.News},
		timeline:     timeline{release: release, conversation: conversation, news: f.News, view: f.View, timelineProgress: &f.timeline},
	}
	f.Hosts = hosts
	f.Requester.Carrier = hosts
	return f
}

// standingGates asks only where the text of a play ties hosts together.
type standingGates struct {
	release      *job.Release
	playlist     *playlist
	conversation *conversation
	tasks        taskGates
	timeline     timeline
}

func (g *standingGates) NextPlay(ctx context.Context, failed bool) (Play, error) {
	g.tasks.enterPlay()
	if !g.playlist.begun {
		reply, err := g.conversation.ask(ctx, &gate.Begin{})
		if err != nil {
			return Play{}, err
		}
		g.playlist.begun = true
		g.timeline.LaterRun = reply.LaterRun
	}
	for {
		if failed {
			isCleared, err := g.timeline.askIfCleared(ctx, g.playlist.nextIndex())
			if err != nil {
				return Play{}, err
			}
			failed = !isCleared
		}
		if g.playlist.atEnd() {
			break
		}
		if failed {
			g.playlist.next++
			continue
		}
		p := g.playlist.open()
		reply, err := g.enter(ctx, p)
		if err != nil {
			return Play{}, err
		}
		g.playlist.next++
		if reply.Verdict != gate.Skip && g.playlist.selectsHost(p) {
			if reply.View != nil {
				// The controller knows the limit, the order and the batch, which the pattern does not tell.
				g.playlist.view.updatePlayHosts(reply.View)
			}
			p.Lockstep = reply.Lockstep
			g.timeline.news.moveTo(gate.Moment{Play: p.Index}, true)
			return p, nil
		}
	}
	return Play{}, g.finish()
}

// finish waits until no other host may still delegate to this one, and returns ErrRunOver.
// The host's own work is done, so its deadline does not fail it.
func (g *standingGates) finish() error {
	ctx, done := g.conversation.run.Outlast(0)
	defer done()
	_, err := g.conversation.send(ctx, &gate.Request{Play: len(g.release.Fleet.Plays), Question: &gate.Finish{}})
	if err == nil || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ErrRunOver
	}
	return err
}

// enter asks whether the host may start the playlist's next play, if that has gates.
func (g *standingGates) enter(ctx context.Context, p Play) (*gate.Reply, error) {
	gates := g.playlist.gatesOf(p)
	if gates == (play.Gates{}) || g.playlist.nextIsAsLocalhost() {
		return &gate.Reply{}, nil
	}
	return g.conversation.send(ctx, &gate.Request{Play: p.Index, Question: &gate.EnterPlay{NeedsLease: gates.Leases}})
}

func (g *standingGates) AwaitTask(ctx context.Context, p Play, task Task) (Permit, error) {
	mustCatchUp := g.timeline.moveTo(task)
	if p.Lockstep {
		// To catch up first would be to wait for hosts that the batch holds back for this one.
		permit, err := g.tasks.awaitTask(ctx, task)
		if err == nil && permit.Verdict == Go && mustCatchUp {
			err = g.timeline.catchUp(ctx, task.Ties)
		}
		return permit, err
	}
	if mustCatchUp {
		if err := g.timeline.catchUp(ctx, task.Ties); err != nil {
			return Permit{}, err
		}
	}
	if !g.isGate(p, task) {
		return Permit{}, nil
	}
	// No earlier run of a handler has followed this host's change, so the hosts only take turns at it.
	if task.IsHandler && task.RunOnce && g.timeline.LaterRun {
		task.RunOnce = false
		task.Throttle = 1
	}
	permit, err := g.tasks.awaitTask(ctx, task)
	permit.Awaited = true
	return permit, err
}

// isGate reports whether a task is a gate although the hosts are not in lockstep.
func (g *standingGates) isGate(p Play, task Task) bool {
	isMarked := g.release.Fleet.Ties.Has(play.Marked)
	tiesHosts := task.RunOnce || task.Throttle != 0 || task.AddsHost || (task.Steers && isMarked)
	if !tiesHosts || p.Identity != g.release.Host {
		return false
	}
	if !controlMachineOf(g.release).everyHost || !hosts.IsLocalhost(task.Target.DelegateTo()) {
		return true
	}
	// Each host needs what is done on its own localhost. A task that needs no machine leaves
	// nothing there, and its one result counts for all, unless each host is a control machine.
	return task.IsInside && isMarked && g.release.Share.Control != nil
}

// ResumeTask does nothing, since the run's report has the banner already.
func (*standingGates) ResumeTask(func()) {}

func (g *standingGates) EndTask(ctx context.Context) error { return g.conversation.tell(ctx, nil) }

func (g *standingGates) RankIncludes(ctx context.Context, p Play, includes []Include) ([]int, error) {
	if !p.Lockstep {
		return nil, nil
	}
	return g.tasks.rank(ctx, rankQuestion(includes))
}

func (g *standingGates) AwaitEnd(ctx context.Context, p Play, early bool) (Verdict, error) {
	if !p.Lockstep {
		return Go, nil
	}
	permit, err := g.tasks.await(ctx, &gate.RunTask{Ended: early})
	return permit.Verdict, err
}

func (g *standingGates) LeavePlay(ctx context.Context, p Play, ending gate.LeavePlay) error {
	if g.playlist.gatesOf(p) == (play.Gates{}) || p.Identity != g.release.Host {
		return nil
	}
	return g.conversation.tell(ctx, &ending)
}

// Abort does nothing. The run's report tells the controller that it has failed.
func (*standingGates) Abort(context.Context, *diag.Error) {}

// standingHosts makes each change to the host's own view, and tells the controller of it.
type standingHosts struct {
	conversation *conversation
	view         *View
	news         *News
}

func (h standingHosts) Peer(name, dir string) (vars.Host, error) {
	return h.conversation.readPeer(name, dir)
}

func (h standingHosts) SetFacts(host string, values *gate.Values) {
	_, isOwn := h.view.Identity(host)
	// Hosts that each stand for localhost agree on its variables, unless each is a control machine.
	isForAll := hosts.IsLocalhost(host) && h.view.controlMachine.everyHost && h.view.release.Share.Control != nil
	switch {
	case h.news.withMoments && (!isOwn || isForAll):
		h.news.noteFacts(host, values)
		h.view.forgetPeer(host)
	case !isOwn:
		h.news.noteFacts(host, values)
		h.view.keepFacts(host, values)
	}
}

func (h standingHosts) ChangeInventory(ctx context.Context, change gate.InventoryChange) (bool, error) {
	// A release holds the inventory as it was published, so there is nothing to refresh.
	if change.Refresh {
		return false, nil
	}
	if err := h.view.checkAdded(change); err != nil {
		return false, err
	}
	change.Moment = h.news.now
	changed := h.view.change(change)
	// The controller would take localhost's group for this host's own.
	if change.IsGroupBy() && hosts.IsLocalhost(change.Host) {
		return changed, nil
	}
	return changed, h.conversation.tell(ctx, &change)
}

// AddTotal does nothing, since each host of a standing run prints a recap of its own.
func (standingHosts) AddTotal(gate.Total) {}

// AgentOf implements delegation.Carrier.
func (h standingHosts) AgentOf(host string) (string, error) {
	if hosts.IsLocalhost(host) {
		return h.view.controlMachine.host, nil
	}
	return host, nil
}

// Carry implements delegation.Carrier.
func (h standingHosts) Carry(ctx context.Context, request *gate.Delegation) (*gate.DelegationResult, error) {
	return h.conversation.carry(ctx, request)
}
