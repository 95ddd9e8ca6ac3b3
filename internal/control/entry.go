package control

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"krikri/internal/project"
	"krikri/internal/project/listing"
)

// Entry describes a file, folder or link of the control machine.
type Entry struct {
	Mode fs.FileMode `cbor:"1,keyasint,omitempty"`
	Size int64       `cbor:"2,keyasint,omitempty"`
	// Modified is in nanoseconds since 1970.
	Modified int64  `cbor:"3,keyasint,omitempty"`
	Link     string `cbor:"4,keyasint,omitempty"`
	// Device and Inode tell a mount point, and two names of one file.
	Device uint64        `cbor:"5,keyasint,omitempty"`
	Inode  uint64        `cbor:"6,keyasint,omitempty"`
	Owner  listing.Owner `cbor:"7,keyasint,omitzero"`
}

func entryOf(info fs.FileInfo) *Entry {
	entry := &Entry{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano(), Owner: OwnerOf(info)}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		entry.Device = stat.Dev
		entry.Inode = stat.Ino
	}
	return entry
}

// entryInfo is an Entry as an fs.FileInfo.
type entryInfo struct {
	path  string
	entry *Entry
}

func (i entryInfo) Name() string       { return filepath.Base(i.path) }
func (i entryInfo) Size() int64        { return i.entry.Size }
func (i entryInfo) Mode() fs.FileMode  { return i.entry.Mode }
func (i entryInfo) ModTime() time.Time { return time.Unix(0, i.entry.Modified) }
func (i entryInfo) IsDir() bool        { return i.entry.Mode.IsDir() }
func (i entryInfo) Sys() any           { return &syscall.Stat_t{Dev: i.entry.Device, Ino: i.entry.Inode} }

// OwnerOf returns who owns a file on the control machine. A name is empty if its id has none.
func OwnerOf(info fs.FileInfo) listing.Owner {
	if asked, ok := info.(entryInfo); ok {
		return asked.entry.Owner
	}
	var owner listing.Owner
	owner.UID, owner.GID, owner.User, owner.Group = project.Owner(info)
	return owner
}

// SameFile is os.SameFile for what a Machine returns.
func SameFile(a, b fs.FileInfo) bool {
	first, firstAsked := a.(entryInfo)
	second, secondAsked := b.(entryInfo)
	if firstAsked && secondAsked {
		return first.entry.Device == second.entry.Device && first.entry.Inode == second.entry.Inode
	}
	return project.SameFile(a, b)
}
