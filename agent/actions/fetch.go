package actions

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/py/ospath"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
	"krikri/protocol/module"
)

type fetchOptions struct {
	Src           string      `option:"src"`
	Dest          string      `option:"dest"`
	Flat          lenientBool `option:"flat"`
	FailOnMissing lenientBool `option:"fail_on_missing" default:"true"`
}

// fetch stores a file that its module sends, unless the stored one is the same.
func fetch(ctx context.Context, t *Task, o *fetchOptions) (*module.Result, error) {
	if t.Check {
		return withoutInvocation(t.Run.Module(ctx, &t.Call, Streams{}))
	}
	dest, err := fetchPath(t, o)
	if err != nil {
		return nil, err
	}
	have, _ := digestsOf(dest)
	call := t.Call
	call.Args = t.Args.Clone().Set("_have", value.Str(have))
	download := &download{path: dest}
	defer download.discard()
	result, err := t.Run.Module(ctx, &call, Streams{Create: download.start})
	if err != nil {
		return nil, err
	}
	if result.Failed {
		return unfetched(result, bool(o.FailOnMissing)), nil
	}
	remoteChecksum := get(result.Fields, "checksum")
	checksum, md5sum := digestsOf(dest)
	answer := &module.Result{Changed: result.Changed}
	answer.Set("md5sum", value.Str(md5sum))
	if !result.Changed {
		return answer.
			Set("file", get(result.Fields, "file")).
			Set("dest", value.Str(dest)).
			Set("checksum", remoteChecksum), nil
	}
	return answer.
		Set("dest", value.Str(dest)).
		Set("remote_md5sum", value.None).
		Set("checksum", value.Str(checksum)).
		Set("remote_checksum", remoteChecksum), nil
}

// unfetched rewords the failure to read a file, which fail_on_missing may forgive.
func unfetched(failure *module.Result, fails bool) *module.Result {
	if failure.Cause == "" {
		return failure
	}
	msg := getText(failure.Fields, "msg")
	switch {
	case strings.HasPrefix(msg, "Source is a directory"):
		const isDir = "remote file is a directory, fetch cannot work on directories"
		if fails {
			return module.Fail(isDir)
		}
		return new(module.Result).Set("msg", value.Str(isDir+", not transferring, ignored"))
	case strings.HasPrefix(msg, "File not found"):
		failure.Set("msg", value.Str("the remote file does not exist, not transferring, ignored"))
	}
	failure.Failed = fails
	failure.Invocation = nil
	if fails {
		failure.Fields.Delete("file")
	}
	return failure
}

// fetchPath returns where the fetched file is to be stored.
func fetchPath(t *Task, o *fetchOptions) (string, error) {
	src, dest := o.Src, o.Dest
	if src == "" || dest == "" {
		return "", failf("src and dest are required")
	}
	inside := strings.HasSuffix(dest, "/")
	// This action runs on the control machine.
	dest = ospath.ExpandUser(dest)
	if !filepath.IsAbs(dest) {
		dest = filepath.Join(t.Files.Playbook, dest)
	}
	if !o.Flat {
		path := filepath.Join(dest, t.Host, src)
		if below, err := filepath.Rel(dest, path); err != nil || !filepath.IsLocal(below) {
			return "", failf("Detected directory traversal, expected to be contained in '%s' but got '%s'", dest, path)
		}
		return path, nil
	}
	if inside {
		return filepath.Join(dest, filepath.Base(src)), nil
	}
	if info, err := os.Stat(dest); err == nil && info.IsDir() {
		return "", failf("dest is an existing directory, use a trailing slash if you want to fetch src into that directory")
	}
	return filepath.Clean(dest), nil
}

// digestsOf returns a file's checksums. They are empty if it cannot be read.
func digestsOf(path string) (sha1sum, md5sum string) {
	file, err := os.Open(path)
	if err != nil {
		return "", ""
	}
	defer file.Close()
	sha := sha1.New()
	md := md5.New()
	if _, err := io.Copy(io.MultiWriter(sha, md), file); err != nil {
		return "", ""
	}
	return hex.EncodeToString(sha.Sum(nil)), hex.EncodeToString(md.Sum(nil))
}

// A download is a file that is being fetched. It is written beside its path, and takes
// that path's place only when it is closed, which tells that it is whole.
type download struct {
	path   string
	staged *os.File
	// notes lets a later run remove the staged file, if this one is killed. It may be nil.
	notes *scratch.Folder
}

func (d *download) start(string) (_ io.WriteCloser, err error) {
	d.discard()
	if err := os.MkdirAll(filepath.Dir(d.path), 0o777); err != nil {
		return nil, err
	}
	mode := os.FileMode(0o666)
	if old, err := os.Stat(d.path); err == nil {
		mode = old.Mode().Perm()
	}
	d.notes, _ = scratch.NewIn(os.TempDir()) // the file is fetched also where no note of it can be kept
	d.staged, err = os.OpenFile(d.notes.StagingPath(d.path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return d, err
}

func (d *download) Write(data []byte) (int, error) { return d.staged.Write(data) }

func (d *download) Close() error {
	if err := errors.Join(d.staged.Sync(), d.staged.Close()); err != nil {
		return err
	}
	return os.Rename(d.staged.Name(), d.path)
}

func (d *download) discard() {
	if d.staged != nil {
		d.staged.Close()
		os.Remove(d.staged.Name())
	}
	if d.notes != nil {
		_ = d.notes.Remove()
	}
}
