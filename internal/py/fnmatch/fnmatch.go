// Package fnmatch matches shell wildcards as Python's fnmatch does: a star also
// matches slashes, a backslash is ordinary, and no pattern is malformed.
package fnmatch

import (
	"strings"
	"unicode/utf8"
)

// HasWildcard reports whether pattern can match anything but itself.
func HasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match reports whether the whole of name fits pattern.
func Match(pattern, name string) bool {
	var afterStar, starName string
	starred := false
	for pattern != "" || name != "" {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			afterStar, starName, starred = pattern, name, true
			continue
		}
		if pattern != "" && name != "" {
			c, size := utf8.DecodeRuneInString(name)
			if rest, ok := step(pattern, c); ok {
				pattern, name = rest, name[size:]
				continue
			}
		}
		if !starred || starName == "" {
			return false
		}
		_, size := utf8.DecodeRuneInString(starName)
		starName = starName[size:]
		pattern, name = afterStar, starName
	}
	return true
}

// step matches c against the first element of pattern.
func step(pattern string, c rune) (rest string, ok bool) {
	first, size := utf8.DecodeRuneInString(pattern)
	if set, negated := strings.CutPrefix(pattern[size:], "!"); first == '[' && set != "" {
		if end := strings.IndexByte(set[1:], ']') + 1; end > 0 {
			return set[end+1:], inSet([]rune(set[:end]), c) != negated
		}
	}
	return pattern[size:], first == '?' || first == c
}

func inSet(set []rune, c rune) bool {
	for i := 0; i < len(set); i++ {
		low, high := set[i], set[i]
		if i+2 < len(set) && set[i+1] == '-' {
			high = set[i+2]
			i += 2
		}
		if low <= c && c <= high {
			return true
		}
	}
	return false
}
