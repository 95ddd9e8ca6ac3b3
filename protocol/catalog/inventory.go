package catalog

import (
	"strings"

	"krikri/internal/ansible/hosts"
)

// The arguments of group_by.
const (
	GroupKey     = "key"
	GroupParents = "parents"
)

// AddedPort is the variable in which add_host keeps a port that follows a host's name.
const AddedPort = "ansible_ssh_port"

// AddedHostArgs lists the arguments of add_host that name the host. The first that is given counts.
func AddedHostArgs() []string { return []string{"name", "hostname", "host"} }

// AddedGroupsArgs lists the arguments of add_host that name groups. The first that is given counts.
func AddedGroupsArgs() []string { return []string{"groupname", "groups", "group"} }

// AddedHost splits the name that add_host is given. port is zero if it has none.
func AddedHost(text string) (name string, port int) {
	name, port, ok := hosts.ParseAddress(text)
	if !ok || port == 0 {
		return text, 0
	}
	return name, port
}

// AddedGroups returns the groups that add_host reads in a text with commas between them.
func AddedGroups(text string) []string {
	var names []string
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// GroupName returns the group that group_by makes of its key, or of one of its parents.
func GroupName(text string) string { return strings.ReplaceAll(text, " ", "-") }
