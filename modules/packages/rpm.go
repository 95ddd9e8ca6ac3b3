package packages

import (
	"cmp"
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/modules/sdk"
)

// rpmPackage is one build of a package. An epoch or architecture that it lacks is empty.
type rpmPackage struct{ name, epoch, version, release, arch string }

func (p rpmPackage) evr() string {
	return flag(p.epoch != "" && p.epoch != "0", p.epoch+":") + p.version + "-" + p.release
}

func (p rpmPackage) String() string { return p.name + "-" + p.evr() + "." + p.arch }

// queryRPMs asks rpm, which answers far sooner than dnf. What it does not find is left out.
func queryRPMs(t *sdk.Task, args ...string) ([]rpmPackage, error) {
	const format = `%{name}\t%{epoch}\t%{version}\t%{release}\t%{arch}\n`
	out, err := t.Query(sdk.Cmd{Argv: append([]string{"rpm", "--qf", format}, args...), MustSucceed: slices.Contains(args, "-qa")})
	if err != nil {
		return nil, err
	}
	return parseRPMs(out.Stdout), nil
}

// parseRPMs reads lines of name, epoch, version, release and architecture, with tabs.
func parseRPMs(text string) (found []rpmPackage) {
	for line := range strings.Lines(strings.ReplaceAll(text, "(none)", "")) {
		if f := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); len(f) == 5 {
			found = append(found, rpmPackage{f[0], f[1], f[2], f[3], f[4]})
		}
	}
	return found
}

// matches reports whether a spec names p, in any of dnf's forms.
func (p rpmPackage) matches(spec string) bool {
	if i := strings.IndexAny(spec, "<>="); i > 0 {
		r := parseRelation(spec[:i] + "(" + spec[i:])
		return r.name == p.name && admits(r.operator, p.compareTo(r.version))
	}
	full := p.name + "-" + cmp.Or(p.epoch, "0") + ":" + p.version
	return slices.ContainsFunc([]string{p.name, p.name + "-" + p.version, p.name + "-" + p.version + "-" + p.release, full, full + "-" + p.release},
		func(form string) bool { return fnmatch.Match(spec, form) || fnmatch.Match(spec, form+"."+p.arch) })
}

// newerThan reports whether a spec such as name-1.2 asks for an older build of p.
func (p rpmPackage) newerThan(spec string) bool {
	version, ok := strings.CutPrefix(strings.TrimSuffix(spec, "."+p.arch), p.name+"-")
	return ok && version != "" && version[0] >= '0' && version[0] <= '9' && strings.Count(version, "-") < 2 &&
		!fnmatch.HasWildcard(version) && p.compareTo(version) > 0
}

// compareTo orders p against [EPOCH:]VERSION[-RELEASE]. A part that is left out is equal.
func (p rpmPackage) compareTo(evr string) int {
	order := 0
	if epoch, rest, ok := strings.Cut(evr, ":"); ok {
		order, evr = compareRPM(cmp.Or(p.epoch, "0"), epoch), rest
	}
	version, release, _ := strings.Cut(evr, "-")
	return cmp.Or(order, compareRPM(p.version, version), compareRPM(p.release, cmp.Or(release, p.release)))
}
