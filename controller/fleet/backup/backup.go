// Package backup copies a controller's keys and store to one file, and back.
//
// A backup is a tar archive. Its first entry lists the others with their digests.
// The store in it is a SQLite database, whichever kind the controller has.
package backup

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

const indexName = "index"

type index struct {
	Taken time.Time              `cbor:"1,keyasint"`
	Files map[string]seal.Digest `cbor:"2,keyasint"`
}

func (*index) Format() wire.Format { return wire.Format{Name: "backup", Version: 1} }

// members are the files of a state folder that a backup may hold, in the order in
// which they are put back. The ring is last: its presence marks a whole controller.
func members() []string {
	return []string{store.Path(""), keyring.SigningPath(""), keyring.ServerPath("")}
}

// Write backs up a controller, which may be serving. It reports whether the signing
// key was in the state folder, and so is in the backup.
func Write(stateDir, database, path string) (withSigningKey bool, err error) {
	state, err := statedir.Open(stateDir, database, false)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	snapshot, err := os.CreateTemp(filepath.Dir(path), ".krikri-snapshot-")
	if err != nil {
		return false, err
	}
	defer os.Remove(snapshot.Name())
	list := index{Taken: time.Now(), Files: map[string]seal.Digest{}}
	if err := errors.Join(snapshot.Close(), state.Store.Snapshot(snapshot.Name())); err != nil {
		return false, err
	}
	sources := map[string]*os.File{}
	for _, name := range members() {
		source := filepath.Join(stateDir, name)
		if name == store.Path("") {
			source = snapshot.Name()
		}
		file, err := os.Open(source)
		if errors.Is(err, fs.ErrNotExist) && name == keyring.SigningPath("") {
			continue
		}
		if err != nil {
			return false, err
		}
		defer file.Close()
		if list.Files[name], err = copyAndSum(io.Discard, file); err != nil {
			return false, err
		}
		sources[name] = file
	}
	err = durable.Write(path, true, func(w io.Writer) error { return archive(w, &list, sources) })
	return sources[keyring.SigningPath("")] != nil, err
}

func copyAndSum(dst io.Writer, src io.Reader) (seal.Digest, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(dst, sum), src)
	return seal.Digest(sum.Sum(nil)), err
}

func archive(w io.Writer, list *index, sources map[string]*os.File) error {
	out := tar.NewWriter(w)
	data, err := wire.Encode(list)
	if err != nil {
		return err
	}
	if err := out.WriteHeader(&tar.Header{Name: indexName, Mode: 0o600, Size: int64(len(data)), ModTime: list.Taken}); err != nil {
		return err
	}
	if _, err := out.Write(data); err != nil {
		return err
	}
	for _, name := range members() {
		file := sources[name]
		if file == nil {
			continue
		}
		if err := archiveFile(out, name, file, list.Taken); err != nil {
			return err
		}
	}
	return out.Close()
}

func archiveFile(out *tar.Writer, name string, file *os.File, taken time.Time) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: taken}); err != nil {
		return err
	}
	_, err = io.Copy(out, io.NewSectionReader(file, 0, size))
	return err
}
