package actions

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/release"
)

type synchronizeOptions struct {
	Src  string `option:"src"`
	Dest string `option:"dest"`
}

// synchronize has rsync read the release where it lies on this host. A user who
// cannot read it there gets a copy of the tree instead.
func synchronize(ctx context.Context, t *Task, o *synchronizeOptions) (*module.Result, error) {
	if o.Src == "" || o.Dest == "" {
		return refusef("synchronize requires both src and dest parameters are set")
	}
	o.Src = unquotedPath(o.Src)
	o.Dest = unquotedPath(o.Dest)
	t.Args.Set("src", value.Str(o.Src))
	t.Args.Set("dest", value.Str(o.Dest))
	usesSSH := catalog.NamesHost(o.Src) || catalog.NamesHost(o.Dest)
	if t.Delegate != "" && !usesSSH {
		return nil, failf("cannot synchronize between %q and %q, which have no SSH connection of Krikri's: "+
			"write the other end as HOST:PATH, or drop delegate_to", t.Delegate, t.Host)
	}
	if usesSSH {
		if err := addSSHSettings(t); err != nil {
			return nil, err
		}
	}
	if t.traits().Pulls(catalog.Rendered(t.Args)) == catalog.Yes && !usesSSH && !t.Files.Holds(control.Status, "/") {
		return nil, failf("cannot pull %q: rsync has no way from this host to the control machine. Use fetch, after archive for a folder", o.Src)
	}
	if !t.sendsSource() {
		return t.Run.Module(ctx, &t.Call, Streams{})
	}
	found, err := t.findSource(o.Src)
	if err != nil {
		return nil, err
	}
	altered, err := checkWhole(t, found, true)
	if err != nil {
		return nil, err
	}
	if !t.Files.Holds(control.Content, found) {
		return nil, failf("cannot synchronize %q on a delegate: it lies on the control machine. Copy it there first", o.Src)
	}
	var streams Streams
	if t.Files.Tree.Published(found) != found || t.Copies != nil {
		t.Args.Set("_offered", value.Bool(true))
		if altered {
			t.Args.Set("_altered", value.Bool(true))
		}
		streams.Open = func(string) (io.ReadCloser, error) { return tarOf(t, found), nil }
	}
	src := found
	if strings.HasSuffix(o.Src, "/") {
		src += "/"
	}
	t.Args.Set("src", value.Str(src))
	return t.Run.Module(ctx, &t.Call, streams)
}

// unquotedPath drops the quotes around a local path, which playbooks once had to write for a shell.
func unquotedPath(path string) string {
	last := len(path) - 1
	if last > 0 && strings.IndexAny(path, `'"`) == 0 && path[last] == path[0] && !strings.Contains(path, ":") {
		return path[1:last]
	}
	return path
}

// addSSHSettings gives the module the variables that say how to log in to the other end.
func addSSHSettings(t *Task) error {
	var words []string
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		v, defined, err := t.Run.Var(name)
		if err != nil {
			return err
		}
		if defined {
			words = append(words, value.Text(v))
		}
	}
	user, defined, err := t.Run.Var("ansible_user")
	if err != nil {
		return err
	}
	if defined {
		t.Args.Set("_ssh_user", user)
	}
	t.Args.Set("_ssh_args", value.Str(strings.Join(words, " ")))
	return nil
}

// checkWhole refuses a tree of which the release withholds a part. rsync would not see
// that part, and might delete it from dest. altered tells that the tree has other modes or
// links on this host's disk than at the publisher's.
func checkWhole(t *Task, path string, isTop bool) (altered bool, err error) {
	if t.Files.Tree.Published(path) == path {
		return false, nil
	}
	info, err := t.Files.Lstat(path)
	if err != nil {
		return false, err
	}
	onDisk, err := os.Lstat(path)
	if err == nil && !isTop {
		isLink := onDisk.Mode()&fs.ModeSymlink != 0
		if isLink || keptLink(t, path) != "" {
			return !isLink, nil
		}
	}
	if err := cmp.Or(t.Files.Tree.NotOnDisk(path), err); err != nil {
		return false, err
	}
	altered = info.Mode().Type() == onDisk.Mode().Type() && info.Mode() != onDisk.Mode()
	if !t.Files.Tree.IsDir(path) {
		return altered, nil
	}
	names, err := t.Files.List(path)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		childAltered, err := checkWhole(t, filepath.Join(path, name), false)
		if err != nil {
			return false, err
		}
		altered = altered || childAltered
	}
	return altered, nil
}

// keptLink returns the publisher's target of a link that the task copies as a link, or "".
// For another task's sake, this host may have what the link leads to in its place.
func keptLink(t *Task, path string) string {
	if t.traits().KeepsLinks(catalog.Rendered(t.Args)) != catalog.Yes {
		return ""
	}
	target, _ := t.Files.Readlink(path)
	return target
}

// tarOf streams a file or tree, under its own name and with the publisher's modes.
func tarOf(t *Task, root string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		out := tar.NewWriter(w)
		// A final slash has the walk enter a folder that root is only a link to.
		start := root
		if t.Files.Tree.IsDir(root) {
			start += "/"
		}
		err := filepath.Walk(start, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			name := path[len(filepath.Dir(root))+1:]
			if target := keptLink(t, path); target != "" && path != start {
				err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, ModTime: info.ModTime()})
				if err == nil && info.IsDir() {
					return fs.SkipDir
				}
				return err
			}
			mode := info.Mode()
			if published, err := t.Files.Stat(path); err == nil && published.Mode().Type() == mode.Type() {
				mode = published.Mode()
			}
			return addToTar(out, path, name, info, mode)
		})
		w.CloseWithError(cmp.Or(err, out.Close()))
	}()
	return r
}

func addToTar(out *tar.Writer, path, name string, info fs.FileInfo, mode fs.FileMode) error {
	target, _ := os.Readlink(path)
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	header.Mode = int64(release.UnixMode(mode))
	if err := out.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, file)
	return err
}
