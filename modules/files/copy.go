package files

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"krikri/modules/sdk"
)

type copyParams struct {
	Src           string    `arg:"src,path" doc:"The file or directory to copy. With a final slash only a directory's content is copied."`
	Content       *string   `arg:"content,nolog" doc:"The file's content, in place of src."`
	Dest          string    `arg:"dest,required,path" doc:"Where the copy goes. With a final slash it is a directory, which is created."`
	RemoteSrc     bool      `arg:"remote_src" default:"false" doc:"Take src from the host, not from the project."`
	Backup        bool      `arg:"backup" default:"false" doc:"Keep a dated copy of a file that is replaced."`
	Force         bool      `arg:"force" default:"true" doc:"Replace a file whose content differs. If false, only a missing one is written."`
	Follow        bool      `arg:"follow" default:"false" doc:"Write through a link at dest, in place of replacing it."`
	LocalFollow   *bool     `arg:"local_follow" doc:"Copy what the links in src lead to, in place of the links. The default is to, unless remote_src is set."`
	DirectoryMode sdk.Value `arg:"directory_mode" doc:"The mode of the directories that are created."`
	Validate      string    `arg:"validate" doc:"A command, with %s for the new file, that must succeed before it is put in place."`
	Checksum      string    `arg:"checksum" doc:"The SHA-1 that the content must have."`
	Decrypt       bool      `arg:"decrypt,action" default:"true" doc:"Open a source that is vaulted."`
	Basename      string    `arg:"_original_basename,hidden"`
	// Offer is the files that the action can stream, and Tree tells that they are a directory's.
	Offer []offered `arg:"_offer,internal"`
	Tree  bool      `arg:"_tree,internal"`
	sdk.FileAttrs
}

// offered is a file, directory or link of the project.
type offered struct {
	Name     string `arg:"name"`  // below dest; also the name to receive it by
	Label    string `arg:"label"` // what a diff calls it
	Checksum string `arg:"checksum"`
	Mode     int    `arg:"mode"`
	Dir      bool   `arg:"dir"`
	Target   string `arg:"target"` // of a link
}

func copyModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.copy", Check: true, Diff: true,
		Doc: "Copies files to the host, or within it. The mode `preserve` is the source's.",
	}, copyFiles)
}

// copier is one run of the copy module.
type copier struct {
	*sdk.Task
	*copyParams
}

// source is one file's content, which is read only if the destination differs.
type source struct {
	offered
	open func() (io.ReadCloser, error)
}

func copyFiles(t *sdk.Task, p *copyParams) (*sdk.Result, error) {
	c := copier{t, p}
	if !strings.Contains(p.Dest, "/") {
		p.Dest = "./" + p.Dest
	}
	switch {
	case p.Tree:
		return c.offeredTree()
	case len(p.Offer) == 1:
		return c.offeredFile(p.Offer[0], p.Dest)
	case p.Content != nil:
		return c.place(textSource(*p.Content), p.Dest)
	case p.Src == "":
		return nil, sdk.Failf("src (or content) is required")
	}
	return c.fromHost()
}

func textSource(text string) source {
	sum := sha1.Sum([]byte(text))
	return source{offered{Checksum: hex.EncodeToString(sum[:]), Mode: 0o600}, func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(text)), nil
	}}
}

func (c copier) offeredFile(o offered, dest string) (*sdk.Result, error) {
	return c.place(source{o, func() (io.ReadCloser, error) { return c.Receive(o.Name) }}, dest)
}

// place brings one file of the project to dest, or into it if that is a directory.
func (c copier) place(from source, dest string) (*sdk.Result, error) {
	if strings.HasSuffix(dest, "/") || (sdk.IsDir(dest) && (c.Follow || !sdk.IsLink(dest) || from.Name != "")) {
		if from.Name == "" {
			return nil, sdk.Failf("can not use content with a dir as dest").With("diff", sdk.NewList())
		}
		if dest = join(dest, from.Name); !c.Check {
			if err := c.makeParents(dirOf(dest)); err != nil {
				return nil, err
			}
		}
	}
	dest, existing := c.lookAt(dest)
	if existing != nil && !c.Force {
		return sdk.Changed(false).Set("dest", dest).Set("src", cmp.Or(c.Src, dest)).Bare(), nil
	}
	attrs := c.attrsFor(from.Mode)
	if holds(dest, existing, from.Checksum) {
		return c.keep(from, dest, attrs)
	}
	diffs := sdk.NewList()
	if c.Diff && !c.Tree {
		diff, err := copyDiff(from, dest)
		if err != nil {
			return nil, err
		}
		diffs.Append(diff)
	}
	r := sdk.Changed(true).Set("diff", diffs)
	if c.Check {
		return r, nil
	}
	err := c.write(from, dest, existing, attrs, r)
	if failure, ok := errors.AsType[*sdk.Failure](err); ok {
		return nil, failure.With("diff", diffs).With("checksum", from.Checksum)
	}
	return r, err
}

