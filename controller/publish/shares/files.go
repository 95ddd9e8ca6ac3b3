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
	"krikri/protocol/release"
)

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

func (w wanted) paths() []string { return slices.Sorted(maps.Keys(w)) }

// isOnlyLink reports whether a path is wanted as a link, and by no task that follows it.
func (w wanted) isOnlyLink(path string) bool {
	return w[path].Has(needs.AsLink) && !w[path].Has(needs.Matched|needs.Named|needs.OnDisk)
}

func folder(path string) publish.File { return publish.File{Path: path, Mode: fs.ModeDir | 0o755} }

func link(path, target string) publish.File {
	return publish.File{Path: path, Mode: fs.ModeSymlink | 0o777, Link: target}
}

// A fileReader turns the wanted paths of a project into a release's files.
type fileReader struct {
	b *Builder
	// view is made with the fleet's bundle, which comes before any other.
	view *projectView
	// roots lists the folders that make up the project, with links resolved. It is
	// nil until it is first needed.
	roots []string
	// onDisk holds what has been found at each path, since many hosts and plays want the same file.
	onDisk map[string]*diskEntry
}

// A diskEntry is what lies at a wanted path.
type diskEntry struct {
	// hostsLink is the link on the way there that is each host's own. If there is one, nothing else is set.
	hostsLink string
	// info is nil if the path leads nowhere.
	info    fs.FileInfo
	vaulted bool
}

// look returns what lies at a path. The first time, it warns if that is outside the project.
func (r *fileReader) look(path string) *diskEntry {
	if known := r.onDisk[path]; known != nil {
		return known
	}
	entry := &diskEntry{hostsLink: r.b.finder.HostsLinkOn(path)}
	r.onDisk[path] = entry
	if entry.hostsLink != "" {
		return entry
	}
	entry.info, _ = os.Stat(path)
	if entry.info != nil && (entry.info.IsDir() || entry.info.Mode().IsRegular()) {
		entry.vaulted = r.b.project.Loader.Vaulted(path)
		r.warnIfOutside(path)
	}
	return entry
}

// read returns the files, and for each secret one the path of its plain text among them.
func (r *fileReader) read(all wanted) (files []publish.File, opened map[string]string) {
	return r.readFor(needs.AnyHost, all)
}

// readFor is read for files that one host alone gets.
func (r *fileReader) readFor(host string, all wanted) (files []publish.File, opened map[string]string) {
	byPath := map[string]publish.File{}
	for _, path := range all.paths() {
		if r.b.finder.IsLeftOut(path) {
			continue
		}
		if all.isOnlyLink(path) {
			r.addLink(byPath, path)
			continue
		}
		found := r.look(path)
		if found.hostsLink != "" {
			r.addLink(byPath, found.hostsLink)
			continue
		}
		at := r.locate(byPath, path, true)
		info := found.info
		if info == nil {
			// A link that leads nowhere stays as it is.
			r.addLink(byPath, path)
			continue
		}
		if !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		want := all[path]
		secret := found.vaulted || want.Has(needs.Password)
		if !secret || want.Has(needs.Raw|needs.OnDisk) {
			byPath[at] = r.asItLies(host, path, at, info)
		}
		mayOpen := want.Has(needs.Password) || (found.vaulted && want.Has(needs.Named))
		if !mayOpen || info.IsDir() {
			continue
		}
		if plain, ok := r.open(path, info, want); ok {
			if opened == nil {
				opened = map[string]string{}
			}
			opened[path] = plain.Path
			opened[at] = plain.Path
			byPath[plain.Path] = plain
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		files = append(files, byPath[path])
	}
	return files, opened
}

// locate returns where a release holds a path, and adds the links on the way there. A link
// that is absolute or leaves the project gives way to what it leads to.
func (r *fileReader) locate(files map[string]publish.File, path string, follow bool) string {
	place := r.view.listing.Find(path, follow)
	if place.Node == nil {
		return path
	}
	for _, passed := range place.Links {
		if passed.Leads == nil {
			files[passed.Path] = link(passed.Path, passed.Link)
		}
	}
	return place.Path
}

// addLink adds the link at a path, if there is one.
func (r *fileReader) addLink(files map[string]publish.File, path string) {
	target, err := os.Readlink(path)
	if err != nil {
		return
	}
	at := r.locate(files, path, false)
	if _, isFollowed := files[at]; !isFollowed {
		files[at] = link(at, target)
	}
}

// asItLies returns the file or folder at path unchanged, to be put at another.
func (r *fileReader) asItLies(host, path, at string, info fs.FileInfo) publish.File {
	file := publish.File{Path: at, Mode: info.Mode(), ModTime: info.ModTime()}
	if !info.IsDir() {
		file.From = path
		file.Public = r.view.plain != nil && r.b.finder.IsPlain(path, host)
	}
	return file
}

// openFolder returns a folder that every user can enter.
func (r *fileReader) openFolder(path string) publish.File {
	return folder(r.locate(map[string]publish.File{}, path, true))
}

// playFolder returns a play's folder, with the links on the way to it.
func (r *fileReader) playFolder(path string) []publish.File {
	links := map[string]publish.File{}
	files := []publish.File{folder(r.locate(links, path, true))}
	for _, at := range slices.Sorted(maps.Keys(links)) {
		files = append(files, links[at])
	}
	return files
}

// open returns the plain text of a secret file, under release.OpenedRoot.
func (r *fileReader) open(path string, info fs.FileInfo, want needs.Want) (publish.File, bool) {
	text, _, err := r.b.project.Loader.Read(path)
	if err == nil {
		return publish.File{Path: release.OpenedRoot + path, Data: text, Mode: info.Mode(), ModTime: info.ModTime()}, true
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

// findRoots returns the working folder and the project's folders.
func (r *fileReader) findRoots() []string {
	var roots []string
	for _, dir := range append(r.b.finder.Folders(), r.b.finder.WorkDir) {
		if root, err := filepath.EvalSymlinks(dir); err == nil {
			roots = append(roots, root)
		}
	}
	return roots
}
