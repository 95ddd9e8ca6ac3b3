package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// maxListed bounds the files that are listed under one folder, so that a playbook
// in a home folder does not have all of that read.
const maxListed = 100_000

// Finder matches names against the files of a project.
type Finder struct {
	// Dynamic is set if the playbook can change the inventory.
	Dynamic bool
	// IsPool reports whether an inventory host stands for many machines.
	IsPool func(host string) bool

	project *project.Project
	// guarded holds the paths that no wildcard matches, and secret those that nothing does.
	guarded, secret map[string]bool
	listings        map[string][]Found
	groupsVar       *value.Dict
	// What has been read for one play serves the others.
	python   python.Cache
	analyses map[templateKey]*jinja.Analysis
}

// Found is a file or folder that a name may mean.
type Found struct {
	Path string
	Dir  bool
	Want Want
}

// NewFinder returns a finder for a compiled project.
func NewFinder(p *project.Project) *Finder {
	f := &Finder{project: p, guarded: map[string]bool{p.Config.File: true}, secret: map[string]bool{}, listings: map[string][]Found{},
		analyses: map[templateKey]*jinja.Analysis{}}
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
		f.secret[path] = true
	}
	return f
}

func (f *Finder) groups() *value.Dict {
	if f.groupsVar == nil {
		f.groupsVar = f.project.Inventory.Graph().Groups()
	}
	return f.groupsVar
}

// IsSecret reports whether a path is, or leads to, a vault password's file.
func (f *Finder) IsSecret(path string) bool {
	real, _ := filepath.EvalSymlinks(path)
	return f.secret[path] || f.secret[real]
}

// Find returns what a name may mean. candidates holds the paths to try if it is
// relative. An absolute name means nothing here unless it lies in the release.
func (f *Finder) Find(name string, within *compile.Play, candidates []string) (found []Found) {
	if path, ok := strings.CutPrefix(name, inRelease); ok {
		candidates = []string{filepath.Clean(path)}
	} else if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~") {
		return nil
	}
	for _, path := range candidates {
		literal, _, wild := strings.Cut(path, wildcard)
		if !wild {
			if info, err := os.Stat(path); err == nil && !f.IsSecret(path) {
				found = append(found, Found{path, info.IsDir(), Named})
			}
			continue
		}
		// A host that no file lists has the inventory_dir "None", which is no folder.
		if !strings.Contains(literal, "/") {
			continue
		}
		// In a folder that holds a whole project or role, a wildcard stays on one level.
		base := literal[:strings.LastIndex(literal, "/")]
		deep := !strings.HasPrefix(within.Dir+"/", base+"/") && !isRole(base) && filepath.Base(base) != "roles"
		levels := strings.Count(path[len(base):], "/")
		if deep {
			levels = -1
		}
		for _, file := range f.list(base, levels) {
			if !file.Dir && matches(path, file.Path, deep) {
				found = append(found, file)
			}
		}
	}
	return found
}

func isRole(dir string) bool {
	return slices.ContainsFunc([]string{"tasks", "defaults", "meta", "handlers"}, func(part string) bool {
		info, err := os.Stat(filepath.Join(dir, part))
		return err == nil && info.IsDir()
	})
}

// Roles lists the names of the roles in dirs.
func (f *Finder) Roles(dirs []string) (names []string) {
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

// Expand returns found with all that its folders hold. A folder that is named in
// full names its files too.
func (f *Finder) Expand(found []Found) (all []Found) {
	for _, each := range found {
		if all = append(all, each); each.Dir {
			for _, file := range f.walk(each.Path, -1, each.Want&Named != 0) {
				file.Want = each.Want
				all = append(all, file)
			}
		}
	}
	return all
}

func (f *Finder) list(dir string, levels int) []Found {
	key := dir + strings.Repeat("/", levels+1)
	if _, ok := f.listings[key]; !ok {
		f.listings[key] = f.walk(dir, levels, false)
	}
	return f.listings[key]
}

// walk lists what a wildcard can match under dir, to so many levels, or to all if
// that is negative. hidden lets it enter dot-folders, other than a checkout's own.
func (f *Finder) walk(dir string, levels int, hidden bool) (found []Found) {
	for part := range strings.SplitSeq(dir, "/") {
		if !hidden && (part == "host_vars" || part == "group_vars") {
			return nil
		}
	}
	var visit func(dir string, levels int, above []fs.FileInfo)
	visit = func(dir string, levels int, above []fs.FileInfo) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dir, entry.Name())
			info, err := os.Stat(path)
			isDir := err == nil && info.IsDir()
			guarded := isDir && (name == "host_vars" || name == "group_vars" || name == ".git" || (name[0] == '.' && !hidden))
			if guarded || f.guarded[path] || f.secret[path] || (entry.Type()&fs.ModeSymlink != 0 && f.IsSecret(path)) || len(found) >= maxListed {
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

// Include returns what an --include pattern matches. It is relative to the working folder.
func (f *Finder) Include(glob string) (found []Found) {
	path, _ := filepath.Abs(glob)
	paths, _ := filepath.Glob(path)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !f.IsSecret(path) {
			found = append(found, Found{path, info.IsDir(), Named})
		}
	}
	return f.Expand(found)
}

// Size returns a file's length, or zero.
func (*Finder) Size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
