package actions

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/control"
	"krikri/internal/masking"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/release"
)

// An offer is the files that the copy module may ask for. The module is told their
// checksums, so it asks only for those that differ, and an unchanged task takes one call.
type offer struct {
	entries []value.Value
	open    map[string]func() (io.ReadCloser, error)
}

func (o *offer) add(name, label string, mode fs.FileMode, open func() (io.ReadCloser, error)) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	checksum, err := sha1Of(content)
	if err != nil {
		return err
	}
	if o.open == nil {
		o.open = map[string]func() (io.ReadCloser, error){}
	}
	o.open[name] = open
	entry := value.NewDict().
		Set("name", value.Str(name)).
		Set("label", value.Str(label)).
		Set("checksum", value.Str(checksum)).
		Set("mode", value.Int(release.UnixMode(mode)))
	o.entries = append(o.entries, entry)
	return nil
}

func (o *offer) addLink(name, target string) {
	entry := value.NewDict().Set("name", value.Str(name)).Set("target", value.Str(target))
	o.entries = append(o.entries, entry)
}

func (o *offer) addFolder(name string) {
	entry := value.NewDict().Set("name", value.Str(name)).Set("dir", value.Bool(true))
	o.entries = append(o.entries, entry)
}

func (o *offer) addText(name, label, text string, mode fs.FileMode) error {
	return o.add(name, label, mode, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil })
}

// copy runs the copy module on the offer.
func (o *offer) copy(ctx context.Context, t *Task, args *value.Dict) (*module.Result, error) {
	call := t.Call
	call.Module = catalog.Builtin + "copy"
	call.Written = fqcn.Legacy + "copy"
	call.Args = args.Set("_offer", value.NewList(o.entries...))
	// The path of a file that is written from a secret is recorded.
	call.NoFields = t.Unread && !t.Run.Secret() && !call.NoLog
	return t.Run.Module(ctx, &call, Streams{Open: o.send})
}

func (o *offer) send(name string) (io.ReadCloser, error) {
	if open := o.open[name]; open != nil {
		return open()
	}
	return nil, fmt.Errorf("cannot send %q: the task offers no such file", name)
}

func sha1Of(content io.Reader) (string, error) {
	var buffer []byte
	// Left to itself, io.Copy would take 32 KiB for each small file.
	if file, ok := content.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			buffer = make([]byte, min(max(info.Size(), 512), 64<<10))
			content = struct{ io.Reader }{file}
		}
	}
	digest := sha1.New()
	_, err := io.CopyBuffer(digest, content, buffer)
	return hex.EncodeToString(digest.Sum(nil)), err
}

// openSource opens a file of the project. A vaulted one is opened too, unless the task's decrypt is false.
func openSource(t *Task, path string) (io.ReadCloser, error) {
	file, err := t.Files.Open(path)
	// The error has come from the operator's process, so only its text is left to know it by.
	if err != nil && err.Error() == vaultfmt.ErrNoPassword.Error() {
		return nil, fmt.Errorf("A vault password or secret must be specified to decrypt %s", t.Files.Tree.Published(path))
	}
	if err != nil {
		return nil, err
	}
	if !file.Vaulted {
		return file.ReadCloser, nil
	}
	if t.traits().Decrypts(catalog.Rendered(t.Args)) == catalog.Yes {
		return noteVaulted(t, file)
	}
	file.Close()
	raw, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || !t.Files.Holds(control.Content, path) {
		raw.Close()
		return nil, fmt.Errorf("cannot copy %q with decrypt: false: this host has only its plain text", t.Files.Tree.Published(path))
	}
	return raw, err
}

// noteVaulted marks a task with the content of a vaulted file, and returns all of that.
func noteVaulted(t *Task, file io.ReadCloser) (io.ReadCloser, error) {
	start, err := io.ReadAll(io.LimitReader(file, masking.MaxLength+1))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t.Templates.NoteSecret(value.Bytes(start))
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), file), file}, nil
}

// stagedLabel returns what a diff calls text that exists only in memory. Ansible's name for it has this form.
func stagedLabel(name string) string { return "~/.ansible/tmp/" + name }
