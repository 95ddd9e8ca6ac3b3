package server

import (
	"cmp"

	"krikri/controller/keeper"
	"krikri/controller/store"
	"krikri/internal/harmless"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

func (s *Server) takeReport(c *call) error {
	var r report.Report
	if err := c.readDocument(&r); err != nil {
		return err
	}
	if err := s.write(func(tx *change) error { return s.addReport(tx, c.host.Name, &r) }); err != nil {
		return err
	}
	s.runEnded(c.host.Name, r.Sequence, r.State, r.Reason)
	return nil
}

// addReport stores a report, and lets its release's waves and gates learn of it.
func (s *Server) addReport(tx *change, host string, r *report.Report) error {
	if err := r.Validate(); err != nil {
		return api.Errorf(api.Invalid, "cannot take the report: %v", err)
	}
	r.Reason = harmless.Line(r.Reason)
	for _, tasks := range [][]report.Task{r.Failures, r.Changes} {
		for i := range tasks {
			task := &tasks[i]
			task.Name, task.Origin.File, task.Message = harmless.Line(task.Name), harmless.Line(task.Origin.File), harmless.Text(task.Message)
		}
	}
	latest := tx.AddRun(host, r, tx.now)
	if tx.TrimRuns(host, s.retention.Runs); !latest {
		return nil
	}
	stored, _ := tx.Release(r.Sequence)
	s.observe(tx, &stored, host, r)
	s.advanceAfter(tx, &stored, r.State)
	if r.State != report.Suspended {
		s.tellGates(tx, &stored, keeper.Input{Host: host, Run: cmp.Or(r.Continues, r.Run), Ended: r.State})
	}
	return nil
}

func (s *Server) takeShared(c *call) error {
	var shared api.Shared
	if err := c.readDocument(&shared); err != nil {
		return err
	}
	if shared.Sequence == api.OwnFacts && len(shared.Values) > api.MaxSmall {
		return api.Errorf(api.TooLarge, "cannot take facts of over %d bytes", api.MaxSmall)
	}
	return s.write(func(tx *change) error {
		if shared.Sequence == api.OwnFacts {
			s.putFacts(tx.Tx, c.host.Name, shared.Values)
			return nil
		}
		row, err := admitted(tx.Tx, c.host.Name, shared.Sequence)
		if err == nil && row.Slot != release.LiveSlot {
			tx.PutShared(c.host.Name, row.Slot, s.rowKey(store.SharedRow(c.host.Name, row.Slot)).Seal(shared.Values))
		}
		return err
	})
}

// alive needs to do nothing for a standing run: any call marks its host as seen.
func (s *Server) alive(c *call) error {
	var beat api.Alive
	if err := c.readDocument(&beat); err != nil {
		return err
	}
	if s.relay.touch(c.host.Name, beat.Sequence, beat.Suspended, s.now()) {
		return nil
	}
	_, err := s.standing(c, beat.Sequence)
	return err
}

// standing returns the standing release of the caller's run. A live one comes here
// only when its session is over.
func (s *Server) standing(c *call, sequence uint64) (r store.Release, err error) {
	err = s.store.Read(func(tx *store.Tx) error {
		_, err := admitted(tx, c.host.Name, sequence)
		r, _ = tx.Release(sequence)
		return err
	})
	switch {
	case err != nil || r.Mode != release.Live:
		return r, err
	case r.Published.Before(s.started) && s.now().Sub(s.started) < reopenWithin:
		return r, api.Errorf(api.Busy, "the controller has been restarted, and the session of release %d is not yet back", sequence)
	}
	return r, api.Errorf(api.Ended, "the session of release %d is over for host %q", sequence, c.host.Name)
}
