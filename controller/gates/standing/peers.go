package standing

import (
	"cmp"
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// peerValues answers reads of hostvars. A reader sees each peer as it would be under
// ansible-playbook at the reader's place, though the peer may since have gone further.
type peerValues struct{ *Machine }

// readAhead is how many peers an answer looks at beside the one asked for. A loop
// over a group asks for them next.
const readAhead = 32

// reply answers a read once the peer, and all who can set its variables, have come as far
// as the reader. It adds the values of the next peers, as far as they need not be waited for.
func (m peerValues) reply(reader *host, name string) *gate.Reply {
	owner := m.hosts[m.plan.agentFor(name)]
	if owner != nil && m.awaits(reader, owner, false) {
		return nil
	}
	for index := range m.playsUntil(reader) {
		if m.givesTo(index, name) && m.awaitsAny(reader, m.lineup.plays[index].requesters) {
			return nil
		}
	}
	peers := gate.Peers{name: m.read(reader, reader, name)}
	admitted := m.lineup.admitted
	first := slices.Index(admitted, owner) + 1
	for i := range min(readAhead, len(admitted)) {
		next := admitted[(first+i)%len(admitted)]
		if next != reader && peers[next.name] == nil && !m.isAwaited(reader, next, false) && !m.mayYetGet(reader, next.name) {
			peers[next.name] = m.read(reader, reader, next.name)
		}
	}
	return &gate.Reply{Peers: peers}
}

// playsUntil returns how many plays a host has begun.
func (m peerValues) playsUntil(h *host) int { return min(h.Play+1, len(m.plan.Plays)) }

// givesTo reports whether the tasks of a play can set a host's variables.
func (m peerValues) givesTo(index int, name string) bool {
	target := m.hosts[targetName(name)]
	return m.lineup.plays[index].factTargets.has[target] || (m.plan.Plays[index].SpreadsOnce && m.lineup.plays[index].hosts.has[target])
}

// mayYetGet reports whether a reader in the rollout must expect other hosts to set a host's variables.
func (m peerValues) mayYetGet(reader *host, name string) bool {
	for index := range m.plan.Plays {
		if !reader.LaterRun && m.givesTo(index, name) {
			return true
		}
	}
	return false
}

// targetName returns the name under which what is set on a host is kept.
func targetName(name string) string {
	if hosts.IsLocalhost(name) {
		return play.Localhost
	}
	return name
}

// read returns a host's values, as a reader is to see them now. They go to asker, which may be its delegate.
func (m peerValues) read(reader, asker *host, name string) *gate.Peer {
	agent := m.plan.agentFor(name)
	owner := cmp.Or(m.hosts[agent], m.newHost(agent))
	at := m.placeNow(reader)
	source := m.sourceOf(owner, targetName(name), at)
	if !m.plan.Marked {
		values := owner.Values
		if owner.HasEndedRun && reader.LaterRun {
			values.Own = nil
		}
		return &gate.Peer{Values: values.Shared(targetName(name), source.earlier, m.plan.Sharing), Final: reader.LaterRun}
	}

	changes := gifts(m).of(targetName(name), place{}, at)
	for _, step := range source.steps {
		changes = append(changes, change{m.placeOf(owner, step.Moment), step.Values})
	}
	slices.SortStableFunc(changes, byPlace)
	values := source.earlier
	isWhole := values.IsEmpty()
	isFinal := !source.mayGrow && !m.mayYetGet(reader, name)
	for _, each := range changes {
		if each.place.compare(at) < 0 {
			values.Apply(each.values)
		} else {
			isFinal = false
		}
	}
	return &gate.Peer{Values: m.forReader(asker, name, values.Shared(m.plan.Sharing).AsData()), Final: isFinal, IsWhole: isWhole}
}

// forReader returns a peer's values without the secrets that no task of the reader names.
func (m peerValues) forReader(reader *host, peer string, values *gate.Values) *gate.Values {
	if !m.plan.GuardsSecrets {
		return values
	}
	return values.ForReader(m.plan.SecretReaders, m.inventoryName(AgentOf(reader.name)), m.inventoryName(targetName(peer)))
}

// inventoryName returns the pool that a host is a member of, or else its own name.
func (m *Machine) inventoryName(name string) string {
	if m.lineup.poolOf == nil {
		m.lineup.poolOf = map[string]string{}
		for pool, members := range m.lineup.roster.Pools {
			for _, member := range members {
				m.lineup.poolOf[member] = pool
			}
		}
	}
	return cmp.Or(m.lineup.poolOf[name], name)
}

// A change is something that is set on a host at a place.
type change struct {
	place  place
	values *gate.Values
}

func byPlace(a, b change) int { return a.place.compare(b.place) }

// A source is what is known of a host's own values.
type source struct {
	// earlier lies under the steps.
	earlier *gate.Values
	steps   []gate.Step
	// mayGrow is set if a reader at a later place may find more steps.
	mayGrow bool
}

// sourceOf chooses what stands for a host's run up to a place: the current run if that has
// come so far, else an earlier one of this release, and else all that is known of the host.
func (m peerValues) sourceOf(owner *host, identity string, at place) source {
	found := source{earlier: &gate.Values{}}
	if m.plan.CachesFacts {
		found.earlier.Apply(m.reportedFacts(identity))
	}
	// A host that is outside the limit, or in no play, has what it last reported.
	isInRelease := m.plan.Marked && m.firstPlace(owner, 0).Play < len(m.plan.Plays)
	current := stepsOf(owner.Steps, identity)
	hasFailed := departures(m).exitBefore(owner, owner.Exits, at).Failed
	switch {
	case !isInRelease:
	case m.firstPlace(owner, 0).compare(at) >= 0:
		found.mayGrow = true
		return found
	case owner.Active && !hasFailed && m.nextPlace(owner).compare(at) >= 0:
		found.steps = current
		found.mayGrow = owner.Play < len(m.plan.Plays)
		return found
	}

	history := &gate.History{}
	// What a host has set in plays that the playbook no longer has does not count.
	if isInRelease || m.plan.Limited || !m.plan.Marked {
		history = m.historyOf(owner, identity)
	}
	isOfRelease := isInRelease && history.Release == m.in.Release
	found.mayGrow = isInRelease && (owner.Active || history.Partial || !isOfRelease)
	if isOfRelease && m.placeOf(owner, history.Reached).compare(at) >= 0 {
		found.steps = history.Steps
		return found
	}
	// A host that has failed has gathered what it would have under ansible-playbook.
	if !hasFailed && (!isOfRelease || !history.Failed) {
		found.earlier.Apply(m.reportedFacts(identity))
	}
	if identity != play.Localhost {
		history.Forget(current)
	}
	if isOfRelease {
		found.earlier.Apply(&history.Values)
		found.steps = gate.MergeSteps(history.Steps, current)
	} else {
		found.earlier.Apply(history.Latest())
		found.steps = current
	}
	if !isOfRelease && !hasFailed && (isInRelease || m.plan.Limited) && identity != play.Localhost {
		m.markUntold(owner, history.Shared, found.earlier)
	}
	return found
}

// markUntold puts an error in the place of each variable that a host's tasks may set, and that it has had
// no reason to tell of. A host that has never run, and is not just waiting for its wave, has set nothing.
func (m peerValues) markUntold(owner *host, told play.Sharing, values *gate.Values) {
	untold := slices.DeleteFunc(slices.Clone(m.plan.SetByTasks), func(name string) bool {
		return told.Has(name) || values.Set.Has(name) || values.Included.Has(name) || values.Facts.Has(name)
	})
	awaitsWave := owner.listed && !owner.admitted
	if len(untold) == 0 || (!awaitsWave && !m.in.Hosts.HasRun(owner.name)) {
		return
	}
	failures := value.NewDict()
	for _, name := range untold {
		err := diag.Errorf(diag.Pos{}, "cannot read %q of %s: a task may set it, and that host has not run since the playbook reads it", name, owner.name).
			WithHelp("Let %s run this release: start its agent, or publish with no --limit or wave that holds it back.", owner.name).Of(diag.Withheld)
		failures.Set(name, value.Unavailable{Err: err})
	}
	values.Apply(&gate.Values{Included: failures})
}

// historyOf returns what a host has set in its runs. The values of a host outlive a release.
// Those of localhost are part of it: a host that is held back must not get a newer one's.
func (m peerValues) historyOf(owner *host, identity string) *gate.History {
	isControl := identity == play.Localhost && owner.name == m.plan.Localhost && m.plan.Marked
	if isControl && owner.OfLocalhost != nil {
		return owner.OfLocalhost
	}
	history := gate.ReadHistories(m.in.Hosts.Shared(owner.name)).Of(identity)
	if isControl && m.hosts[owner.name] != nil {
		m.markChanged(owner)
		owner.OfLocalhost = history
	}
	return history
}

// reportedFacts returns the facts that a host sends by itself, or nil.
func (m peerValues) reportedFacts(identity string) *gate.Values {
	if identity == play.Localhost {
		return nil
	}
	return &gate.ReadHistories(m.in.Hosts.Facts(identity)).Of("").Values
}

func stepsOf(steps []gate.Step, identity string) []gate.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step gate.Step) bool { return step.Of != identity })
}

