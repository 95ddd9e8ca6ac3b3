package packages

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// missing picks, for each dependency of a file that is not met, the first alternative that apt offers.
func (a *apt) missing(file *debFile, coming []*debFile, status *dpkgStatus) ([]request, error) {
	depends := file.depends
	if sdk.Or(a.Recommends, false) {
		depends += "," + file.recommends
	}
	providers := slices.DeleteFunc(slices.Clone(status.all), func(p *debPackage) bool { return !p.installed() })
	for _, other := range coming {
		providers = append(providers, other.debPackage)
	}
	var wanted []request
	for _, group := range parseRelations(depends) {
		if status.isMet(group, file.debPackage, providers) {
			continue
		}
		if err := a.fetchFirstLists(status); err != nil {
			return nil, err
		}
		r, found, err := a.firstOffered(group, file, status)
		switch {
		case err != nil:
			return nil, err
		case found:
			wanted = append(wanted, r)
		case !a.Force:
			first := group[0]
			return nil, sdk.Failf("Dependency is not satisfiable: %s%s\n", first.name, flag(first.operator != "", " ("+first.operator+" "+first.version+")"))
		}
	}
	return wanted, nil
}

func (a *apt) firstOffered(group []relation, file *debFile, status *dpkgStatus) (_ request, found bool, _ error) {
	for _, r := range group {
		name := a.qualify(r.name, file, status)
		offers, err := a.offers([]string{name})
		if err != nil {
			return request{}, false, err
		}
		switch o := offers[name]; {
		case o == nil:
		case o.candidate != "" && r.allows(o.candidate):
			return request{relation: relation{name, "=", o.candidate}, text: name}, true, nil
		case len(o.versions) == 0:
			if providers, _ := a.providers(name); len(providers) == 1 {
				return requestFor(providers[0]), true, nil
			}
		}
	}
	return request{}, false, nil
}

// qualify returns apt's name for the package that meets a dependency of a file. That of a foreign
// file needs the file's architecture, unless the host's own package serves all.
func (a *apt) qualify(dependency string, file *debFile, status *dpkgStatus) string {
	name, arch, _ := strings.Cut(dependency, ":")
	if arch == "" && status.archOf(file.debPackage) != status.native {
		// apt-cache fails for a package that only the foreign architecture has.
		record, _ := a.aptCache("show", name+":"+status.native)
		if !strings.Contains(record, "\nMulti-Arch: foreign\n") && !strings.Contains(record, "\nArchitecture: all\n") {
			arch = file.arch
		}
	}
	if arch == "" || arch == "any" || arch == status.native {
		return name
	}
	return name + ":" + arch
}

// checkFit refuses a file that would displace or break an installed package. dpkg would do either without asking.
func checkFit(file *debFile, coming []*debFile, status *dpkgStatus) error {
	var before, kept, after []*debPackage
	for _, p := range status.all {
		if !p.installed() {
			continue
		}
		before = append(before, p)
		isReplaced := slices.ContainsFunc(coming, func(f *debFile) bool { return f.name == p.name && status.archOf(f.debPackage) == status.archOf(p) })
		if !isReplaced {
			kept = append(kept, p)
		}
	}
	after = slices.Clone(kept)
	for _, f := range coming {
		after = append(after, f.debPackage)
	}
	for _, p := range kept {
		if file.conflictsWith(p) {
			return sdk.Failf("Conflicts with the installed package '%s'", p.name)
		}
		if !strings.Contains(p.depends, file.name) {
			continue
		}
		for _, group := range parseRelations(p.depends) {
			i := slices.IndexFunc(group, func(r relation) bool { return r.bareName() == file.name })
			if i >= 0 && status.isMet(group, p, before) && !status.isMet(group, p, after) {
				operator := strings.NewReplacer("<<", "<", ">>", ">").Replace(group[i].operator)
				return sdk.Failf("Breaks existing package '%s' dependency %s (%s %s)", p.name, file.name, operator, group[i].version)
			}
		}
	}
	return nil
}

// conflictsWith reports whether the file cannot stand beside a package that it does not replace by name.
func (f *debFile) conflictsWith(p *debPackage) bool {
	isNamed := func(r relation) bool { return r.bareName() == p.name && r.allows(p.version) }
	return p.name != f.name && slices.ContainsFunc(f.conflicts, p.offers) && !slices.ContainsFunc(f.replaces, isNamed)
}
