package packages

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

func dnfEnvironment() []string { return []string{"LC_ALL=C.UTF-8", "LANGUAGE=C"} }

// call runs dnf, and waits up to lock_timeout for its locks. In check mode it declines the transaction, once dnf has shown it.
func (d *dnf) call(verb string, args ...string) (*sdk.Output, error) {
	run := sdk.Pick(d.t.Check || strings.HasPrefix(verb, "repo"), d.t.Query, d.t.Exec)
	if d.changesPackages(verb) {
		run = d.runTransaction
	}
	deadline := time.Now().Add(time.Duration(d.LockTimeout) * time.Second)
	for {
		if !d.wouldBlock() {
			argv := slices.Concat([]string{d.program}, strings.Fields(verb), d.options(verb), args)
			out, err := run(sdk.Cmd{Argv: argv, Env: dnfEnvironment()})
			switch {
			case err != nil || d.hasSucceeded(verb, out):
				return out, err
			case d.dropUnknownRepos(out.Stderr):
				continue
			case !wasLockedOut(out):
				return nil, dnfFailure(out)
			}
		}
		if time.Now().After(deadline) {
			return nil, sdk.Failf("dnf lockfile is held by another process")
		}
		if err := d.t.Sleep(time.Second); err != nil {
			return nil, err
		}
	}
}

func (d *dnf) hasSucceeded(verb string, out *sdk.Output) bool {
	return out.RC == 0 ||
		d.declines(verb) && strings.Contains(out.Stderr+out.Stdout, "Operation aborted") ||
		verb == "upgrade" && strings.Contains(out.Stderr, "No packages marked for upgrade") ||
		verb == "remove" && strings.Contains(out.Stderr, "marked for removal")
}

func wasLockedOut(out *sdk.Output) bool {
	const locked = 200
	return out.RC == locked || strings.Contains(out.Stderr, "Lock already taken") || strings.Contains(out.Stderr, "Failed to obtain rpm transaction lock")
}

