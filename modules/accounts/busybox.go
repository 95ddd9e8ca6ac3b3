package accounts

import (
	"slices"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

// onBusyBox reports whether the host has only BusyBox's account tools, as Alpine does.
func onBusyBox(t *sdk.Task, shadowTool, applet string) bool {
	path, err := t.FindProgram(applet)
	return err == nil && strings.HasSuffix(sdk.RealPath(path), "/busybox") && !t.HasProgram(shadowTool)
}

func needsShadow(what string) error {
	return sdk.Failf("cannot %s with BusyBox's tools: install the shadow package first", what)
}

func (a *account) createWithBusyBox() error {
	if a.NonUnique || a.SEUser != nil || a.Umask != nil || a.UIDMin != nil || a.UIDMax != nil || a.Inactive != nil || sdk.Or(a.Expires, -1) >= 0 {
		return needsShadow("set non_unique, seuser, umask, a range of uids or an expiry")
	}
	_, join, _, err := a.membership()
	if err != nil {
		return err
	}
	o := options{"-D"}
	if a.Group != nil {
		group, err := a.group(*a.Group)
		if err != nil {
			return err
		}
		o = append(o, "-G", group.Name)
	}
	addSet(&o, "-u", "", a.UID)
	addSet(&o, "-g", "", a.Comment)
	addSet(&o, "-h", "", a.Home)
	addSet(&o, "-s", "", a.Shell)
	addSet(&o, "-k", "", a.Skeleton)
	o.addIf(!a.CreateHome, "-H")
	o.addIf(a.System, "-S")
	if err := a.run(false, "adduser", o, a.Name); err != nil {
		return err
	}
	return a.finishWithBusyBox(join, nil, a.Password)
}

// modifyWithBusyBox does what it can of the options for usermod, and refuses the rest before any change.
func (a *account) modifyWithBusyBox(usermod options, password *string, stored string, join, leave []string) error {
	for i := 0; i < len(usermod); i++ {
		switch usermod[i] {
		case "-a":
		case "-G":
			i++
		case "-L", "-U":
			password = new(strings.TrimLeft(stored, "!"))
		default:
			return needsShadow("change more of an account than its groups and password")
		}
	}
	if sdk.Or(password, "set") == "" && !sdk.Or(a.Lock, true) {
		return sdk.Failf("cannot unlock %q: the account would have no password", a.Name)
	}
	return a.finishWithBusyBox(join, leave, password)
}

func (a *account) finishWithBusyBox(join, leave []string, password *string) error {
	for i, group := range slices.Concat(join, leave) {
		if err := a.run(false, sdk.Pick(i < len(join), "adduser", "delgroup"), options{a.Name}, group); err != nil {
			return err
		}
	}
	if password == nil {
		return nil
	}
	store, err := a.passwordCommand(sdk.Pick(sdk.Or(a.Lock, false), "!", "") + *password)
	if err != nil {
		return err
	}
	return a.storePassword(store)
}

// forBusyBox returns the applet and options that stand for one of shadow's group tools.
func (p *groupParams) forBusyBox(tool string) (string, options, error) {
	var o options
	switch {
	case tool == "groupdel":
		return "delgroup", nil, nil
	case tool == "groupmod" || p.NonUnique || p.GIDMin != nil || p.GIDMax != nil:
		return "", nil, needsShadow("renumber a group, or set non_unique or a range of gids,")
	}
	o.addIf(p.GID != nil, "-g", strconv.Itoa(sdk.Or(p.GID, 0)))
	o.addIf(p.System, "-S")
	return "addgroup", o, nil
}
