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

	"krikri/internal/value"
	"krikri/protocol/module"
)

// synchronize has rsync read the release where it lies on this host. A user who
// cannot gets a copy of the tree instead.
func synchronize(ctx context.Context, t *Task) (*module.Result, error) {
	src, dest := textArg(t.Args, "src"), textArg(t.Args, "dest")
	if src == "" || dest == "" {
		return refusef("synchronize requires both src and dest parameters are set")
	}
	switch remote := namesHost(src) || namesHost(dest); {
	case t.Delegate != "" && !remote:
		return nil, failf("cannot synchronize between %q and %q, which have no SSH connection of Krikri's: "+
			"write the other end as HOST:PATH, or drop delegate_to", t.Delegate, t.Host)
	case remote:
		if err := addSSHSettings(t); err != nil {
			return nil, err
		}
	}
	var streams Streams
	if textArg(t.Args, "mode") != "pull" && !namesHost(src) {
		found, err := t.Files.Find("files", src)
		if err == nil {
			err = checkWhole(t, found)
		}
		if err != nil {
			return nil, err
		}
		if tree := found; t.Files.Published(tree) != tree {
			t.Args.Set("_offered", value.Bool(true))
			streams.Open = func(string) (io.ReadCloser, error) { return tarOf(tree), nil }
		}
		if strings.HasSuffix(src, "/") {
			found += "/"
		}
		t.Args.Set("src", value.Str(found))
	}
	return t.Run.Module(ctx, &t.Call, streams)
}

func namesHost(path string) bool {
	host, _, found := strings.Cut(path, ":")
	return found && !strings.Contains(host, "/")
}

func addSSHSettings(t *Task) error {
	var words []string
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_user"} {
		switch v, defined, err := t.Run.Var(name); {
		case err != nil:
			return err
		case defined && name == "ansible_user":
			t.Args.Set("_ssh_user", v)
		case defined:
			words = append(words, value.Text(v))
		}
	}
	t.Args.Set("_ssh_args", value.Str(strings.Join(words, " ")))
	return nil
}

// checkWhole refuses a tree of the release that rsync would see only part of, and so might delete the rest of from dest.
func checkWhole(t *Task, path string) error {
	if t.Files.Published(path) == path {
		return nil
	}
	if err := t.Files.Withheld(path); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	var names []string
	if info.IsDir() {
		names, err = t.Files.List(path)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = checkWhole(t, filepath.Join(path, names[i]))
	}
	return err
}

// tarOf streams a file or tree, under its own name.
func tarOf(root string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		out := tar.NewWriter(w)
		err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			return addToTar(out, path, path[len(filepath.Dir(root))+1:], info)
		})
		w.CloseWithError(cmp.Or(err, out.Close()))
	}()
	return r
}

func addToTar(out *tar.Writer, path, name string, info fs.FileInfo) error {
	target, _ := os.Readlink(path)
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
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
