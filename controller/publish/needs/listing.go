package needs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"krikri/internal/project"
	"krikri/internal/project/listing"
)

// maxLinkChain bounds the links that are followed to reach one path.
const maxLinkChain = 40

// Listing describes the project's folders. It is bounded, but what has been compiled
// is always in it, and so are the paths that are sent.
func (f *Finder) Listing(sent []string) *listing.Listing {
	folders := f.Folders()
	l := &lister{
		finder:  f,
		folders: newFolderSet(folders),
		owners:  map[[2]uint32]int{},
		listing: &listing.Listing{Top: &listing.Node{Mode: fs.ModeDir | 0o755, Extent: listing.Outside}},
	}
	for _, folder := range folders {
		l.listTree(l.reach(folder, 0))
	}
	// What lies behind a link out of the project may be vast, so it comes last.
	for i := 0; i < len(l.behindLinks); i++ { //nolint:intrange // the list grows as it is walked
		l.listTree(l.behindLinks[i])
	}
	holdsSent := map[string]bool{}
	for _, path := range sent {
		holdsSent[filepath.Dir(path)] = true
	}
	for _, path := range sent {
		entry := l.reach(path, 0)
		// A folder above the project that a task only names, as chdir does, stays outside.
		if holdsSent[path] || !holds(path, f.Top()) {
			l.listFolder(entry)
		}
	}
	for _, p := range f.project.Playbook.Plays {
		for _, key := range sortedKeys(p.Units.TaskFiles) {
			l.reach(p.Units.TaskFiles[key].Path, 0)
		}
		for _, path := range sortedKeys(p.Units.VarsFiles) {
			l.reach(path, 0)
		}
	}
	return l.listing
}

// A lister makes a listing.
type lister struct {
	finder  *Finder
	folders folderSet
	listing *listing.Listing
	count   int
	// owners holds the number that each pair of a user's and a group's id has in the listing.
	owners map[[2]uint32]int
	// behindLinks holds the folders that links lead to from within the project.
	behindLinks []listing.Entry
}

// reach lists a path and the way to it, and returns what it leads to. The entry has no
// node if there is nothing. links counts the links that have led here.
func (l *lister) reach(path string, links int) listing.Entry {
	if path == "/" {
		return listing.Entry{Path: path, Node: l.listing.Top}
	}
	if !filepath.IsAbs(path) || links > maxLinkChain {
		return listing.Entry{}
	}
	folder := l.reach(filepath.Dir(path), links)
	if folder.Node == nil || !folder.Mode.IsDir() {
		return listing.Entry{}
	}
	entry := l.child(folder, filepath.Base(path))
	switch {
	case entry.Node == nil || !entry.IsLink():
		return entry
	case entry.Leads != nil:
		return listing.Entry{Path: entry.Path, Node: entry.Leads}
	}
	if _, err := os.Stat(entry.Path); err != nil || l.finder.HostsLinkOn(entry.Path) != "" {
		return listing.Entry{}
	}
	return l.reach(targetOf(entry.Path, entry.Link), links+1)
}

func targetOf(link, target string) string {
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(link), target)
}

// listTree lists a folder and all within it, level by level, until the listing is full.
func (l *lister) listTree(top listing.Entry) {
	for queue := []listing.Entry{top}; len(queue) > 0 && l.count < MaxListed; queue = queue[1:] {
		folder := queue[0]
		if !l.listFolder(folder) {
			continue
		}
		for _, child := range folder.Children {
			path := filepath.Join(folder.Path, child.Name)
			switch {
			case !child.Mode.IsDir() && child.Leads == nil:
			case l.standsAsOneEntry(path):
			case child.Mode.IsDir():
				queue = append(queue, listing.Entry{Path: path, Node: child})
			default:
				l.behindLinks = append(l.behindLinks, listing.Entry{Path: path, Node: child.Leads})
			}
		}
	}
}

// standsAsOneEntry reports whether a folder is left unlisted unless a task names it.
// Such are the dot-folders of a home folder, and those that git ignores.
func (l *lister) standsAsOneEntry(path string) bool {
	name := filepath.Base(path)
	if !strings.HasPrefix(name, ".") {
		return false
	}
	if name == ".git" || isCommonFolder(filepath.Dir(path)) {
		return true
	}
	privacy := l.finder.privacy
	ignored, _ := privacy.git.ignores(privacy.real(path)) // a listing is true either way
	return ignored
}

