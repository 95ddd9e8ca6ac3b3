package packages

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// requirement is a Python package with its version specifiers. A path, a URL or
// anything with a marker is all name.
type requirement struct {
	name       string
	specifiers []string
}

func (r requirement) String() string { return r.name + strings.Join(r.specifiers, ",") }

func (r requirement) fromVCS() bool {
	scheme, _, _ := strings.Cut(r.name, "+")
	return scheme != r.name && slices.Contains([]string{"git", "hg", "svn", "bzr"}, scheme)
}

// parseRequirements joins again what splitting a list at its commas tore apart, as in "a>=1,<2" and "b[x,y]".
func parseRequirements(names []string, version *string) ([]requirement, error) {
	var texts []string
	for piece := range strings.SplitSeq(strings.Join(names, ","), ",") {
		last := len(texts) - 1
		switch piece = strings.TrimSpace(piece); {
		case piece == "":
		case last >= 0 && (strings.IndexAny(piece, "<>=!") == 0 || strings.HasPrefix(piece, "~=") || strings.Count(texts[last], "[") > strings.Count(texts[last], "]")):
			texts[last] += "," + piece
		default:
			texts = append(texts, piece)
		}
	}
	wanted := make([]requirement, len(texts))
	for i, text := range texts {
		wanted[i].name = text
		if at := strings.IndexAny(text, "<>=!~"); at > 0 && !strings.ContainsAny(text, "/;@") {
			wanted[i] = requirement{strings.TrimSpace(text[:at]), slices.Sorted(strings.SplitSeq(strings.ReplaceAll(text[at:], " ", ""), ","))}
		}
	}
	switch text := strings.TrimSpace(sdk.Or(version, "")); {
	case text == "" || len(wanted) == 0:
	case len(wanted) > 1:
		return nil, sdk.Failf("'version' argument is ambiguous when installing multiple package distributions. " +
			"Please specify version restrictions next to each package in 'name' argument.")
	case wanted[0].specifiers != nil:
		return nil, sdk.Failf("The 'version' argument conflicts with any version specifier provided along with a package name. " +
			"Please keep the version specifier, but remove the 'version' argument.")
	case !strings.Contains(wanted[0].name, "/"):
		wanted[0].specifiers = strings.Split(flag(text[0] >= '0' && text[0] <= '9', "==")+strings.ReplaceAll(text, " ", ""), ",")
	}
	return wanted, nil
}

// metBy reports whether the output of pip's list --format=freeze holds a version that r allows.
func (r requirement) metBy(freeze string) bool {
	wanted, _, _ := strings.Cut(r.name, "[")
	for line := range strings.FieldsSeq(freeze) {
		if name, version, _ := strings.Cut(line, "=="); strings.EqualFold(slug(name), slug(wanted)) {
			return !slices.ContainsFunc(r.specifiers, func(specifier string) bool { return !specifierAllows(specifier, version) })
		}
	}
	return false
}

func specifierAllows(specifier, version string) bool {
	bound := strings.TrimLeft(specifier, "<>=!~")
	operator := strings.TrimSuffix(specifier, bound)
	order := compareRPM(comparablePython(version), comparablePython(bound))
	if stem, wild := strings.CutSuffix(bound, "*"); wild {
		order = sdk.Pick(strings.HasPrefix(version+".", stem), 0, 1)
	}
	switch operator {
	case "!=":
		return order != 0
	case "~=":
		return order >= 0 && strings.HasPrefix(version+".", bound[:strings.LastIndexByte(bound, '.')+1])
	}
	return admits(operator, order)
}

// comparablePython rewrites a version of PEP 440 so that compareRPM orders it.
func comparablePython(version string) string {
	version, _, _ = strings.Cut(version, "+")
	suffix := strings.TrimLeft(version, "0123456789.")
	release := strings.TrimSuffix(strings.TrimSuffix(version, suffix), ".")
	for strings.HasSuffix(release, ".0") {
		release = strings.TrimSuffix(release, ".0")
	}
	return release + strings.NewReplacer("dev", "~~", "post", "^", "rc", "~rc", "a", "~a", "b", "~b").Replace(suffix)
}
