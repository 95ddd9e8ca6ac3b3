package packages

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

// options returns the options of one call. Those that have a default in Ansible overrule dnf.conf, as they do there.
func (d *dnf) options(verb string) []string {
	options := []string{
		sdk.Pick(d.declines(verb), "--assumeno", "-y"),
		setopt("clean_requirements_on_remove", d.Autoremove),
		setopt("install_weak_deps", d.WeakDependencies),
		setopt("sslverify", d.SSLVerify),
		flag(d.ConfFile != "", "--config="+d.ConfFile),
		flag(d.ReleaseVer != "", "--releasever="+d.ReleaseVer),
		flag(d.hasOwnRoot(), "--installroot="+d.InstallRoot),
		flag(d.UpdateCache, "--refresh"),
		flag(d.CacheOnly, "--cacheonly"),
		flag(d.Best != nil || d.NoBest != nil, setopt("best", sdk.Or(d.Best, !sdk.Or(d.NoBest, false)))),
		flag(verb == "upgrade" && d.Security, "--security"),
		flag(verb == "upgrade" && d.Bugfix, "--bugfix"),
		listOption("disablerepo", d.DisableRepos), listOption("enablerepo", d.EnableRepos),
		listOption("disableplugin", d.DisablePlugins), listOption("enableplugin", d.EnablePlugins),
		listOption("exclude", d.Exclude),
	}
	if d.DisableGPGCheck {
		options = append(options, "--nogpgcheck")
	} else {
		// A repository's own setting still holds.
		options = append(options, setopt("gpgcheck", true), setopt("localpkg_gpgcheck", true))
	}
	if verb == "install" || verb == "upgrade" || verb == "reinstall" {
		options = append(options, d.installOptions()...)
	}
	disableExcludes := d.DisableExcludes
	if d.isDNF5 {
		options = append(options, flag(d.hasOwnRoot(), "--use-host-config"))
		// dnf5 fails for what it cannot upgrade, such as a group that is not installed.
		options = append(options, flag(verb == "upgrade", setopt("skip_unavailable", true)))
		disableExcludes = sdk.Pick(disableExcludes == "all", "*", disableExcludes)
	} else {
		options = append(options, setopt("exit_on_lock", true))
	}
	options = append(options, flag(disableExcludes != "", "--setopt=disable_excludes="+disableExcludes))
	return slices.DeleteFunc(options, func(option string) bool { return option == "" })
}

// declines reports whether dnf is only to show its transaction.
func (d *dnf) declines(verb string) bool {
	takesAway := verb == "remove" || verb == "autoremove" || verb == "module reset"
	return d.t.Check && verb != "repoquery" || d.DownloadOnly && takesAway
}

func (d *dnf) installOptions() []string {
	skipBroken := setopt("strict", false)
	destination := "--destdir="
	if d.isDNF5 {
		skipBroken = setopt("skip_broken", true)
		destination = "--setopt=destdir="
	}
	return []string{
		flag(d.AllowErasing, "--allowerasing"),
		flag(d.SkipBroken, skipBroken),
		flag(d.DownloadOnly, "--downloadonly"),
		flag(d.DownloadOnly && d.DownloadDir != "", destination+d.DownloadDir),
	}
}

func (d *dnf) hasOwnRoot() bool { return filepath.Clean(d.InstallRoot) != "/" }

func setopt(name string, on bool) string { return "--setopt=" + name + "=" + strconv.FormatBool(on) }

func listOption(name string, items []string) string {
	return flag(len(items) > 0, "--"+name+"="+strings.Join(items, ","))
}

// splitItems returns the items of a list whose entries may hold several, with commas.
func splitItems(entries []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(entries, ","), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// dropUnknownRepos takes the repositories that dnf has refused as unknown out of the task, and reports
// whether there were any. Ansible passes over them.
func (d *dnf) dropUnknownRepos(stderr string) bool {
	var unknown []string
	for line := range strings.Lines(stderr) {
		if _, name, found := strings.Cut(line, "Error: Unknown repo: "); found {
			unknown = append(unknown, strings.Trim(name, "'\n"))
		}
		if names, found := strings.CutPrefix(line, "No matching repositories for "); found {
			names, _, _ = strings.Cut(names, ". ")
			unknown = append(unknown, splitItems([]string{names})...)
		}
	}
	isUnknown := func(name string) bool { return slices.Contains(unknown, name) }
	before := len(d.EnableRepos) + len(d.DisableRepos)
	d.EnableRepos = slices.DeleteFunc(d.EnableRepos, isUnknown)
	d.DisableRepos = slices.DeleteFunc(d.DisableRepos, isUnknown)
	return len(d.EnableRepos)+len(d.DisableRepos) < before
}
