package server

import (
	"context"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/operator"
)

const (
	tickEvery  = 250 * time.Millisecond
	flushEvery = 2 * time.Second
	pruneEvery = 10 * time.Minute
)

// every calls do at once and then at an interval, until ctx ends. It logs its
// failures, but no more than one a minute.
func (s *Server) every(ctx context.Context, interval time.Duration, failure string, do func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for complained := (time.Time{}); ; {
		if err := do(); err != nil && time.Since(complained) > time.Minute {
			complained = time.Now()
			s.log.Error(failure, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// catchUp notices what other processes have done to the store.
func (s *Server) catchUp() error {
	var generation int64
	var authority string
	err := s.store.Read(func(tx *store.Tx) error {
		if generation = tx.Count(store.Generation); generation != s.generation.Load() {
			authority = tx.Setting(store.Authority)
		}
		return nil
	})
	if err != nil || generation == s.generation.Load() {
		return err
	}
	err = s.followAuthority(authority)
	s.generation.Store(generation)
	s.bells.ringAll()
	return err
}

// flush stores when hosts were last seen.
func (s *Server) flush() error {
	if !s.seen.pending() {
		return nil
	}
	return s.write(func(*change) error { return nil })
}

// Prune removes what is past keeping. A listening server calls it itself.
func (s *Server) Prune() error {
	keep, now := s.retention, s.now()
	// After an outage every member looks silent, until it has had time to call.
	if now.Sub(s.started) < operator.SilentAfter {
		keep.MemberAge = 0
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.store.Prune(now, keep)
}
