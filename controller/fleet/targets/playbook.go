package targets

import (
	"slices"
	"strings"

	"krikri/protocol/operator"
)

// samePlaybook reports whether two releases are of one playbook, which may have been edited
// and may lie in another copy of its project.
func samePlaybook(a, b *operator.Source) bool {
	switch {
	case a.File == b.File:
		return true
	case a.Top == b.Top:
		return a.Path == b.Path
	case liesIn(a, b) || liesIn(b, a):
		return false
	case a.Marked && b.Marked && !endAlike(a.Path, b.Path):
		return false
	}
	// Two projects may each have a site.yml, and only their content tells them from two copies of one.
	shared := 0
	for _, sum := range a.Outline {
		if _, found := slices.BinarySearch(b.Outline, sum); found {
			shared++
		}
	}
	return 2*shared >= min(len(a.Outline), len(b.Outline))
}

// liesIn reports whether one playbook is a file of another's project, and not of a project within that.
func liesIn(inner, outer *operator.Source) bool {
	return !inner.Marked && strings.HasPrefix(inner.File, outer.Top+"/")
}

// endAlike reports whether one relative path is the end of the other, as when one copy of a
// project is a folder of a larger repository.
func endAlike(a, b string) bool {
	return strings.HasSuffix("/"+a, "/"+b) || strings.HasSuffix("/"+b, "/"+a)
}
