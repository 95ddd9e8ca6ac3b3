package store

import "errors"

// reserveSize is enough to disable ten thousand hosts several times.
const reserveSize = 32 << 20

// KeepReserve holds room beside a SQLite database, for WriteUrgently.
func (s *Store) KeepReserve() {
	s.ordinary.RLock()
	defer s.ordinary.RUnlock()
	s.reserve.Keep()
}

// WriteUrgently is Write for what must work on a full disk too. It may call fn twice.
func (s *Store) WriteUrgently(fn func(*Tx) error) error {
	err := s.Write(fn)
	if !errors.Is(err, ErrFull) {
		return err
	}
	s.ordinary.Lock()
	defer s.ordinary.Unlock()
	takeBack, hadAny := s.reserve.Lend()
	if !hadAny {
		return err
	}
	defer takeBack()
	return s.writeAndWait(fn)
}
