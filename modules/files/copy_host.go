package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

// fromHost copies a source that is on the host.
func (c copier) fromHost() (*sdk.Result, error) {
	info, err := os.Stat(c.Src)
	if err != nil {
		return nil, sdk.Failf("Source %s not found", c.Src)
	}
	if unix.Access(c.Src, unix.R_OK) != nil {
		return nil, sdk.Failf("Source %s not readable", c.Src)
	}
	dest := c.Dest
	makesDest := strings.HasSuffix(dest, "/") && !sdk.Exists(dest)
	if makesDest {
		if c.Check {
			return sdk.Changed(true).Msgf("dest directory %s would be created", dirOf(dest)).Set("src", c.Src), nil
		}
		if err := c.makeParents(dest); err != nil {
			return nil, err
		}
	}
	parent := dest
	if sdk.IsDir(dest) {
		dest = join(dest, sdk.Pick(c.Basename != "", c.Basename, base(c.Src)))
	}
	dest, existing := c.lookAt(dest)
	if existing != nil && !c.Force && !makesDest {
		return sdk.Changed(false).Msgf("file already exists").Set("src", c.Src).Set("dest", dest), nil
	}
	attrs := c.attrsFor(int(sdk.Sys(info).Mode))
	r := new(sdk.Result).Set("dest", dest).Set("src", c.Src).Set("md5sum", nil).Set("checksum", nil)
	if info.IsDir() {
		r.Changed, err = c.hostTree(join(parent, base(c.Src)))
	} else {
		r.Changed, err = c.hostFile(dest, existing, attrs, r)
	}
	if err != nil || (c.Check && r.Changed) {
		return r, err
	}
	adjusted, err := c.ApplyAttrs(dest, attrs, nil)
	r.Changed = r.Changed || adjusted || makesDest
	return r, err
}

func hostSource(path string) (source, error) {
	if !sdk.IsFile(path) {
		return source{}, sdk.Failf("Cannot copy invalid source '%s': not a file", path)
	}
	sum, err := sdk.Checksum(path, "sha1")
	return source{offered{Checksum: sum}, func() (io.ReadCloser, error) { return sdk.OpenFile(path) }}, err
}

func (c copier) hostFile(dest string, existing fs.FileInfo, attrs *sdk.FileAttrs, r *sdk.Result) (changed bool, err error) {
	from, err := hostSource(c.Src)
	if err != nil {
		return false, err
	}
	if c.Checksum != "" && c.Checksum != from.Checksum {
		return false, mismatch(from.Checksum, c.Checksum)
	}
	if changed = !holds(dest, existing, from.Checksum); changed && !c.Check {
		return true, c.write(from, dest, existing, attrs, r)
	}
	md5sum, err := sdk.Checksum(c.Src, "md5")
	r.Set("md5sum", md5sum).Set("checksum", from.Checksum)
	if changed && !sdk.Exists(dirOf(dest)) {
		return false, c.checkWritable(from, dest, existing)
	}
	return changed, err
}

// hostTree makes dest hold all that Src does. New entries take their source's mode and time.
func (c copier) hostTree(dest string) (changed bool, err error) {
	from, to := sdk.RealPath(c.Src), sdk.RealPath(dest)
	if strings.HasPrefix(to, strings.TrimSuffix(from, "/")+"/") {
		return false, sdk.Failf("cannot copy the directory %q into itself: choose a dest outside it", c.Src)
	}
	if parent := dirOf(strings.TrimRight(dest, "/")); parent != "" && !sdk.Exists(parent) {
		if err := c.Change(func() error { return os.MkdirAll(parent, 0o777) }); err != nil {
			return false, err
		}
	}
	m := mirror{copier: c, owner: &sdk.FileAttrs{Owner: c.Owner, Group: c.Group}}
	err = m.entry(from, to, nil)
	return m.changed, err
}

type mirror struct {
	copier
	owner   *sdk.FileAttrs
	changed bool
}

func (m *mirror) entry(from, to string, ancestors []fs.FileInfo) error {
	info, err := sdk.Pick(sdk.Or(m.LocalFollow, false), os.Stat, os.Lstat)(from)
	if err = errors.Join(m.Err(), err); err != nil {
		return err
	}
	switch {
	case info.IsDir():
		err = m.directory(from, to, info, ancestors)
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(from)
		if current, _ := os.Readlink(to); current != target {
			m.changed = true
			err = m.Change(func() error { return replaceWithLink(m.Task, os.Symlink, target, to) })
		}
	default:
		err = m.file(from, to, info)
	}
	if err != nil {
		return err
	}
	adjusted, err := m.ApplyAttrs(to, m.owner, nil)
	m.changed = m.changed || adjusted
	return err
}

func (m *mirror) directory(from, to string, info fs.FileInfo, ancestors []fs.FileInfo) error {
	if slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return sdk.Failf("cannot copy %q: it leads to a directory that holds it. Set local_follow to false", from)
	}
	entries, err := listDir(from)
	if err != nil {
		return err
	}
	isNew := !sdk.IsDir(to)
	if isNew {
		m.changed = true
		if err := m.Change(func() error { return os.Mkdir(to, 0o700) }); err != nil || m.Check {
			return err
		}
	}
	for _, entry := range entries {
		if err == nil {
			err = m.entry(join(from, entry.Name()), join(to, entry.Name()), append(ancestors, info))
		}
	}
	if isNew {
		err = errors.Join(err, os.Chmod(to, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	}
	return err
}

func (m *mirror) file(from, to string, info fs.FileInfo) error {
	content, err := hostSource(from)
	if existing, _ := os.Lstat(to); err != nil || holds(to, existing, content.Checksum) {
		return err
	}
	m.changed = true
	return m.Change(func() error {
		reader, err := content.open()
		if err != nil {
			return err
		}
		defer reader.Close()
		attrs := *m.owner
		attrs.Mode, attrs.UnsafeWrites = sdk.Int(sdk.Sys(info).Mode), m.UnsafeWrites
		if err := m.WriteFile(to, reader, sdk.Write{Attrs: &attrs, Fresh: sdk.IsLink(to)}); err != nil {
			return err
		}
		return os.Chtimes(to, info.ModTime(), info.ModTime())
	})
}
