package cycle

import (
	"sync"

	"krikri/internal/system/reserve"
)

// reserveSize is enough for a small release, the journal of its run and its report.
const reserveSize = 16 << 20

// room lends a cycle the agent's reserve when the disk is full, so that the task which frees room can run.
type room struct {
	reserve reserve.Reserve

	mu sync.Mutex
	// takeBack is nil until the reserve has been lent.
	takeBack func()
}

// openRoom lends the reserve at once if the disk is nearly full.
func openRoom(dir string) *room {
	r := &room{reserve: reserve.Reserve{Dir: dir, Size: reserveSize}}
	r.lendIfTight()
	return r
}

func (r *room) lendIfTight() {
	if r != nil && r.reserve.IsTight() {
		r.lend()
	}
}

// lend frees the reserve, and reports whether that has made room. A nil room has none.
func (r *room) lend() (hasMadeRoom bool) {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.takeBack == nil {
		r.takeBack, hasMadeRoom = r.reserve.Lend()
	}
	return hasMadeRoom
}

// close takes the reserve back, before whatever has filled the disk takes that too.
func (r *room) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.takeBack != nil {
		r.takeBack()
	}
	r.reserve.Keep()
}
