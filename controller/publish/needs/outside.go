package needs

import (
	"path/filepath"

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
