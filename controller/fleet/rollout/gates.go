package rollout

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/protocol/release"
)

// idleFor is how long a release's gates stay in memory after their last step.
const idleFor = 15 * time.Minute

// Gates steps the gates of standing releases, and keeps their state sealed in the store.
type Gates struct {
	core *core.Core
	// loaded holds the gates that are in memory, by release. Only a write transaction
	// touches it, so it needs no lock.
	loaded map[uint64]*loadedGates
}

// loadedGates is a release's gates in memory, as of a revision in the store.
type loadedGates struct {
	machine  *standing.Machine
	revision int64
	usedAt   time.Time
	roster   rosterCache
	changes  changesCache
}

// NewGates returns Gates with none in memory.
func NewGates(c *core.Core) *Gates { return &Gates{core: c, loaded: map[uint64]*loadedGates{}} }

// tell gives an event to a release's gates, if it has any. Their failure must not stop
// a halt or a report, so it is logged, and they are woken again later.
func (g *Gates) tell(tx *core.Change, r *store.Release, in standing.Input) {
	if !r.Gated {
		return
	}
	if err := g.step(tx, r, in); err != nil {
		g.core.Log.Error("cannot step the gates", "release", r.Sequence, "error", err)
		progress := tx.Gates().Progress(r.Sequence)
		progress.Wake = tx.Now.Add(time.Minute)
		tx.Gates().Put(r.Sequence, progress, nil)
	}
}

// step gives an input to the gates, and stores what follows.
func (g *Gates) step(tx *core.Change, r *store.Release, in standing.Input) error {
	gates, err := g.upToDate(tx, r)
	if err != nil {
		return err
	}
	in = g.complete(tx, r, gates, in)

	// The gates are out of memory during the step, so that a failure or a panic leaves
	// no half-made step behind. A refusal has changed nothing.
	unload := func() { delete(g.loaded, r.Sequence) }
	unload()
	out, err := gates.machine.Step(in)
	_, refused := errors.AsType[standing.Refusal](err)
	if err == nil || refused {
		g.loaded[r.Sequence] = gates
	}
	if err != nil {
		return err
	}
	tx.OnRollback(unload)
	gates.revision++
	g.saveStep(tx, r.Sequence, gates.revision, out)
	g.carryOut(tx, r, out)
	return nil
}

// complete adds to an input what the store knows.
func (g *Gates) complete(tx *core.Change, r *store.Release, gates *loadedGates, in standing.Input) standing.Input {
	in.Release = r.Sequence
	in.Now = tx.Now
	in.WaitFor = r.Rollout.Terms.WaitFor
	in.Halted = r.Rollout.Halted != ""
	in.Replaced = tx.Releases().IsReplaced(r)
	in.SkipGates = r.SkipGates
	in.Hosts = hostStore{core: g.core, tx: tx, release: r, changes: &gates.changes}
	in.Roster = gates.roster.get(tx.Tx, r, gates.machine.Pools(), standing.AgentOf(in.Host), tx.Now)
	return in
}

func (g *Gates) saveStep(tx *core.Change, sequence uint64, revision int64, out standing.Output) {
	for host, part := range out.Changed {
		out.Changed[host] = g.core.Keys.ForRow(store.GatePartRow(sequence, host)).Seal(part)
	}
	progress := store.GateProgress{Revision: revision, Wake: out.WakeAt}
	// While a host waits, the gates must learn of members of pools that fall silent.
	if out.WakeAt.Sub(tx.Now) > rosterLife {
		progress.Wake = tx.Now.Add(rosterLife)
	}
	tx.Gates().Put(sequence, progress, out.Changed)
}

