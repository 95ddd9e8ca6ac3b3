package packages

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

func (a *apt) mark() mark { return mark(string(a.root) + "/var/lib/krikri-dpkg-transaction") }

// transact runs a program that may start dpkg, under the mark.
func (a *apt) transact(c sdk.Cmd) (*sdk.Output, error) {
	c.Transaction = true
	isOwn := a.mark().set()
	out, err := a.whenUnlocked(c)
	if isOwn && err == nil && out.RC >= 0 && !a.hasJournal() {
		a.mark().clear()
	}
	return out, err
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
