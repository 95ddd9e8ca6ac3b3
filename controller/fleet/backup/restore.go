package backup

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/internal/system/durable"
	"krikri/protocol/wire"
)

// Restored tells what Restore did.
type Restored struct {
	Taken       time.Time
	NextRelease int64
	// Replaced is the folder to which a former controller was moved, if there was one.
	Replaced string
}

// Restore puts a backup into a state folder on which no server runs. The folder
// is not changed unless the whole backup is sound. With replace, a controller that
// is there is moved aside.
//
// With a database, given or remembered by the folder, the store goes there. It must
// be empty, since nothing in it could be moved aside.
func Restore(path, stateDir, database, by string, replace bool) (*Restored, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	claim, err := statedir.Claim(stateDir)
	if err != nil {
		return nil, err
	}
	defer claim.Close()
	remembered, err := statedir.Database(stateDir)
	if err != nil {
		return nil, err
	}
	former := slices.DeleteFunc(append(store.Files(""), keyring.ServerPath(""), statedir.DatabasePath("")), func(name string) bool {
		_, err := os.Lstat(filepath.Join(stateDir, name))
		return errors.Is(err, fs.ErrNotExist)
	})
	if len(former) > 0 && !replace {
		return nil, fmt.Errorf("%q holds a controller; to move that aside add --force", stateDir)
	}
	staging, err := os.MkdirTemp(stateDir, "restoring-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	list, err := extract(path, staging)
	if err != nil {
		return nil, err
	}
	if _, has := list.Files[keyring.SigningPath("")]; has {
		if _, err := os.Lstat(keyring.SigningPath(stateDir)); err == nil && !replace {
			return nil, fmt.Errorf("%q holds a signing key, and so does the backup; to move the former aside add --force", stateDir)
		}
		former = append(former, keyring.SigningPath(""))
	}
	restored := &Restored{Taken: list.Taken}
	if restored.NextRelease, err = renumber(staging, list.Taken, by); err != nil {
		return nil, err
	}
	database = cmp.Or(database, remembered)
	if database != "" {
		if _, err := statedir.MoveStore(staging, database); err != nil {
			return nil, err
		}
	}
	if replace {
		if restored.Replaced, err = moveAside(stateDir, former); err != nil {
			return nil, err
		}
	}
	err = move(staging, stateDir, append([]string{statedir.DatabasePath("")}, members()...))
	return restored, errors.Join(err, statedir.HandOver(stateDir))
}

func moveAside(stateDir string, names []string) (string, error) {
	aside, err := os.MkdirTemp(stateDir, "replaced-")
	if err != nil {
		return "", err
	}
	return aside, move(stateDir, aside, names)
}

// move moves those of the named files that exist.
func move(from, to string, names []string) error {
	keys := filepath.Dir(keyring.ServerPath(to))
	if err := os.MkdirAll(keys, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(durable.Sync(keys), durable.Sync(to))
}

func extract(path, dir string) (*index, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := tar.NewReader(file)
	list := &index{}
	if header, err := in.Next(); err != nil || header.Name != indexName {
		return nil, errors.New("it is not a backup of a controller; make one with krikri-controller backup")
	}
	err = extractFiles(in, list, dir)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut short")
	}
	return list, err
}

// extractFiles reads the index, at which in stands, into list, and then the files that it names into dir.
func extractFiles(in *tar.Reader, list *index, dir string) error {
	data, err := io.ReadAll(io.LimitReader(in, 1<<20))
	if err != nil {
		return err
	}
	if err := wire.Decode(data, list); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Dir(keyring.ServerPath(dir)), 0o700); err != nil {
		return err
	}
	for range len(list.Files) {
		header, err := in.Next()
		if err != nil {
			return err
		}
		if !slices.Contains(members(), header.Name) {
			return fmt.Errorf("it is damaged: it holds %q", header.Name)
		}
		err = durable.Write(filepath.Join(dir, header.Name), true, func(w io.Writer) error {
			sum, err := copyAndSum(w, in)
			if err == nil && sum != list.Files[header.Name] {
				return fmt.Errorf("it is damaged: %q does not match its digest", header.Name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// renumber skips the release numbers that may have been used since the backup was
// taken, since hosts accept no number that is below theirs. It allows for one a
// second, so that a second restore of the same backup skips further still.
func renumber(dir string, taken time.Time, by string) (next int64, err error) {
	state, err := statedir.Open(dir, "", false)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	if err = state.Store.Check(); err == nil {
		err = state.Store.Write(func(tx *store.Tx) error {
			next = tx.Counters().Advance(store.Sequence, 1000+max(0, now.Unix()-taken.Unix())) + 1
			tx.ActivityLog().Add(now, by, "restore", "the backup of "+taken.UTC().Format(time.RFC3339))
			return nil
		})
	}
	return next, errors.Join(err, state.Close())
}
