package inventory

import (
	"errors"
	"fmt"

	"krikri/internal/value"
)

// class names a value's type as Ansible's inventory messages do.
func class(v value.Value) string {
	tagged, ok := map[string]string{"str": "Str", "int": "Int", "float": "Float", "list": "List", "dict": "Dict"}[v.Type()]
	if ok {
		return "<class 'ansible.module_utils._internal._datatag._AnsibleTagged" + tagged + "'>"
	}
	return "<class '" + v.Type() + "'>"
}

func (r *reader) readYAML() error {
	doc, err := r.document()
	if err != nil {
		return err
	}
	groups, ok := doc.(*value.Dict)
	switch plugin, _ := groups.Get("plugin"); {
	case !value.Truth(doc):
		return errors.New("Parsed empty YAML file")
	case !ok:
		return fmt.Errorf("YAML inventory has invalid structure, it should be a dictionary, got: %s", class(doc))
	case value.Truth(plugin):
		return errors.New("Plugin configuration YAML file, not YAML inventory")
	}
	for name, body := range groups.All() {
		if _, err := r.yamlGroup(name, body); err != nil {
			return err
		}
	}
	return nil
}

// yamlGroup reads a group and returns its name, or "" if it was passed over.
func (r *reader) yamlGroup(key, body value.Value) (string, error) {
	sections, ok := body.(*value.Dict)
	if !ok && !value.IsNone(body) {
		r.warn("Skipping '%s' as this is not a valid group definition", value.Text(key))
		return "", nil
	}
	name, ok := key.(value.String)
	if !ok || name.Text == "" {
		return "", fmt.Errorf("Unable to add group %s: Invalid group name supplied, expected a string but got %s for %[1]s", value.Text(key), class(key))
	}
	group := r.addGroup(name.Text)
	for section, content := range sections.Named() {
		known := section == "vars" || section == "children" || section == "hosts"
		if text, ok := content.(value.String); ok && known {
			content = value.NewDict().SetKey(text, value.None)
		}
		entries, ok := content.(*value.Dict)
		switch {
		case value.IsNone(content):
		case !ok && known:
			return "", fmt.Errorf(`Invalid "%s" entry for "%s" group, requires a dictionary, found "%s" instead.`, section, group, class(content))
		case !ok:
			r.warn("Skipping key (%s) in group (%s) as it is not a mapping, it is a %s", section, group, class(content))
		case !known:
			r.warn(`Skipping unexpected key (%s) in group (%s), only "vars", "children" and "hosts" are valid`, section, group)
		default:
			if err := r.yamlSection(group, section, entries); err != nil {
				return "", err
			}
		}
	}
	return group, nil
}

func (r *reader) yamlSection(group, section string, entries *value.Dict) error {
	switch section {
	case "vars":
		return r.setGroupVars(group, entries)
	case "hosts":
		return r.hostTable(group, entries)
	}
	for key, body := range entries.All() {
		child, err := r.yamlGroup(key, body)
		if err != nil {
			return err
		}
		if child == "" {
			return fmt.Errorf("%s is not a known host nor group", value.Text(key))
		}
		if _, err := r.graph.AddChild(group, child); err != nil {
			return err
		}
	}
	return nil
}

// hostTable adds hosts from a dict of patterns and their variables.
func (r *reader) hostTable(group string, entries *value.Dict) error {
	for key, body := range entries.All() {
		pattern, ok := key.(value.String)
		if !ok {
			return fmt.Errorf("Host pattern %s must be a string. Enclose integers/floats in quotation marks.", value.Text(key))
		}
		vars, ok := body.(*value.Dict)
		if !ok && value.Truth(body) {
			return fmt.Errorf("Invalid data from file, expected dictionary and got:\n\n%s", value.Text(body))
		}
		if err := r.addHosts(pattern.Text, group, vars); err != nil {
			return err
		}
	}
	return nil
}
