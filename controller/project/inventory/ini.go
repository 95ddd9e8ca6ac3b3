package inventory

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
)

// undefinedGroup is a group that was referred to before a section defined it.
type undefinedGroup struct {
	group   string
	parents []string // none if a vars section referred to it
	at      diag.Pos
}

// iniReader holds the state between the lines of an INI inventory.
type iniReader struct {
	*reader
	group, kind string
	at          diag.Pos
	undefined   []*undefinedGroup
}

func (r *reader) readINI() error {
	data, err := r.content()
	if err != nil {
		return err
	}
	ini := iniReader{reader: r, group: hosts.Ungrouped, kind: "hosts", at: diag.Pos{File: r.name}}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	for line := range strings.Lines(text) {
		ini.at.Line++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if err := ini.line(line); err != nil {
			if r.secret {
				return diag.Errorf(ini.at, "Failed to parse inventory: line %d of the vaulted file is malformed.", ini.at.Line)
			}
			return diag.Errorf(ini.at, "Failed to parse inventory: %v", err)
		}
	}
	if len(ini.undefined) == 0 {
		return nil
	}
	p := ini.undefined[0]
	if len(p.parents) == 0 {
		return diag.Errorf(p.at, "Failed to parse inventory: Section [%s:vars] not valid for undefined group '%[1]s'.", p.group)
	}
	return diag.Errorf(p.at, "Failed to parse inventory: Section [%s:children] includes undefined group '%s'.", p.parents[len(p.parents)-1], p.group)
}

// isGroupName reports whether a section may have this name.
func isGroupName(text string) bool { return text != "" && !strings.ContainsAny(text, ":] \t") }

func isBlank(text string) bool {
	text = strings.TrimSpace(text)
	return text == "" || text[0] == '#'
}

func (r *iniReader) line(line string) error {
	if line[0] == '[' {
		header, rest, closed := strings.Cut(line[1:], "]")
		name, kind, typed := strings.Cut(header, ":")
		validHeader := isGroupName(name) && (!typed || isGroupName(kind))
		if validHeader && closed && isBlank(rest) {
			return r.section(name, kind)
		}
		if strings.HasSuffix(line, "]") {
			return fmt.Errorf("Invalid section entry: '%s'. Please make sure that there are no spaces in the section entry, "+
				"and that there are no other invalid characters", line)
		}
	}
	switch r.kind {
	case "vars":
		key, text, ok := strings.Cut(line, "=")
		if !ok {
			return fmt.Errorf("Expected key=value, got: %s", line)
		}
		name := value.Trusted(strings.TrimSpace(key), r.at)
		v := literal(strings.TrimSpace(text), r.at)
		return r.setGroupVars(r.group, value.NewDict().SetKey(name, v))
	case "children":
		return r.child(line)
	}
	return r.host(line)
}

// undefinedAt returns the index of a group among the undefined ones, or -1.
func (r *iniReader) undefinedAt(group string) int {
	return slices.IndexFunc(r.undefined, func(p *undefinedGroup) bool { return p.group == group })
}

func (r *iniReader) section(name, kind string) error {
	if kind == "" {
		kind = "hosts"
	}
	if kind != "hosts" && kind != "vars" && kind != "children" {
		return fmt.Errorf("Section [%s:%s] has unknown type: %[2]s", name, kind)
	}
	r.group = r.groupName(name)
	r.kind = kind
	isNew := r.graph.AddGroup(r.group)
	i := r.undefinedAt(r.group)
	switch {
	case kind == "vars" && isNew && i < 0:
		r.undefined = append(r.undefined, &undefinedGroup{group: r.group, at: r.at})
	case kind != "vars" && i >= 0:
		for _, parent := range r.undefined[i].parents {
			if _, err := r.graph.AddChild(parent, r.group); err != nil {
				return err
			}
		}
		r.undefined = slices.Delete(r.undefined, i, i+1)
	}
	return nil
}

func (r *iniReader) child(line string) error {
	name := strings.Fields(line)[0]
	if !isGroupName(name) || !isBlank(line[len(name):]) {
		return fmt.Errorf("Expected group name, got: %s", line)
	}
	if name = r.groupName(name); r.graph.HasGroup(name) {
		_, err := r.graph.AddChild(r.group, name)
		return err
	}
	if i := r.undefinedAt(name); i >= 0 {
		r.undefined[i].parents = append(r.undefined[i].parents, r.group)
	} else {
		r.undefined = append(r.undefined, &undefinedGroup{group: name, parents: []string{r.group}, at: r.at})
	}
	return nil
}

func (r *iniReader) host(line string) error {
	words, err := shlex.SplitComments(line)
	if err != nil {
		return fmt.Errorf("Error parsing host definition '%s': %w", line, err)
	}
	switch pattern := words[0]; {
	case strings.HasSuffix(pattern, ":") && !strings.HasSuffix(pattern, "::"):
		return fmt.Errorf("Invalid host pattern '%s' supplied, ending in ':' is not allowed, this character is reserved to provide a port.", pattern)
	case pattern == "---":
		return fmt.Errorf("Invalid host pattern '%s' supplied, '---' is normally a sign this is a YAML file.", pattern)
	}
	vars := value.NewDict()
	for _, word := range words[1:] {
		key, text, ok := strings.Cut(word, "=")
		if !ok {
			return fmt.Errorf("Expected key=value host variable assignment, got: %s", word)
		}
		vars.SetKey(value.Trusted(key, r.at), literal(text, r.at))
	}
	return r.addHosts(words[0], r.group, vars)
}
