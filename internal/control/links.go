package control

import (
	"io/fs"

	"krikri/internal/project"
)

// A release holds what a link leads to in the link's place, and each name of a file as a file
// of its own. The methods here tell links as the control machine has them.

// LinkAt returns the target of the link at a path, or "" if there is none. It fails only if that cannot be known.
func (m *Machine) LinkAt(path string) (target string, err error) {
	located, isHeld := m.locate(RealPath, path)
	if isHeld {
		target, err = m.Tree.Readlink(located)
		return target, IfWithheld(err)
	}
	answer, err := m.status(located)
	if err != nil {
		return "", IfWithheld(err)
	}
	return answer.Entry.Link, nil
}

// IsSameFile reports whether two paths lead to one file.
func (m *Machine) IsSameFile(a, b string) (bool, error) {
	var infos [2]fs.FileInfo
	var realPaths [2]string
	for i, path := range []string{a, b} {
		var err error
		if infos[i], err = m.Stat(path); err != nil {
			return false, err
		}
		real, err := m.RealPath(path)
		if err != nil {
			return false, err
		}
		realPaths[i] = m.publishedText(real)
	}
	return realPaths[0] == realPaths[1] || SameFile(infos[0], infos[1]) || areHardLinks(infos[0], infos[1]), nil
}

// areHardLinks reports whether two files, of which the release describes at least one, were one at publish.
func areHardLinks(a, b fs.FileInfo) bool {
	inodeOf := func(info fs.FileInfo) uint64 {
		if asked, isAsked := info.(entryInfo); isAsked {
			return asked.entry.Inode
		}
		return project.SharedInode(info)
	}
	// A listing does not tell the device, so the size and the time must agree too.
	isAlike := a.Size() == b.Size() && a.ModTime().Unix() == b.ModTime().Unix()
	return inodeOf(a) != 0 && inodeOf(a) == inodeOf(b) && isAlike
}
