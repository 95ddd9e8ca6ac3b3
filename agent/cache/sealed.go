package cache

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
)

// sealedFolder lies beside an installed release's files. It holds the blobs of its secret
// files, which are never unpacked.
const sealedFolder = "sealed"

func isSecret(file release.File) bool {
	return file.Content != nil && strings.HasPrefix(file.Path, release.OpenedRoot+"/")
}

// plainFiles returns those of the release's files that are laid out.
func (r *Release) plainFiles() []release.File {
	return slices.DeleteFunc(slices.Clone(r.Files), isSecret)
}

// shelveSecrets copies the blobs of a release's secret files into the folder that it is staged in.
func (s Slot) shelveSecrets(dir string, r *Release) error {
	shelf := Blobs(filepath.Join(dir, sealedFolder))
	for _, file := range r.Files {
		if !isSecret(file) {
			continue
		}
		ref := file.Content.Ref
		err := s.Blobs.read(ref, func(src io.Reader) error { return file.Content.Extract(io.Discard, src) })
		if err == nil {
			err = s.Blobs.read(ref, func(src io.Reader) error { return shelf.put(ref, src, !s.Volatile) })
		}
		if err != nil {
			return err
		}
	}
	if s.Volatile || !slices.ContainsFunc(r.Files, isSecret) {
		return nil
	}
	return durable.Sync(dir)
}

func (s Slot) shelf() Blobs { return Blobs(filepath.Join(s.Dir, current, sealedFolder)) }

// hasSecrets reports whether the installed release has the blob of each of its secret files.
func (s Slot) hasSecrets(r *Release) bool {
	return !slices.ContainsFunc(r.Files, func(file release.File) bool { return isSecret(file) && !s.shelf().Has(file.Content.Ref) })
}

// SecretFiles gives one run the plain text of its release's secret files, in memory alone.
type SecretFiles struct {
	shelf   Blobs
	release *Release
	open    map[string]*os.File
}

// SecretFiles returns those of the installed release.
func (s Slot) SecretFiles(r *Release) *SecretFiles {
	return &SecretFiles{shelf: s.shelf(), release: r, open: map[string]*os.File{}}
}

// Reveal returns a path at which this process reads a secret file, given its path in the release.
func (f *SecretFiles) Reveal(path string) (string, error) {
	if f.open[path] == nil {
		at, isListed := slices.BinarySearchFunc(f.release.Files, path, func(file release.File, path string) int { return strings.Compare(file.Path, path) })
		if !isListed || !isSecret(f.release.Files[at]) {
			return "", fmt.Errorf("cannot open %q: the release has no such secret file", path)
		}
		opened, err := f.extract(f.release.Files[at])
		if err != nil {
			return "", fmt.Errorf("cannot open the vaulted file %q: %w", strings.TrimPrefix(path, release.OpenedRoot), err)
		}
		f.open[path] = opened
	}
	return pathOf(f.open[path]), nil
}

func pathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

func (f *SecretFiles) extract(file release.File) (*os.File, error) {
	fd, err := unix.MemfdCreate("krikri", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	plain := os.NewFile(uintptr(fd), file.Path)
	err = f.shelf.read(file.Content.Ref, func(src io.Reader) error { return file.Content.Extract(plain, src) })
	if errors.Is(err, errDamaged) {
		err = errors.New("this host's copy is damaged, and the next run replaces it")
	}
	if err == nil {
		err = errors.Join(plain.Chmod(mode(file, 0o600)), os.Chtimes(pathOf(plain), modTime(file), modTime(file)))
	}
	if err != nil {
		plain.Close()
		return nil, err
	}
	return plain, nil
}

// Close forgets the plain texts.
func (f *SecretFiles) Close() {
	for _, file := range f.open {
		file.Close()
	}
	clear(f.open)
}
