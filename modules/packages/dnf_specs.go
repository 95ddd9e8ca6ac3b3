package packages

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/modules/sdk"
)

// consider decides what, if anything, dnf must be asked about one spec.
func (d *dnf) consider(spec, state string) error {
	switch {
	case strings.Contains(spec, " ") && !strings.ContainsAny(spec, "@<>=(/"):
		return sdk.Failf("It appears that a space separated string of packages was passed in as an argument. " +
			"To operate on several packages, pass a comma separated string of packages or a list of packages.")
	case spec[0] == '-':
		return sdk.Failf("cannot use %q as a package: it starts with a dash", spec)
	case strings.HasSuffix(spec, ".rpm") || strings.Contains(spec, "://"):
		return d.considerFile(spec, state)
	case spec == "*" && state == "latest":
		d.upgrade = append(d.upgrade, spec)
		return nil
	case spec[0] == '@':
		d.considerGroup(spec, state)
		return nil
	}
	meant, err := d.installedFor(spec, state)
	if err != nil {
		return err
	}
	present := len(meant) > 0
	switch {
	case state == "absent" && present:
		for _, p := range meant {
			d.remove = append(d.remove, p.String())
		}
		return nil
	case state == "absent":
		d.notes = append(d.notes, "No match for argument: "+spec)
	case d.UpdateOnly && !present:
		d.notes = append(d.notes, "Packages providing "+spec+" not installed due to update_only specified")
	case !present && !d.AllowDowngrade && slices.ContainsFunc(d.installed, func(p rpmPackage) bool { return p.newerThan(spec) }):
	case !present || fnmatch.HasWildcard(spec) && !d.UpdateOnly:
		d.install = append(d.install, spec)
	}
	// Under dnf 4, Ansible takes update_only as a wish to upgrade in either state.
	if present && (state == "latest" || d.UpdateOnly && !d.isDNF5) {
		d.upgrade = append(d.upgrade, spec)
	}
	return nil
}

// installedFor returns the installed packages that a spec means. It is a package's name if any
// package bears it, also one that is only in a repository, and otherwise a capability or a file.
func (d *dnf) installedFor(spec, state string) ([]rpmPackage, error) {
	named := slices.DeleteFunc(slices.Clone(d.installed), func(p rpmPackage) bool { return p.name == "gpg-pubkey" || !p.matches(spec) })
	if len(named) > 0 || fnmatch.HasWildcard(spec) && spec[0] != '/' {
		return named, nil
	}
	if strings.ContainsAny(spec, "<>=") || fnmatch.HasWildcard(spec) {
		// rpm cannot look for these, and dnf will look by itself before it installs anything.
		if state == "present" && !d.UpdateOnly {
			return nil, nil
		}
		return d.repoquery("--installed", "--whatprovides", spec)
	}
	providers, err := d.rpm("-q", "--whatprovides", "--", spec)
	if err != nil || len(providers) == 0 || strings.ContainsAny(spec, "/(") {
		return providers, err
	}
	namesakes, err := d.repoquery("--available", spec)
	if err != nil || len(namesakes) > 0 {
		return nil, err
	}
	return providers, nil
}

func (d *dnf) repoquery(args ...string) ([]rpmPackage, error) {
	const format = "%{name}\t%{epoch}\t%{version}\t%{release}\t%{arch}\n"
	out, err := d.call("repoquery", append([]string{"-q", "--qf", format}, args...)...)
	if err != nil {
		return nil, err
	}
	return parseRPMs(out.Stdout), nil
}

// considerGroup takes a group, or a module with an optional stream.
func (d *dnf) considerGroup(spec, state string) {
	name := strings.TrimSpace(spec[1:])
	isEnabled := d.isEnabled(name)
	if state == "absent" {
		d.remove = append(d.remove, "@"+name)
		if isEnabled {
			d.reset = append(d.reset, name)
			d.notes = append(d.notes, "Module "+name+" removed.")
		}
		return
	}
	if state == "latest" {
		d.upgrade = append(d.upgrade, "@"+name)
	}
	if state == "present" || !d.UpdateOnly {
		d.install = append(d.install, "@"+name)
		if !isEnabled {
			d.notes = append(d.notes, sdk.Pick(strings.Contains(name, ":"), "Module ", "Group ")+name+" installed.")
		}
	}
}

// isEnabled reports whether NAME[:STREAM][/PROFILE] is a module whose stream is enabled.
func (d *dnf) isEnabled(module string) bool {
	module, _, _ = strings.Cut(module, "/")
	parts := strings.Split(module, ":")
	text, _ := sdk.ReadFile(filepath.Join(d.InstallRoot, "etc/dnf/modules.d", parts[0]+".module"))
	settings := strings.Fields(strings.ReplaceAll(string(text), " = ", "="))
	hasStream := len(parts) == 1 || slices.Contains(settings, "stream="+parts[1])
	return hasStream && slices.Contains(settings, "state=enabled")
}

func (d *dnf) considerFile(spec, state string) (err error) {
	if state == "absent" {
		return sdk.Failf("Cannot remove paths -- please specify package name.").With("results", []string{})
	}
	if strings.Contains(spec, "://") {
		spec, err = downloadFile(d.t, spec, d.Verify)
		if err != nil {
			return err
		}
	}
	held, err := queryRPMs(d.t, "-qp", "--nosignature", "--", spec)
	if err != nil {
		return err
	}
	if len(held) == 0 {
		return sdk.Failf("Error occurred attempting remote rpm operation: Could not open: %s", spec).With("results", []string{}).With("rc", 1)
	}
	d.notes = append(d.notes, "Installed "+spec)
	if d.isDue(held[0]) {
		d.install = append(d.install, spec)
	}
	return nil
}

// isDue reports whether the package of a file is to be installed.
func (d *dnf) isDue(file rpmPackage) bool {
	i := slices.IndexFunc(d.installed, func(p rpmPackage) bool { return p.name == file.name && p.arch == file.arch })
	if i < 0 {
		return !d.UpdateOnly
	}
	isUpgrade := d.installed[i].compareTo(cmp.Or(file.epoch, "0")+":"+file.version+"-"+file.release) < 0
	return !slices.Contains(d.installed, file) && (isUpgrade || d.AllowDowngrade)
}

// noGroup names no group. dnf 4 reads the repositories for a removal only if it is given a group.
const noGroup = "@krikri-no-such-group"

// guardDependents sees to the installed packages that need what is to be removed. Left to itself, dnf's
// command removes them all. In Ansible, dnf 4 looks for another provider first, and dnf5 needs allowerasing.
func (d *dnf) guardDependents() error {
	isGroup := func(spec string) bool { return spec[0] == '@' }
	if len(d.remove) == 0 || slices.ContainsFunc(d.remove, isGroup) {
		return nil
	}
	d.remove = slices.Compact(slices.Sorted(slices.Values(d.remove)))
	argv := append([]string{"rpm", "--root", filepath.Clean(d.InstallRoot), "--erase", "--test", "--"}, d.remove...)
	out, err := d.t.Query(sdk.Cmd{Argv: argv, Env: dnfEnvironment()})
	if err != nil {
		return err
	}
	_, needs, isNeeded := strings.Cut(out.Stderr, "Failed dependencies:\n")
	switch {
	case !isNeeded:
	case !d.isDNF5:
		d.remove = append(d.remove, noGroup)
	case !d.AllowErasing:
		failures := []string{strings.TrimSpace(needs), "Name those packages too, or set allowerasing."}
		return sdk.Failf("Depsolve Error occurred").With("failures", failures).With("rc", 1)
	}
	return nil
}
