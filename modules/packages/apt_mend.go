package packages

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

func (a *apt) mark() mark { return mark(string(a.root) + "/var/lib/krikri-dpkg-transaction") }

// transact runs apt-get or dpkg under the mark. That is there only while dpkg works for this task, or
// has been cut short in it, so that nobody else's interruption is taken for Krikri's.
func (a *apt) transact(c sdk.Cmd) (*sdk.Output, error) {
	c.Transaction = true
	_, isMending := a.mark().since()
	if isMending {
		return a.whenUnlocked(func() (*sdk.Output, error) { return a.t.Query(c) })
	}
	isDpkg := filepath.Base(c.Argv[0]) == "dpkg"
	if !isDpkg {
		c.Argv = slices.Concat(c.Argv[:1], a.markingHooks(), c.Argv[1:])
	}
	return a.whenUnlocked(func() (*sdk.Output, error) {
		// Unlike apt-get, dpkg does not wait for its lock, and goes on after another's interruption.
		if isDpkg && !a.hasJournal() {
			a.mark().set()
		}
		out, err := a.t.Query(c)
		hasEnded := err == nil && out.RC >= 0
		if (hasEnded && (isLockedOut(out) || !a.hasJournal())) || (!hasEnded && !a.isUnfinished()) {
			a.mark().clear()
		}
		return out, err
	})
}

// markingHooks returns the options with which apt itself sets the mark, once it has the lock and has
// found dpkg whole. It clears the mark too, since it outlasts a plugin that is killed.
func (a *apt) markingHooks() []string {
	path := quoted(string(a.mark()))
	folder := quoted(filepath.Dir(string(a.mark())))
	journal := quoted(string(a.root) + "/var/lib/dpkg/updates")
	return []string{
		"-o", "DPkg::Pre-Invoke::=(touch " + path + " && sync " + folder + ") 2>/dev/null || true",
		"-o", "DPkg::Post-Invoke::=ls " + journal + " | grep -q '^[0-9]' || rm -f " + path + " || true",
	}
}

// hasJournal reports whether dpkg has changes that it has not written to its database, as after a kill.
func (a *apt) hasJournal() bool {
	entries, _ := os.ReadDir(string(a.root) + "/var/lib/dpkg/updates")
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.Trim(entry.Name(), "0123456789") == "" })
}

// isUnfinished reports whether dpkg has work left. A package that awaits only its removal does not count.
func (a *apt) isUnfinished() bool {
	status, err := readStatus(a.t, a.root)
	isHalfDone := func(p *debPackage) bool {
		return p.installed() && !p.whole() && p.selection != "deinstall" && p.selection != "purge"
	}
	return a.hasJournal() || (err == nil && slices.ContainsFunc(status.all, isHalfDone))
}

// mend finishes a transaction of Krikri's that was cut short. If it cannot, the task goes on,
// since that may be the cure, and the next one tries again.
func (a *apt) mend() error {
	if a.t.Check || !a.mark().isDue() {
		return nil
	}
	var out *sdk.Output
	// dpkg configures what is unpacked, and apt then brings what is missing or half unpacked.
	for _, step := range []func() (*sdk.Output, error){a.configurePending, a.fixBroken} {
		if !a.isUnfinished() {
			break
		}
		var err error
		if out, err = step(); err != nil {
			return err
		}
	}
	if out != nil && a.isUnfinished() {
		a.t.Warnf("An earlier run's package transaction was cut short, and cannot be finished: %s", cmp.Or(strings.TrimSpace(out.Stderr), out.Stdout))
		return nil
	}
	if out != nil {
		a.t.Warnf("An earlier run's package transaction was cut short, and has now been finished.")
	}
	a.mark().clear()
	return nil
}

func (a *apt) configurePending() (*sdk.Output, error) {
	// The task that was cut short may have had other options, so these are the ones that keep the host's files.
	argv := []string{"dpkg", "--force-confdef", "--force-confold", "--configure", "--pending"}
	return a.changePackages(sdk.Cmd{Argv: argv, Env: aptEnvironment()})
}

func (a *apt) fixBroken() (*sdk.Output, error) {
	return a.aptGet("-y -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold --no-remove --fix-broken install")
}
