package actions

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
	"krikri/protocol/release"
)

// pluginFiles gives an action plugin the files of the control machine, and room for its own.
type pluginFiles struct {
	task *Task
	// own holds what Ansible would keep on the control machine, which may be plain secrets.
	own *scratch.Folder
	// onHost holds what the plugin sends to the host. It is nil until that is needed.
	onHost *scratch.Folder
}

func newPluginFiles(t *Task) (*pluginFiles, error) {
	own, err := scratch.New()
	return &pluginFiles{task: t, own: own}, err
}

// remove removes the temporary files. The next run sweeps any that stay.
func (f *pluginFiles) remove() {
	_ = f.own.Remove()
	if f.onHost != nil {
		_ = f.onHost.Remove()
	}
}

func (f *pluginFiles) isOwn(path string) bool {
	return strings.HasPrefix(filepath.Clean(path), f.own.Path+"/")
}

func (f *pluginFiles) questions() helper.Questions {
	machine := f.task.Files.Machine
	ofText := func(answer func(string) (string, error)) func([]value.Value) (value.Value, error) {
		return func(operands []value.Value) (value.Value, error) {
			text, err := answer(value.Text(operands[0]))
			return value.Str(text), err
		}
	}
	return helper.Questions{
		"readable":       f.ofPath(f.readable),
		"stat":           f.ofPath(f.stat),
		"list":           f.ofPath(f.list),
		"folder":         f.ofPath(f.folder),
		"real path":      ofText(machine.RealPath),
		"home":           ofText(machine.ExpandUser),
		"working folder": ofText(func(string) (string, error) { return machine.Abs(".") }),
		"host folder":    ofText(func(string) (string, error) { return f.hostFolder() }),
		"environment":    f.getenv,
		"search":         f.search,
		"put":            f.put,
	}
}

// ofPath returns a function that answers a question about a path, with None if that is missing.
func (f *pluginFiles) ofPath(answer func(path string, flag bool) (value.Value, error)) func([]value.Value) (value.Value, error) {
	return func(operands []value.Value) (value.Value, error) {
		path := value.Text(operands[0])
		reply, err := answer(path, value.Truth(operands[1]))
		isWithheld := diag.Is(err, diag.Withheld)
		// Some plugins look on the control machine first, even for a source that is the host's.
		isHosts := isWithheld && python.IsRemote(f.task.Args) && path == getText(f.task.Args, "src")
		switch {
		case isHosts, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			return value.None, nil
		case isWithheld && !f.task.Files.Tree.Covers(f.task.Files.InRelease(path)):
			return nil, control.Withheld("cannot look at %s, which the task does not name as a source before the run", path).Failure()
		}
		return reply, err
	}
}

// readable returns a path of this host that has a file's content. A vaulted one is opened, unless asItLies is set.
func (f *pluginFiles) readable(path string, asItLies bool) (value.Value, error) {
	if f.isOwn(path) {
		_, err := os.Stat(path)
		return value.Str(path), err
	}
	file, err := f.task.Files.Open(path)
	if err != nil {
		return nil, err
	}
	if onDisk, isOnDisk := file.ReadCloser.(*os.File); isOnDisk && !file.Vaulted {
		return value.Str(onDisk.Name()), file.Close()
	}
	if asItLies && file.Vaulted {
		local := f.task.Files.InRelease(path)
		return value.Str(local), errors.Join(f.task.Files.Tree.NotOnDisk(local), file.Close())
	}
	content := file.ReadCloser
	if file.Secret {
		if content, err = noteVaulted(f.task, content); err != nil {
			return nil, err
		}
	}
	defer content.Close()
	folder, err := os.MkdirTemp(f.own.Path, "")
	if err != nil {
		return nil, err
	}
	staged := filepath.Join(folder, filepath.Base(path))
	return value.Str(staged), writeFile(staged, content, 0o600)
}