// wouldBlock reports whether another process holds the lock for which dnf5 waits without end.
func (d *dnf) wouldBlock() bool {
	if !d.isDNF5 {
		return false
	}
	file, err := os.Open(filepath.Join(d.InstallRoot, "var/lib/dnf/system-repo.lock"))
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

func dnfFailure(out *sdk.Output) error {
	var missing []string
	msg := cmp.Or(strings.TrimPrefix(strings.TrimSpace(out.Stderr), "Error: "), strings.TrimSpace(out.Stdout))
	for line := range strings.SplitSeq(out.Stdout+out.Stderr, "\n") {
		line = strings.Replace(line, "All matches were filtered out by exclude filtering for", "No match for", 1)
		if name, ok := strings.CutPrefix(line, "No match for argument: "); ok {
			missing, msg = append(missing, "No package "+name+" available."), "Failed to install some of the specified packages"
		} else if rest, ok := strings.CutPrefix(line, "Module or Group '"); ok {
			return sdk.Failf("No group %s available.", strings.TrimSuffix(rest, "' is not available.")).With("results", []string{})
		} else if file, ok := strings.CutSuffix(line, ".rpm is not signed"); ok {
			return sdk.Failf("Failed to validate GPG signature for %s: %s", strings.TrimPrefix(file, "Package "), line)
		}
	}
	if _, problem, ok := strings.Cut(out.Stderr, "Error: \n Problem"); ok {
		problem, _, _ = strings.Cut(problem, "\n(try to add")
		msg = "Depsolve Error occurred: \n Problem" + strings.TrimSuffix(problem, "\n")
	}
	// dnf5 words these two otherwise.
	if _, problem, ok := strings.Cut(out.Stderr, "Failed to resolve the transaction:\n"); ok && missing == nil {
		msg = "Depsolve Error occurred"
		missing = []string{strings.TrimSpace(problem)}
	}
	if _, problem, ok := strings.Cut(out.Stderr, "Signature verification failed."); ok {
		msg = "Failed to validate GPG signatures: " + strings.TrimSpace(problem)
	}
	return sdk.Failf("%s", msg).With("failures", missing).With("results", []string{}).With("rc", 1)
}

// transact runs what consider left for dnf. What changed is read from rpm's
// database, or from dnf's plan if nothing was installed.
func (d *dnf) transact() (*sdk.Result, error) {
	var plans []string
	for _, step := range []struct {
		verb  string
		specs []string
	}{{"remove", d.remove}, {"module reset", d.reset}, {"autoremove", nil}, {"install", d.install}, {"upgrade", d.upgrade}} {
		if step.specs == nil && (step.verb != "autoremove" || !d.Autoremove) {
			continue
		}
		out, err := d.call(step.verb, sdk.Pick(step.verb == "upgrade" && slices.Contains(step.specs, "*"), nil, step.specs)...)
		if err != nil {
			return nil, err
		}
		plans = append(plans, out.Stdout)
	}
	added, removed := d.readPlan(strings.Join(plans, ""))
	if plans != nil && !d.t.Check && !d.DownloadOnly {
		now, err := d.rpm("-qa")
		if err != nil {
			return nil, err
		}
		added, removed = without(now, d.installed), without(d.installed, now)
	}
	for _, p := range added {
		d.notes = append(d.notes, sdk.Pick(d.DownloadOnly, "Downloaded: ", "Installed: ")+p.String())
	}
	for _, p := range sdk.Pick(d.DownloadOnly, nil, removed) {
		d.notes = append(d.notes, "Removed: "+p.String())
	}
	if len(added)+len(removed)+len(d.reset) == 0 {
		return dnfResult(false, "Nothing to do", d.notes), nil
	}
	return dnfResult(true, flag(d.t.Check, "Check mode: No changes made, but would have if not in check mode"), d.notes), nil
}

// without returns the packages of list that others lacks. A key is no package.
func without(list, others []rpmPackage) []rpmPackage {
	rest := slices.DeleteFunc(slices.Clone(list), func(p rpmPackage) bool { return p.name == "gpg-pubkey" || slices.Contains(others, p) })
	slices.SortFunc(rest, func(a, b rpmPackage) int { return cmp.Compare(a.name, b.name) })
	return rest
}

// readPlan reads the table that dnf prints before a transaction.
func (d *dnf) readPlan(text string) (added, removed []rpmPackage) {
	var heading string
	var row []string
	for line := range strings.Lines(text) {
		if line[0] != ' ' {
			heading, row = sdk.Pick(strings.HasSuffix(line, ":\n"), line, ""), nil
			continue
		}
		if strings.HasPrefix(strings.TrimSpace(line), "replacing ") {
			continue
		}
		row = append(row, strings.Fields(line)...)
		if len(row) < 5 { // A long row is wrapped.
			continue
		}
		p := rpmPackage{name: row[0], arch: row[1]}
		epoch, rest, _ := strings.Cut(sdk.Pick(strings.Contains(row[2], ":"), row[2], ":"+row[2]), ":")
		p.epoch, row = epoch, nil
		p.version, p.release, _ = strings.Cut(rest, "-")
		switch verb, _, _ := strings.Cut(strings.TrimSuffix(heading, ":\n"), " "); {
		case p.release == "" || strings.Contains(heading, "Groups"):
		case verb == "Removing":
			removed = append(removed, p)
		case verb == "Upgrading" || verb == "Downgrading":
			removed = append(removed, slices.DeleteFunc(slices.Clone(d.installed), func(old rpmPackage) bool { return old.name != p.name || old.arch != p.arch })...)
			fallthrough
		case verb == "Installing":
			added = append(added, p)
		}
	}
	return added, removed
}

func (d *dnf) list() (*sdk.Result, error) {
	var results []*sdk.Dict
	if d.List == "repos" || d.List == "repositories" {
		out, err := d.call("repolist", "-q")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out.Stdout) {
			if id, _, _ := strings.Cut(line, " "); !strings.HasPrefix(line, "repo id ") && id != line {
				results = append(results, sdk.DictOf("repoid", id, "state", "enabled"))
			}
		}
		return sdk.Changed(false).Set("msg", "").Set("results", results), nil
	}
	queries := map[string][][]string{"installed": {{"--installed"}}, "available": {{"--available"}}, "updates": {{"--upgrades"}}, "upgrades": {{"--upgrades"}}}[d.List]
	for _, query := range sdk.Pick(queries == nil, [][]string{{"--installed", d.List}, {"--available", d.List}}, queries) {
		out, err := d.call("repoquery", append([]string{"-q", "--qf", "%{name} %{epoch} %{version} %{release} %{arch} %{repoid}\n"}, query...)...)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out.Stdout) {
			if f := strings.Fields(line); len(f) == 6 {
				full := f[1] + ":" + f[0] + "-" + f[2] + "-" + f[3] + "." + f[4]
				results = append(results, sdk.DictOf("name", f[0], "arch", f[4], "epoch", f[1], "release", f[3], "version", f[2], "repo", f[5],
					"envra", full, "nevra", full, "yumstate", sdk.Pick(query[0] == "--installed", "installed", "available")))
			}
		}
	}
	return sdk.Changed(false).Set("msg", "").Set("results", results), nil
}
