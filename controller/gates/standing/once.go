package standing

import (
	"fmt"

	"krikri/protocol/gate"
)

// onceKey names one occurrence of a run_once task. It is stored.
func onceKey(play int, at gate.Position, task gate.RunTask) string {
	return fmt.Sprint(play, " ", task.Task, " ", at)
}

// replyToOnce tells a host to run a run_once task for all, or gives it the result of the
// host that has.
func (m *Machine) replyToOnce(h *host, task *gate.RunTask) *gate.Reply {
	index := h.Asked.Play
	if h.taskKey == "" {
		h.taskKey = onceKey(index, h.Asked.At, *task)
	}
	once := remember(&m.Once, h.taskKey, func() *runOnce { return &runOnce{} })
	candidates, batch := m.hostsOf(index), once.Batch
	if h.inBatch(index) {
		candidates, batch = m.Plays[index].batchHosts, m.Plays[index].Number
	}
	hasResult := once.Result != nil && once.Batch == batch
	// A later run takes the last result without waiting for the one that is being made.
	if !m.leadsAgain(h, once) && hasResult && (h.LaterRun || !once.Running) {
		return &gate.Reply{Verdict: gate.Skip, Effects: []*gate.Effect{once.Result}, Changes: m.changesByOthers(h)}
	}
	if once.Running && once.Leader != h.name {
		if m.patience.stalled(m.host(once.Leader)) {
			return hold("%s began a run_once task and has not come back, so its result is not known", once.Leader)
		}
		return nil
	}
	if !once.Running && !h.LaterRun && !m.in.SkipGates {
		if elected := m.elect(h, candidates); elected != h {
			m.promote(elected, h.Asked)
			return nil
		}
	}
	if once.Batch != batch {
		*once = runOnce{Batch: batch}
	}
	once.Leader = h.name
	once.Running = true
	h.Once = h.taskKey
	return &gate.Reply{}
}

// leadsAgain reports whether a host is to run a run_once task anew. The leader does so in
// each of its later runs, and another host takes over from one that has long been away.
func (m *Machine) leadsAgain(h *host, once *runOnce) bool {
	if !h.LaterRun || once.Running || once.Leader == "" {
		return false
	}
	return once.Leader == h.name || m.patience.away(m.host(once.Leader))
}

// elect returns the first of candidates that can still come to the task at which a host waits.
func (m *Machine) elect(h *host, candidates []*host) *host {
	for _, other := range candidates {
		if other == h || other.waitsAtTask(h.Asked) {
			return other
		}
		if !other.Failed && m.awaits(h, other, true) {
			return other
		}
	}
	return h
}

// promote decides for an elected host that waits at the task, wherever it is in its queue.
func (m *Machine) promote(elected *host, asked *gate.Request) {
	if elected.waitsAtTask(asked) && !m.pass.promoting {
		m.pass.promoting = true
		m.decideFor(elected)
		m.pass.promoting = false
	}
}

// finishOnce keeps the result of the run_once task that a host has just run, if it has run one.
func (m *Machine) finishOnce(h *host, outcome *gate.Outcome) {
	once := m.Once[h.Once]
	h.Once = ""
	if once == nil || once.Leader != h.name || !once.Running {
		return
	}
	once.Running = false
	once.Result = &gate.Effect{Fail: outcome.Fatal}
	if outcome.ForAll != nil {
		once.Result.Values = outcome.ForAll.Values
	}
}
