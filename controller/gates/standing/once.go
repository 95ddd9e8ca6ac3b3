package standing

import (
	"fmt"

	"krikri/protocol/gate"
)

// runOnce is the state of one run_once task.
type runOnce struct {
	Leader  string `cbor:"1,keyasint,omitempty"`
	Running bool   `cbor:"2,keyasint,omitempty"`
	// Result is the latest result, if there is one, from the rollout's batch of that index.
	Result *gate.Effect `cbor:"3,keyasint,omitempty"`
	Batch  int          `cbor:"4,keyasint,omitempty"`
}

func onceKey(play int, at gate.Position, step gate.RunTask) string {
	return fmt.Sprint(play, " ", step.Task, " ", at)
}

// finishOnce keeps the result of the run_once task that a host has just run, if it has.
func (m *Machine) finishOnce(h *host, report *gate.Outcome) {
	if o := m.Once[h.Once]; o != nil && o.Leader == h.name && o.Running {
		o.Running, o.Result = false, &gate.Effect{Fail: report.Fatal}
		if report.ForAll != nil {
			o.Result.Values = report.ForAll.Values.AsData()
		}
	}
	h.Once = ""
}

// decideThrottle answers a host that is about to run a task under throttle.
func (m *Machine) decideThrottle(h *host, asked *gate.Request) {
	if h.task == "" {
		h.task = fmt.Sprint(asked.Play, " ", asked.Step.Task)
	}
	holders := remember(&m.pass.throttled, h.task, func() (n int) {
		for other := range m.busy {
			if other.Throttle == h.task && !m.silent(other) {
				n++
			}
		}
		return n
	})
	if holders < asked.Step.Throttle || asked.Step.Throttle <= 0 || m.in.SkipGates {
		h.Throttle = h.task
		m.pass.throttled[h.task]++
		m.answer(h, &gate.Reply{})
	}
}

func (m *Machine) decideOnce(h *host, asked *gate.Request) {
	if h.task == "" {
		h.task = onceKey(asked.Play, asked.At, *asked.Step)
	}
	o := remember(&m.Once, h.task, func() *runOnce { return &runOnce{} })
	candidates, batch := m.hostsOf(asked.Play), o.Batch
	if h.inBatch(asked.Play) {
		candidates, batch = m.Plays[asked.Play].batchHosts, m.Plays[asked.Play].Number
	}
	// A leader runs it anew in each of its later runs. One that has long been away is replaced.
	answered := o.Result != nil && o.Batch == batch
	leads := h.LaterRun && !o.Running && (o.Leader == h.name || (o.Leader != "" && m.away(m.host(o.Leader))))
	switch {
	case answered && !leads && (h.LaterRun || !o.Running):
		m.answer(h, &gate.Reply{Verdict: gate.Skip, Effects: []*gate.Effect{o.Result}, Changes: m.changesFor(h)})
	case o.Running && o.Leader != h.name:
		if m.silent(m.host(o.Leader)) {
			m.hold(h, "%s began a run_once task and has not come back, so its result is not known", o.Leader)
		}
	default:
		if !leads && !o.Running && !h.LaterRun && !m.in.SkipGates {
			if first := m.elect(h, candidates); first != h {
				m.promote(first, asked)
				return
			}
		}
		if o.Leader, o.Running, h.Once = h.name, true, h.task; o.Batch != batch {
			o.Result, o.Batch = nil, batch
		}
		m.answer(h, &gate.Reply{})
	}
}

// elect returns the first of candidates that can still come to the task at which a host waits.
func (m *Machine) elect(h *host, candidates []*host) *host {
	for _, other := range candidates {
		if other == h || other.waitsAt(h.Asked) || (!other.Failed && m.awaited(h, other, true)) {
			return other
		}
	}
	return h
}

func (h *host) waitsAt(asked *gate.Request) bool {
	return h.Asked != nil && h.Asked.Step != nil && h.Play == asked.Play && h.At.Compare(asked.At) == 0
}

// promote decides for an elected host that waits at the task, wherever it is in its queue.
func (m *Machine) promote(elected *host, asked *gate.Request) {
	if elected.waitsAt(asked) && !m.pass.promoting {
		m.pass.promoting = true
		m.decideFor(elected)
		m.pass.promoting = false
	}
}
