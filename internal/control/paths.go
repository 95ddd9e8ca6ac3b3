package control

import (
	"path/filepath"
	"strings"
	"unicode"

	"krikri/internal/value"
)

// ShownPath returns the path by which playbooks know a file of this machine.
func (m *Machine) ShownPath(path string) string {
	if m.ShowsCopy {
		return path
	}
	return m.Tree.Published(path)
}

// Shown is ShownPath for every path within a value.
func (m *Machine) Shown(v value.Value) value.Value {
	if m.ShowsCopy {
		return v
	}
	return MovePaths(v, m.Tree.Root, "")
}

// ShownText is ShownPath for every path within a text.
func (m *Machine) ShownText(text string) string {
	if m.ShowsCopy {
		return text
	}
	return moveText(text, m.Tree.Root, "")
}

// FolderInCopy returns where a folder of the project lies here, given its shown path.
func (m *Machine) FolderInCopy(shown string) string {
	if _, isWithin := m.Tree.Within(shown); isWithin {
		return shown
	}
	return m.Tree.Local(shown)
}

// InCopy is the inverse of Shown, for a value that goes to a program.
func (m *Machine) InCopy(v value.Value) value.Value {
	if m.ShowsCopy || m.Tree.Root == "" {
		return v
	}
	return mapTexts(v, m.TextInCopy)
}

// FilesInCopy is InCopy for only those paths at which the project has something.
func (m *Machine) FilesInCopy(v value.Value) value.Value {
	exists := func(path string) bool {
		if at := strings.IndexAny(path, "*?[{$"); at >= 0 {
			path = filepath.Dir(path[:at] + "x")
		}
		return m.isPublished(path) && m.Tree.Exists(m.Tree.Local(path))
	}
	return mapTexts(v, func(text string) string { return m.leadIntoCopy(text, exists) })
}

// TextInCopy returns a text in which each path of the project leads into this host's copy.
func (m *Machine) TextInCopy(text string) string { return m.leadIntoCopy(text, m.isPublished) }

// leadIntoCopy puts the release's root before each path of a text that passes a test.
func (m *Machine) leadIntoCopy(text string, passes func(path string) bool) string {
	if m.ShowsCopy || m.Tree.Root == "" {
		return text
	}
	var out strings.Builder
	done := 0
	for at := range len(text) {
		if startsPath(text, at) && startsWithPath(text[at:], passes) {
			out.WriteString(text[done:at])
			out.WriteString(m.Tree.Root)
			done = at
		}
	}
	return out.String() + text[done:]
}

// pathEnds holds the characters at which a path may end, within a command or a list.
const pathEnds = " \t\n'\"`;|&<>():,"

// startsPath reports whether an absolute path starts at an index of a text.
func startsPath(text string, at int) bool {
	before := text[:at]
	switch {
	case text[at] != '/':
		return false
	case at == 0 || strings.HasSuffix(before, "file://"):
		return true
	case strings.HasPrefix(text[at:], "//"):
		return false
	case strings.ContainsAny(before[at-1:], pathEnds+"=@"):
		return true
	}
	// A short option can have its path attached, as -I has.
	return at > 2 && before[at-3:at-1] == " -" && unicode.IsLetter(rune(before[at-1]))
}

// startsWithPath reports whether a text starts with a path that passes a test.
func startsWithPath(text string, passes func(path string) bool) bool {
	// The project's own path may hold a few characters at which another would end.
	const maxEnds = 6
	end := 0
	for range maxEnds {
		next := strings.IndexAny(text[end:], pathEnds)
		if next < 0 {
			return passes(text)
		}
		if passes(text[:end+next]) {
			return true
		}
		end += next + 1
	}
	return false
}

// isPublished reports whether the release answers for a path of the publisher's, or for
// the folder from which that climbs.
func (m *Machine) isPublished(path string) bool {
	if _, isWithin := m.Tree.Within(path); isWithin {
		return false
	}
	start, _, _ := strings.Cut(path, "/..")
	return filepath.IsAbs(start) && m.Tree.Covers(m.Tree.Local(start))
}

// MovePaths returns a value in which each path under the root of one release lies under
// that of another. The empty root is the publisher's.
func MovePaths(v value.Value, from, to string) value.Value {
	if from == "" || from == to {
		return v
	}
	return mapTexts(v, func(text string) string { return moveText(text, from, to) })
}

func moveText(text, from, to string) string {
	if from == "" {
		return text
	}
	return strings.ReplaceAll(text, from+"/", to+"/")
}

// mapTexts returns a copy of a value with each text changed, but for the keys of its dicts.
func mapTexts(v value.Value, change func(string) string) value.Value {
	switch v := v.(type) {
	case value.String:
		v.Text = change(v.Text)
		return v
	case value.Secret:
		return value.Secret{Value: mapTexts(v.Value, change)}
	case *value.List:
		changed := value.NewList()
		changed.Tuple = v.Tuple
		for _, item := range v.Items() {
			changed.Append(mapTexts(item, change))
		}
		return changed
	case *value.Dict:
		if v == nil {
			return v
		}
		changed := value.NewDict()
		for key, item := range v.All() {
			changed.SetKey(key, mapTexts(item, change))
		}
		return changed
	}
	return v
}