// carryOut does what a step asks for: it answers hosts, summons them, and halts the release.
func (g *Gates) carryOut(tx *core.Change, r *store.Release, out standing.Output) {
	for _, reply := range out.Replies {
		sealed := g.core.Keys.ForRow(store.ReplyRow(r.Sequence, reply.Host)).Seal(reply.Body)
		tx.Gates().Answer(r.Sequence, reply.Host, sealed)
		tx.Wake(standing.AgentOf(reply.Host))
	}
	for _, service := range out.Dismiss {
		tx.Services().Dismiss(standing.AgentOf(service), r.Sequence)
	}
	for _, name := range out.Summon {
		host := standing.AgentOf(name)
		if host == name {
			tx.Assignments().Summon(host, r.Sequence)
		} else {
			tx.Services().Summon(host, r.Sequence)
		}
		tx.Wake(host)
	}
	g.storeLeases(tx, r, out.Leases)
	if out.Retries != nil {
		tx.Retries().Set(r.Sequence, *out.Retries)
	}
	if out.Recovered {
		r.Rollout = r.Rollout.Resume(tx.Now)
		tx.ActivityLog().Add(tx.Now, "the gates", "resume", fmt.Sprintf("release %d: the hosts that failed have passed", r.Sequence))
		save(tx, r)
		g.tell(tx, r, standing.Input{})
	}
	if out.Halt != "" && r.Rollout.Halted == "" {
		r.Rollout = r.Rollout.Halt(out.Halt)
		tx.ActivityLog().Add(tx.Now, "the gates", "halt", fmt.Sprintf("release %d: %s", r.Sequence, out.Halt))
		save(tx, r)
		g.tell(tx, r, standing.Input{})
	}
}

// upToDate returns a release's gates as they are stored. It reads only what another
// controller has changed since this one last stepped them.
func (g *Gates) upToDate(tx *core.Change, r *store.Release) (*loadedGates, error) {
	maps.DeleteFunc(g.loaded, func(_ uint64, gates *loadedGates) bool { return tx.Now.Sub(gates.usedAt) > idleFor })
	stored := tx.Gates().Progress(r.Sequence)
	gates := g.loaded[r.Sequence]
	if gates == nil || gates.revision < stored.Floor || gates.revision > stored.Revision {
		machine, err := g.openPlan(tx.Tx, r)
		if err != nil {
			return nil, err
		}
		gates = &loadedGates{machine: machine}
	}
	gates.usedAt = tx.Now
	if gates.revision == stored.Revision {
		return gates, nil
	}
	// If loading fails halfway, these gates must not be used again.
	delete(g.loaded, r.Sequence)
	if err := g.loadParts(tx.Tx, gates.machine, r.Sequence, gates.revision); err != nil {
		return nil, err
	}
	gates.revision = stored.Revision
	return gates, nil
}

// openPlan returns a release's gates as they are before their first step.
func (g *Gates) openPlan(tx *store.Tx, r *store.Release) (*standing.Machine, error) {
	secret, err := g.core.Keys.SecretOf(*r)
	if err != nil {
		return nil, err
	}
	plan, err := release.PlanKey(secret).Open(tx.Gates().Plan(r.Sequence))
	if err != nil {
		return nil, fmt.Errorf("cannot open their plan: %w", err)
	}
	return standing.Open(plan)
}

// loadParts gives a machine the parts of its state that have been stored since a revision.
func (g *Gates) loadParts(tx *store.Tx, machine *standing.Machine, sequence uint64, since int64) error {
	parts := tx.Gates().Parts(sequence, since)
	for host, sealed := range parts {
		part, err := g.core.Keys.ForRow(store.GatePartRow(sequence, host)).Open(sealed)
		if err != nil {
			return fmt.Errorf("cannot open their state: %w", err)
		}
		parts[host] = part
	}
	return machine.Load(parts)
}

// Batches returns the batches of a release's serial plays. It may be called in a read,
// since it loads the gates afresh and leaves those in memory alone.
func (g *Gates) Batches(tx *store.Tx, r *store.Release) ([]standing.PlayBatches, error) {
	if !r.Gated || r.SkipGates {
		return nil, nil
	}
	machine, err := g.openPlan(tx, r)
	if err != nil {
		return nil, err
	}
	if !machine.Serial() {
		return nil, nil
	}
	if err := g.loadParts(tx, machine, r.Sequence, 0); err != nil {
		return nil, err
	}
	return machine.Batches(readRoster(tx, r, machine.Pools(), g.core.Now())), nil
}
