package scratch

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	// stagedPrefix starts the name of a file that is being made beside the one that it will replace.
	stagedPrefix = ".krikri-"
	// notePrefix starts the name of a link in a Folder. Its target is the start of some staged files' paths.
	notePrefix = ".staged-"
)

// StagingPath returns an unused path beside a file, for what is to replace it. If the process is
// killed, what lies there goes with the folder. A nil folder gives a path, and keeps no note of it.
func (f *Folder) StagingPath(path string) string {
	dir := filepath.Dir(path)
	if f == nil {
		return filepath.Join(dir, newStagedName())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stagedCount++
	if f.stagedNames[dir] == "" {
		f.stagedNames[dir] = newStagedName()
		// With no room for the note, the file may still be written.
		if start, err := filepath.Abs(filepath.Join(dir, f.stagedNames[dir])); err == nil {
			_ = os.Symlink(start, filepath.Join(f.Path, fmt.Sprint(notePrefix, f.stagedCount)))
		}
	}
	return filepath.Join(dir, fmt.Sprint(f.stagedNames[dir], f.stagedCount))
}

func newStagedName() string { return stagedPrefix + rand.Text()[:12] }

// removeStaged removes the files at the paths that StagingPath has given a process that has ended.
func (f *Folder) removeStaged() {
	for _, note := range namesIn(f.Path, notePrefix) {
		start, _ := os.Readlink(filepath.Join(f.Path, note))
		dir, name := filepath.Split(start)
		if !strings.HasPrefix(name, stagedPrefix) {
			continue
		}
		for _, staged := range namesIn(dir, name) {
			_ = os.Remove(filepath.Join(dir, staged))
		}
	}
}
