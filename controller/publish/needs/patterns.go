package needs

import "strings"

// matches reports whether a pattern fits a name. Unless deep is set, no wildcard
// stands for a slash.
func matches(pattern, name string, deep bool) bool {
	if !deep && strings.Count(pattern, "/") != strings.Count(name, "/") {
		return false
	}
	parts := strings.Split(pattern, wildcard)
	rest, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 || !ok {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

// Matches reports whether a pattern of a Site fits a name.
func Matches(pattern, name string) bool { return matches(pattern, name, true) }

// IsPattern reports whether a name of a Site has an unknown part.
func IsPattern(name string) bool { return strings.Contains(name, wildcard) }

// Readable returns a name of a Site with a star for each unknown part.
func Readable(name string) string {
	return strings.NewReplacer(wildcard, "*", inRelease, "").Replace(name)
}

// fromGlob turns a shell pattern into one with wildcards, which matches no less.
func fromGlob(glob string) string {
	var b strings.Builder
	for i := 0; i < len(glob); i++ {
		switch end := strings.IndexByte(glob[i:], ']'); {
		case glob[i] == '[' && end > 0:
			i += end
			fallthrough
		case glob[i] == '*' || glob[i] == '?':
			b.WriteString(wildcard)
		default:
			b.WriteByte(glob[i])
		}
	}
	return b.String()
}
