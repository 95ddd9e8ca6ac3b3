package server

import (
	"maps"
	"sync"
	"time"

	"krikri/controller/fleet/store"
)

// sightings holds the times of hosts' calls until a write has taken them to the
// store, so that a call costs no write of its own. Its zero value is ready.
type sightings struct {
	mu sync.Mutex
	// fresh holds those that no write has taken, and unsaved those too whose write has not ended.
	fresh, unsaved map[string]time.Time
}

func (s *sightings) add(host string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsaved == nil {
		s.unsaved = map[string]time.Time{}
	}
	if s.fresh == nil {
		s.fresh = map[string]time.Time{}
	}
	s.fresh[host], s.unsaved[host] = at, at
}

func (s *sightings) pending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.fresh) > 0
}

// store adds the fresh ones to a write. saved is to be called once that has been kept.
func (s *sightings) store(tx *store.Tx) (saved func()) {
	s.mu.Lock()
	taken := s.fresh
	s.fresh = nil
	s.mu.Unlock()
	tx.Saw(taken)
	tx.OnRollback(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fresh = maps.Clone(s.unsaved)
	})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for host, at := range taken {
			if s.unsaved[host].Equal(at) {
				delete(s.unsaved, host)
			}
		}
	}
}

// hosts returns every host, with calls that are not yet stored.
func (s *Server) hosts(tx *store.Tx) map[string]*store.Host { return s.withSightings(tx.Hosts()...) }

func (s *Server) withSightings(list ...store.Host) map[string]*store.Host {
	hosts := make(map[string]*store.Host, len(list))
	s.seen.mu.Lock()
	defer s.seen.mu.Unlock()
	for i := range list {
		if at, ok := s.seen.unsaved[list[i].Name]; ok {
			list[i].Seen = at.UTC()
		}
		hosts[list[i].Name] = &list[i]
	}
	return hosts
}
