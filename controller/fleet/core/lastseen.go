package core

import (
	"maps"
	"sync"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
)

// lastSeen holds the times of hosts' calls until some write has taken them to the store,
// so that a call costs no write of its own. Its zero value is ready.
type lastSeen struct {
	mu sync.Mutex
	// fresh holds the times that no write has taken yet.
	fresh map[string]time.Time
	// unsaved holds those too whose write has not been committed.
	unsaved map[string]time.Time
}

func (l *lastSeen) add(host string, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsaved == nil {
		l.unsaved = map[string]time.Time{}
	}
	if l.fresh == nil {
		l.fresh = map[string]time.Time{}
	}
	l.fresh[host] = at
	l.unsaved[host] = at
}

func (l *lastSeen) pending() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.fresh) > 0
}

// addTo adds the fresh times to a write, and returns them for markSaved.
func (l *lastSeen) addTo(tx *store.Tx) map[string]time.Time {
	l.mu.Lock()
	taken := l.fresh
	l.fresh = nil
	l.mu.Unlock()
	tx.Hosts().MarkSeen(taken)
	tx.OnRollback(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.fresh = maps.Clone(l.unsaved)
	})
	return taken
}

// markSaved forgets the times that a write has committed, unless a host has called again since.
func (l *lastSeen) markSaved(saved map[string]time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for host, at := range saved {
		if l.unsaved[host].Equal(at) {
			delete(l.unsaved, host)
		}
	}
}

// overlay returns stored hosts by name, with the times that are not yet stored.
func (l *lastSeen) overlay(stored ...store.Host) map[string]*store.Host {
	hosts := make(map[string]*store.Host, len(stored))
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range stored {
		host := &stored[i]
		if at, found := l.unsaved[host.Name]; found {
			host.Seen = at.UTC()
		}
		hosts[host.Name] = host
	}
	return hosts
}

// MarkSeen notes that a host has called. The next write stores it.
func (c *Core) MarkSeen(host string, at time.Time) { c.lastSeen.add(host, at) }

// SaveLastSeen stores what MarkSeen has noted, if no other write has.
func (c *Core) SaveLastSeen() error {
	if !c.lastSeen.pending() {
		return nil
	}
	return c.Write(func(*Change) error { return nil })
}

// Hosts returns every enrolled host by name, as of its latest call.
func (c *Core) Hosts(tx *store.Tx) map[string]*store.Host {
	return c.lastSeen.overlay(tx.Hosts().All()...)
}

// Census returns the names against which a pattern is to be matched. If the pattern is
// the name of an enrolled host, only that host is read.
func (c *Core) Census(tx *store.Tx, pattern string) *survey.Census {
	if host, enrolled := tx.Hosts().Get(pattern); enrolled {
		return survey.Count(tx, store.Scope(pattern), c.lastSeen.overlay(host))
	}
	return survey.Count(tx, store.Everybody, c.Hosts(tx))
}
