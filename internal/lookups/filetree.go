package lookups

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"krikri/internal/py/ospath"
	"krikri/internal/value"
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
	names, _ := c.Files.List(filepath.Join(root, dir)) // what cannot be listed holds nothing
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
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		info, err = c.Files.Stat(path)
	}
	if err != nil {
		return nil, nil, err
	}
	entry := value.NewDict().Set("root", value.Str(root)).Set("path", value.Str(relative))
	switch target, notLink := os.Readlink(path); {
	case notLink == nil:
		entry.Set("state", value.Str("link")).Set("src", value.Str(target))
	case info.IsDir():
		entry.Set("state", value.Str("directory"))
	case info.Mode().IsRegular():
		entry.Set("state", value.Str("file")).Set("src", value.Str(path))
	default:
		return nil, info, nil
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return nil, nil, fmt.Errorf("cannot tell who owns %q on this system", path)
	}
	var owner, group value.Value = value.Int(stat.Uid), value.Int(stat.Gid)
	entry.Set("uid", owner).Set("gid", group)
	if found, err := user.LookupId(strconv.Itoa(int(stat.Uid))); err == nil {
		owner = value.Str(found.Username)
	}
	if found, err := user.LookupGroupId(strconv.Itoa(int(stat.Gid))); err == nil {
		group = value.Str(found.Name)
	}
	entry.Set("owner", owner)
	entry.Set("group", group)
	entry.Set("mode", value.Str(fmt.Sprintf("0%03o", stat.Mode&0o7777)))
	entry.Set("size", value.Int(info.Size()))
	entry.Set("mtime", value.Float(float64(stat.Mtim.Nano())/1e9))
	entry.Set("ctime", value.Float(float64(stat.Ctim.Nano())/1e9))
	return entry, info, nil
}
