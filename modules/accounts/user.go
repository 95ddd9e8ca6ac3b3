package accounts

import (
	"cmp"
	"math"
	"strings"

	"krikri/modules/sdk"
)

type userParams struct {
	Name       string   `arg:"name,required" aliases:"user" doc:"The account."`
	State      string   `arg:"state" default:"present" choices:"absent,present" doc:"Whether it is to exist."`
	UID        *int     `arg:"uid" doc:"Its number."`
	NonUnique  bool     `arg:"non_unique" default:"false" doc:"Allow a number that another account has."`
	UIDMin     *int     `arg:"uid_min" doc:"The lowest number for a new account."`
	UIDMax     *int     `arg:"uid_max" doc:"The highest number for a new account."`
	System     bool     `arg:"system" default:"false" doc:"Make a new account a system account."`
	Group      *string  `arg:"group" doc:"Its primary group."`
	Groups     []string `arg:"groups" doc:"Its other groups. Unless append is set, it leaves the rest."`
	Append     bool     `arg:"append" default:"false" doc:"Only add it to groups."`
	Comment    *string  `arg:"comment" doc:"Its description, the GECOS field."`
	Shell      *string  `arg:"shell,path" doc:"Its login shell."`
	SEUser     *string  `arg:"seuser" doc:"The SELinux user of a new account."`
	Local      bool     `arg:"local" default:"false" doc:"Use libuser's tools, and count only /etc/passwd."`
	Home       *string  `arg:"home,path" doc:"Its home folder."`
	CreateHome bool     `arg:"create_home" default:"true" aliases:"createhome" doc:"Make the home folder if it is missing."`
	MoveHome   bool     `arg:"move_home" default:"false" doc:"Move the old home folder when home changes."`
	Skeleton   *string  `arg:"skeleton" doc:"The folder that a new home is copied from."`
	Umask      *string  `arg:"umask" doc:"The umask for the home of a new account."`
	Force      bool     `arg:"force" default:"false" doc:"Remove an account that is in use; or replace an SSH key."`
	Remove     bool     `arg:"remove" default:"false" doc:"Remove the home folder and mail with the account."`

	Password       *string  `arg:"password,nolog" doc:"The password's hash."`
	UpdatePassword string   `arg:"update_password" default:"always" choices:"always,on_create" doc:"Whether password also applies to an existing account."`
	Lock           *bool    `arg:"password_lock" doc:"Whether the password is locked."`
	Expires        *float64 `arg:"expires" doc:"When the account expires, in seconds since 1970; a negative number means never."`
	ExpireMax      *int     `arg:"password_expire_max" doc:"The most days between password changes."`
	ExpireMin      *int     `arg:"password_expire_min" doc:"The fewest days between password changes."`
	ExpireWarn     *int     `arg:"password_expire_warn" doc:"The days of warning before the password expires."`
	Inactive       *int     `arg:"password_expire_account_disable" doc:"The days from the password's expiry until the account is disabled."`

	GenerateKey   bool    `arg:"generate_ssh_key" default:"false" doc:"Make an SSH key pair if there is none."`
	KeyBits       int     `arg:"ssh_key_bits" doc:"The key's size; by default ssh-keygen's."`
	KeyType       string  `arg:"ssh_key_type" default:"rsa" doc:"The key's type."`
	KeyFile       string  `arg:"ssh_key_file,path" doc:"The private key's path, relative to the home folder; by default .ssh/id_TYPE."`
	KeyComment    string  `arg:"ssh_key_comment" default:"ansible-generated on $HOSTNAME" doc:"The key's comment."`
	KeyPassphrase string  `arg:"ssh_key_passphrase,nolog" doc:"The key's passphrase."`
	Hidden        *bool   `arg:"hidden" doc:"For macOS. As in Ansible, it does not apply on Linux."`
	LoginClass    *string `arg:"login_class" doc:"For BSD. As in Ansible, it does not apply on Linux."`
	Profile       *string `arg:"profile" doc:"For Solaris. As in Ansible, it does not apply on Linux."`
	Authorization *string `arg:"authorization" doc:"For Solaris. As in Ansible, it does not apply on Linux."`
	Role          *string `arg:"role" doc:"For Solaris. As in Ansible, it does not apply on Linux."`
}

// account is one run of the module.
type account struct {
	*userParams
	t      *sdk.Task
	result *sdk.Result
}

