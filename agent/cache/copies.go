package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"krikri/protocol/api"
	"krikri/protocol/release"
)

// homeLink is the link, in a checkout's folder, that leads to the project's top.
const homeLink = "project"

// Copies describes the checkouts of assignments in a folder, which need not exist.
func Copies(projects string) *api.Copies {
	copies := &api.Copies{Folder: projects, Homes: map[release.Slot]string{}}
	entries, _ := os.ReadDir(projects)
	for _, entry := range entries {
		slot := release.Slot(entry.Name())
		if home := (checkout{filepath.Join(projects, entry.Name())}).home(); home != "" && slot.Valid() {
			copies.Homes[slot] = home
		}
	}
	return copies
}

// home returns the record's Home without reading the record, or "" if nothing is laid out.
func (c checkout) home() string {
	target, _ := os.Readlink(filepath.Join(c.dir, homeLink))
	return strings.TrimPrefix(target, files)
}

func (c checkout) setHome(home string) error {
	if c.home() == home {
		return nil
	}
	link := filepath.Join(c.dir, homeLink)
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(files+home, link)
}
