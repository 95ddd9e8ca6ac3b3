package shares

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
)

// openedRoot is the folder of a release that holds the plain text of its secret files.
const openedRoot = "/.opened"

// wanted holds files of the project, by path, with how each is wanted.
type wanted map[string]needs.Want

func (w wanted) add(more wanted) {
	for path, want := range more {
		w[path] |= want
	}
}

// only returns the files that are wanted in any of some ways.
func (w wanted) only(ways needs.Want) wanted {
	kept := maps.Clone(w)
	maps.DeleteFunc(kept, func(_ string, want needs.Want) bool { return !want.Has(ways) })
	return kept
}

func folder(path string) publish.File { return publish.File{Path: path, Mode: fs.ModeDir | 0o755} }

func link(path, target string) publish.File {
	return publish.File{Path: path, Mode: fs.ModeSymlink | 0o777, Link: target}
}

// A fileReader turns the wanted paths of a project into a release's files.
type fileReader struct {
	b *Builder
	// roots lists the folders that make up the project, with links resolved. It is
	// nil until it is first needed.
	roots []string
}

// read returns the files, and for each secret one the path of its plain text among them.
func (r *fileReader) read(all wanted) (files []publish.File, opened map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(all)) {
		info, err := os.Stat(path)
		if err != nil {
			// A link that leads nowhere stays as it is.
			if target, err := os.Readlink(path); err == nil {
				files = append(files, link(path, target))
			}
			continue
		}
		if !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		r.warnIfOutside(path)

		want := all[path]
		vaulted := r.b.project.Loader.Vaulted(path)
		secret := vaulted || want.Has(needs.Password)
		if !secret || want.Has(needs.Raw) {
			files = append(files, asItLies(path, info, all))
		}
		// A vaulted file that only a wildcard matches is withheld.
		mayOpen := want.Has(needs.Password) || (vaulted && want.Has(needs.Named))
		if !mayOpen || info.IsDir() {
			continue
		}
		if plain, ok := r.open(path, info, want); ok {
			if opened == nil {
				opened = map[string]string{}
			}
			opened[path] = plain.Path
			files = append(files, plain)
		}
	}
	return files, opened
}

// asItLies returns a file or folder unchanged. A relative link to a file stays a link
// if its target travels with it, and otherwise gives way to the target's content.
func asItLies(path string, info fs.FileInfo, all wanted) publish.File {
	file := publish.File{Path: path, Mode: info.Mode(), ModTime: info.ModTime()}
	if info.IsDir() {
		return file
	}
	if target, err := os.Readlink(path); err == nil && !filepath.IsAbs(target) {
		if _, travels := all[filepath.Join(filepath.Dir(path), target)]; travels {
			return link(path, target)
		}
	}
	file.From = path
	return file
}

// open returns the plain text of a secret file, under openedRoot.
func (r *fileReader) open(path string, info fs.FileInfo, want needs.Want) (publish.File, bool) {
	text, _, err := r.b.project.Loader.Read(path)
	if err == nil {
		return publish.File{Path: openedRoot + path, Data: text, Mode: info.Mode(), ModTime: info.ModTime()}, true
	}
	// A file that is also sent as it is needs no password.
	if !want.Has(needs.Raw) {
		r.b.project.Console.Warn(diag.Wrap(err, diag.Pos{File: path}, "This file is left out, because it cannot be opened."))
	}
	return publish.File{}, false
}

// warnIfOutside warns of a link whose target is not part of the project.
func (r *fileReader) warnIfOutside(path string) {
	target, _ := filepath.EvalSymlinks(path)
	if target == path {
		return
	}
	if r.roots == nil {
		r.roots = r.findRoots()
	}
	holdsTarget := func(root string) bool { return strings.HasPrefix(target+"/", root+"/") }
	if !slices.ContainsFunc(r.roots, holdsTarget) {
		warning := diag.Errorf(diag.Pos{}, "%s leads out of the project. What it points to, %s, is published in its place.", path, target)
		r.b.project.Console.Warn(warning)
	}
}

// findRoots returns the working folder, and the folders of the plays and their roles.
func (r *fileReader) findRoots() []string {
	dirs := []string{"."}
	for _, planned := range r.b.plays {
		dirs = append(dirs, planned.Play.Dir)
		for _, role := range planned.Play.Units.Roles {
			dirs = append(dirs, role.Path)
		}
	}
	var roots []string
	for _, dir := range sortedSet(dirs) {
		absolute, _ := filepath.Abs(dir)
		if root, err := filepath.EvalSymlinks(absolute); err == nil {
			roots = append(roots, root)
		}
	}
	return roots
}