// listFolder lists a folder's own entries, and reports whether that was still to do and
// could be done. A folder that cannot be read stays cut off.
func (l *lister) listFolder(folder listing.Entry) bool {
	if folder.Node == nil || !folder.Mode.IsDir() || folder.Extent == listing.Whole {
		return false
	}
	folder.Extent = listing.Cut
	entries, err := os.ReadDir(folder.Path)
	if err != nil || len(entries) > MaxListed {
		return false
	}
	folder.Extent = listing.Whole
	for _, entry := range entries {
		l.child(folder, entry.Name())
	}
	return true
}

// child returns an entry of a folder, which it lists if that has not been done.
func (l *lister) child(folder listing.Entry, name string) listing.Entry {
	entry := listing.Entry{Path: filepath.Join(folder.Path, name), Node: folder.Child(name)}
	if entry.Node != nil || l.finder.IsLeftOut(entry.Path) {
		return entry
	}
	// The way to the project is taken as it is written, whatever links it has.
	isOutside := folder.Extent == listing.Outside && l.folders.around(folder.Path) == ""
	stat := os.Lstat
	if isOutside {
		stat = os.Stat
	}
	info, err := stat(entry.Path)
	if err != nil {
		return entry
	}
	entry.Node = l.describe(entry.Path, info)
	entry.NeverSent = l.finder.privacy.isNeverSent(entry.Path)
	switch {
	case entry.IsLink():
		entry.Link, _ = os.Readlink(entry.Path)
		entry.Leads = l.leads(entry)
		if entry.Leads != nil {
			entry.Leads.NeverSent = entry.NeverSent
		}
	case info.IsDir() && isOutside && !l.folders[entry.Path]:
		// The times of such folders would make every release differ.
		entry.ModTime = 0
		entry.Size = 0
		entry.Extent = listing.Outside
	}
	folder.Add(entry.Node)
	l.count++
	return entry
}

// leads describes what a link leads to. It returns nil if that is nothing or each host's
// own, or if the link can be followed within the listing.
func (l *lister) leads(link listing.Entry) *listing.Node {
	info, err := os.Stat(link.Path)
	if err != nil || l.finder.HostsLinkOn(link.Path) != "" {
		return nil
	}
	target := targetOf(link.Path, link.Link)
	if listed, err := os.Stat(target); err == nil && os.SameFile(info, listed) && l.folders.around(target) != "" {
		// A link back to a folder above it is followed too, so that a host can tell the loop.
		if !filepath.IsAbs(link.Link) || holds(target, link.Path) {
			return nil
		}
	}
	if info.IsDir() && leadsBack(foldersAbove(filepath.Dir(link.Path)), info) {
		l.reach(target, 1)
		return nil
	}
	return l.describe(link.Path, info)
}

func foldersAbove(path string) []fs.FileInfo {
	var above []fs.FileInfo
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil {
			above = append(above, info)
		}
	}
	return above
}

// describe returns the node for a file. That of a folder is cut off until it is listed.
func (l *lister) describe(path string, info fs.FileInfo) *listing.Node {
	node := &listing.Node{Name: filepath.Base(path), Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime().Unix()}
	if l.finder.testsVaults && info.Mode().IsRegular() {
		node.Vaulted = new(l.finder.project.Loader.Vaulted(path))
	}
	if info.IsDir() {
		node.Extent = listing.Cut
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		ids := [2]uint32{stat.Uid, stat.Gid}
		if l.owners[ids] == 0 {
			var owner listing.Owner
			owner.UID, owner.GID, owner.User, owner.Group = project.Owner(info)
			l.listing.Owners = append(l.listing.Owners, owner)
			l.owners[ids] = len(l.listing.Owners)
		}
		node.Owner = l.owners[ids]
		if info.Mode().IsRegular() && stat.Nlink > 1 {
			node.Inode = stat.Ino
		}
	}
	return node
}

// leadsBack reports whether a folder is one of those that a walk is within.
func leadsBack(above []fs.FileInfo, dir fs.FileInfo) bool {
	return slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, dir) })
}
