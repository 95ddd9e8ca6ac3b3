// Package reserve holds room on a disk for the work that must go on when the disk is full. The room
// is a folder of files with no content, so it holds inodes as well as blocks.
package reserve

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Name is the folder's name in a state folder.
const Name = "reserve"

// Pieces is how many equal parts the reserve has.
const Pieces = 16

// Reserve is the room that is kept in one state folder. The zero value keeps none.
type Reserve struct {
	Dir string
	// Size is in bytes. A small file system gives at most a sixteenth of itself.
	Size int64
}

// A survey is what the file system has, and what the reserve is to take of it.
type survey struct {
	size, freeBytes int64
	lacksInodes     bool
}

func (r Reserve) survey() (s survey) {
	var system unix.Statfs_t
	if r.Dir == "" || unix.Statfs(r.Dir, &system) != nil {
		return s
	}
	s.size = min(r.Size, int64(system.Blocks)*system.Frsize/16)
	s.freeBytes = int64(system.Bavail) * system.Frsize
	// A file system with no limit on inodes counts none.
	s.lacksInodes = system.Files > 0 && system.Ffree < 4*Pieces
	return s
}

func (r Reserve) piece(i int) string { return filepath.Join(r.Dir, Name, strconv.Itoa(i)) }

// IsTight reports whether the disk has less room than the reserve holds.
func (r Reserve) IsTight() bool {
	s := r.survey()
	return s.freeBytes < s.size || s.lacksInodes
}

// Keep makes the reserve whole, if the disk has room to spare.
func (r Reserve) Keep() {
	if _, err := os.Lstat(r.piece(Pieces - 1)); err == nil {
		return
	}
	s := r.survey()
	if s.size > 0 && s.freeBytes > 2*s.size && !s.lacksInodes {
		_ = os.Mkdir(filepath.Join(r.Dir, Name), 0o700) // take fails without it
		r.take(Pieces)
	}
}

// Lend frees the reserve, and reports whether there was any. takeBack claims as much of it as is still free.
func (r Reserve) Lend() (takeBack func(), hadAny bool) { return r.LendAllBut(0) }

// LendAllBut is Lend for what the reserve has beyond some pieces.
func (r Reserve) LendAllBut(kept int) (takeBack func(), hadAny bool) {
	held := 0
	for i := Pieces - 1; i >= kept && r.Dir != ""; i-- {
		if os.Remove(r.piece(i)) == nil {
			held = max(held, i+1)
		}
	}
	return func() { r.take(held) }, held > 0
}

// take claims some pieces, and stops at the first that does not fit.
func (r Reserve) take(count int) {
	size := r.survey().size / Pieces
	for i := range count {
		file, err := os.OpenFile(r.piece(i), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return
		}
		// The file's length stays zero, so a backup of the folder does not grow.
		err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
		file.Close()
		if err != nil {
			_ = os.Remove(file.Name())
			return
		}
	}
}
