package cache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
)

// unpack writes files, which are sorted by path, under dir. Links are made last
// and os.Root follows none out, so nothing can be written elsewhere.
func (s Slot) unpack(ctx context.Context, dir string, files []release.File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{"/": true}
	for _, file := range files {
		folder := file.Path
		if !isFolder(file) {
			folder = path.Dir(folder)
		}
		if !made[folder] {
			if err := root.MkdirAll("."+folder, 0o755); err != nil {
				return err
			}
			for ; !made[folder]; folder = path.Dir(folder) {
				made[folder] = true
			}
		}
	}
	// Files that are flushed side by side share the file system's commits.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, file := range files {
		if file.Content != nil {
			group.Go(func() error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return s.unpackFile(root, file)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, file := range files {
		switch {
		case made[file.Path]:
			// A link through which the release names files has become a folder.
		case file.Withheld:
			err = makePlaceholder(root, file)
		case file.Content == nil && file.Link != "":
			err = root.Symlink(file.Link, "."+file.Path)
		}
		if err != nil {
			return err
		}
	}
	return s.finishFolders(root, files, made)
}

// makePlaceholder makes a socket that nothing listens on. It exists, and not even root
// can open it. It is older than any file, so that no build takes it for up to date.
func makePlaceholder(root *os.Root, file release.File) error {
	folder, err := root.Open("." + path.Dir(file.Path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Mknodat(int(folder.Fd()), path.Base(file.Path), unix.S_IFSOCK, 0); err != nil {
		return &fs.PathError{Op: "mknod", Path: file.Path, Err: err}
	}
	return setTime(root, file)
}

func isFolder(file release.File) bool {
	return file.Content == nil && file.Link == "" && !file.Withheld
}

func (s Slot) finishFolders(root *os.Root, files []release.File, made map[string]bool) error {
	for folder := range made {
		if !s.Volatile {
			if err := durable.Sync(filepath.Join(root.Name(), folder)); err != nil {
				return err
			}
		}
	}
	// Children come first, since a folder's mode may shut its owner out.
	for _, file := range slices.Backward(files) {
		if isFolder(file) && file.Path != "/" {
			if err := errors.Join(setTime(root, file), root.Chmod("."+file.Path, mode(file, 0o755))); err != nil {
				return err
			}
		}
	}
	return nil
}

func mode(file release.File, unset fs.FileMode) fs.FileMode {
	if file.Mode == 0 {
		return unset
	}
	return file.Permissions()
}

// modTime is never the time of unpacking, so that a later write can be told.
func modTime(file release.File) time.Time { return time.Unix(max(file.ModTime, 1), 0) }

func setTime(root *os.Root, file release.File) error {
	return root.Chtimes("."+file.Path, time.Time{}, modTime(file))
}

func (s Slot) unpackFile(root *os.Root, file release.File) error {
	out, err := root.OpenFile("."+file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = s.Blobs.read(file.Content.Ref, func(src io.Reader) error { return file.Content.Extract(out, src) })
	if err == nil {
		err = errors.Join(out.Chmod(mode(file, 0o600)), setTime(root, file))
	}
	if err == nil && !s.Volatile {
		err = out.Sync()
	}
	return errors.Join(err, out.Close())
}
