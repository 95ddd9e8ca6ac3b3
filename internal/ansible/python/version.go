package python

import (
	"cmp"
	"path/filepath"

	"krikri/internal/value"
)

// VersionLookup is the lookup that reads a collection's Manifest.
const VersionLookup = "community.general.collection_version"

// Manifest returns the file that holds a collection's version, or "".
func (l *Library) Manifest(collection string) string {
	dir := l.Collection(collection)
	for _, name := range []string{"MANIFEST.json", "galaxy.yml"} {
		if file := filepath.Join(dir, name); dir != "" && isFile(file) {
			return file
		}
	}
	return ""
}

// Version returns the version of an installed collection, or "".
func (l *Library) Version(collection string) string {
	manifest := l.read(l.Manifest(collection))
	version := cmp.Or(manifest.at("collection_info", "version"), manifest.at("version"))
	if value.IsNone(version) {
		return ""
	}
	return value.Text(version)
}
