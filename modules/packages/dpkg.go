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
// Continuation lines are dropped.
func paragraphs(text string) iter.Seq[map[string]string] {
	return func(yield func(map[string]string) bool) {
		fields := map[string]string{}
		for line := range strings.Lines(text) {
			if name, v, ok := strings.Cut(line, ":"); ok && line[0] != ' ' && line[0] != '\t' {
				fields[name] = strings.TrimSpace(v)
			} else if line == "\n" && len(fields) > 0 {
				if !yield(fields) {
					return
				}
				clear(fields)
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
			words := append(strings.Fields(f["Status"]), "", "", "")
			p := &debPackage{f["Package"], f["Architecture"], f["Version"], f["Section"], f["Provides"], words[0], words[2]}
			if s.all, s.byName[p.name] = append(s.all, p), append(s.byName[p.name], p); p.name == "dpkg" {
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

// relation is one alternative of a Depends field, such as "libc6 (>= 2.36)".
type relation struct{ name, operator, version string }

func parseRelation(text string) relation {
	name, rest, _ := strings.Cut(text, "(")
	rest = strings.Trim(rest, " )")
	version := strings.TrimLeft(rest, "<=> ")
	return relation{strings.TrimSuffix(strings.TrimSpace(name), ":any"), strings.TrimSpace(strings.TrimSuffix(rest, version)), version}
}

func (r relation) allows(version string) bool {
	if r.operator == "" || version == "" {
		return r.operator == ""
	}
	return admits(r.operator, compareDebian(version, r.version))
}

// satisfies reports whether an installed package is, or provides, what r asks for.
func (s *dpkgStatus) satisfies(r relation) bool {
	if p := s.find(r.name); p.installed() && r.allows(p.version) {
		return true
	}
	return slices.ContainsFunc(s.all, func(p *debPackage) bool {
		return p.installed() && strings.Contains(p.provides, r.name) && slices.ContainsFunc(strings.Split(p.provides, ","), func(text string) bool {
			offer := parseRelation(text)
			return offer.name == r.name && r.allows(offer.version)
		})
	})
}
