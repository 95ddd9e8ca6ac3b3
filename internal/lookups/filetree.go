package lookups

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"krikri/internal/control"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/release"
)

// fileTree describes all that lies below some folders. Of two entries with one
// relative path, that of the earlier folder wins.
func fileTree(c *call) (entries []value.Value, err error) {
	seen := map[string]bool{}
	return eachTerm(func(c *call, term string) ([]value.Value, error) {
		// Only the term's parent is searched for.
		dir, base := ospath.Split(term)
		parent, ok := c.find(dir)
		if !ok {
			return nil, nil
		}
		return c.walk(ospath.Join(parent, base), "", seen)
	})(c)
}

// walk lists a folder's subfolders, then its files, then what the subfolders hold.
func (c *call) walk(root, dir string, seen map[string]bool) ([]value.Value, error) {
	// A folder that cannot be listed holds nothing.
	names, err := c.Control.List(filepath.Join(root, dir))
	if err := control.IfWithheld(err); err != nil {
		return nil, err
	}
	var folders, files, below []value.Value
	for _, name := range names {
		relative := filepath.Join(dir, name)
		entry, info, err := c.describe(root, relative)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			inner, err := c.walk(root, relative, seen)
			if err != nil {
				return nil, err
			}
			below = append(below, inner...)
		}
		switch {
		case seen[relative] || entry == nil:
		case info.IsDir():
			folders = append(folders, entry)
		default:
			files = append(files, entry)
		}
		seen[relative] = true
	}
	return append(append(folders, files...), below...), nil
}

// describe returns the entry for a path, which is nil for a device, pipe or socket.
func (c *call) describe(root, relative string) (*value.Dict, fs.FileInfo, error) {
	path := filepath.Join(root, relative)
	info, err := c.Control.Lstat(path)
	if err != nil {
		return nil, nil, err
	}
	entry := value.NewDict().Set("root", value.Str(root)).Set("path", value.Str(relative))
	switch target, notLink := c.Control.Readlink(path); {
	case notLink == nil:
		entry.Set("state", value.Str("link")).Set("src", value.Str(target))
	case info.IsDir():
		entry.Set("state", value.Str("directory"))
	case info.Mode().IsRegular():
		entry.Set("state", value.Str("file")).Set("src", value.Str(path))
	default:
		return nil, info, nil
	}
	owner := control.OwnerOf(info)
	modified := value.Float(float64(info.ModTime().UnixNano()) / 1e9)
	entry.Set("uid", value.Int(owner.UID)).Set("gid", value.Int(owner.GID))
	entry.Set("owner", nameOrID(owner.User, owner.UID))
	entry.Set("group", nameOrID(owner.Group, owner.GID))
	entry.Set("mode", value.Str(fmt.Sprintf("0%03o", release.UnixMode(info.Mode()))))
	entry.Set("size", value.Int(info.Size()))
	entry.Set("mtime", modified)
	entry.Set("ctime", modified)
	// Only a file of this machine has a time of its last change of status.
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Ctim.Nano() != 0 {
		entry.Set("ctime", value.Float(float64(stat.Ctim.Nano())/1e9))
	}
	return entry, info, nil
}

func nameOrID(name string, id int) value.Value {
	if name == "" {
		return value.Int(id)
	}
	return value.Str(name)
}
