package live

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// inviteAhead calls the enrolled hosts of all plays at the start, so that they can come
// while the earlier plays run. Any other host is called when a batch or a delegation needs it.
func (r *run) inviteAhead() error {
	// Plays can read the members of a pool that none of them runs on.
	r.withMembers(r.Inventory.Graph().Names())
	var names []string
	for _, p := range r.Playbook.Plays {
		// A play whose hosts are not known yet invites them when it begins.
		if schedule, err := r.Schedule(p, nil); err == nil {
			more, _ := r.QuietHosts(schedule.Patterns)
			names = append(names, more...)
		}
	}
	notEnrolled := func(name string) bool { return !r.Agents.Enrolled(name) }
	return r.invite(slices.DeleteFunc(r.withMembers(names), notEnrolled))
}

// withMembers puts the live members of each pool in its place.
func (r *run) withMembers(names []string) (hosts []string) {
	for _, name := range names {
		if !r.Builder.IsPool(name) {
			hosts = append(hosts, name)
			continue
		}
		for _, member := range r.Agents.Members(name) {
			r.hosts.get(member).pool = name
			hosts = append(hosts, member)
		}
	}
	return hosts
}

// isTemporary reports whether a host has, or would get, a temporary agent on this machine.
func (r *run) isTemporary(h *host) bool {
	if h.invited {
		return h.temporary
	}
	return !r.Agents.Enrolled(h.name)
}

// invite calls the agents of those hosts that have not been called.
func (r *run) invite(names []string) error {
	var temporary []string
	poolOfEnrolled := map[string]string{}
	for _, name := range names {
		h := r.hosts.get(name)
		if h.invited {
			continue
		}
		h.temporary = r.isTemporary(h)
		h.invited = true
		if h.temporary {
			temporary = append(temporary, name)
		} else {
			poolOfEnrolled[name] = h.pool
		}
	}
	if len(temporary)+len(poolOfEnrolled) == 0 {
		return nil
	}
	content, err := r.Builder.Live(poolOfEnrolled, temporary)
	if err != nil {
		return err
	}
	for _, name := range temporary {
		units := map[int]int{}
		for _, p := range r.Playbook.Plays {
			units[p.Index] = p.Mark()
		}
		r.hosts.get(name).told.units = units
	}
	return r.Agents.Invite(content, temporary)
}

// admit lets a member of the batch into the play, once its agent has asked for one.
func (r *run) admit(h *host) {
	switch {
	case h.member == nil || h.entered:
	case h.gone != "":
		r.loseMember(h)
	case h.idle:
		h.idle = false
		h.entered = true
		r.answer(h, &gate.Reply{Play: r.play.Index})
	}
}

// depart notes that a host's agent will say no more.
func (r *run) depart(h *host, reason string) {
	if h.gone != "" {
		return
	}
	h.gone = reason
	r.withdrawPrompt(h)
	h.conversation.Open = false
	r.delegations().GiveUpAll(h.name, reason)
	r.loseMember(h)
}

// loseMember makes a host whose agent is gone unreachable, if it is in the play.
func (r *run) loseMember(h *host) {
	if !h.inPlay() {
		return
	}
	r.output.announceAbsence(h.name)
	fields := value.NewDict().Set("changed", value.Bool(false)).Set("msg", value.Str(h.gone)).Set("unreachable", value.Bool(true))
	r.output.show(h.name, []event.Event{{Result: &event.Result{Status: event.Unreachable, Fields: fields}}})
	h.stats.Unreachable++
	h.member.Lose(h.member.Task.Once || r.Builder.Fatal(r.play))
	r.fleet.putOut(h.name)
}
