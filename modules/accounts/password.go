package accounts

import (
	"strings"

	"krikri/modules/sdk"
)

// storedPassword returns the task's hash as /etc/shadow is to hold it.
func (a *account) storedPassword() string {
	return sdk.Pick(sdk.Or(a.Lock, false), "!", "") + *a.Password
}

// hasSecret reports whether the task's password is more than a mark such as "!" or "*".
// Any user can read a command line, so only a mark may be given there.
func (a *account) hasSecret() bool { return strings.Trim(sdk.Or(a.Password, ""), "!*") != "" }

// passwordCommand returns the command that reads a hash from standard input and stores it.
// It is made before any other change, so that a refusal leaves no account half made.
func (a *account) passwordCommand(hash string) (sdk.Cmd, error) {
	if strings.ContainsAny(hash, ":\r\n") {
		return sdk.Cmd{}, sdk.Failf("cannot use the password of %q: a hash holds no colon or line break", a.Name)
	}
	if a.Local && !onBusyBox(a.t, "usermod", "adduser") {
		program, err := a.t.FindProgram("lpasswd")
		return sdk.Cmd{Argv: []string{program, "--password-fd=0", "--", a.Name}, Stdin: strings.NewReader(hash + "\n")}, err
	}
	program, err := a.t.FindProgram("chpasswd")
	return sdk.Cmd{Argv: []string{program, "-e"}, Stdin: strings.NewReader(a.Name + ":" + hash + "\n")}, err
}

// storePassword runs a passwordCommand, unless in check mode.
func (a *account) storePassword(c sdk.Cmd) error {
	if !a.t.Check {
		c.Transaction = true
		out, err := a.t.Exec(c)
		if err != nil {
			return err
		}
		if out.RC != 0 {
			return sdk.Changed(a.result.Changed).Failf("%s", out.Stderr).With("name", a.Name).With("rc", out.RC)
		}
	}
	a.result.Changed = true
	return nil
}

// runWithPassword runs useradd or usermod, and then stores the task's password.
func (a *account) runWithPassword(tool string, o options) error {
	if !a.hasSecret() {
		return a.run(a.Local, tool, append(o, "-p", a.storedPassword()), a.Name)
	}
	store, err := a.passwordCommand(a.storedPassword())
	if err != nil {
		return err
	}
	if len(o) > 0 || tool == "useradd" {
		return a.note(changeThen(a.t, a.Local, tool, o, a.Name, &store))
	}
	return a.storePassword(store)
}
