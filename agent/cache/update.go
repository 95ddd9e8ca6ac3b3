package cache

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"krikri/internal/project/listing"
	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// An update is one change of a checkout. The paths in its methods are the publisher's.
type update struct {
	checkout
	// root is the checkout's folder, which no link leads out of.
	root   *os.Root
	record *record
	// inUse is set unless this is the first update.
	inUse bool
	// folders holds those that are known to be there.
	folders map[string]bool
}

// place returns a release's entries, sorted, at the paths that they have in the checkout.
func (u *update) place(r *Release) []release.File {
	top := r.Checkout
	home := u.record.Home
	entries := r.entries()
	if !u.canLink(top, home) {
		u.record.Home = top
		return entries
	}
	byPath := map[string]release.File{}
	for _, file := range entries {
		if within(file.Path, top) {
			file.Path = home + file.Path[len(top):]
		}
		byPath[file.Path] = file
	}
	target, _ := filepath.Rel(path.Dir(top), home) // both are absolute
	byPath[top] = release.File{Path: top, Link: target}
	return sortedByPath(byPath)
}

// canLink reports whether a release's top can be a link to where the project lies.
func (u *update) canLink(top, home string) bool {
	if home == "" || within(top, home) || within(home, top) {
		return false
	}
	info, err := u.root.Lstat(files + top)
	return err != nil || !info.IsDir()
}

// changes returns the entries that are new, differ from the former release's, or are gone.
func (u *update) changes(wanted []release.File) []release.File {
	return slices.DeleteFunc(slices.Clone(wanted), func(file release.File) bool {
		former, known := u.record.Entries[file.Path]
		_, err := u.root.Lstat(files + file.Path)
		if file.Withheld && !u.isUntouched(file.Path) {
			// A placeholder does not replace what a task has made, or come back once it is removed.
			return err == nil || (known && former.Content.Type == fs.ModeSocket)
		}
		return known && !former.Pending && former.Content == contentOf(file) && err == nil
	})
}

// isUntouched reports whether what lies at a path is as a release put it there.
func (u *update) isUntouched(name string) bool {
	former, known := u.record.Entries[name]
	info, err := u.root.Lstat(files + name)
	switch {
	case !known || err != nil || info.Mode().Type() != former.Content.Type:
		return false
	case former.Content.Type == fs.ModeSymlink:
		target, _ := u.root.Readlink(files + name)
		return target == former.Content.Link
	case former.Content.Type.IsRegular():
		return former.Pending || (info.Size() == former.Size && info.ModTime().UnixNano() == former.ModTime)
	}
	return true
}

// stage writes all that is no folder into next/.
func (u *update) stage(ctx context.Context, changed []release.File, unpack unpacker) error {
	dir := filepath.Join(u.dir, next)
	if err := errors.Join(durable.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	var staged []release.File
	for _, file := range changed {
		if isFolder(file) {
			continue
		}
		file.Mode = release.UnixMode(listing.CheckoutMode(mode(file, 0o600), file.Public))
		staged = append(staged, file)
	}
	return unpack(ctx, dir, staged)
}

// apply removes what the release no longer has, and moves its changes into place.
func (u *update) apply(wanted, changed []release.File) error {
	u.folders = map[string]bool{"/": true}
	isWanted := map[string]bool{}
	for _, file := range wanted {
		isWanted[file.Path] = true
	}
	// The saved record knows of every path that may be written, in case the rest is cut short.
	saved := &record{Home: u.record.Home, Entries: maps.Clone(u.record.Entries)}
	for _, file := range changed {
		if _, err := u.root.Lstat(files + file.Path); err != nil || u.isUntouched(file.Path) {
			saved.Entries[file.Path] = laid{Content: contentOf(file), Pending: true}
		} else {
			delete(saved.Entries, file.Path)
		}
	}
	if err := u.save(saved); err != nil {
		return err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(u.record.Entries))) {
		if isWanted[name] || u.leadsHome(name) {
			continue
		}
		if err := u.remove(name); err != nil {
			return err
		}
	}
	for _, file := range changed {
		if err := u.put(file); err != nil {
			return err
		}
	}
	for folder := range u.folders {
		if err := durable.Sync(u.checkout.root() + folder); err != nil {
			return err
		}
	}
	return nil
}

// leadsHome reports whether a path is the top of a former release. Links that tasks have
// made may lead through it, so it stays.
func (u *update) leadsHome(name string) bool {
	target := u.record.Entries[name].Content.Link
	return target != "" && !within(name, u.record.Home) && path.Join(path.Dir(name), target) == u.record.Home
}

// remove takes an entry out of the checkout, unless a task has changed it or put something into it.
func (u *update) remove(name string) error {
	untouched := u.isUntouched(name)
	delete(u.record.Entries, name)
	if !untouched {
		return nil
	}
	if err := u.root.Remove(files + name); !errors.Is(err, syscall.ENOTEMPTY) && !errors.Is(err, syscall.EEXIST) {
		return err
	}
	return nil
}

// put gives the checkout an entry.
func (u *update) put(file release.File) error {
	if err := u.makeFolder(path.Dir(file.Path)); err != nil {
		return err
	}
	if isFolder(file) {
		if err := u.makeFolder(file.Path); err != nil {
			return err
		}
		u.record.Entries[file.Path] = laid{Content: contentOf(file)}
		return u.root.Chmod(files+file.Path, listing.CheckoutMode(mode(file, 0o755), true)|0o700)
	}
	if err := u.makeWay(file.Path); err != nil {
		return err
	}
	if err := u.root.Rename(next+file.Path, files+file.Path); err != nil {
		return err
	}
	// As in a work tree, a file that a release changes is newer than all that was built before.
	if u.isNews(file) {
		if err := u.root.Chtimes(files+file.Path, time.Time{}, time.Now()); err != nil {
			return err
		}
	}
	info, err := u.root.Lstat(files + file.Path)
	if err != nil {
		return err
	}
	u.record.Entries[file.Path] = laid{Content: contentOf(file), Size: info.Size(), ModTime: info.ModTime().UnixNano()}
	return nil
}

// isNews reports whether a file's content is new to a checkout that has been in use.
func (u *update) isNews(file release.File) bool {
	if file.Content == nil {
		return false
	}
	if former, known := u.record.Entries[file.Path]; known {
		return former.Content != contentOf(file)
	}
	// A private file may only have been withdrawn.
	return u.inUse && file.Public
}

// makeFolder makes a folder and those above it.
func (u *update) makeFolder(name string) error {
	if u.folders[name] {
		return nil
	}
	if err := u.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	u.folders[name] = true
	if info, err := u.root.Lstat(files + name); err == nil && info.IsDir() {
		return nil
	}
	if err := errors.Join(u.makeWay(name), u.remove(name)); err != nil {
		return err
	}
	return errors.Join(u.root.Mkdir(files+name, 0o700), u.root.Chmod(files+name, 0o755))
}

// makeWay sees to it that a file can be moved to a path. What a task has made there goes to displaced/.
func (u *update) makeWay(name string) error {
	info, err := u.root.Lstat(files + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.IsDir() && u.isUntouched(name) {
		return nil
	}
	if info.IsDir() && u.root.Remove(files+name) == nil {
		return nil
	}
	// Each path has a folder there, so that none is in the way of another.
	dir := path.Join(displaced, seal.Sum([]byte(name)).String()[:16])
	if err := errors.Join(durable.RemoveAll(filepath.Join(u.dir, dir)), u.root.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return u.root.Rename(files+name, path.Join(dir, path.Base(name)))
}
