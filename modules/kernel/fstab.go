package kernel

import (
	"slices"
	"strings"
)

// fstabEntry is a line of fstab, with its fields as the file spells them.
type fstabEntry struct{ source, path, kind, options, dump, pass string }

func (e fstabEntry) String() string {
	return strings.Join([]string{e.source, e.path, e.kind, e.options, e.dump, e.pass}, " ")
}

func escapeField(text string) string {
	return strings.NewReplacer(`\`, `\134`, " ", `\040`, "&", `\046`, "\t", `\011`, "\n", `\012`).Replace(text)
}

func parseFstabLine(line string) (fstabEntry, bool) {
	f := strings.Fields(line)
	if i := slices.IndexFunc(f, func(field string) bool { return field[0] == '#' }); i >= 0 {
		f = f[:i]
	}
	if len(f) < 4 || len(f) > 6 {
		return fstabEntry{}, false
	}
	f = append(f, "0", "0")
	return fstabEntry{f[0], f[1], f[2], f[3], f[4], f[5]}, true
}

// describes reports whether a line is about the same mount. Swap areas share a
// path, so their source tells them apart.
func (e fstabEntry) describes(line fstabEntry) bool {
	swap := line.path == "none" && line.kind == "swap"
	return line.path == e.path && (!swap || e.source == "" || line.source == e.source)
}

// putIn returns lines with e in place of each line for its mount, or else at the end.
func (e fstabEntry) putIn(lines []string) []string {
	lines, found := slices.Clone(lines), false
	for i, line := range lines {
		if old, ok := parseFstabLine(line); ok && e.describes(old) {
			found = true
			if old != e {
				lines[i] = e.String()
			}
		}
	}
	if !found {
		lines = append(lines, e.String())
	}
	return lines
}

func (e fstabEntry) takeFrom(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		old, ok := parseFstabLine(line)
		return ok && e.describes(old)
	})
}
