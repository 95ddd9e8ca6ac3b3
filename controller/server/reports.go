package server

import (
	"cmp"

	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/internal/terminal/harmless"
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
		s.tellGates(tx, &stored, standing.Input{Host: host, Run: cmp.Or(r.Continues, r.Run), Ended: r.State})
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
