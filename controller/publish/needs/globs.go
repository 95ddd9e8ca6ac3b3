package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/searchpath"
	"krikri/internal/py/fnmatch"
)

// searchGlob returns what a shell pattern may match in the task's search path.
func (in *inspection) searchGlob(subfolder, glob string) []Found {
	candidates := searchpath.Candidates(in.Play.SearchPath(in.task.Task), in.Play.Dir, subfolder, fromGlob(glob))
	in.task.noteCandidates(fromGlob(glob), candidates)
	return in.findGlob(glob, candidates)
}

// findGlob returns what a shell pattern may match. candidates holds the patterns to try if
// it is relative. If the glob has no unknown part, it names the files that it matches in
// the first of them that has any.
func (e *evaluator) findGlob(glob string, candidates []string) []Found {
	pattern := fromGlob(glob)
	found := slices.Clone(e.find(pattern, candidates...))
	if IsPattern(glob) {
		return found
	}
	if path, ok := strings.CutPrefix(pattern, inRelease); ok {
		candidates = []string{filepath.Clean(path)}
	}
	for _, candidate := range candidates {
		namesFile := false
		for i, file := range found {
			sameDepth := strings.Count(file.Path, "/") == strings.Count(candidate, "/")
			if sameDepth && Matches(candidate, file.Path) && endsInGlob(file.Path, strings.TrimPrefix(glob, inRelease)) {
				found[i].Want = Named
				namesFile = namesFile || !file.Dir
			}
		}
		if namesFile {
			break
		}
	}
	return found
}

// endsInGlob reports whether a path's last names fit those of a shell pattern.
func endsInGlob(path, glob string) bool {
	for _, part := range slices.Backward(strings.Split(filepath.Clean(glob), "/")) {
		if part == ".." || part == "" {
			break
		}
		name := filepath.Base(path)
		hidden := strings.HasPrefix(name, ".") && !strings.HasPrefix(part, ".")
		if hidden || (name != part && !fnmatch.Match(part, name)) {
			return false
		}
		path = filepath.Dir(path)
	}
	return true
}

// searchAnywhere is search for a name that may be a whole path, kept in a fact or a
// result. Such a name can mean any file of the play's roles.
func (in *inspection) searchAnywhere(subfolder, name string) []Found {
	found := in.search(in.task.Task, subfolder, name)
	if strings.Trim(name, wildcard+"/") != "" && !strings.HasPrefix(name, wildcard+"/") {
		return found
	}
	pattern := strings.TrimRight(name, "/")
	for _, key := range sortedKeys(in.Play.Units.Roles) {
		role := in.Play.Units.Roles[key]
		if role.Path == "" {
			continue
		}
		for _, file := range in.files.list(role.Path, anyDepth) {
			if Matches(pattern, file.Path) {
				file.Want |= InAnyRole
				found = append(found, file)
			}
		}
	}
	return found
}
