package rollout

import (
	"fmt"

	"krikri/protocol/gate"
)

// once is the state of one run_once task.
type once struct {
	Leader  string `cbor:"1,keyasint,omitempty"`
	Running bool   `cbor:"2,keyasint,omitempty"`
	// Order is the latest result, if there is one, from the rollout's batch of that index.
	Order *gate.Order `cbor:"3,keyasint,omitempty"`
	Batch int         `cbor:"4,keyasint,omitempty"`
}

func onceKey(play int, at gate.Position, step gate.Step) string {
	return fmt.Sprint(play, " ", step.Task, " ", at)
}

// finishOnce keeps the result of the run_once task that a host has just run, if it has.
func (m *machine) finishOnce(name string, report *gate.Report) {
	h := m.host(name)
	if o := m.Once[h.Once]; o != nil && o.Leader == name && o.Running {
		o.Running, o.Order = false, &gate.Order{Fail: report.Fatal}
		if report.ForAll != nil {
			o.Order.Values = report.ForAll.Values.AsData()
		}
	}
	h.Once = ""
}

// decideStep answers a host that is about to run a task under run_once or throttle.
func (m *machine) decideStep(name string, asked *gate.Request) {
	if asked.Step.Once {
		m.decideOnce(name, asked)
		return
	}
	key, holders := fmt.Sprint(asked.Play, " ", asked.Step.Task), 0
	for _, other := range m.names() {
		if m.Hosts[other].Throttle == key && !m.silent(other) {
			holders++
		}
	}
	if holders < asked.Step.Throttle || asked.Step.Throttle <= 0 || m.in.SkipGates {
		m.host(name).Throttle = key
		m.answer(name, &gate.Reply{})
	}
}

func (m *machine) decideOnce(name string, asked *gate.Request) {
	key, h := onceKey(asked.Play, asked.At, *asked.Step), m.host(name)
	if m.Once[key] == nil {
		m.Once[key] = &once{}
	}
	o, t := m.Once[key], m.Plays[asked.Play]
	candidates, batch := m.hostsOf(asked.Play), o.Batch
	if member := t.member(name); member != nil && member.Phase != Left {
		candidates, batch = nil, t.Number
		for _, member := range t.Batch.Members {
			candidates = append(candidates, member.Host)
		}
	}
	// A leader runs it anew in each of its later runs. One that has long been away is replaced.
	answered := o.Order != nil && o.Batch == batch
	leads := h.Veteran && !o.Running && (o.Leader == name || (o.Leader != "" && !m.in.Peers.Seen(o.Leader).Add(m.in.WaitFor).After(m.in.Now)))
	switch {
	case answered && !leads && (h.Veteran || !o.Running):
		m.answer(name, &gate.Reply{Verdict: gate.Pass, Orders: []*gate.Order{o.Order}, Changes: m.changesFor(name)})
	case o.Running && o.Leader != name && m.silent(o.Leader):
		m.hold(name, "%s began a run_once task and has not come back, so its result is not known", o.Leader)
	case o.Running && o.Leader != name:
	case leads || o.Running || h.Veteran || m.in.SkipGates || m.elect(name, candidates) == name:
		if o.Leader, o.Running, h.Once = name, true, key; o.Batch != batch {
			o.Order, o.Batch = nil, batch
		}
		m.answer(name, &gate.Reply{})
	}
}

// elect returns the first of candidates that can still come to the task at which a host waits.
func (m *machine) elect(name string, candidates []string) string {
	asked := m.host(name).Asked
	for _, other := range candidates {
		h := m.host(other)
		if other == name {
			break
		}
		there := h.Asked != nil && h.Asked.Step != nil && h.Play == asked.Play && h.At.Compare(asked.At) == 0
		if there || (!h.Lost && m.admitted[other] && m.awaited(name, other, true)) {
			return other
		}
	}
	return name
}
