package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/compile"
)

// Listing returns the sorted paths of the files in the folders of plays and of
// their roles, through links too. A dot-folder that holds none of those stands as
// one entry, which ends in a slash. The list is bounded, but what has been compiled
// is always in it, as a host has no other sign of those files.
func Listing(plays []*compile.Play) []string {
	l := lister{entered: map[string]bool{}}
	var compiled []string
	for _, p := range plays {
		for _, key := range sortedKeys(p.Units.Roles) {
			l.roots = append(l.roots, p.Units.Roles[key].Path)
		}
		for _, file := range p.Units.TaskFiles {
			compiled = append(compiled, file.Path)
		}
		compiled = append(compiled, sortedKeys(p.Units.VarsFiles)...)
	}
	for _, p := range plays {
		l.roots = append(l.roots, p.Dir)
	}
	for _, root := range l.roots {
		l.walk(root, nil)
	}
	slices.Sort(compiled)
	for _, path := range slices.Compact(compiled) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			l.paths = append(l.paths, path)
		}
	}
	slices.Sort(l.paths)
	return slices.Compact(l.paths)
}

// A lister gathers the paths under some folders.
type lister struct {
	roots, paths []string
	entered      map[string]bool
}

// walk lists a folder. What cannot be read is left out, as a host would not find it either.
func (l *lister) walk(dir string, above []fs.FileInfo) {
	if l.entered[dir] || len(l.paths)+len(l.entered) >= maxListed {
		return
	}
	info, err := os.Stat(dir)
	if err != nil || leadsBack(above, info) {
		return
	}
	l.entered[dir] = true
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case !leadsToFolder(path, entry):
			l.paths = append(l.paths, path)
		case entry.Name()[0] == '.' && !l.holdsRoot(path):
			l.paths = append(l.paths, path+"/")
		default:
			l.walk(path, append(slices.Clip(above), info))
		}
	}
}

// holdsRoot reports whether the folder of a play or role lies within dir.
func (l *lister) holdsRoot(dir string) bool {
	return slices.ContainsFunc(l.roots, func(root string) bool { return strings.HasPrefix(root+"/", dir+"/") })
}

// leadsToFolder reports whether an entry is a folder, or a link to one.
func leadsToFolder(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	target, err := os.Stat(path)
	return err == nil && target.IsDir()
}

// leadsBack reports whether a folder is one of those that a walk is within.
func leadsBack(above []fs.FileInfo, dir fs.FileInfo) bool {
	return slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, dir) })
}
