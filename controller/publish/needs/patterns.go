package needs

import (
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
)

// The marks that an evaluated text can hold. No real name holds their bytes.
const (
	// wildcard stands for text that only a run can tell.
	wildcard = string(jinja.Wildcard)
	// inRelease starts a path that the agent resolves in the release, which tells it
	// from an absolute path on the host.
	inRelease = "/\x01"
	// ownHost stands for the name of the host that runs the task, whichever that is.
	ownHost = "\x02"
)

// releasePaths marks the paths that magic variables give as lying in the release.
type releasePaths struct{}

// Local implements magic.Paths.
func (releasePaths) Local(published string) string { return inRelease + published }

// isOutside reports whether a name is a path on the machine itself, and not in the project.
func isOutside(name string) bool {
	if strings.HasPrefix(name, inRelease) {
		return false
	}
	return ospath.IsRooted(name)
}

// IsPattern reports whether a name has an unknown part.
func IsPattern(name string) bool { return strings.Contains(name, wildcard) }

// Matches reports whether a pattern fits a name. A wildcard can stand for a slash.
func Matches(pattern, name string) bool {
	parts := strings.Split(pattern, wildcard)
	if len(parts) == 1 {
		return pattern == name
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	if !ok {
		return false
	}
	last := len(parts) - 1
	for _, part := range parts[1:last] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[last])
}

// Readable returns a name with a star for each unknown part.
func Readable(name string) string {
	return strings.NewReplacer(wildcard, "*", inRelease, "").Replace(name)
}

// fromGlob turns a shell pattern into one with wildcards, which matches no less.
func fromGlob(glob string) string {
	var pattern strings.Builder
	for i := 0; i < len(glob); i++ {
		switch {
		case glob[i] == '*' || glob[i] == '?':
			pattern.WriteString(wildcard)
		case glob[i] == '[' && strings.Contains(glob[i:], "]"):
			pattern.WriteString(wildcard)
			i += strings.IndexByte(glob[i:], ']')
		default:
			pattern.WriteByte(glob[i])
		}
	}
	return pattern.String()
}

// toGlob turns a pattern with wildcards into a shell pattern.
func toGlob(pattern string) string {
	return strings.NewReplacer(wildcard, "*", "[", "[[]", "*", "[*]", "?", "[?]").Replace(pattern)
}
