package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// keptLinks says which links within a folder are wanted as links, without what they lead to.
type keptLinks int

const (
	noLinks keptLinks = iota
	// hostLinks are the absolute links that leave the project. To a module they mean the host's own files.
	hostLinks
	allLinks
)

// Expand returns found with all that its folders hold. A folder that is named in full
// names its files too.
func (f *Finder) Expand(found []Found) []Found { return f.expand(found, noLinks) }

// expand is Expand for a task that may keep links within a folder as links.
func (f *Finder) expand(found []Found, keeps keptLinks) []Found {
	var all []Found
	// expanded holds how each folder that has been expanded was wanted.
	expanded := map[string]Want{}
	for _, each := range found {
		// A wildcard that matches a folder matches much within it too.
		if want, ok := expanded[each.Path]; ok && want == each.Want {
			continue
		}
		all = append(all, each)
		if !each.Dir {
			continue
		}
		for _, file := range f.listed(listingKey{each.Path, anyDepth, each.Want.Has(Named), keeps}) {
			if !file.Want.Has(AsLink) {
				file.Want = each.Want
			}
			expanded[file.Path] = each.Want
			all = append(all, file)
		}
	}
	return all
}

// list returns what a wildcard can match under dir, to so many levels.
func (f *Finder) list(dir string, levels int) []Found {
	return f.listed(listingKey{dir: dir, levels: levels})
}

// listed is walk, done once.
func (f *Finder) listed(key listingKey) []Found {
	found, known := f.listings[key]
	if !known {
		found = f.walk(key)
		f.listings[key] = found
	}
	return slices.Clip(found)
}

// walk lists what lies under a folder, but for what is guarded.
func (f *Finder) walk(key listingKey) []Found {
	if !key.named && slices.ContainsFunc(strings.Split(key.dir, "/"), holdsInventoryVars) {
		return nil
	}
	var found []Found
	var visit func(dir string, levels int, above []fs.FileInfo)
	visit = func(dir string, levels int, above []fs.FileInfo) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if len(found) >= MaxListed {
				return
			}
			path := filepath.Join(dir, entry.Name())
			if f.guarded[path] || f.privacy.isNeverSent(path) {
				continue
			}
			if entry.Type()&fs.ModeSymlink != 0 && f.isKept(path, key.keeps) {
				found = append(found, Found{path, false, AsLink})
				continue
			}
			info, err := os.Stat(path)
			isDir := err == nil && info.IsDir()
			if isDir && !key.named && f.isGuardedFolder(path) {
				continue
			}
			found = append(found, Found{path, isDir, Matched})
			if isDir && levels != 1 && !leadsBack(above, info) {
				visit(path, levels-1, append(slices.Clip(above), info))
			}
		}
	}
	visit(key.dir, key.levels, foldersAbove(key.dir))
	return found
}

// isKept reports whether a link is among the kept ones.
func (f *Finder) isKept(link string, keeps keptLinks) bool {
	if keeps != hostLinks {
		return keeps == allLinks
	}
	target, _ := os.Readlink(link)
	return filepath.IsAbs(target) && !holds(f.Top(), filepath.Clean(target))
}

// isGuardedFolder reports whether no wildcard enters a folder. A dot-folder beside the
// playbook, or above it, is a tool's and not part of any tree that a task copies.
func (f *Finder) isGuardedFolder(path string) bool {
	name := filepath.Base(path)
	return holdsInventoryVars(name) || (name[0] == '.' && holds(filepath.Dir(path), f.playbookDir()))
}

func holdsInventoryVars(folder string) bool { return folder == "host_vars" || folder == "group_vars" }
