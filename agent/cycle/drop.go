package cycle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"krikri/protocol/parcel"
)

const (
	// rescanEvery bounds the wait for media that is mounted over the folder, of
	// which no event tells.
	rescanEvery = 3 * time.Second
	// A file is looked at once its events have paused for settleAfter.
	settleAfter   = 100 * time.Millisecond
	reportsSuffix = ".reports"
)

// watchDrop sends the path of each file in dir that is new or has changed, until
// ctx ends. No event says that a file is complete, so each is only a hint to look.
func (a *Agent) watchDrop(ctx context.Context, dir string, found chan<- string) {
	var events <-chan fsnotify.Event
	var problems <-chan error
	watcher, err := fsnotify.NewWatcher()
	a.warn(err)
	if err == nil {
		defer watcher.Close()
		events = watcher.Events
		problems = watcher.Errors
	}
	var watched fs.FileInfo
	seen := map[string]fs.FileInfo{}
	look := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			look.Reset(settleAfter)
			continue
		case <-problems:
		case <-look.C:
		}
		if info, err := os.Stat(dir); err == nil && watcher != nil && (!os.SameFile(info, watched) || len(watcher.WatchList()) == 0) {
			// The former watch may have ended with its folder.
			_ = watcher.Remove(dir)
			if watcher.Add(dir) == nil {
				watched = info
			}
		}
		for _, path := range changedFiles(dir, &seen) {
			select {
			case found <- path:
			case <-ctx.Done():
				return
			}
		}
		look.Reset(rescanEvery)
	}
}

// changedFiles lists the files of dir that differ from those in seen, and brings seen up to date.
func changedFiles(dir string, seen *map[string]fs.FileInfo) (paths []string) {
	former := *seen
	*seen = map[string]fs.FileInfo{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || strings.HasPrefix(name, ".") || strings.HasSuffix(name, reportsSuffix) {
			continue
		}
		(*seen)[name] = info
		if old := former[name]; !os.SameFile(old, info) || old.Size() != info.Size() || !old.ModTime().Equal(info.ModTime()) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// applyDropped applies a file of the drop folder if it is a whole parcel, and writes
// the host's reports beside it. It reports whether to try again later.
func (a *Agent) applyDropped(ctx context.Context, path string) (again bool) {
	c, err := a.cycle(ctx, func(c *cycle) error {
		c.onlyNews = true
		if err := c.unwrap(ctx, path, func(int64, int64) {}); err != nil {
			return err
		}
		c.say("Took in the parcel %s.", path)
		return c.obey(ctx)
	})
	switch {
	case errors.Is(err, parcel.ErrIncomplete) || errors.Is(err, parcel.ErrNoParcel) || errors.Is(err, fs.ErrNotExist):
	case err != nil && !errors.Is(err, errApplied):
		a.console().Error(err)
	default:
		_, err := a.Export(path + "." + c.me.Credential.Host + reportsSuffix)
		a.warn(err)
	}
	return c == nil
}