// keepRun adds a host's run, as far as it has come, to the history that outlives this release.
func (m peerValues) keepRun(h *host) {
	if !m.plan.Marked || (!m.plan.Sharing.Any() && !m.plan.changesInventory()) {
		return
	}
	run := gate.History{Release: m.in.Release, Reached: gate.Moment{Play: h.Play, At: h.At}}
	run.Partial = !m.hasRunAll(h)
	if exit := departures(m).exitBefore(h, h.Exits, m.placeNow(h)); exit.Failed {
		run.Reached = exit.Moment
		run.Partial = true
		run.Failed = true
	}
	identities := []string{h.name}
	if h.name == m.plan.Localhost {
		identities = append(identities, play.Localhost)
	}
	histories := gate.ReadHistories(m.in.Hosts.Shared(h.name))
	for _, identity := range identities {
		run.Steps = stepsOf(h.Steps, identity)
		histories.Of(identity).Add(&run, m.plan.Sharing)
		if identity == play.Localhost {
			h.OfLocalhost = histories.Of(identity)
		}
	}
	own := histories.Of(h.name)
	own.Shared.Names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.Shared.Names, m.plan.Sharing.Names))))
	own.Shared.Computed = own.Shared.Computed || m.plan.Sharing.Computed
	isSame := func(a, b gate.InventoryChange) bool { return a.Equal(b) && a.Moment.Compare(b.Moment) == 0 }
	if changes := m.changesOf(h); !slices.EqualFunc(changes, own.Changes, isSame) {
		own.Changes = changes
		m.in.Hosts.NoteChanges()
	}
	m.putHistories(h.name, histories)
}

// hasRunAll reports whether a host's current run has no play left.
func (m *Machine) hasRunAll(h *host) bool { return h.Play == len(m.plan.Plays) }

func (m *Machine) putHistories(agent string, histories gate.Histories) {
	// All that they hold has been decoded, so it can be encoded.
	encoded, _ := gate.SharedFormat.Marshal(histories)
	m.in.Hosts.PutShared(agent, encoded)
}
