package packages

import (
	"cmp"
	"iter"
	"runtime"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// paragraphs yields the fields of each paragraph of a Debian control file.
func paragraphs(text string) iter.Seq[map[string]string] {
	return func(yield func(map[string]string) bool) {
		fields := map[string]string{}
		name := ""
		// The value of the field that is being read is text[start:end].
		start, end := 0, 0
		for line := range strings.Lines(text) {
			end += len(line)
			if line == "\n" {
				if len(fields) > 0 && !yield(fields) {
					return
				}
				clear(fields)
				name = ""
				continue
			}
			if line[0] != ' ' && line[0] != '\t' {
				var rest string
				name, rest, _ = strings.Cut(line, ":")
				start = end - len(rest)
			}
			if name != "" {
				fields[name] = strings.TrimSpace(text[start:end])
			}
		}
		if len(fields) > 0 {
			yield(fields)
		}
	}
}

// debPackage is an entry of dpkg's database.
type debPackage struct {
	name, arch, version, section, provides string
	selection, state                       string
	// depends includes Pre-Depends.
	depends, multiArch string
}

func newDebPackage(fields map[string]string) *debPackage {
	status := append(strings.Fields(fields["Status"]), "", "", "")
	return &debPackage{
		name: fields["Package"], arch: fields["Architecture"], version: fields["Version"], section: fields["Section"],
		provides: fields["Provides"], depends: fields["Pre-Depends"] + "," + fields["Depends"], multiArch: fields["Multi-Arch"],
		selection: status[0], state: status[2],
	}
}

// installed reports whether any of the package's programs are on the host.
func (p *debPackage) installed() bool {
	return p != nil && p.state != "not-installed" && p.state != "config-files"
}

// whole reports whether the package is installed and configured.
func (p *debPackage) whole() bool { return p != nil && p.state == "installed" }

// dpkgStatus is dpkg's database.
type dpkgStatus struct {
	all    []*debPackage
	byName map[string][]*debPackage
	native string
}

func readStatus(t *sdk.Task, root machine.Root) (*dpkgStatus, error) {
	status, err := sdk.Cached(t, string(root)+"/var/lib/dpkg/status", func(content []byte) (*dpkgStatus, error) {
		s := &dpkgStatus{byName: map[string][]*debPackage{}, native: runtime.GOARCH}
		for f := range paragraphs(string(content)) {
			p := newDebPackage(f)
			s.all = append(s.all, p)
			s.byName[p.name] = append(s.byName[p.name], p)
			if p.name == "dpkg" {
				s.native = p.arch
			}
		}
		return s, nil
	})
	if err != nil {
		return nil, sdk.Failf("cannot read dpkg's database, which a Debian-like host has: %s", sdk.OSErrorText(err))
	}
	return status, nil
}

// find returns the entry for NAME or NAME:ARCH, or nil.
func (s *dpkgStatus) find(name string) *debPackage {
	name, arch, _ := strings.Cut(name, ":")
	for _, p := range s.byName[name] {
		if wanted := cmp.Or(arch, s.native); p.arch == wanted || arch == "any" || p.arch == "all" && (wanted == s.native || arch == "all") {
			return p
		}
	}
	return nil
}

// archOf returns the architecture that a package counts as.
func (s *dpkgStatus) archOf(p *debPackage) string { return sdk.Pick(p.arch == "all", s.native, p.arch) }

// relation is one alternative of a Depends field, such as "libc6 (>= 2.36)" or "perl:any".
type relation struct{ name, operator, version string }

func parseRelation(text string) relation {
	name, rest, _ := strings.Cut(text, "(")
	rest = strings.Trim(rest, " \t\n)")
	version := strings.TrimLeft(rest, "<=> \t\n")
	return relation{strings.TrimSpace(name), strings.TrimSpace(strings.TrimSuffix(rest, version)), version}
}

// parseRelations returns the groups of alternatives in a field such as Depends.
func parseRelations(field string) (groups [][]relation) {
	for text := range strings.SplitSeq(field, ",") {
		var group []relation
		for alternative := range strings.SplitSeq(text, "|") {
			group = append(group, parseRelation(alternative))
		}
		if group[0].name != "" {
			groups = append(groups, group)
		}
	}
	return groups
}

// bareName returns the name without an architecture.
func (r relation) bareName() string {
	name, _, _ := strings.Cut(r.name, ":")
	return name
}

func (r relation) allows(version string) bool {
	if r.operator == "" || version == "" {
		return r.operator == ""
	}
	return admits(r.operator, compareDebian(version, r.version))
}

// offers reports whether the package is, or provides, what r asks for, in whatever architecture.
func (p *debPackage) offers(r relation) bool {
	name := r.bareName()
	if p.name == name && r.allows(p.version) {
		return true
	}
	return strings.Contains(p.provides, name) && slices.ContainsFunc(parseRelations(p.provides), func(group []relation) bool {
		return group[0].name == name && r.allows(group[0].version)
	})
}

// isMet reports whether one of some packages meets one alternative of a dependency of another.
func (s *dpkgStatus) isMet(group []relation, of *debPackage, among []*debPackage) bool {
	for _, r := range group {
		_, arch, _ := strings.Cut(r.name, ":")
		for _, p := range among {
			fits := s.archOf(p) == cmp.Or(arch, s.archOf(of)) || arch == "any" || arch == "" && p.multiArch == "foreign"
			if fits && p.offers(r) {
				return true
			}
		}
	}
	return false
}
