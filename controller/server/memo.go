package server

import (
	"sync"

	"krikri/protocol/seal"
)

// The bounds of a memo, in bytes.
const (
	maxMemo     = 32 << 20
	maxMemoItem = 2 << 20
	// memoOverhead is what an entry takes beside its value.
	memoOverhead = 128
)

// memo keeps values that follow from a digest, and so never go out of date. Those
// not used while half of its room was filled anew are dropped. Its zero value is ready.
type memo[V any] struct {
	mu         sync.Mutex
	young, old map[seal.Digest]memoEntry[V]
	size       int // of young
}

type memoEntry[V any] struct {
	value V
	size  int
}

// get returns a value, which load makes, with its size, if it is not kept.
func (m *memo[V]) get(key seal.Digest, load func() (V, int, error)) (_ V, err error) {
	m.mu.Lock()
	entry, isYoung := m.young[key]
	former, isOld := m.old[key]
	m.mu.Unlock()
	if isYoung {
		return entry.value, nil
	} else if entry = former; !isOld {
		if entry.value, entry.size, err = load(); err != nil || entry.size > maxMemoItem {
			return entry.value, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.young == nil || m.size > maxMemo/2 {
		m.young, m.old, m.size = map[seal.Digest]memoEntry[V]{}, m.young, 0
	}
	m.young[key], m.size = entry, m.size+entry.size+memoOverhead
	return entry.value, nil
}
