package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/become"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/transport"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// An agent that knows only version 1 of the manifest runs every task on its own host, becomes
// a user only as plain sudo does, and tests only its own files. This file finds the releases
// that such an agent would run wrongly, so that it refuses them.

// wayVars lists the variables that say on what connection a module runs, and how it changes user.
var wayVars = slices.Concat(magic.Overrides(play.Connection), magic.Overrides(play.Become), become.Vars())

// needsVersion2 reports whether any play of the share has a task that version 1 does not provide for.
func (s *hostShare) needsVersion2() bool {
	// Version 1 knows nothing of the groups that group_by puts localhost in, nor of secrets that complete a bundle.
	if s.groupsLocalhost() || len(s.document.Secrets)+len(s.document.Env) > 0 {
		return true
	}
	for _, gained := range s.document.GroupVars {
		if slices.ContainsFunc(slices.Concat(wayVars, magic.AddressVars()), gained.Has) {
			return true
		}
	}
	return slices.ContainsFunc(s.bundles, func(key bundleKey) bool {
		if key.kind != ofPlay && key.kind != ofExcerpt {
			return false
		}
		// Version 1 leads a path from playbook_dir into the host's copy.
		if key.play.MentionsProject && !s.b.isOwnControlMachine(s.host) {
			return true
		}
		asLocalhost := key.play.local && s.actsAsLocalhost()
		return s.playNeedsVersion2(key, s.host) || (asLocalhost && s.playNeedsVersion2(key, s.b.localhost()))
	})
}

// A versionKey is a play or its excerpt, with the hosts that agree in their wayVars.
type versionKey struct {
	bundleKey
	isLocalhost bool
	variables   string
}

// playNeedsVersion2 is needsVersion2 for one play or excerpt, and one inventory name.
func (s *hostShare) playNeedsVersion2(bundle bundleKey, host string) bool {
	b := s.b
	planned := bundle.play
	// A fault in the host's variables is reported when its share is made.
	all, _ := b.project.HostVars(host, planned.Play)
	inventory := play.Sharing{Names: wayVars}.Filter(all)
	key := versionKey{bundle, hosts.IsLocalhost(host), value.Repr(inventory)}
	if verdict, known := b.versions[key]; known {
		return verdict
	}
	settings := &taskSettings{b, planned.Play.Play, host, inventory, planned.unforeseen}
	b.versions[key] = slices.ContainsFunc(planned.Tasks, func(task *needs.ReachedTask) bool {
		isHeld := bundle.kind == ofPlay || planned.Served[task.Task]
		return isHeld && !settings.fitsVersion1(task) && b.selects(planned, task.Task)
	})
	return b.versions[key]
}

func (s *taskSettings) fitsVersion1(task *needs.ReachedTask) bool {
	if task.TestsProject || task.MayStayLocal || task.RunsPlugin() {
		return false
	}
	// A module whose name is a template may be any.
	mayConnect := runsModule(task) || (task.Kind == play.Module && task.Module == "")
	return !mayConnect || (s.staysOnHost(task) && s.becomesPlainly(task))
}

// staysOnHost reports whether a task's connection is sure to lead to the host itself. The
// settings must hold no address of the inventory's.
func (s *taskSettings) staysOnHost(task *needs.ReachedTask) bool {
	connection, known := s.text(task, magic.Overrides(play.Connection), play.Connection)
	if !known || s.connectionFault(task) != nil {
		return false
	}
	if transport.IsLocal(connection) {
		return true
	}
	address, known := s.variable(task, slices.Concat(magic.AddressVars(), transport.TargetVars(connection)))
	return known && address == nil
}

// becomesPlainly reports whether a task is sure to change user as sudo does with no flag, if it does at all.
func (s *taskSettings) becomesPlainly(task *needs.ReachedTask) bool {
	written, known := s.text(task, magic.Overrides(play.Become), play.Become)
	if becomes, _ := value.ParseBool(value.Str(written)); known && !becomes {
		return true
	}
	way, known, refusal := s.way(task)
	if !known || refusal != nil || way != (become.Way{}) {
		return false
	}
	// Version 1 takes the user from become_user alone, and not from sudo's own option.
	own := become.SettingOf("sudo", "user")
	user, known := s.variable(task, own.Vars[:1])
	return known && user == nil && !value.Truth(get(s.project.Settings.Config, own.Config))
}
