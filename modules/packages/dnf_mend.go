package packages

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"krikri/modules/sdk"
)

func (d *dnf) mark() mark {
	return mark(filepath.Join(d.InstallRoot, "var/lib/krikri-rpm-transaction"))
}

func (d *dnf) changesPackages(verb string) bool {
	return !d.t.Check && !d.DownloadOnly && slices.Contains([]string{"install", "reinstall", "upgrade", "remove", "autoremove"}, verb)
}

// clearsMark runs a command, and removes the mark in $0 unless a signal has ended that. rpm's database
// does not tell whether a transaction came to its end, and the plugin may be gone by then.
const clearsMark = `"$@"; code=$?; [ $code -gt 128 ] && [ $code -le 192 ] || rm -f -- "$0"; exit $code`

// runTransaction runs dnf under the mark.
func (d *dnf) runTransaction(c sdk.Cmd) (*sdk.Output, error) {
	if err := d.t.WillChange(); err != nil {
		return nil, err
	}
	// rpm numbers a transaction by its second, so no earlier one may share a second with the mark.
	// The file's time comes from a clock that lags by a tick.
	const tick = 20 * time.Millisecond
	if err := d.t.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + tick))); err != nil {
		return nil, err
	}
	c.Transaction = true
	if d.mark().set() {
		c.Argv = append([]string{"/bin/sh", "-c", clearsMark, string(d.mark())}, c.Argv...)
	}
	return d.t.Exec(c)
}

// mend finishes a transaction of Krikri's that was cut short. Its packages are installed again, which
// runs the scripts that were missed and removes the versions that were to go. If that fails, the task
// goes on, since that may be the cure, and the next one tries again.
func (d *dnf) mend() error {
	if d.t.Check || d.DownloadOnly || !d.mark().isDue() {
		return nil
	}
	if err := d.awaitFormer(); err != nil {
		return err
	}
	began, isSet := d.mark().since()
	if !isSet {
		return nil
	}
	packages, err := d.installedAt(began)
	if err == nil && len(packages) > 0 {
		_, err = d.call("reinstall", packages...)
	}
	switch {
	case d.t.Err() != nil:
		return d.t.Err()
	case err != nil:
		d.t.Warnf("An earlier run's package transaction was cut short, and cannot be finished: %v. Install these again, and remove %s: %s",
			err, d.mark(), strings.Join(packages, " "))
		return nil
	case len(packages) > 0:
		d.t.Warnf("An earlier run's package transaction was cut short, and has now been finished.")
	}
	d.mark().clear()
	return nil
}

// awaitFormer waits, for at most lock_timeout, for a transaction that has outlived its run.
func (d *dnf) awaitFormer() error {
	deadline := time.Now().Add(time.Duration(d.LockTimeout) * time.Second)
	for isRunning(d.mark()) {
		if time.Now().After(deadline) {
			return sdk.Failf("dnf lockfile is held by another process")
		}
		if err := d.t.Sleep(time.Second); err != nil {
			return err
		}
	}
	return nil
}

// isRunning reports whether the shell that would clear a mark is still there.
func isRunning(m mark) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		line, _ := os.ReadFile(path)
		return strings.HasPrefix(string(line), "/bin/sh\x00-c\x00"+clearsMark+"\x00"+string(m)+"\x00")
	})
}

// installedAt returns the packages of rpm's first transaction since some time.
func (d *dnf) installedAt(began time.Time) ([]string, error) {
	argv := []string{"rpm", "--root", filepath.Clean(d.InstallRoot), "-qa", "--qf", `%{installtid} %{nevra}\n`}
	out, err := d.t.Query(sdk.Cmd{Argv: argv, MustSucceed: true})
	if err != nil {
		return nil, err
	}
	// A transaction's number is the second in which it began.
	byNumber := map[int64][]string{}
	for line := range strings.Lines(out.Stdout) {
		word, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, _ := strconv.ParseInt(word, 10, 64)
		if number >= began.Unix() && !strings.HasPrefix(name, "gpg-pubkey-") {
			byNumber[number] = append(byNumber[number], name)
		}
	}
	if len(byNumber) == 0 {
		return nil, nil
	}
	return byNumber[slices.Min(slices.Collect(maps.Keys(byNumber)))], nil
}
