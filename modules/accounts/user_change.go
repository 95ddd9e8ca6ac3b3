package accounts

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"krikri/modules/sdk"
)

// The fields of /etc/shadow.
const (
	shadowPassword = 1
	shadowMin      = 3
	shadowMax      = 4
	shadowWarn     = 5
	shadowInactive = 6
	shadowExpires  = 7
)

// shadowEntry is a row of /etc/shadow; one that cannot be read is empty.
type shadowEntry []string

func (a *account) shadow() shadowEntry {
	return append(rowOf("/etc/shadow", a.Name), make([]string, shadowExpires+1)...)
}

// lacksShadowRow reports whether a local account has no row in a /etc/shadow that can be read.
func (a *account) lacksShadowRow() bool {
	return rowOf("/etc/shadow", a.Name) == nil && len(rowsOf("/etc/shadow")) > 0 && rowOf("/etc/passwd", a.Name) != nil
}

// differs reports whether a count of days is wanted and is not the field's. An empty field is -1.
func (s shadowEntry) differs(field int, wanted *int) bool {
	return wanted != nil && cmp.Or(s[field], "-1") != strconv.Itoa(max(*wanted, -1))
}

// expiryDay returns the expires option in days since 1970, or -1 for never.
func (a *account) expiryDay() *int {
	if a.Expires == nil {
		return nil
	}
	return new(sdk.Pick(*a.Expires < 0, -1, int(*a.Expires/86400)))
}

func (a *account) expiryDate() string {
	return sdk.Pick(*a.Expires < 0, "", time.Unix(int64(*a.Expires), 0).UTC().Format(time.DateOnly))
}

// group finds a group by name or number.
func (a *account) group(name string) (sdk.Group, error) {
	group, ok := a.t.GroupByName(name)
	if gid, err := strconv.Atoi(name); err == nil && !ok {
		group, ok = a.t.GroupByID(gid)
	}
	if !ok {
		return group, sdk.Failf("Group %s does not exist", name)
	}
	return group, nil
}

// membership compares the account's groups with the task's.
func (a *account) membership() (wanted, join, leave []string, err error) {
	groups := map[string]sdk.Group{}
	for name := range strings.SplitSeq(strings.Join(a.Groups, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			group, err := a.group(name)
			if err != nil {
				return nil, nil, nil, err
			}
			groups[group.Name] = group
		}
	}
	wanted = slices.Sorted(maps.Keys(groups))
	join = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(groups[name].Members, a.Name) })
	if a.Groups != nil && !a.Append {
		for _, row := range rowsOf("/etc/group") {
			if len(row) > 3 && slices.Contains(strings.Split(row[3], ","), a.Name) && !slices.Contains(wanted, row[0]) {
				leave = append(leave, row[0])
			}
		}
	}
	return wanted, join, leave, nil
}

func (a *account) create() error {
	if onBusyBox(a.t, "useradd", "adduser") {
		return a.createWithBusyBox()
	}
	var o options
	addSet(&o, "-u", "", a.UID)
	o.addIf(a.UID != nil && a.NonUnique, "-o")
	addSet(&o, "-Z", "", a.SEUser)
	if a.Group != nil {
		group, err := a.group(*a.Group)
		if err != nil {
			return err
		}
		o = append(o, "-g", group.Name)
	} else if _, taken := a.t.GroupByName(a.Name); taken {
		o = append(o, sdk.Pick(a.Local, "-n", "-N"))
	}
	groups, _, _, err := a.membership()
	if err != nil {
		return err
	}
	o.addIf(len(groups) > 0 && !a.Local, "-G", strings.Join(groups, ","))
	addSet(&o, "-c", "", a.Comment)
	addSet(&o, "-d", "", a.Home)
	addSet(&o, "-s", "", a.Shell)
	addSet(&o, "-f", "", a.Inactive)
	if a.Expires != nil && !a.Local {
		o = append(o, "-e", a.expiryDate())
	}
	if a.CreateHome {
		o.addIf(!a.Local, "-m")
		addSet(&o, "-k", "", a.Skeleton)
		addSet(&o, "-K", "UMASK=", a.Umask)
	}
	o.addIf(!a.CreateHome, "-M")
	o.addIf(a.System, "-r")
	addSet(&o, "-K", "UID_MIN=", a.UIDMin)
	addSet(&o, "-K", "UID_MAX=", a.UIDMax)
	if a.CreateHome && a.Home != nil && !sdk.IsDir(filepath.Dir(*a.Home)) {
		if err := a.t.Change(func() error { return os.MkdirAll(filepath.Dir(filepath.Clean(*a.Home)), 0o755) }); err != nil {
			return sdk.Failf("cannot make the folder for the home %q: %s", *a.Home, sdk.OSErrorText(err))
		}
	}
	if a.Password != nil {
		err = a.runWithPassword("useradd", o)
	} else {
		err = a.run(a.Local, "useradd", o, a.Name)
	}
	if err != nil || !a.Local {
		return err
	}
	return a.finishLocal(groups, nil, a.Expires != nil)
}

