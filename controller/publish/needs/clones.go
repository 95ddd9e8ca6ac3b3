package needs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/protocol/catalog"
)

// noteClone notes the earlier clone at the place where the task, on a local connection, keeps a checkout.
func (in *inspection) noteClone() {
	task := in.task
	if task.Module != catalog.Builtin+"git" {
		return
	}
	destinations := in.allNames(task.Task, in.argument(task.Task, "dest"))
	if len(destinations) != 1 && task.Loop == nil {
		return
	}
	for _, name := range destinations {
		path, isInProject := in.inProject(in.Play.Dir, name)
		if isInProject && isWorkTree(path) && in.files.privacy.isIgnored(path) {
			task.EarlierClones = append(task.EarlierClones, path)
		}
	}
}

// LeaveOut makes a release tell nothing of a folder, as if this machine lacked it. One that
// holds a role or a collection stays. It is right only once every play has been analysed.
func (f *Finder) LeaveOut(folder string) {
	holdsRole := slices.ContainsFunc(f.Folders(), func(used string) bool { return holds(folder, used) }) || isRole(folder)
	isInstalled := strings.Contains(folder, "/ansible_collections") || isFolder(filepath.Join(folder, "ansible_collections"))
	if !holdsRole && !isInstalled {
		f.leftOut = append(f.leftOut, folder)
	}
}

// IsLeftOut reports whether a path is, or lies in, a folder that has been left out.
func (f *Finder) IsLeftOut(path string) bool {
	return slices.ContainsFunc(f.leftOut, func(folder string) bool { return holds(folder, path) })
}

// MayGetRepository reports whether a task may well clone into a folder: it is empty, or git ignores it.
func (f *Finder) MayGetRepository(dir string) bool {
	entries, _ := os.ReadDir(dir) // none if it cannot be read
	return len(entries) == 0 || f.privacy.isIgnored(filepath.Clean(dir))
}
