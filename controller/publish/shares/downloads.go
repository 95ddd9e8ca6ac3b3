package shares

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/py/fnmatch"
	"krikri/internal/py/ospath"
	"krikri/internal/system/shellcalls"
)

// mayComeUpon reports whether a command can come upon any of some paths that tasks make,
// by a name, a glob or a folder. Each of those stands for all paths that begin with its text.
func mayComeUpon(q control.Query, made []string) bool {
	if q.Kind != control.Command || len(made) == 0 {
		return false
	}
	return slices.ContainsFunc(pathsOf(q), func(named string) bool {
		return slices.ContainsFunc(made, func(start string) bool { return start != "" && leadsTo(named, start) })
	})
}

// listers are programs that go through their working folder if they are given no other.
var listers = []string{"du", "find", "ls", "tree"}

// pathsOf returns each word of a command as an absolute path, which may be a glob.
func pathsOf(q control.Query) (paths []string) {
	for _, call := range shellcalls.In(q.Text, q.Folder()) {
		var words []string
		if program := call.Program(); program != "" && program != "cd" {
			words = slices.DeleteFunc(slices.Clone(call.Words[1:]), func(word string) bool { return word == "" })
		}
		isOperand := func(word string) bool { return !strings.HasPrefix(word, "-") }
		if slices.Contains(listers, call.Program()) && !slices.ContainsFunc(words, isOperand) {
			words = append(words, ".")
		}
		for _, word := range slices.Concat(words, call.Files) {
			// An option can have its path attached.
			word = word[strings.LastIndex(word, "=")+1:]
			path := ospath.ExpandUser(call.Path(word))
			if word != "" && filepath.IsAbs(path) {
				paths = append(paths, strings.ReplaceAll(path, shellcalls.Unknown, "*"))
			}
		}
	}
	return paths
}

// leadsTo reports whether a path or a glob is, holds or lies in what a task makes at start.
func leadsTo(named, start string) bool {
	namedParts := strings.Split(strings.Trim(named, "/"), "/")
	startParts := strings.Split(strings.Trim(start, "/"), "/")
	shared := min(len(namedParts), len(startParts))
	for i := range shared {
		if !mayMatch(namedParts[i], startParts[i], i == len(startParts)-1) {
			return false
		}
	}
	// A file of this machine in a folder such as /tmp is hardly among all that is unpacked there.
	if _, err := os.Lstat(named); err == nil && len(startParts) == 1 && len(namedParts) > 1 {
		return false
	}
	// Nor does a folder such as /home mean all that lies deep within it.
	return named != "/" && (shared > 1 || len(startParts) <= 2)
}

// mayMatch reports whether a glob for one name fits a name. If isOpen is set, only the name's start may be known.
func mayMatch(glob, name string, isOpen bool) bool {
	if fnmatch.Match(glob, name) {
		return true
	}
	literal := glob
	if at := strings.IndexAny(glob, "*?[{"); at >= 0 {
		literal = glob[:at]
	}
	mayGoOn := literal != glob && strings.HasPrefix(name, literal) && (isOpen || strings.Contains(glob, "{"))
	return mayGoOn || (isOpen && strings.HasPrefix(literal, name))
}
