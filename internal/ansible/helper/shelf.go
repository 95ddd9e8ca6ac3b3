package helper

import "sync"

// Shelf holds the idle processes of helpers that run side by side in one environment. There
// are then only as many as have been at work at once. Its zero value is ready.
type Shelf struct {
	mu   sync.Mutex
	idle []map[processKey]*process
}

func (s *Shelf) take() map[processKey]*process {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return map[processKey]*process{}
	}
	last := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return last
}

func (s *Shelf) put(processes map[processKey]*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, processes)
}

// Close ends the processes, once no helper uses the shelf.
func (s *Shelf) Close() {
	for _, processes := range s.idle {
		for _, p := range processes {
			p.stop()
		}
	}
}

// borrow takes processes from the helper's shelf, if it has one, until giveBack. A call
// that a plugin makes in turn goes to the same ones.
func (h *Helper) borrow() (giveBack func()) {
	if h.Shelf == nil || h.borrowing {
		return func() {}
	}
	h.borrowing = true
	h.processes = h.Shelf.take()
	return func() {
		h.Shelf.put(h.processes)
		h.processes = nil
		h.borrowing = false
	}
}
