package packages

import (
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/modules/sdk"
)

// request is a package as a task names it.
type request struct {
	relation
	text string
	// fromWildcard is set for a name that a wildcard has matched, which the architecture may lack.
	fromWildcard bool
}

func requestFor(name string) request { return request{relation: relation{name: name}, text: name} }

// fits reports whether a version is one that the task asks for.
func (r request) fits(version string) bool {
	if r.operator == "=" {
		return fnmatch.Match(r.version, version)
	}
	return r.allows(version)
}

// followsNewest reports whether a later version that fits is wanted in any state. Ansible treats a wildcard in the version so.
func (r request) followsNewest() bool { return r.operator == "=" && fnmatch.HasWildcard(r.version) }

// parseNames splits off versions, and expands wildcards over the known packages.
func (a *apt) parseNames() ([]request, error) {
	var wanted []request
	var known []string
	for _, text := range a.Names {
		// A lone star stands for the installed packages under latest, and otherwise for none.
		if text == "*" {
			continue
		}
		text = strings.TrimSpace(text)
		if strings.Count(text, "=") > 1 {
			return nil, sdk.Failf("invalid package spec: %s", text)
		}
		r := requestFor(text)
		if name, version, ok := strings.Cut(text, "="); ok {
			r.relation = relation{strings.TrimSuffix(name, ">"), sdk.Pick(strings.HasSuffix(name, ">"), ">=", "="), version}
		}
		if !fnmatch.HasWildcard(r.name) {
			wanted = append(wanted, r)
			continue
		}
		if known == nil {
			out, err := a.aptCache("pkgnames")
			if err != nil {
				return nil, err
			}
			known = slices.Sorted(strings.FieldsSeq(out))
		}
		before := len(wanted)
		pattern, arch, foreign := strings.Cut(r.name, ":")
		for _, name := range known {
			if fnmatch.Match(pattern, name) {
				match := requestFor(name + flag(foreign, ":"+arch))
				match.fromWildcard = true
				wanted = append(wanted, match)
			}
		}
		if len(wanted) == before {
			return nil, sdk.Failf("No package(s) matching '%s' available", r.name)
		}
	}
	return wanted, nil
}

func (a *apt) aptCache(verb string, names ...string) (string, error) {
	argv := []string{"apt-cache", "-o", "APT::Cmd::Pattern-Only=true"}
	if a.DefaultRelease != "" {
		argv = append(argv, "-o", "APT::Default-Release="+a.DefaultRelease)
	}
	out, err := a.t.Query(sdk.Cmd{Argv: slices.Concat(argv, []string{verb, "--"}, names), Env: aptEnvironment()})
	if err != nil {
		return "", err
	}
	if out.RC != 0 {
		return "", sdk.Failf("%s", aptProblems(out.Stderr))
	}
	return out.Stdout, nil
}

// providers returns the packages that provide a virtual one.
func (a *apt) providers(name string) ([]string, error) {
	out, err := a.aptCache("showpkg", name)
	_, list, _ := strings.Cut(out, "\nReverse Provides:")
	var names []string
	for line := range strings.Lines(list) {
		if words := strings.Fields(line); len(words) > 0 && !slices.Contains(names, words[0]) {
			names = append(names, words[0])
		}
	}
	return names, err
}

// fetchFirstLists does what Ansible does in passing on a fresh image, where it
// must install python3-apt: plays rely on the lists being there afterwards.
func (a *apt) fetchFirstLists(status *dpkgStatus) error {
	if !a.InstallModuleDeps || a.Update != nil || a.t.Check || status.find("python3-apt").installed() ||
		slices.ContainsFunc(a.root.List("/var/lib/apt/lists"), func(name string) bool { return strings.Contains(name, "_Packages") }) {
		return nil
	}
	return a.fetchLists()
}

// origins returns who publishes the installed version of each package, where apt knows.
func (a *apt) origins(names []string) map[string]string {
	lists := make(chan string, 1)
	go func() {
		out, _ := a.aptCache("policy")
		lists <- out
	}()
	offers, _ := a.offers(names)
	publishers, list := map[string]string{}, ""
	for line := range strings.Lines(<-lists) {
		if first, rest, _ := strings.Cut(strings.TrimSpace(line), " "); first != "release" {
			list = rest
		} else if _, origin, ok := strings.Cut(","+rest, ",o="); ok {
			publishers[list], _, _ = strings.Cut(origin, ",")
		}
	}
	origins := map[string]string{}
	for name, o := range offers {
		origins[name] = publishers[o.origin]
	}
	return origins
}
