package needs

import (
	"os"
	"path/filepath"
	"strings"

	"krikri/controller/project"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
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
	// IsOwnControlMachine reports whether a host stands for the control machine in its own
	// runs. NoHostAsks is set if each does, so that this machine's other files mean nothing.
	IsOwnControlMachine func(host string) bool
	NoHostAsks          bool

	// IsLocal reports whether a host's own connection is local.
	IsLocal func(host string) bool
	// WorkDir is the publisher's working folder.
	WorkDir string

	project *project.Project
	top     string
	privacy *privacy
	// testsVaults is set once a template has been found to use the test vaulted_file.
	testsVaults bool
	// inventoryDirs tells which folders belong to another inventory than the project's.
	inventoryDirs map[string]bool
	// guarded holds the paths that no wildcard matches.
	guarded map[string]bool
	// passwords holds the vault passwords' files, which no name finds.
	passwords map[string]bool

	listings map[listingKey][]Found
	python   python.Cache
	analyses map[templateKey]*jinja.Analysis
	// analysed holds the plays that have been analysed, in order.
	analysed []*analyser
	// projectFolders is nil until InProject needs it.
	projectFolders folderSet
	// leftOut holds the folders of LeaveOut.
	leftOut []string
}

type listingKey struct {
	dir    string
	levels int
	// named is set if a task names dir in full.
	named bool
	keeps keptLinks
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
		IsPool:        isPool,
		project:       p,
		IsLocal:       hosts.IsLocalhost,
		inventoryDirs: map[string]bool{},
		guarded:       map[string]bool{p.Config.File: true},
		passwords:     map[string]bool{},
		listings:      map[listingKey][]Found{},
		analyses:      map[templateKey]*jinja.Analysis{},
	}
	f.IsOwnControlMachine = func(string) bool { return false }
	f.WorkDir, _ = ospath.WorkDir() // the project was opened there
	for _, path := range p.Inventory.Sources() {
		f.guarded[path] = true
	}
	for _, path := range extraVarsFiles(p) {
		f.guarded[path] = true
	}
	for _, play := range p.Playbook.Plays {
		f.guarded[play.Origin.File] = true
	}
	for _, path := range p.Keyring.Files() {
		f.passwords[path] = true
	}
	f.top = f.findTop()
	f.privacy = f.newPrivacy(p)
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

// match returns the files and folders that a path with wildcards fits.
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
	// A name that is all unknown would otherwise stand for every folder of the project.
	takesFolders := !shallow || strings.Trim(pattern[slash:], wildcard+"/") != ""
	var found []Found
	for _, file := range f.list(base, levels) {
		sameDepth := strings.Count(file.Path, "/") == strings.Count(pattern, "/")
		if (takesFolders || !file.Dir) && (sameDepth || !shallow) && Matches(pattern, file.Path) {
			found = append(found, file)
		}
	}
	return found
}

func isRole(dir string) bool {
	for _, part := range []string{"tasks", "defaults", "meta", "handlers"} {
		if isFolder(filepath.Join(dir, part)) {
			return true
		}
	}
	return false
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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

// Include returns what an --include pattern matches. It is relative to the working folder.
func (f *Finder) Include(glob string) []Found {
	absolute, _ := ospath.Abs(glob)
	paths, _ := filepath.Glob(absolute) // a malformed pattern matches nothing
	var found []Found
	for _, path := range paths {
		if !f.privacy.isNeverSent(path) {
			found = append(found, f.named(path)...)
		}
	}
	return f.Expand(found)
}
