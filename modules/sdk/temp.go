package sdk

import (
	"os"
	"path/filepath"
	"sync"

	"krikri/internal/system/scratch"
)

// tempPlaces lists where a task's folder may lie, best first.
func tempPlaces() []string {
	home := os.Getenv("HOME")
	if info, err := os.Stat(home); err != nil || int(Sys(info).Uid) != os.Geteuid() {
		return []string{os.TempDir()}
	}
	return []string{filepath.Join(home, ".ansible", "tmp"), os.TempDir()}
}

// notePlaces lists where the notes of a task's staged files may lie. The first is found again
// after a reboot, and with any environment.
func notePlaces() []string { return append([]string{"/var/tmp"}, tempPlaces()...) }

// sweepTemp removes what this user's killed plugins have left. What stays is tried again by the next plugin.
func sweepTemp() {
	for _, place := range notePlaces() {
		_ = scratch.SweepIn(place)
	}
}

// A lazyFolder is a folder of a task's that is made when it is first needed.
type lazyFolder struct {
	mu   sync.Mutex
	made *scratch.Folder
}

// get returns the folder, which it makes in the first place that takes it.
func (f *lazyFolder) get(places func() []string) (_ *scratch.Folder, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.made != nil {
		return f.made, nil
	}
	for _, place := range places() {
		if f.made, err = scratch.NewIn(place); err == nil {
			break
		}
	}
	return f.made, err
}

// ifMade returns the folder, or nil.
func (f *lazyFolder) ifMade() *scratch.Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.made
}

func (f *lazyFolder) remove() {
	if folder := f.ifMade(); folder != nil {
		_ = folder.Remove() // the next plugin sweeps what stays
	}
}

// madeTempPlaces is tempPlaces, once the one in the user's home has been made if it can be.
func madeTempPlaces() []string {
	places := tempPlaces()
	if len(places) > 1 {
		_ = os.MkdirAll(places[0], 0o700)
	}
	return places
}

// TempDir returns a private folder that is removed when the task ends. It lies
// in ~/.ansible/tmp, where the host's policies expect a task's files, or else
// in the system's temporary folder.
func (t *Task) TempDir() (string, error) {
	folder, err := t.temp.get(madeTempPlaces)
	if err != nil {
		return "", err
	}
	return folder.Path, nil
}

// TempFile returns a new file in TempDir.
func (t *Task) TempFile() (*os.File, error) {
	dir, err := t.TempDir()
	if err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "tmp")
}

// StagingPath returns an unused path beside a file, for what is to be renamed to it. If the
// plugin is killed, the next one removes what lies there.
func (t *Task) StagingPath(path string) string {
	folder, _ := t.notes.get(notePlaces) // a host with no room for the notes can still have its files replaced
	return folder.StagingPath(path)
}
