package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/project"
	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
)

const (
	// MaxListed bounds the entries of the listing, and those that a wildcard is tried on
	// under one folder, so that a playbook in a home folder does not have all of that read.
	MaxListed = 100_000
	// anyDepth is a number of levels that is never reached.
	anyDepth = -1
)

// Finder matches names against the files of a project. One serves all of a playbook's
// plays, so that what has been read for one is not read again.
type Finder struct {
	// InventoryChanges is set if the playbook can change the inventory.
	InventoryChanges bool
	// IsPool reports whether an inventory host stands for many machines.
	IsPool func(host string) bool

	// WorkDir is the publisher's working folder.
	WorkDir string

	project *project.Project
	// guarded holds the paths that no wildcard matches.
	guarded map[string]bool
	// passwords holds the vault passwords' files, which no name finds.
	passwords map[string]bool

	listings map[listingKey][]Found
	python   python.Cache
	analyses map[templateKey]*jinja.Analysis
}

type listingKey struct {
	dir    string
	levels int
}

// Found is a file or folder that a name may mean.
type Found struct {
	Path string
	Dir  bool
	Want Want
}

func firstOf(found []Found) []Found { return found[:min(1, len(found))] }

// NewFinder returns a finder for a compiled project.
func NewFinder(p *project.Project, isPool func(host string) bool) *Finder {
	f := &Finder{
		IsPool:    isPool,
		project:   p,
		guarded:   map[string]bool{p.Config.File: true},
		passwords: map[string]bool{},
		listings:  map[listingKey][]Found{},
		analyses:  map[templateKey]*jinja.Analysis{},
	}
	f.WorkDir, _ = os.Getwd() // the project was opened there
	for _, path := range p.Inventory.Sources() {
		f.guarded[path] = true
	}
	for _, text := range p.Extra {
		if name, isFile := strings.CutPrefix(text, "@"); isFile {
			path, _ := filepath.Abs(name)
			f.guarded[path] = true
		}
	}
	for _, play := range p.Playbook.Plays {
		f.guarded[play.Origin.File] = true
	}
	for _, path := range p.Keyring.Files() {
		f.passwords[path] = true
	}
	return f
}

// isPassword reports whether a path is, or leads to, a vault password's file.
func (f *Finder) isPassword(path string) bool {
	target, _ := filepath.EvalSymlinks(path)
	return f.passwords[path] || f.passwords[target]
}

// Find returns what a name may mean. candidates holds the paths to try if it is
// relative. An absolute name means nothing here unless it lies in the release.
func (f *Finder) Find(name, playbookDir string, candidates []string) []Found {
	if isOutside(name) {
		return nil
	}
	if path, ok := strings.CutPrefix(name, inRelease); ok {
		candidates = []string{filepath.Clean(path)}
	}
	var found []Found
	for _, path := range candidates {
		if IsPattern(path) {
			found = append(found, f.match(path, playbookDir)...)
		} else {
			found = append(found, f.named(path)...)
		}
	}
	return found
}

// named returns the file or folder at a path, if there is one.
func (f *Finder) named(path string) []Found {
	info, err := os.Stat(path)
	if err != nil || f.isPassword(path) {
		return nil
	}
	return []Found{{path, info.IsDir(), Named}}
}

// match returns the files that a path with wildcards fits.
func (f *Finder) match(pattern, playbookDir string) []Found {
	literal, _, _ := strings.Cut(pattern, wildcard)
	slash := strings.LastIndex(literal, "/")
	if slash < 0 {
		return nil
	}
	base := literal[:slash]
	// In a folder that holds a whole project or role, no wildcard stands for a slash.
	holdsPlaybook := strings.HasPrefix(playbookDir+"/", base+"/")
	shallow := holdsPlaybook || isRole(base) || filepath.Base(base) == "roles"
	levels := anyDepth
	if shallow {
		levels = strings.Count(pattern[slash:], "/")
	}
	var found []Found
	for _, file := range f.list(base, levels) {
		sameDepth := strings.Count(file.Path, "/") == strings.Count(pattern, "/")
		if !file.Dir && (sameDepth || !shallow) && Matches(pattern, file.Path) {
			found = append(found, file)
		}
	}
	return found
}

func isRole(dir string) bool {
	for _, part := range []string{"tasks", "defaults", "meta", "handlers"} {
		if info, err := os.Stat(filepath.Join(dir, part)); err == nil && info.IsDir() {
			return true
		}
	}
	return false
}

// rolesIn lists the names of the roles in dirs.
func rolesIn(dirs []string) []string {
	var names []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if isRole(filepath.Join(dir, entry.Name())) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// Expand returns found with all that its folders hold. A folder that is named in full
// names its files too.
func (f *Finder) Expand(found []Found) []Found {
	var all []Found
	for _, each := range found {
		all = append(all, each)
		if !each.Dir {
			continue
		}
		for _, file := range f.walk(each.Path, anyDepth, each.Want.Has(Named)) {
			file.Want = each.Want
			all = append(all, file)
		}
	}
	return all
}

// Include returns what an --include pattern matches. It is relative to the working folder.
func (f *Finder) Include(glob string) []Found {
	absolute, _ := filepath.Abs(glob)
	paths, _ := filepath.Glob(absolute) // a malformed pattern matches nothing
	var found []Found
	for _, path := range paths {
		found = append(found, f.named(path)...)
	}
	return f.Expand(found)
}

// list returns what a wildcard can match under dir, to so many levels.
func (f *Finder) list(dir string, levels int) []Found {
	key := listingKey{dir, levels}
	listing, known := f.listings[key]
	if !known {
		listing = f.walk(dir, levels, false)
		f.listings[key] = listing
	}
	return listing
}

// walk lists what lies under dir, to so many levels, but for what is guarded. named
// says that a task names dir in full, which lets it have dot-folders, and lie within
// host_vars or group_vars.
func (f *Finder) walk(dir string, levels int, named bool) []Found {
	if !named && slices.ContainsFunc(strings.Split(dir, "/"), holdsInventoryVars) {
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
			info, err := os.Stat(path)
			isDir := err == nil && info.IsDir()
			if f.guards(path, entry) || (isDir && isGuardedFolder(entry.Name(), named)) {
				continue
			}
			found = append(found, Found{path, isDir, Matched})
			if isDir && levels != 1 && !leadsBack(above, info) {
				visit(path, levels-1, append(slices.Clip(above), info))
			}
		}
	}
	visit(dir, levels, nil)
	return found
}

// guards reports whether a walk must leave out the entry at a path.
func (f *Finder) guards(path string, entry fs.DirEntry) bool {
	if f.guarded[path] || f.passwords[path] {
		return true
	}
	return entry.Type()&fs.ModeSymlink != 0 && f.isPassword(path)
}

func isGuardedFolder(name string, withinNamed bool) bool {
	if holdsInventoryVars(name) || name == ".git" {
		return true
	}
	return name[0] == '.' && !withinNamed
}

func holdsInventoryVars(folder string) bool { return folder == "host_vars" || folder == "group_vars" }
