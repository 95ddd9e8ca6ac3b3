package shares

import (
	"path/filepath"
	"slices"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/project/listing"
	"krikri/protocol/release"
)

// isControlMachine reports whether a host gets every plain file of the project, in a
// folder that its tasks may write to.
func (b *Builder) isControlMachine(host string) bool {
	// An ad hoc task has no project.
	if len(b.project.Playbook.Files) == 0 {
		return false
	}
	return host == b.control || b.isOwnControlMachine(host)
}

// A projectView is what a release tells of the project as a whole. It is made once,
// however many hosts there are.
type projectView struct {
	listing *listing.Listing
	// sent holds every path that a task of any host wants.
	sent wanted
	// plain is nil if no host is a control machine.
	plain *needs.PlainFiles
}

// viewProject lists the project. included holds the files of --include.
func (b *Builder) viewProject(included wanted) (*projectView, error) {
	view := &projectView{sent: wanted{}}
	view.sent.add(included)
	for _, planned := range b.plays {
		view.sent.add(planned.Common.Files)
		view.sent.add(planned.Common.Local)
		for _, own := range planned.Own {
			view.sent.add(own.Files)
			view.sent.add(own.Local)
		}
	}
	for _, sent := range b.sent {
		view.sent.add(sent)
	}
	var followed []string
	for _, path := range view.sent.paths() {
		if view.sent.isOnlyLink(path) {
			path = filepath.Dir(path)
		}
		followed = append(followed, path)
	}
	view.listing = b.finder.Listing(followed)
	if !slices.ContainsFunc(b.namedHosts(), b.isControlMachine) {
		return view, nil
	}
	plain, err := b.finder.PlainFiles(view.listing)
	view.plain = &plain
	return view, err
}

// namedHosts lists the inventory's hosts and pools, without localhost.
func (b *Builder) namedHosts() []string {
	if b.noInventory {
		return []string{release.Everyone}
	}
	return withoutLocalhost(b.graph().Names())
}

// matched returns files as a wildcard wants them.
func matched(paths []string) wanted {
	files := wanted{}
	for _, path := range paths {
		files[path] = needs.Matched
	}
	return files
}

// checkoutBundle holds every plain file of the project.
func (c *content) checkoutBundle() bundle {
	top := c.b.finder.Top()
	files, _ := c.files.read(matched(c.files.view.plain.Common))
	return bundle{files: append(files, c.files.openFolder(top)), checkout: c.b.controlCopy.move.Apply(top)}
}

// localBundle holds the files that a play's tasks on a local connection name for all of
// its hosts. One of the kind ofAllLocalFiles also has those that they name for any one host.
func (c *content) localBundle(key bundleKey) bundle {
	planned := key.play
	named := wanted{}
	named.add(planned.Common.Local)
	if key.kind == ofAllLocalFiles {
		for _, own := range planned.Own {
			named.add(own.Local)
		}
	}
	files, _ := c.files.read(c.withoutPrivate(key, named))
	return bundle{files: files}
}

// builtFiles returns the files that git ignores and tasks take, if a command on the control
// machine may build them anew. It could not write where a placeholder lies.
func (c *content) builtFiles() wanted {
	var paths []string
	for path := range c.files.view.sent {
		if c.b.controlPlan.written.Has(path) && c.b.finder.MayBeBuilt(path) {
			paths = append(paths, path)
		}
	}
	return matched(paths)
}

// outlineBundle holds the project's folders and links, and a placeholder for each of
// its files. With those, no module or command takes a withheld file for a missing one.
func (c *content) outlineBundle() bundle {
	view := c.files.view
	followed := view.followedLinks()
	var outline []publish.File
	view.listing.Walk(func(entry listing.Entry) bool {
		file := publish.File{Path: entry.Path, Mode: entry.Mode.Perm()}
		isCutOff := entry.Extent == listing.Cut && len(entry.Children) == 0
		switch {
		case entry.Extent == listing.Outside:
			return true
		case entry.IsLink() && entry.Leads != nil && (followed[entry.Path] || !filepath.IsAbs(entry.Link)):
			// What it leads to stands in its place.
			return true
		case entry.IsLink():
			outline = append(outline, link(entry.Path, entry.Link))
			return false
		case entry.Mode.IsDir() && !isCutOff:
			file.Mode = entry.Mode
		default:
			file.Withheld = true
		}
		outline = append(outline, file)
		return true
	})
	return bundle{outline: outline}
}

// followedLinks returns the links through which any host is sent a file.
func (v *projectView) followedLinks() map[string]bool {
	followed := map[string]bool{}
	follow := func(path string) {
		for _, link := range v.listing.Find(path, !v.sent.isOnlyLink(path)).Links {
			followed[link.Path] = true
		}
	}
	for path := range v.sent {
		follow(path)
	}
	if v.plain != nil {
		for _, path := range v.plain.Common {
			follow(path)
		}
		for _, own := range v.plain.Own {
			for _, path := range own {
				follow(path)
			}
		}
	}
	return followed
}
