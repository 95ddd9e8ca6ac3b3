package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/project/listing"
)

// PlainFiles is what a control machine gets of a project, whatever its tasks name.
type PlainFiles struct {
	// Common holds the files that are plain for every host.
	Common []string
	// Own holds those that are plain only for the host that they are named after.
	Own map[string][]string
}

// PlainFiles returns the plain files among those listed. It leaves out what belongs to
// the project only by lying in a home folder, and what a link finds outside the project.
func (f *Finder) PlainFiles(l *listing.Listing) (PlainFiles, error) {
	// isOwn tells for each of the project's folders whether all in it is the project's.
	isOwn := map[string]bool{}
	folders := folderSet{}
	for _, folder := range f.Folders() {
		real := f.privacy.real(folder)
		folders[real] = true
		isOwn[real] = !isCommonFolder(folder) && !isCommonFolder(real)
	}
	plain := PlainFiles{Own: map[string][]string{}}
	l.Walk(func(entry listing.Entry) bool {
		if !entry.Mode.IsRegular() || !isOwn[folders.around(f.privacy.real(entry.Path))] || !f.mayBePlain(entry.Path) {
			return !entry.NeverSent
		}
		hosts := f.privacy.namedAfter(entry.Path)
		for _, host := range hosts {
			plain.Own[host] = append(plain.Own[host], entry.Path)
		}
		if len(hosts) == 0 {
			plain.Common = append(plain.Common, entry.Path)
		}
		return true
	})
	return plain, f.privacy.err
}

// IsPlain reports whether a file is plain for a host, or for all if that is AnyHost.
func (f *Finder) IsPlain(path, host string) bool {
	hosts := f.privacy.namedAfter(path)
	return (len(hosts) == 0 || slices.Contains(hosts, host)) && f.mayBePlain(path)
}

// MayBeBuilt reports whether a file is private for no other reason than that git ignores it.
func (f *Finder) MayBeBuilt(path string) bool {
	privacy := f.privacy
	return isFile(path) && f.InProject(path) && privacy.isIgnored(path) && !holdsSecret(path) &&
		!privacy.isNeverSent(path) && len(privacy.namedAfter(path)) == 0
}

// mayBePlain reports whether a file is plain, unless it is named after another host.
func (f *Finder) mayBePlain(path string) bool {
	privacy := f.privacy
	real := privacy.real(path)
	if privacy.isNeverSent(path) || privacy.confidential.around(real) != "" || f.isOfAnotherInventory(real) {
		return false
	}
	return !privacy.isSecret(path)
}

// isOfAnotherInventory reports whether a file lies in a folder of host_vars or group_vars, or
// beside one and away from any playbook. Such are the files of a project's other environments.
func (f *Finder) isOfAnotherInventory(real string) bool {
	dir := filepath.Dir(real)
	if slices.ContainsFunc(strings.Split(dir, "/"), holdsInventoryVars) {
		return true
	}
	isOthers, known := f.inventoryDirs[dir]
	if !known {
		hasVars := isFolder(filepath.Join(dir, "host_vars")) || isFolder(filepath.Join(dir, "group_vars"))
		isOthers = hasVars && !slices.ContainsFunc(f.Folders(), func(folder string) bool { return f.privacy.real(folder) == dir })
		f.inventoryDirs[dir] = isOthers
	}
	return isOthers
}
