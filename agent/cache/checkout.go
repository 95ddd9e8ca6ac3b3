package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// A checkout is a control machine's copy of a project. It is the only part of the
// agent's state that other users can enter. Tasks may write to it, so a new release
// changes only the entries in which it differs from the former one. Its folder holds:
//
//	root/       the project, at its path on the publisher
//	project     a link to the project's top under root/
//	record      what releases have put there
//	next/       files that are about to be moved into root/
//	displaced/  for each path, the last thing that tasks had made there and a release replaced
type checkout struct{ dir string }

const recordName, displaced = "record", "displaced"

// record is what releases have put into a checkout.
type record struct {
	// Sequence is the release that is laid out. It is 0 while the checkout is being changed.
	Sequence uint64 `cbor:"1,keyasint,omitempty"`
	// Home is the publisher's path of the project's top in the first release. The project
	// stays there, and the top of a release that was published elsewhere is a link to it.
	Home    string          `cbor:"2,keyasint,omitempty"`
	Entries map[string]laid `cbor:"3,keyasint,omitempty"`
}

func (*record) Format() wire.Format { return wire.Format{Name: "checkout", Version: 1} }

// content is all that tells one entry of a release from another, but for its time.
type content struct {
	Type   fs.FileMode `cbor:"1,keyasint,omitempty"`
	Mode   fs.FileMode `cbor:"2,keyasint,omitempty"`
	Digest seal.Digest `cbor:"3,keyasint,omitzero"`
	Link   string      `cbor:"4,keyasint,omitempty"`
	Public bool        `cbor:"5,keyasint,omitempty"`
}

func contentOf(file release.File) content {
	c := content{Mode: file.Permissions(), Link: file.Link, Public: file.Public}
	switch {
	case file.Withheld:
		return content{Type: fs.ModeSocket}
	case file.Content != nil:
		c.Digest = file.Content.Ref.Digest
	case file.Link != "":
		c.Type = fs.ModeSymlink
	default:
		c.Type = fs.ModeDir
	}
	return c
}

// laid is an entry as it was put into a checkout.
type laid struct {
	Content content `cbor:"1,keyasint"`
	// Size and ModTime, in nanoseconds, tell whether a task has since written to a file.
	Size    int64 `cbor:"2,keyasint,omitempty"`
	ModTime int64 `cbor:"3,keyasint,omitempty"`
	// Pending is set from before the entry is written until after that.
	Pending bool `cbor:"4,keyasint,omitempty"`
}

// isPrivate reports whether the entry is a file that only its owner may read.
func (l laid) isPrivate() bool { return l.Content.Type.IsRegular() && !l.Content.Public }

// isAsLaid reports whether a release's file has the length and time with which it was put into the checkout.
func (r *record) isAsLaid(of *Release, file release.File, info fs.FileInfo) bool {
	name := file.Path
	if within(name, of.Checkout) {
		name = path.Join(r.Home, name[len(of.Checkout):])
	}
	entry := r.Entries[name]
	return entry.Content == contentOf(file) && info.Size() == entry.Size && info.ModTime().UnixNano() == entry.ModTime
}

func (c checkout) root() string { return filepath.Join(c.dir, files) }

// load returns the record. One that is lost or damaged is empty, so that nothing is removed.
func (c checkout) load() *record {
	var r record
	data, err := os.ReadFile(filepath.Join(c.dir, recordName))
	if err != nil || wire.Decode(data, &r) != nil || r.Entries == nil {
		return &record{Entries: map[string]laid{}}
	}
	return &r
}

func (c checkout) save(r *record) error {
	data, err := wire.Encode(r)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(c.dir, recordName), data)
}

// open makes the checkout's folder, and lets other users pass through the folders above it.
// All else in the agent's folder has a mode that shuts them out.
func (c checkout) open() (*os.Root, error) {
	if err := os.MkdirAll(c.root(), 0o700); err != nil {
		return nil, err
	}
	projects := filepath.Dir(c.dir)
	for _, dir := range []string{c.root(), c.dir, projects, filepath.Dir(projects)} {
		info, err := os.Stat(dir)
		if err == nil && info.Mode()&0o011 != 0o011 {
			err = os.Chmod(dir, info.Mode()|0o011)
		}
		if err != nil {
			return nil, err
		}
	}
	return os.OpenRoot(c.dir)
}

// isAt reports whether the checkout holds a release, with none of its files gone.
func (c checkout) isAt(r *Release) bool {
	record := c.load()
	isGone := func(file release.File) bool {
		_, err := os.Lstat(c.root() + file.Path)
		return err != nil
	}
	return record.Sequence == r.Manifest.Sequence && !slices.ContainsFunc(r.plainFiles(), isGone)
}

// unpacker writes files, which are sorted by path, under dir.
type unpacker func(ctx context.Context, dir string, files []release.File) error

// update brings the checkout to a release. If it fails or is cut short, the next update
// makes up for that, to whichever release it goes.
func (c checkout) update(ctx context.Context, r *Release, unpack unpacker) error {
	root, err := c.open()
	if err != nil {
		return err
	}
	defer root.Close()
	defer durable.RemoveAll(filepath.Join(c.dir, next)) //nolint:errcheck // the next update removes it too
	u := &update{checkout: c, root: root, record: c.load()}
	u.inUse = u.record.Home != ""
	wanted := u.place(r)
	changed := u.changes(wanted)
	if err := u.stage(ctx, changed, unpack); err != nil {
		return err
	}
	if err := u.apply(wanted, changed); err != nil {
		return fmt.Errorf("cannot update the project in %q: %w", c.root(), err)
	}
	u.record.Sequence = r.Manifest.Sequence
	if err := c.setHome(u.record.Home); err != nil {
		return err
	}
	return c.save(u.record)
}

// withdraw removes the private files that releases have put into the checkout. The plain
// ones stay, as links may lead to them, and so does all that tasks have made.
func (c checkout) withdraw() error {
	root, err := os.OpenRoot(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	u := &update{checkout: c, root: root, record: c.load()}
	for _, name := range slices.Sorted(maps.Keys(u.record.Entries)) {
		if u.record.Entries[name].isPrivate() && u.isUntouched(name) {
			err = errors.Join(err, u.remove(name))
		}
	}
	u.record.Sequence = 0
	return errors.Join(err, durable.RemoveAll(filepath.Join(c.dir, next)), c.save(u.record))
}

// within reports whether a path is a folder, or lies in it.
func within(name, folder string) bool { return strings.HasPrefix(name+"/", path.Clean(folder)+"/") }
