package vaultcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"krikri/controller/project/vault"
	"krikri/internal/py/ospath"
	"krikri/internal/system/durable"
)

// standardStream stands for standard input or output in place of a file's name.
const standardStream = "-"

// input is a file that has been read.
type input struct {
	name string
	data []byte
	info fs.FileInfo // nil for standard input
}

func (i input) String() string {
	if i.name == standardStream {
		return "standard input"
	}
	return strconv.Quote(i.name)
}

// readInputs reads each file once, however many of the names lead to it.
func readInputs(ctx context.Context, names []string) (files []input, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		path := realPath(name)
		if seen[path] {
			continue
		}
		seen[path] = true
		file, err := readInput(ctx, name)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func readInput(ctx context.Context, name string) (input, error) {
	return interruptible(ctx, func() (file input, err error) {
		file.name = name
		if name == standardStream {
			file.data, err = io.ReadAll(os.Stdin)
		} else if file.info, err = os.Stat(name); err == nil {
			file.data, err = os.ReadFile(name)
		}
		if err != nil {
			return file, fmt.Errorf("cannot read %s: %w; give the path of a file that you may read", file, systemCause(err))
		}
		return file, nil
	})
}

// realPath returns the file that a name leads to, which need not exist.
func realPath(name string) string { return ospath.RealPath(name, os.Readlink) }

// systemCause leaves out of an error the call and the path, which may be a temporary one.
func systemCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// output is the new content of a file.
type output struct {
	name string
	data []byte
	// like is the file whose mode and owner are kept. If it is nil, the file is private.
	like fs.FileInfo
	// key is the key that was used, whose own file must not be written over.
	key vault.Key
	// shred says that the former content is a plain secret.
	shred bool
}

// isStream reports whether the output goes to something that is written to, not replaced.
func (o output) isStream() bool {
	info, err := os.Stat(o.name)
	return o.isStandard() || (err == nil && !info.Mode().IsRegular() && !info.IsDir())
}

func (o output) isStandard() bool {
	return slices.Contains([]string{standardStream, "/dev/stdout", "/dev/fd/1"}, o.name)
}

func (o output) stream() error {
	if o.isStandard() {
		_, err := os.Stdout.Write(o.data)
		return err
	}
	return os.WriteFile(o.name, o.data, 0o600)
}

func (o output) failure(err error) error {
	cure := "Check that its folder exists, and that you may make files there."
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		cure = "Make room on its disk."
	}
	return problem(cure, "cannot write %q: %v; no file was changed", o.name, systemCause(err))
}

// write replaces all the files, or none if one cannot be written. It follows symbolic links.
func (s *session) write(outputs ...output) error {
	var batch durable.Batch
	defer batch.Discard()
	var staged, streams []output
	for _, o := range outputs {
		path := realPath(o.name)
		switch {
		case o.isStream():
			streams = append(streams, o)
			continue
		case o.key.File != "" && realPath(o.key.File) == path:
			return fmt.Errorf("cannot write over %q: it holds the password, which would be lost; leave it out", o.name)
		}
		if err := batch.Stage(path, o.data, o.like); err != nil {
			return o.failure(err)
		}
		staged = append(staged, o)
	}
	for _, o := range streams {
		if _, err := interruptible(s.ctx, func() (struct{}, error) { return struct{}{}, o.stream() }); err != nil {
			return fmt.Errorf("cannot write %q: %w", o.name, systemCause(err))
		}
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.commit(&batch, staged)
}

// commit puts staged files in place, and then shreds the plain text that they have replaced.
func (s *session) commit(batch *durable.Batch, staged []output) error {
	var former []*os.File
	var linked []string
	for _, o := range staged {
		if info, err := os.Stat(o.name); err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			linked = append(linked, o.name)
		}
		if !o.shred {
			continue
		}
		if file, err := os.OpenFile(o.name, os.O_WRONLY, 0); err == nil {
			defer file.Close()
			former = append(former, file)
		}
	}
	replaced, err := batch.Commit()
	if err != nil && replaced == 0 {
		return staged[0].failure(err)
	} else if err != nil {
		var done []string
		for _, o := range staged[:replaced] {
			done = append(done, strconv.Quote(o.name))
		}
		return problem("Mend that, and run the command on the other files.", "cannot finish: %v; only these files were changed: %s", err, strings.Join(done, ", "))
	}
	for _, file := range former {
		if err := durable.Shred(file); err != nil {
			s.warn("cannot overwrite the disk space that held the plain text of %q: %v", file.Name(), systemCause(err))
		}
	}
	for _, name := range linked {
		s.warn("%q had other hard links, which keep its former content.", name)
	}
	return nil
}
