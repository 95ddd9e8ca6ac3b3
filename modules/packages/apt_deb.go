package packages

import (
	"maps"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// installFiles installs .deb files with dpkg, after their missing dependencies.
func (a *apt) installFiles() (*sdk.Result, error) {
	files := strings.Split(a.Deb, ",")
	if strings.Contains(a.Deb, "://") {
		path, err := downloadFile(a.t, a.Deb, true)
		if err != nil {
			return nil, err
		}
		files = []string{path}
	}
	status, err := readStatus(a.t, a.root)
	if err != nil {
		return nil, err
	}
	var due, names, needs []string
	for _, file := range files {
		control, err := a.control(file, status)
		if err != nil {
			return nil, err
		}
		if control != nil {
			due, names = append(due, file), append(names, control["Package"])
			needs = append(needs, control["Pre-Depends"], control["Depends"], flag(sdk.Or(a.Recommends, false), control["Recommends"]))
		}
	}
	result := sdk.Changed(false).Set("stdout", "").Set("stderr", "").Set("diff", "")
	if due == nil {
		return result, nil
	}
	missing, err := a.missing(strings.Join(needs, ","), names, status)
	if err == nil {
		_, err = a.install(missing, result)
	}
	if err != nil {
		return nil, err
	}
	argv := []string{"dpkg"}
	for _, option := range append(strings.Split(a.DpkgOptions, ","), flag(a.t.Check, "simulate"), flag(a.Force, "force-all")) {
		if option != "" {
			argv = append(argv, "--"+option)
		}
	}
	argv = slices.Concat(argv, []string{"-i"}, due)
	out, err := a.changePackages(sdk.Cmd{Argv: argv, Env: aptEnvironment()})
	if err != nil {
		return nil, err
	}
	stdout, _ := result.Fields().Get("stdout")
	stderr, _ := result.Fields().Get("stderr")
	out.Stdout, out.Stderr = sdk.Text(stdout)+out.Stdout, sdk.Text(stderr)+out.Stderr
	if out.RC != 0 {
		return nil, result.Failf("%s failed", strings.Join(argv, " ")).With("stdout", out.Stdout).With("stderr", out.Stderr)
	}
	return a.report(sdk.Changed(true), out), nil
}

// control returns the fields of a file that is due to be installed, or nil.
func (a *apt) control(file string, status *dpkgStatus) (map[string]string, error) {
	if !sdk.Exists(file) {
		return nil, sdk.Failf("Unable to install package: E:Could not open file %s - open (2: No such file or directory)", file)
	}
	out, err := a.t.Query(sdk.Cmd{Argv: []string{"dpkg-deb", "--field", "--", file}, Env: aptEnvironment()})
	if err != nil {
		return nil, err
	}
	var fields map[string]string
	for paragraph := range paragraphs(out.Stdout) {
		fields = maps.Clone(paragraph)
	}
	if out.RC != 0 || fields == nil {
		return nil, sdk.Failf("Unable to install package: %s", strings.TrimSpace(out.Stderr))
	}
	switch p := status.find(fields["Package"] + flag(fields["Architecture"] != "all", ":"+fields["Architecture"])); {
	case !p.installed():
		if a.OnlyUpgrade {
			return nil, nil
		}
	case p.whole() && compareDebian(p.version, fields["Version"]) == 0:
		return nil, nil
	case compareDebian(p.version, fields["Version"]) > 0 && !a.Force && !a.AllowDowngrade:
		return nil, sdk.Failf("A later version is already installed")
	}
	return fields, nil
}

// missing picks, for each dependency that is not met, the first alternative that apt offers.
func (a *apt) missing(depends string, coming []string, status *dpkgStatus) ([]request, error) {
	var groups [][]relation
	var names []string
	for text := range strings.SplitSeq(depends, ",") {
		var group []relation
		for alternative := range strings.SplitSeq(text, "|") {
			group = append(group, parseRelation(alternative))
		}
		if !slices.ContainsFunc(group, func(r relation) bool { return r.name == "" || slices.Contains(coming, r.name) || status.satisfies(r) }) {
			groups = append(groups, group)
			for _, r := range group {
				names = append(names, r.name)
			}
		}
	}
	if groups == nil {
		return nil, nil
	}
	if err := a.fetchFirstLists(status); err != nil {
		return nil, err
	}
	offers, err := a.offers(names)
	if err != nil {
		return nil, err
	}
	var wanted []request
	for _, group := range groups {
		if r, ok := a.firstOffered(group, offers); ok {
			wanted = append(wanted, r)
		} else if r := group[0]; !a.Force {
			return nil, sdk.Failf("Dependency is not satisfiable: %s%s\n", r.name, flag(r.operator != "", " ("+r.operator+" "+r.version+")"))
		}
	}
	return wanted, nil
}

func (a *apt) firstOffered(group []relation, offers map[string]*offer) (request, bool) {
	for _, r := range group {
		switch o := offers[r.name]; {
		case o == nil:
		case o.candidate != "" && r.allows(o.candidate):
			return request{relation{r.name, "=", o.candidate}, r.name}, true
		case len(o.versions) == 0:
			if providers, _ := a.providers(r.name); len(providers) == 1 {
				return request{relation{name: providers[0]}, providers[0]}, true
			}
		}
	}
	return request{}, false
}
