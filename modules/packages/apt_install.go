package packages

import (
	"strings"

	"krikri/modules/sdk"
)

// install brings packages to the task's state, and adds its answer to result.
func (a *apt) install(wanted []request, result *sdk.Result) (*sdk.Result, error) {
	status, err := readStatus(a.t, a.root)
	if err != nil {
		return nil, err
	}
	targets, err := a.plan(wanted, status, result)
	if err != nil {
		return nil, err
	}
	if len(targets) > 0 {
		if err := a.installTargets(targets, result); err != nil {
			return nil, err
		}
	}
	if a.State == "build-dep" || a.t.Check {
		return result, nil
	}
	return result, a.markManual(wanted)
}

// plan returns the arguments for apt-get. What dpkg's database shows to be
// present costs no program at all.
func (a *apt) plan(wanted []request, status *dpkgStatus, result *sdk.Result) ([]string, error) {
	var targets, names []string
	var open []request
	for _, r := range wanted {
		if p := status.find(r.name); a.State == "build-dep" {
			targets = append(targets, quoted(r.text))
		} else if a.State == "latest" || r.followsNewest() || !p.whole() || !r.fits(p.version) {
			open, names = append(open, r), append(names, r.name)
		}
	}
	if open == nil {
		return targets, nil
	}
	if err := a.fetchFirstLists(status); err != nil {
		return nil, err
	}
	offers, err := a.offers(names)
	if err != nil {
		return nil, err
	}
	for _, r := range open {
		o := offers[r.name]
		if o == nil {
			o = offers[strings.TrimSuffix(strings.TrimSuffix(r.name, ":"+status.native), ":all")]
		}
		target, err := a.target(r, o, status, result)
		if err != nil {
			return nil, err
		}
		if target != "" {
			targets = append(targets, quoted(target))
		}
	}
	return targets, nil
}

// target returns what apt-get must be asked for to meet r, or "" if it is met.
func (a *apt) target(r request, o *offer, status *dpkgStatus, result *sdk.Result) (string, error) {
	switch {
	case r.fromWildcard && (o == nil || len(o.versions) == 0):
		return "", nil
	case o == nil:
		return "", sdk.Failf("No package matching '%s' is available", r.name)
	case len(o.versions) == 0:
		return a.virtualTarget(r, status, result)
	}
	p := status.find(r.name)
	best := a.bestVersion(r, o)
	met := p.whole() && r.fits(p.version)
	switch {
	case a.OnlyUpgrade && !p.installed():
		return "", nil
	case met && (best == "" || best == p.version):
		return "", nil
	case met && a.State != "latest" && (!r.followsNewest() || compareDebian(best, p.version) < 0):
		return "", nil
	case best == "":
		return "", result.Failf("no available installation candidate for %s", r.text)
	}
	return r.name + "=" + best, nil
}

// virtualTarget counts a virtual package as present if its only provider is.
func (a *apt) virtualTarget(r request, status *dpkgStatus, result *sdk.Result) (string, error) {
	providers, err := a.providers(r.name)
	if err != nil {
		return "", err
	}
	if len(providers) == 0 {
		return "", sdk.Failf("No package matching '%s' is available", r.name)
	}
	if len(providers) > 1 || !status.find(providers[0]).installed() {
		return flag(!a.OnlyUpgrade, r.name+flag(r.operator != "", "="+r.version)), nil
	}
	offers, err := a.offers(providers)
	if err != nil {
		return "", err
	}
	r.name = providers[0]
	return a.target(r, offers[r.name], status, result)
}

func (a *apt) installTargets(targets []string, result *sdk.Result) error {
	parts := []string{a.options(), flag(a.OnlyUpgrade, "--only-upgrade"), flag(a.State == "fixed", "--fix-broken"), flag(a.Force, "--force-yes")}
	if a.State != "build-dep" {
		parts = append(parts, flag(a.Autoremove, "--auto-remove"))
	}
	tail := sdk.Pick(a.State == "build-dep", "build-dep ", "install ") + strings.Join(targets, " ") + a.release()
	if a.Recommends != nil {
		tail += " -o APT::Install-Recommends=" + sdk.Pick(*a.Recommends, "yes", "no")
	}
	tail += flag(a.Unauthenticated, " --allow-unauthenticated") + flag(a.AllowDowngrade, " --allow-downgrades") +
		flag(a.AllowChangeHeld, " --allow-change-held-packages")
	parts = append(parts, flag(a.FailOnAutoremove, "--no-remove"), flag(a.t.Check, "--simulate"), tail)
	out, err := a.aptGet(parts...)
	if err != nil {
		return err
	}
	if out.RC != 0 {
		return a.failure(result, out, out.Argv[0]+" "+strings.Join(parts, " "))
	}
	a.report(result, out).Changed = a.State != "build-dep" || !strings.Contains(out.Stdout, nothingToDo)
	return nil
}

// markManual keeps autoremove from taking packages that the task names.
func (a *apt) markManual(wanted []request) error {
	automatic, _ := sdk.Cached(a.t, string(a.root)+"/var/lib/apt/extended_states", func(content []byte) (map[string]bool, error) {
		names := map[string]bool{}
		for fields := range paragraphs(string(content)) {
			if fields["Auto-Installed"] == "1" {
				names[fields["Package"]+":"+fields["Architecture"]] = true
			}
		}
		return names, nil
	})
	status, err := readStatus(a.t, a.root)
	if err != nil {
		return err
	}
	argv := []string{"apt-mark", "manual"}
	for _, r := range wanted {
		if p := status.find(r.name); p.installed() && automatic[p.name+":"+sdk.Pick(p.arch == "all", status.native, p.arch)] {
			argv = append(argv, r.name)
		}
	}
	if len(argv) > 2 {
		_, err = a.t.Exec(sdk.Cmd{Argv: argv, Env: aptEnvironment(), MustSucceed: true})
	}
	return err
}