// lookAt returns the path to write, and what is there, or nil.
func (c copier) lookAt(dest string) (string, fs.FileInfo) {
	info, _ := os.Lstat(dest)
	if c.Follow && info != nil && info.Mode()&fs.ModeSymlink != 0 && sdk.Exists(dest) {
		dest = sdk.RealPath(dest)
		info, _ = os.Lstat(dest)
	}
	return dest, info
}

func holds(path string, info fs.FileInfo, checksum string) bool {
	if info == nil || !info.Mode().IsRegular() {
		return false
	}
	sum, _ := sdk.Checksum(path, "sha1")
	return sum == checksum
}

func (c copier) attrsFor(sourceMode int) *sdk.FileAttrs {
	attrs := c.FileAttrs
	if text, _ := attrs.Mode.(sdk.String); text.Text == "preserve" {
		attrs.Mode = sdk.Int(sourceMode)
	}
	return &attrs
}

func (c copier) dirAttrs() *sdk.FileAttrs {
	attrs := c.FileAttrs
	attrs.Mode = c.DirectoryMode
	return &attrs
}

// keep sets the attributes of a file whose content is right.
func (c copier) keep(from source, dest string, attrs *sdk.FileAttrs) (*sdk.Result, error) {
	r := new(sdk.Result).Set("diff", sdk.NewList())
	var diff *sdk.Dict
	if c.Diff {
		diff = sdk.DictOf("before", sdk.DictOf("path", dest), "after", sdk.DictOf("path", dest))
		r.Set("diff", diff)
	}
	var err error
	r.Changed, err = c.ApplyAttrs(dest, attrs, diff)
	return r.Set("path", dest).Set("checksum", from.Checksum).Set("dest", dest), err
}

func (c copier) makeParents(dir string) error {
	if sdk.Exists(dir) {
		return nil
	}
	return c.Change(func() error {
		_, err := makeDirs(dir, func(made string) error {
			_, err := c.ApplyAttrs(made, c.dirAttrs(), nil)
			return err
		})
		return err
	})
}

// write replaces dest, and adds to r what a change reports.
func (c copier) write(from source, dest string, existing fs.FileInfo, attrs *sdk.FileAttrs, r *sdk.Result) error {
	if err := c.checkWritable(from, dest, existing); err != nil {
		return err
	}
	content, err := from.open()
	if err != nil {
		return err
	}
	defer content.Close()
	backup := ""
	if c.copyParams.Backup {
		if backup, err = c.Task.Backup(dest); err != nil {
			return err
		}
	}
	checked := &checkedReader{from: content, want: from.Checksum, sha1: sha1.New(), md5: md5.New()}
	err = c.WriteFile(dest, checked, sdk.Write{Attrs: attrs, Validate: c.Validate, Fresh: sdk.IsLink(dest)})
	if refused, ok := errors.AsType[*sdk.ValidationError](err); ok {
		out := refused.Output
		return sdk.Failf("failed to validate").With("exit_status", out.RC).With("stdout", out.Stdout).With("stderr", out.Stderr)
	} else if err != nil {
		return err
	}
	r.Set("dest", dest).Set("src", cmp.Or(c.Src, dest)).Set("md5sum", hexOf(checked.md5)).Set("checksum", from.Checksum)
	if backup != "" {
		r.Set("backup_file", backup)
	}
	_, err = c.ApplyAttrs(dest, &sdk.FileAttrs{Attributes: attrs.Attributes}, nil)
	return err
}

func (c copier) checkWritable(from source, dest string, existing fs.FileInfo) error {
	if c.Checksum != "" && !c.Tree && c.Checksum != from.Checksum {
		return mismatch(from.Checksum, c.Checksum)
	}
	if existing != nil && existing.IsDir() {
		return sdk.Failf("cannot replace the directory %q with a file: remove it first, or name another dest", dest)
	}
	if info, err := os.Stat(dirOf(dest)); errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return sdk.Failf("Failed to get information on remote file (%s): Not a directory", dest)
	} else if errors.Is(err, fs.ErrPermission) {
		return sdk.Failf("Destination directory %s is not accessible", dirOf(dest))
	} else if err != nil {
		return sdk.Failf("Destination directory %s does not exist", dirOf(dest))
	}
	if !c.UnsafeWrites && !writable(dirOf(dest)) {
		return sdk.Failf("Destination %s not writable", dirOf(dest))
	}
	return nil
}

func mismatch(got, want string) *sdk.Failure {
	return sdk.Failf("Copied file does not match the expected checksum. Transfer failed.").With("checksum", got).With("expected_checksum", want)
}

func hexOf(digest hash.Hash) string { return hex.EncodeToString(digest.Sum(nil)) }

// checkedReader fails at the end of content that is not what was offered, so that it is never put in place.
type checkedReader struct {
	from      io.Reader
	want      string
	sha1, md5 hash.Hash
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.sha1.Write(p[:n])
	r.md5.Write(p[:n])
	if errors.Is(err, io.EOF) {
		if got := hexOf(r.sha1); got != r.want {
			return n, mismatch(got, r.want)
		}
	}
	return n, err
}
