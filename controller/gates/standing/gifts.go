package standing

import (
	"maps"
	"slices"

	"krikri/protocol/gate"
)

// A gift is what one task with delegate_facts has set on a host. It is kept in that host's record.
type gift struct {
	From   string       `cbor:"1,keyasint,omitempty"`
	Moment gate.Moment  `cbor:"2,keyasint,omitzero"`
	Values *gate.Values `cbor:"3,keyasint,omitempty"`
	// Run is the giver's run that made it.
	Run string `cbor:"4,keyasint,omitempty"`
}

// gifts keeps what hosts set on each other.
type gifts struct{ *Machine }

// give takes in a step of a host's current run. It replaces what the same task gave in an earlier one.
func (m gifts) give(giver *host, step gate.Step) {
	target := m.host(targetName(step.Of))
	m.markChanged(target)
	target.Gifts = slices.DeleteFunc(target.Gifts, func(former gift) bool {
		return former.From == giver.name && former.Moment.Compare(step.Moment) == 0 && former.Run != giver.Run
	})
	target.Gifts = append(target.Gifts, gift{From: giver.name, Moment: step.Moment, Values: step.Values, Run: giver.Run})
	if !slices.Contains(giver.GivesTo, target.name) {
		giver.GivesTo = append(giver.GivesTo, target.name)
	}
}

// endRun drops what a host's whole run has not given again, and keeps the rest for later releases.
func (m gifts) endRun(giver *host) {
	isWhole := m.hasRunAll(giver) && !giver.Failed
	for _, name := range giver.GivesTo {
		target := m.host(name)
		m.markChanged(target)
		target.Gifts = slices.DeleteFunc(target.Gifts, func(former gift) bool {
			return isWhole && former.From == giver.name && former.Run != giver.Run
		})
		agent := m.plan.agentFor(name)
		histories := gate.ReadHistories(m.in.Hosts.Shared(agent))
		history := histories.Of(name)
		if history.Given == nil || m.allHaveGiven(target) {
			history.Given = &gate.Values{}
		}
		for _, each := range m.inOrder(target) {
			history.Given.Apply(each.values)
		}
		m.putHistories(agent, histories)
	}
}

// allHaveGiven reports whether no play lacks a run that may give a host something.
func (m gifts) allHaveGiven(target *host) bool {
	for index := range m.plan.Plays {
		if m.isMissed(index, target) {
			return false
		}
	}
	return true
}

// isMissed reports whether a play has given a host nothing, and may only have failed to
// because its hosts are away or outside the limit.
func (m gifts) isMissed(index int, target *host) bool {
	if !m.plan.Plays[index].Gives || slices.ContainsFunc(target.Gifts, func(g gift) bool { return g.Moment.Play == index }) {
		return false
	}
	if m.plan.Limited {
		return true
	}
	play := &m.lineup.plays[index]
	hasNotRun := func(giver *host) bool { return giver.Failed || (!giver.HasEndedRun && giver.Play <= index) }
	return play.factTargets.has[target] && slices.ContainsFunc(play.requesters, hasNotRun)
}

// inOrder returns all that has been set on a host.
func (m gifts) inOrder(target *host) (changes []change) {
	// Of two hosts at one task, the later in the inventory prevails.
	byGiver := slices.SortedStableFunc(slices.Values(target.Gifts), func(a, b gift) int { return m.host(a.From).rank - m.host(b.From).rank })
	for _, each := range byGiver {
		changes = append(changes, change{m.placeOf(m.host(each.From), each.Moment), each.Values})
	}
	slices.SortStableFunc(changes, byPlace)
	return changes
}

// of returns what has been set on a host from a place on, in order. For each play before
// until that is missed, it has what the host was given under former releases.
func (m gifts) of(name string, from, until place) (changes []change) {
	target := m.hosts[name]
	if target == nil {
		target = m.newHost(name)
	}
	for index := max(0, from.Play); index < until.Play; index++ {
		if m.isMissed(index, target) {
			former := gate.ReadHistories(m.in.Hosts.Shared(m.plan.agentFor(name))).Of(name).Given
			changes = append(changes, change{place{Moment: gate.Moment{Play: index}}, former})
			break
		}
	}
	for _, each := range m.inOrder(target) {
		if each.place.compare(from) >= 0 {
			changes = append(changes, each)
		}
	}
	// A giver that has gone on to a newer release still gives, there.
	for _, each := range target.Gifts {
		at := m.placeOf(m.host(each.From), each.Moment)
		if m.in.Replaced && at.compare(from) >= 0 && m.in.Hosts.HasTakenNewer(each.From) {
			latest := gate.ReadHistories(m.in.Hosts.Shared(m.plan.agentFor(name))).Of(name).Given
			changes = append(changes, change{at, latest.Like(each.Values)})
		}
	}
	changes = append(changes, m.resultsFor(target, from)...)
	slices.SortStableFunc(changes, byPlace)
	return changes
}

// resultsFor returns what run_once tasks have set on a host from a place on, if it may not
// have been there to take that. As in Ansible, they count for all of a batch, also for who has failed.
func (m gifts) resultsFor(target *host, from place) (changes []change) {
	for _, key := range slices.Sorted(maps.Keys(m.Once)) {
		once := m.Once[key]
		index := once.Moment.Play
		at := place{once.Moment, once.Batch}
		isOfBatch := m.lineup.plays[index].hosts.has[target] && m.batchOf(target, index) == once.Batch
		if once.Result == nil || once.Result.Values.IsEmpty() || !isOfBatch || at.compare(from) < 0 {
			continue
		}
		if once.Leader == target.name {
			continue
		}
		exits := target.FormerExits
		if target.Active && (!target.HasEndedRun || m.nextPlace(target).compare(at) >= 0) {
			exits = target.Exits
		}
		isAway := m.plan.Plays[index].SpreadsOnce || departures(m).hasLeft(target, exits, at)
		if isAway && slices.Contains(m.hostsOf(index), target) {
			changes = append(changes, change{at, once.Result.Values})
		}
	}
	return changes
}

// effectsOn returns what has been set on a host's identities between two of its moments.
func (m gifts) effectsOn(h *host, since gate.Moment, names ...string) (effects []*gate.Effect) {
	from, until := m.placeOf(h, since), m.placeNow(h)
	if since.At == nil {
		from.batch = 0
	}
	for _, name := range names {
		for _, each := range m.of(name, from, until) {
			if each.values != nil && each.place.compare(until) < 0 {
				effects = append(effects, &gate.Effect{Values: each.values, OnLocalhost: name != h.name})
			}
		}
	}
	return effects
}
