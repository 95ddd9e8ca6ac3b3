package inventory

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// maxRange bounds the hosts that one pattern may expand to.
const maxRange = 1_000_000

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

// expand returns the names for a pattern such as web[01:09:2].[a:c].
func expand(pattern string) ([]string, error) {
	names := []string{""}
	for {
		head, rest, opened := strings.Cut(pattern, "[")
		bounds, tail, closed := strings.Cut(rest, "]")
		parts := []string{""}
		if opened {
			var err error
			if parts, err = rangeOf(bounds); err != nil {
				return nil, err
			}
		}
		switch {
		case opened && !closed:
			return nil, errors.New("host range must end with ]")
		case len(names)*len(parts) > maxRange:
			return nil, fmt.Errorf("host range must not expand to more than %d hosts", maxRange)
		}
		longer := make([]string, 0, len(names)*len(parts))
		for _, name := range names {
			for _, part := range parts {
				longer = append(longer, name+head+part)
			}
		}
		if names, pattern = longer, tail; !opened {
			return names, nil
		}
	}
}

func rangeOf(text string) ([]string, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	bounds := strings.Split(text, ":")
	if len(bounds) != 2 && len(bounds) != 3 {
		return nil, errors.New("host range must be begin:end or begin:end:step")
	}
	begin, end := bounds[0], bounds[1]
	if begin == "" {
		begin = "0"
	}
	step, stepErr := strconv.Atoi(append(bounds, "1")[2])
	first, firstErr := strconv.Atoi(begin)
	last, lastErr := strconv.Atoi(end)
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		width = len(begin)
	}
	format := func(n int) string { return fmt.Sprintf("%0*d", width, n) }
	switch i, j := strings.Index(letters, begin), strings.Index(letters, end); {
	case end == "":
		return nil, errors.New("host range must specify end value")
	case width > 0 && width != len(end):
		return nil, errors.New("host range must specify equal-length begin and end formats")
	case stepErr != nil || step < 1:
		return nil, errors.New("host range must have a step of at least 1")
	case i > j && j >= 0:
		return nil, errors.New("host range must have begin <= end")
	case i >= 0 && j >= 0:
		first, last, format = i, j, func(n int) string { return letters[n : n+1] }
	case firstErr != nil || lastErr != nil || first < 0:
		return nil, errors.New("host range must run between two numbers or two letters")
	}
	var parts []string
	for n := first; n >= first && n <= last && len(parts) <= maxRange; n += step {
		parts = append(parts, format(n))
	}
	return parts, nil
}
