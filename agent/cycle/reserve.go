package cycle

import (
	"sync"

	"krikri/internal/system/reserve"
)

// reserveSize is enough for a small release, the journal of its run and its report.
const reserveSize = 16 << 20

// Whatever has filled the disk may take all that is lent. So a release that the host has run before gets
// only half of the reserve. The rest is for a new one, which may be the cure, and goes in two steps.
const (
	keptFromRoutine    = reserve.Pieces / 2
	keptFromNewAtFirst = reserve.Pieces / 4
)

// room lends a cycle the agent's reserve when the disk is full, so that the task which frees room can run.
type room struct {
	reserve reserve.Reserve

	mu sync.Mutex
	// steps holds how many pieces stay after each loan that may still be made.
	steps []int
	// takeBack is nil until any of the reserve has been lent.
	takeBack func()
}

// openRoom lends at once if the disk is nearly full.
func openRoom(dir string) *room {
	r := &room{reserve: reserve.Reserve{Dir: dir, Size: reserveSize}, steps: []int{keptFromRoutine}}
	r.lendIfTight()
	return r
}

// admitNewRelease lets the cycle have the whole reserve.
func (r *room) admitNewRelease() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.steps = []int{keptFromRoutine, keptFromNewAtFirst, 0}
	r.mu.Unlock()
	r.lendIfTight()
}

func (r *room) lendIfTight() {
	if r != nil && r.reserve.IsTight() {
		r.lend()
	}
}

// lend frees the next part of the reserve, and reports whether there was one. A nil room has none.
func (r *room) lend() (hasMadeRoom bool) {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(r.steps) > 0 && !hasMadeRoom; r.steps = r.steps[1:] {
		var takeBack func()
		takeBack, hasMadeRoom = r.reserve.LendAllBut(r.steps[0])
		// The first loan's function takes back the later ones too.
		if hasMadeRoom && r.takeBack == nil {
			r.takeBack = takeBack
		}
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
