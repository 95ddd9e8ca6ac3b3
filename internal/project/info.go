package project

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"

	"krikri/internal/project/listing"
)

// listedInfo describes an entry of the release as it is at the publisher's.
type listedInfo struct {
	name string
	node *listing.Node
	size int64
	// owner is nil if the listing does not say.
	owner *listing.Owner
	// onDisk is nil if this host lacks the entry.
	onDisk fs.FileInfo
}

func (i *listedInfo) Name() string       { return i.name }
func (i *listedInfo) Size() int64        { return i.size }
func (i *listedInfo) Mode() fs.FileMode  { return i.node.Mode }
func (i *listedInfo) ModTime() time.Time { return time.Unix(i.node.ModTime, 0) }
func (i *listedInfo) IsDir() bool        { return i.node.Mode.IsDir() }

// Sys returns what this host's kernel says of the entry, or nil if the host lacks it.
func (i *listedInfo) Sys() any {
	if i.onDisk == nil {
		return nil
	}
	return i.onDisk.Sys()
}

// resizedInfo describes a vaulted file with the size of its plain text.
type resizedInfo struct {
	fs.FileInfo
	size int64
}

func (i resizedInfo) Size() int64 { return i.size }

// Owner returns the publisher's owner for an entry of the release, and the real one for
// any other file. A name is empty if its id has none.
func Owner(info fs.FileInfo) (uid, gid int, userName, groupName string) {
	if listed, ok := info.(*listedInfo); ok && listed.owner != nil {
		return listed.owner.UID, listed.owner.GID, listed.owner.User, listed.owner.Group
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		uid = int(stat.Uid)
		gid = int(stat.Gid)
	}
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		userName = found.Username
	}
	if found, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		groupName = found.Name
	}
	return uid, gid, userName, groupName
}

// SameFile is os.SameFile for what a Tree returns.
func SameFile(a, b fs.FileInfo) bool {
	first, firstListed := a.(*listedInfo)
	second, secondListed := b.(*listedInfo)
	if firstListed && secondListed {
		return first.node == second.node
	}
	return os.SameFile(onDisk(a), onDisk(b))
}

// SharedInode returns the publisher's inode for a file of the release that has several names, and otherwise 0.
func SharedInode(info fs.FileInfo) uint64 {
	if listed, isListed := info.(*listedInfo); isListed {
		return listed.node.Inode
	}
	return 0
}

// onDisk returns what package os said of a file, or nil.
func onDisk(info fs.FileInfo) fs.FileInfo {
	switch info := info.(type) {
	case *listedInfo:
		return info.onDisk
	case resizedInfo:
		return info.FileInfo
	}
	return info
}
