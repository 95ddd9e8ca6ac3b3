package needs

import (
	"os"
	"path/filepath"
	"slices"

	"krikri/controller/compile"
	"krikri/internal/py/ospath"
)

// Outside returns the file or folder that a name outside the project means on this
// machine. It means none if every host is its own control machine.
func (f *Finder) Outside(name string) []Found {
	if IsPattern(name) || f.NoHostAsks {
		return nil
	}
	return f.named(filepath.Clean(ospath.ExpandUser(name)))
}

// Tree returns a file, or a folder with all that it holds, as named in full.
func (f *Finder) Tree(path string) []Found {
	if f.privacy.isNeverSent(path) {
		return nil
	}
	return f.Expand(f.named(path))
}

// InProject reports whether a path lies in one of the project's folders. It is right only
// once every play has been analysed.
func (f *Finder) InProject(path string) bool {
	if f.projectFolders == nil {
		f.projectFolders = newFolderSet(f.Folders())
	}
	return f.projectFolders.around(path) != ""
}

// HostsLinkOn returns the link on the way to a path that is each host's to follow, or "".
// Such is an absolute link out of the project, if every host is its own control machine.
// It is right only once every play has been analysed.
func (f *Finder) HostsLinkOn(path string) (link string) {
	for ; f.NoHostAsks && f.InProject(filepath.Dir(path)) && path != "/"; path = filepath.Dir(path) {
		target, _ := os.Readlink(path) // empty for what is no link
		if !filepath.IsAbs(target) || f.InProject(filepath.Clean(target)) {
			continue
		}
		if !f.leadsToTasks(path) {
			link = path
		}
	}
	return link
}

// leadsToTasks reports whether tasks have been compiled through a link, which makes it a part of the project.
func (f *Finder) leadsToTasks(link string) bool {
	return slices.ContainsFunc(f.project.Playbook.Plays, func(p *compile.Play) bool {
		for _, file := range p.Units.TaskFiles {
			if holds(link, file.Path) {
				return true
			}
		}
		return false
	})
}

// IsInOwnWorkTree reports whether a folder exists, and git would find the playbook's repository from there.
func (f *Finder) IsInOwnWorkTree(dir string) bool {
	own := workTreeOf(f.playbookDir())
	return own != "" && isFolder(dir) && workTreeOf(dir) == own
}
