package standing

import (
	"fmt"

	"krikri/protocol/gate"
)

// replyToThrottle lets a host into a task once fewer hosts are in it than its throttle allows.
func (m *Machine) replyToThrottle(h *host, task *gate.RunTask) *gate.Reply {
	if h.taskKey == "" {
		h.taskKey = fmt.Sprint(h.Asked.Play, " ", task.Task)
	}
	inTask := remember(&m.pass.throttled, h.taskKey, func() (n int) {
		for other := range m.queues.busy {
			if other.Throttle == h.taskKey && !m.patience.stalled(other) {
				n++
			}
		}
		return n
	})
	if task.Throttle > 0 && inTask >= task.Throttle && !m.in.SkipGates {
		return nil
	}
	h.Throttle = h.taskKey
	m.pass.throttled[h.taskKey]++
	return &gate.Reply{}
}
