package delegation

import (
	"time"

	"krikri/internal/jinja/py"
	"krikri/protocol/gate"
)

// clockLeeway is how far the time that a requester brings may be from the delegate's. It
// covers the wait for a delegate on a timer.
const clockLeeway = 30 * time.Minute

// samples is how often an include is evaluated to see whether chance can lead through it.
const samples = 500

// believable returns a requester's draw, less a time that is too far from the present. Any
// seed is believed, since it can only pick among what the author's templates can give.
func believable(draw py.Draw) py.Draw {
	if time.Since(draw.Time).Abs() > clockLeeway {
		draw.Time = time.Time{}
	}
	return draw
}

// withDraws has a task evaluated with the requester's chance and time.
func (c *claim) withDraws(task Task) Task {
	*task.Draws() = gate.Draws{Loop: believable(c.request.Draws.Loop), Task: believable(c.request.Draws.Task)}
	return task
}

// restsOnChance reports whether another evaluation of a task could differ by chance.
func restsOnChance(task Task) bool {
	return task.Draws().Loop.Seed != nil || task.Draws().Task.Seed != nil
}