func userModule() *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.user", Doc: "Adds, changes and removes user accounts.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, p *userParams) (*sdk.Result, error) {
		a := &account{p, t, sdk.Changed(false).Set("name", p.Name).Set("state", p.State)}
		if err := a.validate(); err != nil {
			return nil, err
		}
		user, exists := a.find()
		switch {
		case t.Check && exists == (p.State == "absent"):
			return sdk.Changed(true), nil
		case p.State == "present":
			return a.result, a.ensure(user, exists)
		case exists:
			return a.result.Set("force", p.Force).Set("remove", p.Remove), a.remove()
		}
		return a.result, nil
	})
}

func (a *account) remove() error {
	var o options
	if onBusyBox(a.t, "userdel", "deluser") {
		o.addIf(a.Remove, "--remove-home")
		return a.run(false, "deluser", o, a.Name)
	}
	o.addIf(a.Force && !a.Local, "-f")
	o.addIf(a.Remove, "-r")
	return a.run(a.Local, "userdel", o, a.Name)
}

// lastExpiry is the end of the year 9999, in seconds since 1970.
const lastExpiry = 253402300799

func (a *account) validate() error {
	switch {
	case a.Local && a.Umask != nil:
		return sdk.Failf("'umask' can not be used with 'local'")
	case a.Local && (a.UIDMin != nil || a.UIDMax != nil):
		return sdk.Failf("'%s' can not be used with 'local'", sdk.Pick(a.UIDMin != nil, "uid_min", "uid_max"))
	case a.Expires != nil && (math.IsNaN(*a.Expires) || math.Abs(*a.Expires) > lastExpiry):
		return sdk.Failf("Invalid value for 'expires' %v: give the seconds since 1970, or -1 for never", *a.Expires)
	case a.Append && a.Groups == nil:
		a.t.Warnf("'append' is set, but no 'groups' are specified. Use 'groups' for appending new groups.This will change to an error in Ansible 2.14.")
	}
	if !looksHashed(sdk.Or(a.Password, "")) {
		a.t.Warnf("The input password appears not to have been hashed. The 'password' argument must be encrypted for this module to work properly.")
	}
	return nil
}

func looksHashed(password string) bool {
	if password == "" || password == "!" || password == "*" || password == "*************" {
		return true
	}
	fields := strings.Split(password, "$")
	if len(fields) < 3 || strings.ContainsAny(password, ":*!") {
		return false
	}
	hash := fields[len(fields)-1]
	length := map[string]int{"1": 22, "5": 43, "6": 86, "y": 43}[fields[1]]
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./="
	return cmp.Or(length, len(hash)) == len(hash) && strings.Trim(hash, alphabet) == ""
}

func (a *account) find() (sdk.User, bool) {
	if a.Local && rowOf("/etc/passwd", a.Name) == nil {
		return sdk.User{}, false
	}
	return a.t.UserByName(a.Name)
}

func (a *account) run(local bool, tool string, o options, subject string) error {
	return a.note(change(a.t, local, tool, o, subject))
}

// note takes in how a tool has ended.
func (a *account) note(out *sdk.Output, err error) error {
	if err != nil {
		return err
	}
	if out.RC != 0 {
		return sdk.Changed(a.result.Changed && !a.t.Check).Failf("%s", out.Stderr).With("name", a.Name).With("rc", out.RC)
	}
	a.result.Changed = true
	noteOutput(a.result, out)
	return nil
}

// ensure brings the account, its home, its key and its password's ageing to the task's state.
func (a *account) ensure(user sdk.User, exists bool) (err error) {
	if exists {
		a.result.Set("append", a.Append).Set("move_home", a.MoveHome)
		err = a.modify(user)
	} else {
		a.result.Set("system", a.System).Set("create_home", a.CreateHome)
		err = a.create()
	}
	if err != nil {
		return err
	}
	if a.Password != nil {
		a.result.Set("password", "NOT_LOGGING_PASSWORD")
	}
	if user, exists = a.find(); !exists {
		return a.result.Failf("failed to look up user name: %s", a.Name)
	}
	a.result.Set("uid", user.UID).Set("group", user.GID).Set("comment", user.Gecos).Set("home", user.Home).Set("shell", user.Shell)
	if a.Groups != nil {
		a.result.Set("groups", strings.Join(a.Groups, ","))
	}
	if user.Home = sdk.Or(a.Home, user.Home); a.CreateHome && !sdk.Exists(user.Home) {
		a.result.Changed = true
		if err := a.t.Change(func() error { return a.makeHome(user) }); err != nil {
			return a.result.Failf("cannot make the home folder %q: %s", user.Home, sdk.OSErrorText(err))
		}
	}
	if a.GenerateKey {
		if err := a.ensureKey(user); err != nil {
			return err
		}
	}
	return a.setAgeing()
}
