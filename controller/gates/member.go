package gates

import "krikri/protocol/gate"

// Phase is what a member of a batch is doing.
type Phase uint8

// The phases. Their numbers are stored.
const (
	// Busy is a member that is between gates, or has yet to reach its first.
	Busy Phase = iota
	// Running is a member in a task that it was let into.
	Running
	// Waiting is a member that has asked to run a task.
	Waiting
	// Queued is a member whose task has begun for the batch, and which waits for a fork.
	Queued
	// Following is a member for which another host runs the task.
	Following
	// Ranking is a member that has included something, and waits to hear in which order to run it.
	Ranking
	// Left is a member whose part in the play is over.
	Left
)

// Member is one host of a batch.
type Member struct {
	Host  string `cbor:"1,keyasint,omitempty"`
	Phase Phase  `cbor:"2,keyasint,omitempty"`
	// At and Task describe the task that the member last asked to run.
	At   gate.Position `cbor:"3,keyasint,omitempty"`
	Task gate.RunTask  `cbor:"4,keyasint,omitzero"`
	// Keys stands for what it has included, while it is Ranking.
	Keys []string `cbor:"5,keyasint,omitempty"`
	// Outcome is that of its last task, until the batch has acted on it.
	Outcome *gate.Outcome `cbor:"6,keyasint,omitempty"`
	// Effects holds what other members' tasks have done to it, until its next reply.
	Effects     []*gate.Effect `cbor:"7,keyasint,omitempty"`
	Failed      bool           `cbor:"8,keyasint,omitempty"`
	Unreachable bool           `cbor:"9,keyasint,omitempty"`
	// Local is set under play for a member whose tasks run on the operator's machine.
	Local bool `cbor:"-"`
}

// TakeOutcome notes how the member's last task ended. Only a host that has run a task
// for all may speak for all, so any other outcome loses its ForAll.
func (m *Member) TakeOutcome(outcome *gate.Outcome) {
	if !m.Task.Once {
		outcome.ForAll = nil
	}
	m.Outcome = outcome
	m.Failed = m.Failed || outcome.Failed
}

// TakeQuestion notes what the member asks, if that is for the batch to answer.
func (m *Member) TakeQuestion(request *gate.Request) {
	switch question := request.Question.(type) {
	case *gate.RunTask:
		m.Phase = Waiting
		m.At = request.At
		m.Task = *question
	case *gate.RankIncludes:
		m.Phase = Ranking
		m.Keys = question.Keys
	case *gate.Withdraw:
		if m.Phase != Left {
			m.Phase = Busy
		}
	case *gate.LeavePlay:
		m.Leave(question)
	}
}

// Leave notes that the member has ended its part in the play.
func (m *Member) Leave(how *gate.LeavePlay) {
	m.Phase = Left
	m.Failed = how.Failed
	m.Unreachable = how.Unreachable
}

// Lose takes out a member whose agent will say no more. If fatal is set, the others fail too.
func (m *Member) Lose(fatal bool) {
	m.Phase = Left
	m.Unreachable = true
	m.Outcome = &gate.Outcome{Fatal: fatal}
}

// Out reports whether the member has failed or is unreachable.
func (m *Member) Out() bool { return m.Failed || m.Unreachable }
