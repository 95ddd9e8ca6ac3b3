// Package memo keeps, within a bound on memory, values that follow from a digest and
// so never go out of date.
package memo

import (
	"sync"

	"krikri/protocol/seal"
)

// The bounds of a Memo, in bytes.
const (
	maxTotal = 32 << 20
	// MaxItem is the size above which a value is not kept.
	MaxItem = 2 << 20
	// overhead is what an entry takes beside its value.
	overhead = 128
)

// Memo is a cache of two generations. When the young one has filled half of the room it
// becomes the old one, so a value is dropped if it was not used in that time. The zero
// value is ready, and may be used from several goroutines.
type Memo[V any] struct {
	mu         sync.Mutex
	young, old map[seal.Digest]entry[V]
	youngSize  int
}

type entry[V any] struct {
	value V
	size  int
}

// Get returns the value for a key. If it is not kept, load makes it and gives its size.
func (m *Memo[V]) Get(key seal.Digest, load func() (V, int, error)) (V, error) {
	m.mu.Lock()
	young, isYoung := m.young[key]
	old, isOld := m.old[key]
	m.mu.Unlock()
	if isYoung {
		return young.value, nil
	}
	if isOld {
		m.keep(key, old)
		return old.value, nil
	}
	value, size, err := load()
	if err == nil && size <= MaxItem {
		m.keep(key, entry[V]{value, size})
	}
	return value, err
}

func (m *Memo[V]) keep(key seal.Digest, e entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.young == nil || m.youngSize > maxTotal/2 {
		m.old = m.young
		m.young = map[seal.Digest]entry[V]{}
		m.youngSize = 0
	}
	m.young[key] = e
	m.youngSize += e.size + overhead
}
