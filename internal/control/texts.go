package control

import (
	"strings"
	"unicode"

	"krikri/internal/project"
	"krikri/internal/value"
)

// This file finds paths within texts, such as commands and their output.

// cutAtPaths cuts a text before each path that passes a test. The first part holds no such path.
func cutAtPaths(text string, passes func(path string) bool) (parts []string) {
	done := 0
	for at := range len(text) {
		if startsPath(text, at) && startsWithPath(text[at:], passes) {
			parts = append(parts, text[done:at])
			done = at
		}
	}
	return append(parts, text[done:])
}

// moveStart moves the path with which a text starts.
func moveStart(text string, move project.Move) string {
	// The project's own path may hold characters at which another would end.
	end := 0
	for end < min(len(text), len(move.From)) && text[end] == move.From[end] {
		end++
	}
	for end < len(text) && !strings.Contains(pathEnds, text[end:end+1]) {
		end++
	}
	return move.Apply(text[:end]) + text[end:]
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
