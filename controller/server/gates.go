package server

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/gates/standing"
	"krikri/protocol/release"
)

const (
	// rosterFor is how long a roster is used, in which members of pools may fall
	// silent. Gates with a host waiting are stepped as often.
	rosterFor = 30 * time.Second
	// gatesIdle is how long gates stay in memory after their last step.
	gatesIdle = 15 * time.Minute
)

// openGates is a release's gates in memory, as of a revision in the store. Only a
// write transaction touches it, so it needs no lock.
type openGates struct {
	standing.Gates
	revision int64
	used     time.Time
	roster   *standing.Roster
	rosterOf rosterBasis
	rosterAt time.Time
}

// rosterBasis changes whenever a roster does, but for the passing of time.
type rosterBasis struct {
	generation, enrolments int64
	openWave               int
}

// tellGates gives news to a release's gates, if it has any. Their failure must
// not stop a halt or a report, so it is logged, and they are woken again later.
func (s *Server) tellGates(tx *change, r *store.Release, in standing.Input) {
	if !r.Gated {
		return
	}
	if err := s.stepGates(tx, r, in); err != nil {
		s.log.Error("cannot step the gates", "release", r.Sequence, "error", err)
		stored := tx.Gates(r.Sequence)
		stored.Wake = tx.now.Add(time.Minute)
		tx.PutGates(r.Sequence, stored, nil)
	}
}

func (s *Server) stepGates(tx *change, r *store.Release, in standing.Input) error {
	stored := tx.Gates(r.Sequence)
	g, err := s.gatesAt(tx, r, stored)
	if err != nil {
		return err
	}
	in.Now, in.WaitFor, in.Halted, in.SkipGates = tx.now, r.Rollout.Terms.WaitFor, r.Rollout.Halted != "", r.SkipGates
	in.Hosts, in.Roster = peerValues{s, tx.Tx, r.Slot()}, g.rosterNow(tx, r, in.Host)
	drop := func() { delete(s.gates, r.Sequence) }
	drop() // so that a panic leaves no half-made step behind
	out, err := g.Step(in)
	if _, refused := errors.AsType[standing.Refusal](err); err == nil || refused {
		s.gates[r.Sequence] = g
	}
	if err != nil {
		return err
	}
	tx.OnRollback(drop)
	for host, part := range out.Changed {
		out.Changed[host] = s.rowKey(store.GatePartRow(r.Sequence, host)).Seal(part)
	}
	if g.revision++; out.WakeAt.Sub(tx.now) > rosterFor {
		out.WakeAt = tx.now.Add(rosterFor)
	}
	tx.PutGates(r.Sequence, store.Gates{Revision: g.revision, Wake: out.WakeAt}, out.Changed)
	s.obeyGates(tx, r, out)
	return nil
}

func (s *Server) obeyGates(tx *change, r *store.Release, out standing.Output) {
	for _, reply := range out.Replies {
		tx.Answer(r.Sequence, reply.Host, 0, s.rowKey(store.ReplyRow(r.Sequence, reply.Host)).Seal(reply.Body))
		tx.hosts = append(tx.hosts, reply.Host)
	}
	for _, host := range out.Summon {
		tx.Summon(host, r.Sequence)
		tx.hosts = append(tx.hosts, host)
	}
	if out.Halt != "" && r.Rollout.Halted == "" {
		r.Rollout = r.Rollout.Halt(out.Halt)
		tx.Record(tx.now, "the gates", "halt", fmt.Sprintf("release %d: %s", r.Sequence, out.Halt))
		s.saveRollout(tx, r, standing.Input{})
	}
}

// gatesAt returns a release's gates as they are stored, reading only what another
// controller has changed since this one last stepped them.
func (s *Server) gatesAt(tx *change, r *store.Release, stored store.Gates) (g *openGates, err error) {
	maps.DeleteFunc(s.gates, func(_ uint64, g *openGates) bool { return tx.now.Sub(g.used) > gatesIdle })
	if g = s.gates[r.Sequence]; g == nil || g.revision < stored.Floor || g.revision > stored.Revision {
		if g, err = s.newGates(tx, r); err != nil {
			return nil, err
		}
	}
	if g.used = tx.now; g.revision == stored.Revision {
		return g, nil
	}
	delete(s.gates, r.Sequence)
	err = s.loadGates(tx.Tx, g, r.Sequence)
	g.revision = stored.Revision
	return g, err
}

// loadGates gives g the parts that have been stored since its revision.
func (s *Server) loadGates(tx *store.Tx, g *openGates, sequence uint64) (err error) {
	parts := tx.GateParts(sequence, g.revision)
	for host, sealed := range parts {
		if parts[host], err = s.rowKey(store.GatePartRow(sequence, host)).Open(sealed); err != nil {
			return fmt.Errorf("cannot open their state: %w", err)
		}
	}
	return g.Load(parts)
}

func (s *Server) newGates(tx *change, r *store.Release) (*openGates, error) {
	if s.Gatekeeper == nil {
		return nil, errors.New("this controller has no gatekeeper")
	}
	secret, err := s.secretOf(*r)
	if err != nil {
		return nil, err
	}
	plan, err := release.PlanKey(secret).Open(tx.Plan(r.Sequence))
	if err != nil {
		return nil, fmt.Errorf("cannot open their plan: %w", err)
	}
	gates, err := s.Gatekeeper.Open(plan)
	return &openGates{Gates: gates}, err
}

// rosterNow returns who takes part in a release. A caller that the last roster
// lacks is a member of a pool that has come back.
func (g *openGates) rosterNow(tx *change, r *store.Release, caller string) *standing.Roster {
	basis := rosterBasis{tx.Count(store.Generation), tx.Count(store.Enrolments), r.Rollout.Open}
	if g.roster != nil && basis == g.rosterOf && (len(g.roster.Pools) == 0 || tx.now.Sub(g.rosterAt).Abs() < rosterFor) {
		if _, listed := g.roster.Wave[caller]; listed || caller == "" || len(g.roster.Pools) == 0 {
			return g.roster
		}
	}
	roster := &standing.Roster{Wave: map[string]int{}, Pools: map[string][]string{}}
	for _, p := range tx.Participants(r.Sequence) {
		name := p.Host.Name
		if p.Pool {
			roster.Pools[name] = append([]string{}, roster.Pools[name]...)
			continue
		}
		if p.Target != name {
			if !survey.Present(&p.Host, tx.now) {
				continue
			}
			roster.Pools[p.Target] = append(roster.Pools[p.Target], name)
		}
		if roster.Wave[name] = p.Wave; p.Wave <= r.Rollout.Open {
			roster.Admitted = append(roster.Admitted, name)
		}
	}
	g.roster, g.rosterOf, g.rosterAt = roster, basis, tx.now
	return roster
}

// peerValues implements standing.Peers.
type peerValues struct {
	server *Server
	tx     *store.Tx
	slot   release.Slot
}

func (p peerValues) open(host string, slot release.Slot) []byte {
	// Values that cannot be opened count as none, like those never sent.
	values, _ := p.server.rowKey(store.SharedRow(host, slot)).Open(p.tx.Shared(host, slot))
	return values
}

func (p peerValues) Shared(host string) []byte { return p.open(host, p.slot) }

func (p peerValues) Facts(host string) []byte { return p.open(host, store.FactsSlot) }

func (p peerValues) Seen(host string) time.Time {
	stored, _ := p.tx.Host(host)
	return stored.Seen
}
