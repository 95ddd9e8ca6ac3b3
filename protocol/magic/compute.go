package magic

import (
	"net/netip"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/play"
)

// local returns where a path of the publisher's lies here.
func (v *Variables) local(path string) string {
	if v.Paths == nil {
		return path
	}
	return v.Paths.Local(path)
}

func hostname(v *Variables) value.Value { return value.Str(v.Host) }

// shortHostname is the name up to its first dot. An address is kept whole.
func shortHostname(v *Variables) value.Value {
	if _, err := netip.ParseAddr(v.Host); err == nil {
		return value.Str(v.Host)
	}
	short, _, _ := strings.Cut(v.Host, ".")
	return value.Str(short)
}

func groupNames(v *Variables) value.Value { return value.Strings(v.Inventory.GroupNames(v.Host)) }

func groups(v *Variables) value.Value { return v.Inventory.Groups() }

func playbookDir(v *Variables) value.Value { return value.Str(v.local(v.PlaybookDir)) }

// inventoryPath computes a path that the inventory has stored among the host's variables.
func inventoryPath(name string) func(*Variables) value.Value {
	return func(v *Variables) value.Value {
		stored, _ := v.HostVars.Get(name)
		path, ok := stored.(value.String)
		if !ok {
			return nil
		}
		return value.Str(v.local(path.Text))
	}
}

func facts(v *Variables) value.Value { return v.Run.Facts() }

func hostvars(v *Variables) value.Value { return v.Run.Hostvars() }

func checkMode(v *Variables) value.Value { return value.Bool(v.Settings.Check) }

func diffMode(v *Variables) value.Value { return value.Bool(v.Settings.Diff) }

func verbosity(v *Variables) value.Value { return value.Int(v.Settings.Display.Verbosity) }

func playName(v *Variables) value.Value { return v.Play.PlayName() }

func allVars(v *Variables) value.Value { return v.Play.AllVars() }

func environment(v *Variables) value.Value { return v.Play.Environment() }

func playHosts(which HostSet) func(*Variables) value.Value {
	return func(v *Variables) value.Value { return value.Strings(v.Play.PlayHosts(which)) }
}

// roleSet picks some of a play's roles.
type roleSet uint8

const (
	ownRoles roleSet = 1 << iota
	dependencies
)

// roleNames computes a list of the play's roles. A list with dependencies names each role once.
func roleNames(wanted roleSet) func(*Variables) value.Value {
	return func(v *Variables) value.Value {
		within, uses := v.Play.PlayRoles()
		var names []string
		var add func(use *play.RoleUse, kind roleSet)
		add = func(use *play.RoleUse, kind roleSet) {
			name := within.Units.Roles[use.Role].FullName()
			repeated := wanted&dependencies != 0 && slices.Contains(names, name)
			if wanted&kind != 0 && !repeated {
				names = append(names, name)
			}
			for _, dependency := range within.List(play.Parent{Role: use}, play.InDependencies) {
				add(dependency.Role, dependencies)
			}
		}
		for _, use := range uses {
			add(use, ownRoles)
		}
		return value.Strings(names)
	}
}

func roleName(v *Variables) value.Value { return value.Str(v.Role.Name) }

func fullRoleName(v *Variables) value.Value { return value.Str(v.Role.FullName()) }

func rolePath(v *Variables) value.Value { return value.Str(v.local(v.Role.Path)) }

func collectionName(v *Variables) value.Value {
	if v.Role.Collection == "" {
		return value.None
	}
	return value.Str(v.Role.Collection)
}

func parentRoleNames(v *Variables) value.Value {
	return describeParents(v.Role, (*play.Role).FullName)
}

func parentRolePaths(v *Variables) value.Value {
	return describeParents(v.Role, func(parent *play.Role) string { return v.local(parent.Path) })
}

// describeParents lists the roles whose tasks brought a role in, the nearest first.
// It returns nil if there are none.
func describeParents(role *Role, describe func(*play.Role) string) value.Value {
	var texts []string
	for ; role.Outer != nil; role = role.Outer {
		if role.Included {
			texts = append(texts, describe(role.Outer.Role))
		}
	}
	if texts == nil {
		return nil
	}
	return value.Strings(texts)
}

func searchPath(v *Variables) value.Value {
	dirs := SearchDirs(v.Task, v.Role)
	if !slices.Contains(dirs, v.PlaybookDir) {
		dirs = append(dirs, v.PlaybookDir)
	}
	for i, dir := range dirs {
		dirs[i] = v.local(dir)
	}
	return value.Strings(dirs)
}
