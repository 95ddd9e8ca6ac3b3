package server

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/fleet/waves"
	"krikri/controller/gates/standing"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Tick does what the passing of time asks for. A listening server calls it itself.
func (s *Server) Tick() error {
	s.sweep(s.now())
	if err := s.catchUp(); err != nil {
		return err
	}
	due := false
	if err := s.store.Read(func(tx *store.Tx) error { due = len(tx.Due(s.now())) > 0; return nil }); err != nil || !due {
		return err
	}
	return s.write(func(tx *change) error {
		// Another controller may have done it meanwhile.
		for _, sequence := range tx.Due(tx.now) {
			r, _ := tx.Release(sequence)
			if r.Wake.Equal(r.Rollout.Terms.NotBefore) && !r.Wake.IsZero() {
				tx.announce()
			}
			s.advance(tx, &r)
			s.tellGates(tx, &r, standing.Input{})
		}
		return nil
	})
}

// advance opens as many waves of a release as are due, or halts it.
func (s *Server) advance(tx *change, r *store.Release) {
	former := *r
	for open := -1; open != r.Rollout.Open; {
		var wave []waves.Member
		if open = r.Rollout.Open; r.Rollout.Staging() && r.Rollout.Halted == "" {
			wave = tx.Wave(r.Sequence, open)
		}
		r.Rollout, r.Wake = r.Rollout.Step(wave, tx.now)
	}
	if r.Rollout.Halted != former.Rollout.Halted {
		tx.Record(tx.now, "the waves", "halt", fmt.Sprintf("release %d: %s", r.Sequence, r.Rollout.Halted))
	}
	if r.Rollout != former.Rollout {
		s.saveRollout(tx, r, standing.Input{})
	} else if !r.Wake.Equal(former.Wake) {
		tx.SaveRollout(*r)
	}
}

// largeWave is the size above which a wave is judged once a second, and not at each
// report of a host that did well.
const largeWave = 100

// advanceAfter is advance for the news that a run has ended in some state.
func (s *Server) advanceAfter(tx *change, r *store.Release, state report.State) {
	soon := tx.now.Add(time.Second)
	if state != report.Completed || !r.Rollout.Staging() || !tx.WaveExceeds(r.Sequence, r.Rollout.Open, largeWave) {
		s.advance(tx, r)
	} else if r.Wake.IsZero() || r.Wake.After(soon) {
		r.Wake = soon
		tx.SaveRollout(*r)
	}
}

// saveRollout stores a change in who may run a release, and tells hosts and gates.
func (s *Server) saveRollout(tx *change, r *store.Release, news standing.Input) {
	observeHalt(tx, r)
	tx.SaveRollout(*r)
	tx.announce()
	s.tellGates(tx, r, news)
}

// findRelease resolves a number, an assignment's name or operator.Latest.
func findRelease(tx *store.Tx, which string) (store.Release, error) {
	if number, err := strconv.ParseUint(which, 10, 63); err == nil {
		if r, found := tx.Release(number); found && r.Mode != release.Live {
			return r, nil
		}
	}
	newest := map[string]uint64{}
	for _, row := range tx.Newest(store.Everybody) {
		if row.Slot != release.LiveSlot {
			newest[string(row.Slot)] = max(newest[string(row.Slot)], row.Sequence)
		}
	}
	names := slices.Sorted(maps.Keys(newest))
	if which == operator.Latest && len(names) == 1 {
		which = names[0]
	}
	r, found := tx.Release(newest[which])
	switch {
	case found:
		return r, nil
	case len(names) == 0:
		return r, api.Errorf(api.NotFound, "cannot find a release: nothing is published")
	case which == operator.Latest:
		return r, api.Errorf(api.Invalid, "cannot tell which release is meant: give its number, or one of: %s", strings.Join(names, ", "))
	}
	return r, api.Errorf(api.NotFound, "cannot find a standing release %q: give a number from krikri-controller releases, or one of: %s",
		which, strings.Join(names, ", "))
}

// steer changes one release's rollout, and answers with its summary.
func (s *Server) steer(c *call, action string, fn func(*change, *store.Release) error) error {
	var answer operator.Release
	err := s.act(c, action, func(tx *change) (string, error) {
		r, err := findRelease(tx.Tx, c.PathValue("release"))
		if err == nil {
			err = fn(tx, &r)
		}
		answer = survey.Summary(tx.Tx, r)
		return diag.Join(fmt.Sprintf("release %d", r.Sequence), r.Rollout.Halted), err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(answer)
}

func (s *Server) halt(c *call) error {
	var request operator.Halt
	if err := c.readJSON(&request); err != nil {
		return err
	}
	if len(request.Reason) > maxReason {
		return api.Errorf(api.Invalid, "cannot take a reason of over %d bytes", maxReason)
	}
	return s.steer(c, "halt", func(tx *change, r *store.Release) error {
		r.Rollout = r.Rollout.Halt(cmp.Or(request.Reason, "halted") + " (by " + c.operator + ")")
		s.saveRollout(tx, r, standing.Input{})
		return nil
	})
}

// resume is also for a release that is not halted, since its gates may be.
func (s *Server) resume(c *call) error {
	return s.steer(c, "resume", func(tx *change, r *store.Release) error {
		r.Rollout = r.Rollout.Resume(tx.now)
		s.saveRollout(tx, r, standing.Input{Resumed: true})
		s.advance(tx, r)
		return nil
	})
}