func writeFile(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// stat returns a file's mode, owner, group, size and time.
func (f *pluginFiles) stat(path string, followsLink bool) (value.Value, error) {
	describe := f.task.Files.Lstat
	if followsLink {
		describe = f.task.Files.Stat
	}
	info, err := describe(path)
	if err != nil {
		return nil, err
	}
	kind := map[fs.FileMode]uint32{0: syscall.S_IFREG, fs.ModeDir: syscall.S_IFDIR, fs.ModeSymlink: syscall.S_IFLNK}[info.Mode().Type()]
	owner := control.OwnerOf(info)
	mode := value.Int(kind | release.UnixMode(info.Mode()))
	return value.NewList(mode, value.Int(owner.UID), value.Int(owner.GID), value.Int(info.Size()), value.Int(info.ModTime().Unix())), nil
}

func (f *pluginFiles) list(path string, _ bool) (value.Value, error) {
	names, err := f.task.Files.List(path)
	return value.Strings(names), err
}

// folder returns where this host has a folder with all its entries.
func (f *pluginFiles) folder(path string, _ bool) (value.Value, error) {
	machine := f.task.Files
	names, err := machine.List(path)
	if err != nil {
		return nil, err
	}
	if !machine.Holds(control.Listing, path) {
		return nil, control.Withheld("this host has no copy of that folder").Failure()
	}
	local, err := machine.Abs(path)
	local = machine.InRelease(local)
	for _, name := range names {
		if withheld := machine.Tree.Withheld(filepath.Join(local, name)); withheld != nil {
			return nil, withheld
		}
	}
	return value.Str(local), err
}

func (f *pluginFiles) getenv(operands []value.Value) (value.Value, error) {
	name := value.Text(operands[0])
	text, isSet, isSecret, err := f.task.Files.Getenv(name)
	if err != nil {
		return nil, control.Withheld("cannot read $%s, whose name its text does not spell out; --env sends one", name).Failure()
	}
	if !isSet {
		return value.None, nil
	}
	if isSecret {
		f.task.Templates.NoteSecret(value.Str(text))
	}
	return value.Str(text), nil
}

// search finds a name in a subfolder of some folders. Unless it is required, a missing one is None.
func (f *pluginFiles) search(operands []value.Value) (value.Value, error) {
	search := f.task.Files
	search.Dirs = nil
	for _, dir := range python.Texts(operands[0]) {
		search.Dirs = append(search.Dirs, search.InRelease(dir))
	}
	name := value.Text(operands[2])
	if f.isOwn(name) {
		return operands[2], nil
	}
	found, err := search.Find(value.Text(operands[1]), name)
	if diag.Is(err, diag.NotFound) && !value.Truth(operands[3]) {
		return value.None, nil
	}
	return value.Str(search.ShownPath(found)), err
}

// hostFolder returns the folder for what the plugin sends to the host. Only the agent can write in it.
func (f *pluginFiles) hostFolder() (_ string, err error) {
	if f.onHost == nil {
		if f.onHost, err = scratch.NewIn(os.TempDir()); err != nil {
			return "", err
		}
	}
	const othersMayPass = 0o711
	if f.task.Login.User != "" {
		err = os.Chmod(f.onHost.Path, othersMayPass)
	}
	return f.onHost.Path + "/", err
}

// put copies a file of this host to where the plugin wants it, for the task's user alone.
func (f *pluginFiles) put(operands []value.Value) (value.Value, error) {
	source, err := os.Open(value.Text(operands[0]))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	path := filepath.Clean(value.Text(operands[1]))
	if f.onHost == nil || !strings.HasPrefix(path, f.onHost.Path+"/") {
		return nil, failf("cannot put a file at %s: have the action plugin put it in its temporary folder, and call the copy module", path)
	}
	if err := writeFile(path, source, 0o700); err != nil {
		return nil, err
	}
	return value.None, f.giveToUser(path)
}

func (f *pluginFiles) giveToUser(path string) error {
	name := f.task.Login.User
	if name == "" || name == "root" {
		return nil
	}
	uid, err := strconv.Atoi(name)
	if err != nil {
		account, err := user.Lookup(name)
		if err != nil {
			return err
		}
		uid, _ = strconv.Atoi(account.Uid) // on Linux it is a number
	}
	return os.Lchown(path, uid, -1)
}
