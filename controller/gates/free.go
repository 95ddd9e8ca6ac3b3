package gates

import "krikri/protocol/gate"

// settleFree is Settle for the free and host_pinned strategies, in which a member waits
// only for a fork or a throttle.
func (b *Batch) settleFree(p *Progress) {
	for _, m := range b.Members {
		if b.spreadOutcome(m) {
			b.Stopping = true
		}
		if m.Phase == Ranking {
			p.Ranked = true
			p.answer(m, Busy, &gate.Reply{Ranks: ranksAsWritten(len(m.Keys))})
		}
	}
	for i, m := range b.Members {
		switch {
		case m.Phase != Waiting:
		case b.Stopping:
			p.answer(m, Busy, &gate.Reply{Verdict: gate.EndPlay})
		case b.hasRoom(i):
			p.answer(m, Running, &gate.Reply{})
		}
	}
}

func ranksAsWritten(n int) (ranks []int) {
	for i := range n {
		ranks = append(ranks, i)
	}
	return ranks
}

// hasRoom reports whether a fork and the task's throttle let the member of an index run.
func (b *Batch) hasRoom(index int) bool {
	task := b.Members[index].Task
	forksInUse, localForksInUse, inSameTask := 0, 0, 0
	for i, m := range b.Members {
		holdsFork := m.Phase == Running
		if b.Pinned {
			holdsFork = i < index && m.Phase != Left
		}
		if holdsFork {
			forksInUse++
		}
		if holdsFork && m.Local {
			localForksInUse++
		}
		if m.Phase == Running && m.Task.Task == task.Task {
			inSameTask++
		}
	}
	if b.Forks > 0 && forksInUse >= b.Forks {
		return false
	}
	if b.Members[index].Local && b.LocalForks > 0 && localForksInUse >= b.LocalForks {
		return false
	}
	return task.Throttle <= 0 || inSameTask < task.Throttle
}
