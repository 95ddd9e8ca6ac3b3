package inventory

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"unicode"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// safeName replaces what a variable's name cannot hold with underscores.
func safeName(name string) string {
	safe := []rune(name)
	for i, c := range safe {
		if !unicode.IsLetter(c) && (i == 0 || !unicode.IsDigit(c)) {
			safe[i] = '_'
		}
	}
	return string(safe)
}

// groupName returns the name that a group gets under force_valid_group_names.
func (inv *Inventory) groupName(name string) string {
	safe := safeName(name)
	if safe == name {
		return name
	}
	switch inv.Config.TransformInvalidGroupChars {
	case "always":
		inv.warn("Invalid characters were found in group names and automatically replaced, use -vvvv to see details")
		return safe
	case "silently":
		return safe
	case "never":
		inv.warn("Invalid characters were found in group names but not replaced, use -vvvv to see details")
	}
	return name
}

func (inv *Inventory) addGroup(name string) string {
	name = inv.groupName(name)
	inv.graph.AddGroup(name)
	return name
}

// addHost puts a host in a group. The port counts only at its first mention.
func (r *reader) addHost(name, group string, port int) {
	if !r.graph.Has(name) {
		dir := "None"
		if r.info != nil {
			dir = filepath.Dir(r.name)
		}
		vars := value.NewDict()
		if port != 0 {
			vars.Set("ansible_port", value.Int(port))
		}
		r.hostVars[name] = vars.Set(magic.InventoryFile, value.Str(r.name)).Set(magic.InventoryDir, value.Str(dir))
	}
	r.graph.AddHost(name, group)
}

// addHosts adds the hosts of a pattern with ranges and a port.
func (r *reader) addHosts(pattern, group string, vars *value.Dict) error {
	pattern, port, _ := hosts.ParseAddress(pattern)
	if pattern == "" {
		return errors.New("Invalid empty host name provided:")
	}
	names, err := expand(pattern)
	for _, name := range names {
		r.addHost(name, group, port)
		r.setHostVars(name, vars)
	}
	return err
}

func (r *reader) setHostVars(host string, vars *value.Dict) {
	for key, v := range vars.All() {
		r.setVar(r.hostVars[host], key, v)
	}
}

func (r *reader) setGroupVars(group string, vars *value.Dict) error {
	if r.groupVars[group] == nil {
		r.groupVars[group] = value.NewDict()
	}
	for key, v := range vars.All() {
		if value.Text(key) != "ansible_group_priority" {
			r.setVar(r.groupVars[group], key, v)
			continue
		}
		n, err := strconv.Atoi(value.Text(v))
		if err != nil {
			return fmt.Errorf("cannot use %s as the ansible_group_priority of %q: it must be a whole number", value.Repr(v), group)
		}
		r.priority[group] = n
	}
	return nil
}

func (r *reader) setVar(vars *value.Dict, key, v value.Value) {
	if name := value.Text(key); name == "" || safeName(name) != name {
		r.Warn(diag.Errorf(value.OriginOf(key), "Accepting inventory variable with invalid name %s. "+
			"This feature will be removed from ansible-core version 2.23.", value.Repr(key)).Of(diag.Deprecated).
			WithHelp("Variable names must be strings starting with a letter or underscore character, and contain only letters, numbers and underscores."))
	}
	if r.secret {
		v = value.MarkSecret(v)
	}
	r.set(vars, key, v)
}
