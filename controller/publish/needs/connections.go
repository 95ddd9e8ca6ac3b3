package needs

import (
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/transport"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A connectionFinder notes where a local connection takes the task of an inspection to localhost.
type connectionFinder struct{ *inspection }

// findLocalConnection notes the hosts for which the task runs on localhost because it
// sets a local connection. That is so for a host whose own connection is another.
func (in connectionFinder) findLocalConnection() {
	task := in.task
	if task.Traits().Inside {
		return
	}
	written, beatsInventory := in.writtenConnection()
	if written == nil {
		return
	}
	affected := slices.DeleteFunc(slices.Clone(in.hosts), func(host string) bool {
		hasOwn := slices.ContainsFunc(magic.Overrides(play.Connection), in.variables.inventory[host].Has)
		return hosts.IsLocalhost(host) || in.files.IsOwnControlMachine(host) || (hasOwn && !beatsInventory)
	})
	if len(affected) == 0 {
		return
	}
	for _, class := range in.byHost(task.Task, affected, in.stored(written)) {
		if !slices.ContainsFunc(names(class.values), transport.IsLocal) {
			continue
		}
		in.delegated = true
		in.followValue(written, nil)
		if task.Delegates == nil {
			task.Delegates = map[string][]string{}
		}
		for _, host := range class.hosts {
			task.Delegates[host] = []string{play.Localhost}
		}
	}
}

// connectionVariable returns the connection that the task, or what it stands within, sets
// by a variable, or nil.
func (in connectionFinder) connectionVariable() value.Value {
	var scopes []*value.Dict
	for at := in.task; at != nil; at = at.Outer {
		scopes = append(scopes, at.Vars)
	}
	for _, vars := range append(scopes, in.Play.Vars) {
		for _, name := range magic.Overrides(play.Connection) {
			if written, ok := vars.Get(name); ok {
				return written
			}
		}
	}
	return nil
}

// findLocalDelegates puts localhost in the place of each delegate for which the task sets a local
// connection. Ansible runs such a task on the control machine, with the delegate's variables.
func (in connectionFinder) findLocalDelegates() {
	task := in.task
	written, beatsInventory := in.writtenConnection()
	if written == nil || task.Traits().Inside {
		return
	}
	connections := in.allNames(task.Task, in.stored(written))
	if !slices.ContainsFunc(connections, transport.IsLocal) {
		return
	}
	in.followValue(written, nil)
	for requester, patterns := range task.Delegates {
		var delegates []string
		for _, pattern := range patterns {
			isAffected := IsPattern(pattern) || in.takesConnection(pattern, beatsInventory)
			if isAffected {
				task.LocalDelegates = appendNew(task.LocalDelegates, pattern)
				task.MayStayLocal = true
				delegates = appendNew(delegates, play.Localhost)
			}
			if !isAffected || IsPattern(pattern) || len(connections) > 1 {
				delegates = appendNew(delegates, pattern)
			}
		}
		task.Delegates[requester] = delegates
	}
}

// takesConnection reports whether a connection that a task sets changes that of a delegate.
func (in connectionFinder) takesConnection(delegate string, beatsInventory bool) bool {
	// A fault in the host's variables is reported when its share is made.
	vars, _ := in.project.HostVars(delegate, in.Play)
	hasOwn := slices.ContainsFunc(magic.Overrides(play.Connection), vars.Has)
	return !in.files.IsLocal(delegate) && (beatsInventory || !hasOwn)
}

// writtenConnection returns the connection that the task sets or inherits, or nil. One that is
// set by a variable beats the inventory's.
func (in connectionFinder) writtenConnection() (written value.Value, beatsInventory bool) {
	if written := in.connectionVariable(); written != nil {
		return written, true
	}
	return in.task.Keyword(play.Connection), false
}
