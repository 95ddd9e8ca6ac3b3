package standing

import (
	"slices"

	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// awaitedFor lists the hosts that must have come as far as one that asks to catch up.
func (m *Machine) awaitedFor(h *host, question *gate.CatchUp) (lists [][]*host) {
	if question.Wants.Has(play.DelegateReadsValues) {
		return [][]*host{m.lineup.admitted}
	}
	for index := range min(h.Play+1, len(m.plan.Plays)) {
		planned := &m.plan.Plays[index]
		isWanted := slices.Contains(question.ActedOnIn, index) ||
			(question.Wants.Has(play.ReadsGroups) && planned.Changes) ||
			(question.Wants.Has(play.ReadsPlayHosts) && index == h.Play) ||
			(question.Wants.Has(play.ClearsErrors) && planned.ClearsErrors)
		if isWanted {
			lists = append(lists, m.lineup.plays[index].requesters)
		}
	}
	return lists
}

// replyToCatchUp tells a host what others have done before its place.
func (m *Machine) replyToCatchUp(h *host, question *gate.CatchUp) *gate.Reply {
	if slices.ContainsFunc(m.awaitedFor(h, question), func(others []*host) bool { return m.awaitsAny(h, others) }) {
		return nil
	}
	reply := &gate.Reply{}
	at := m.placeNow(h)
	if len(question.ActedOnIn) > 0 && question.Since.Play >= 0 {
		names := []string{h.name}
		if m.plan.Localhost == "" || m.plan.Localhost == h.name {
			names = append(names, play.Localhost)
		}
		reply.Effects = gifts{m}.effectsOn(h, question.Since, names...)
	}
	if question.Wants.Has(play.ReadsGroups) {
		reply.Changes = changesFor(m, AgentOf(h.name), h.name, at)
	}
	if question.Wants.Has(play.ReadsPlayHosts) && h.Play < len(m.plan.Plays) {
		if out := (departures{m}).outAt(at); len(out) > 0 {
			reply.View = &gate.View{Out: out}
		}
	}
	if question.Wants.Has(play.ClearsErrors) && h.Failed && len(h.Exits) > 0 && !(departures{m}).exitBefore(h, h.Exits, at).Failed {
		h.Failed = false
		reply.Effects = []*gate.Effect{{ClearErrors: true}}
	}
	return reply
}
