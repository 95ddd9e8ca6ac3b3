package standing

import (
	"fmt"
	"maps"
	"time"

	"krikri/protocol/gate"
)

// onceTasks decides which host runs a run_once task, and keeps its result for the others.
type onceTasks struct{ *Machine }

// onceKey names one occurrence of a run_once task, which is apart for each batch. It is stored.
func (m onceTasks) onceKey(h *host, at place, task gate.RunTask) string {
	if !m.plan.Marked {
		return fmt.Sprint(at.Play, " ", task.Task, " ", at.At)
	}
	key := fmt.Sprint(at.Play, " ", task.Task, " ", at.At, " ", at.batch)
	if task.IsHandler {
		key += fmt.Sprint(" ", h.wave)
	}
	return key
}

// replyToOnce tells a host to run a run_once task for all, or gives it the result of the
// host that has.
func (m onceTasks) replyToOnce(h *host, task *gate.RunTask) *gate.Reply {
	index := h.Asked.Play
	if h.taskKey == "" {
		h.taskKey = m.onceKey(h, m.placeNow(h), *task)
	}
	once := remember(&m.Once, h.taskKey, func() *runOnce { return &runOnce{} })
	candidates, batch := m.hostsOf(index), once.Batch
	if h.inBatch(index) {
		candidates, batch = m.Plays[index].batchHosts, m.Plays[index].Number
	}
	if m.plan.Marked {
		batch = m.batchOf(h, index)
	}
	hasResult := once.Result != nil && once.Batch == batch
	// A later run takes the last result without waiting for the one that is being made.
	if !m.leadsAgain(h, once) && hasResult && (h.LaterRun || !once.Running) {
		return &gate.Reply{Verdict: gate.Skip, Effects: []*gate.Effect{once.effect()}, Changes: m.changesUnasked()}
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
		*once = runOnce{Batch: batch, Change: once.Change}
	}
	once.Leader = h.name
	once.Running = true
	once.Run = h.Run
	once.Moment = h.Asked.Moment()
	h.Once = h.taskKey
	if once.Change == nil {
		return &gate.Reply{}
	}
	return &gate.Reply{Effects: []*gate.Effect{{Change: once.Change}}}
}

// effect returns the task's latest result, with its latest change.
func (once *runOnce) effect() *gate.Effect {
	effect := *once.Result
	if effect.Change == nil || effect.Change.ID != once.Change.ID {
		effect.Change = once.Change
	}
	return &effect
}

// takeKnownChange takes from a question the change that its host knows of. Any host may have
// been the only one to see it, as with the controller away or in a former release.
func (m onceTasks) takeKnownChange(h *host, task *gate.RunTask) {
	known := task.Known
	task.Known = nil
	if known == nil || !task.Once || known.Made.After(m.in.Now.Add(time.Hour)) {
		return
	}
	once := remember(&m.Once, m.onceKey(h, m.placeNow(h), *task), func() *runOnce { return &runOnce{} })
	known.In = ""
	if known.Follows(once.Change) {
		once.Change = known
	}
}

// leadsAgain reports whether a host is to run a run_once task anew. The leader does so in
// each of its later runs. Another host takes over, though not in its own first run, from one
// that has long been away, has lost the assignment, is disabled, or has last failed before the task.
func (m onceTasks) leadsAgain(h *host, once *runOnce) bool {
	if !h.LaterRun || once.Running || once.Leader == "" {
		return false
	}
	leader := m.host(once.Leader)
	failedBefore := !leader.Active && leader.Failed && leader.Run != once.Run
	return leader == h || (h.HasEndedRun && (failedBefore || !leader.listed || m.willNotCome(leader) || m.patience.away(leader)))
}

// elect returns the first of candidates that can still come to the task at which a host waits.
func (m onceTasks) elect(h *host, candidates []*host) *host {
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
func (m onceTasks) promote(elected *host, asked *gate.Request) {
	if elected.waitsAtTask(asked) && !m.pass.promoting {
		m.pass.promoting = true
		m.decideFor(elected)
		m.pass.promoting = false
	}
}

// finishOnce keeps the result of the run_once task that a host has just run, if it has run one.
func (m onceTasks) finishOnce(h *host, outcome *gate.Outcome) {
	once := m.Once[h.Once]
	h.Once = ""
	if once == nil || once.Leader != h.name || !once.Running {
		return
	}
	once.Running = false
	once.Result = &gate.Effect{Fail: outcome.Fatal}
	if outcome.ForAll != nil {
		once.Result = new(*outcome.ForAll)
		once.Result.Fail = outcome.Fatal
	}
	if told := once.Result.Change; told.Follows(once.Change) {
		once.Change = told.Apart(once.Result.Values)
	}
}

// hasEnded reports whether meta: end_play has ended a play in a batch before a host's.
func (m onceTasks) hasEnded(h *host, index int) bool {
	for _, once := range m.Once {
		if once.Result != nil && once.Result.EndPlay && once.Moment.Play == index && once.Batch < m.batchOf(h, index) {
			return true
		}
	}
	return false
}

// forgetPassed drops the results of the run_once tasks that a leader's whole run has not come to.
func (m onceTasks) forgetPassed(h *host) {
	if m.plan.Marked && m.hasRunAll(h) && !h.Failed {
		maps.DeleteFunc(m.Once, func(_ string, once *runOnce) bool { return once.Leader == h.name && once.Run != h.Run })
	}
}