func (a *account) modify(user sdk.User) error {
	var o options
	if sdk.Or(a.UID, user.UID) != user.UID {
		addSet(&o, "-u", "", a.UID)
		o.addIf(a.NonUnique, "-o")
	}
	if a.Group != nil {
		group, err := a.group(*a.Group)
		if err != nil {
			return err
		}
		o.addIf(group.GID != user.GID, "-g", strconv.Itoa(group.GID))
	}
	groups, join, leave, err := a.membership()
	if err != nil {
		return err
	}
	if len(join)+len(leave) > 0 && !a.Local {
		o.addIf(a.Append, "-a")
		o = append(o, "-G", strings.Join(sdk.Pick(a.Append, join, groups), ","))
	}
	o.addIf(sdk.Or(a.Comment, user.Gecos) != user.Gecos, "-c", sdk.Or(a.Comment, ""))
	o.addIf(sdk.Or(a.Shell, user.Shell) != user.Shell, "-s", sdk.Or(a.Shell, ""))
	if sdk.Or(a.Home, user.Home) != user.Home {
		o = append(o, "-d", *a.Home)
		o.addIf(a.MoveHome, "-m")
	}
	shadow := a.shadow()
	expiry := shadow.differs(shadowExpires, a.expiryDay()) || (a.Expires != nil && a.lacksShadowRow())
	if expiry && !a.Local {
		o = append(o, "-e", a.expiryDate())
	}
	if shadow.differs(shadowInactive, a.Inactive) {
		addSet(&o, "-f", "", a.Inactive)
	}
	stored := sdk.Pick(len(user.Password) > 1, user.Password, shadow[shadowPassword])
	locked := strings.HasPrefix(stored, "!")
	newPassword := a.Password != nil && a.UpdatePassword == "always" && strings.TrimLeft(stored, "!") != strings.TrimLeft(*a.Password, "!")
	if !newPassword && sdk.Or(a.Lock, locked) != locked {
		o = append(o, sdk.Pick(locked, "-U", "-L"))
	}
	switch {
	case len(o) == 0 && !newPassword:
	case onBusyBox(a.t, "usermod", "adduser"):
		return a.modifyWithBusyBox(o, sdk.Pick(newPassword, a.Password, nil), stored, join, leave)
	case newPassword:
		err = a.runWithPassword("usermod", o)
	default:
		err = a.run(a.Local, "usermod", o, a.Name)
	}
	if err != nil || !a.Local {
		return err
	}
	return a.finishLocal(join, leave, expiry)
}

// finishLocal does what libuser's useradd and usermod have no options for.
func (a *account) finishLocal(join, leave []string, expiry bool) error {
	for i, group := range slices.Concat(join, leave) {
		if err := a.run(true, "groupmod", options{sdk.Pick(i < len(join), "-M", "-m"), a.Name}, group); err != nil {
			return err
		}
	}
	if !expiry {
		return nil
	}
	return a.run(true, "chage", options{"-E", strconv.Itoa(*a.expiryDay())}, a.Name)
}

func (a *account) setAgeing() error {
	if a.ExpireMin == nil && a.ExpireMax == nil && a.ExpireWarn == nil {
		return nil
	}
	shadow := a.shadow()
	if !shadow.differs(shadowMin, a.ExpireMin) && !shadow.differs(shadowMax, a.ExpireMax) && !shadow.differs(shadowWarn, a.ExpireWarn) {
		return nil
	}
	var o options
	addSet(&o, "-m", "", a.ExpireMin)
	addSet(&o, "-M", "", a.ExpireMax)
	addSet(&o, "-W", "", a.ExpireWarn)
	return a.run(false, "chage", o, a.Name)
}
