package actions

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// synchronize has rsync read the release where it lies on this host.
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
	if textArg(t.Args, "mode") != "pull" && !namesHost(src) {
		found, err := t.Files.Find("files", src)
		if err == nil {
			err = checkPlain(t, found)
		}
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(src, "/") {
			found += "/"
		}
		t.Args.Set("src", value.Str(found))
	}
	return t.Run.Module(ctx, &t.Call, Streams{})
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

// checkPlain refuses a tree of the release that rsync would see only part of, and so might delete the rest of from dest.
func checkPlain(t *Task, path string) error {
	if t.Files.Published(path) == path {
		return nil
	}
	if err := t.Files.Withheld(path); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return failf("cannot synchronize %q, which is vaulted: use copy for it", t.Files.Published(path))
	}
	var names []string
	if info.IsDir() {
		names, err = t.Files.List(path)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = checkPlain(t, filepath.Join(path, names[i]))
	}
	return err
}
