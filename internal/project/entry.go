package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/project/listing"
)

// An entry is what the disk and the listing together say of a path.
type entry struct {
	// path is the path that was asked for, and disk the one at which to open it.
	path, disk string
	// published is the publisher's name for path. It is empty outside the release.
	published string
	// place is where the listing leads. It is nil if the path is not the listing's business.
	place *listing.Place
	// onDisk describes what lies at disk, unless that is only a placeholder. Otherwise
	// err says why there is nothing.
	onDisk fs.FileInfo
	err    error
	// withheld is set if the project has, or may have, something there that this host lacks.
	withheld bool
}

// find looks a path up. A link at its end is followed only if follow is set.
func (t *Tree) find(path string, follow bool) entry {
	e := entry{path: path, disk: path}
	published, within := t.Within(path)
	if within {
		e.published = published
	}
	if within && t.Listing != nil {
		// What ".." and a final slash mean depends on the links before them.
		if strings.HasPrefix(path, t.Root+"/") {
			published = t.Published(path)
		}
		e.place = new(t.Listing.Find(published, follow))
		// The tasks of a control machine may have changed its links.
		if !t.Checkout {
			e.disk = t.laidAt(e.place.Path)
		}
	}
	if follow {
		e.onDisk, e.err = os.Stat(e.disk)
	} else {
		e.onDisk, e.err = os.Lstat(e.disk)
	}
	if e.place == nil {
		return e
	}
	standsIn := e.place.Node != nil && isPlaceholder(e.onDisk)
	if standsIn || (!t.Checkout && slices.ContainsFunc(e.place.Links, t.leavesRelease)) {
		e.onDisk = nil
		e.err = &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	switch {
	case e.err == nil:
	case t.Checkout:
		// All of a checkout was laid out, so what is gone has been removed by a task.
		e.withheld = standsIn || (e.place.IsCut() && t.isStillCut(e.place.Last))
	default:
		e.withheld = e.place.Node != nil || e.place.IsCut()
	}
	return e
}

// isPlaceholder reports whether a file stands in for a withheld one. info may be nil.
func isPlaceholder(info fs.FileInfo) bool { return info != nil && info.Mode()&fs.ModeSocket != 0 }

// leavesRelease reports whether a link, as it lies on disk, leads to this host's own files.
func (t *Tree) leavesRelease(link listing.Entry) bool {
	if link.Leads == nil {
		return false
	}
	_, err := os.Readlink(t.laidAt(link.Path))
	return err == nil
}

// isStillCut reports whether a folder that the listing cuts off lacks a part on this
// host. A task may have made the folder anew.
func (t *Tree) isStillCut(folder listing.Entry) bool {
	if !t.Checkout || len(folder.Children) > 0 {
		return true
	}
	info, _ := os.Lstat(t.laidAt(folder.Path))
	return isPlaceholder(info)
}

// node returns the listing's node for the entry, or nil.
func (e entry) node() *listing.Node {
	if e.place == nil {
		return nil
	}
	return e.place.Node
}

// isAsListed reports whether the listing describes the entry, as no task has changed it.
func (t *Tree) isAsListed(e entry) bool {
	node := e.node()
	switch {
	case node == nil || node.Extent == listing.Outside:
		return false
	case e.onDisk == nil:
		return e.withheld
	case node.IsLink():
		target, err := os.Readlink(e.disk)
		return target == node.Link || (err != nil && node.Leads != nil)
	case node.Mode.IsDir():
		return e.onDisk.IsDir() && node.Owner != 0
	case t.Checkout:
		// A checkout narrows a file's mode, and gives a changed file the time of the change.
		mode := e.onDisk.Mode()
		isNarrowed := mode == listing.CheckoutMode(node.Mode, true) || mode == listing.CheckoutMode(node.Mode, false)
		return isNarrowed && e.onDisk.Size() == node.Size
	}
	// Some file systems keep times to two seconds, and a release has none before 1970.
	age := e.onDisk.ModTime().Sub(time.Unix(max(node.ModTime, 1), 0))
	return node.Owner != 0 && e.onDisk.Size() == node.Size && age.Abs() < 2*time.Second
}

// describe returns the entry as the publisher has it, or else as it lies on disk.
func (t *Tree) describe(e entry) (fs.FileInfo, error) {
	switch {
	case t.isAsListed(e):
		return t.listed(e), nil
	case e.withheld:
		return nil, e.withheldError()
	}
	return e.onDisk, e.err
}

func (t *Tree) listed(e entry) *listedInfo {
	node := e.node()
	info := &listedInfo{name: filepath.Base(e.path), node: node, size: node.Size, onDisk: e.onDisk}
	if owner, known := t.Listing.OwnerOf(node); known {
		info.owner = &owner
	}
	return info
}

// withheldError says that the host lacks the entry, and how to send it.
func (e entry) withheldError() error {
	node := e.place.Node
	if node == nil {
		node = e.place.Last.Node
	}
	err := diag.Errorf(diag.Pos{}, "cannot read %q: it is in the project, but the release does not give it to this host", e.published)
	if node.NeverSent {
		return err.WithHelp("The inventory, its host_vars and group_vars, .git and vault passwords are never sent as files. " +
			"Keep what tasks read in a file of its own.").Of(diag.Withheld)
	}
	return err.WithHelp("Publish with --include %q to send it.", e.published).Of(diag.Withheld)
}
