package helper

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// Sources runs inventory and vars plugins in this machine's own Ansible, which reads the
// project's ansible.cfg by itself. One goroutine may use it at a time.
type Sources struct {
	// Folders lists the folders of playbooks and roles, beside which plugins and collections may lie.
	Folders   []string
	ExtraVars *value.Dict
	Env       []string
	// Decrypt opens a vault's text, so that Python needs no password.
	Decrypt func(vaulted []byte) ([]byte, error)
	Warn    func(*diag.Error)

	process *process
}

// An Inventory is hosts and groups as they cross to a plugin, or from it.
type Inventory struct {
	Hosts  []Host
	Groups []Group
}

// A Host of an Inventory has variables, which may hold secrets.
type Host struct {
	Name string
	Vars *value.Dict
}

// A Group of an Inventory has members and variables. Hosts lists only its direct ones.
type Group struct {
	Name            string
	Hosts, Children []string
	Vars            *value.Dict
}

// Close ends the process. A later call starts it anew.
func (s *Sources) Close() {
	if s.process != nil {
		s.process.stop()
	}
}

// ParseInventory has a plugin read a source, and returns what it adds to the earlier ones.
// That is nil if the source is not for the plugin.
func (s *Sources) ParseInventory(plugin, source string, usesCache bool, earlier Inventory) (*Inventory, error) {
	answer, err := s.call("inventory", value.Str(plugin), value.Str(source), value.Bool(usesCache), s.describe(earlier))
	if err != nil || value.IsNone(answer) {
		return nil, err
	}
	added := &Inventory{}
	for name, vars := range dictAt(answer, "hosts").Named() {
		added.Hosts = append(added.Hosts, Host{Name: name, Vars: dictAt(vars)})
	}
	for name, group := range dictAt(answer, "groups").Named() {
		added.Groups = append(added.Groups, Group{
			Name:     name,
			Hosts:    texts(value.At(group, "hosts")),
			Children: texts(value.At(group, "children")),
			Vars:     dictAt(group, "vars"),
		})
	}
	return added, nil
}

// describe returns an inventory for Python, with what it must know to follow the secrets in it.
func (s *Sources) describe(inventory Inventory) *value.Dict {
	secretNames := value.NewList()
	secretTexts := value.NewList()
	noteSecrets := func(vars *value.Dict) {
		for name, v := range vars.Named() {
			if value.HasSecret(v) {
				secretNames.Append(value.Str(name))
				secretTexts.Append(secretLeaves(v, false)...)
			}
		}
	}
	noteSecrets(s.ExtraVars)
	hosts := value.NewDict()
	for _, host := range inventory.Hosts {
		hosts.Set(host.Name, Available(host.Vars))
		noteSecrets(host.Vars)
	}
	groups := value.NewDict()
	for _, group := range inventory.Groups {
		groups.Set(group.Name, value.NewDict().
			Set("hosts", value.Strings(group.Hosts)).
			Set("children", value.Strings(group.Children)).
			Set("vars", Available(group.Vars)))
		noteSecrets(group.Vars)
	}
	return value.NewDict().Set("hosts", hosts).Set("groups", groups).Set("secret names", secretNames).Set("secret texts", secretTexts)
}

// secretLeaves returns the texts within a value that are secret. isSecret is set if all are.
func secretLeaves(v value.Value, isSecret bool) (leaves []value.Value) {
	v, isMarked := value.Reveal(v)
	isSecret = isSecret || isMarked
	parts := items(v)
	if dict, isDict := v.(*value.Dict); isDict {
		parts = dict.Values()
	}
	for _, part := range parts {
		leaves = append(leaves, secretLeaves(part, isSecret)...)
	}
	if text, isText := v.(value.String); isText && isSecret && text.Text != "" {
		leaves = append(leaves, value.Str(text.Text))
	}
	return leaves
}

// Available returns the variables that hold no closed or withheld value, and so can cross to Python.
func Available(vars *value.Dict) *value.Dict {
	opened := value.NewDict()
	for name, v := range vars.Named() {
		isClosed := value.Contains(v, func(part value.Value) bool {
			_, isUnavailable := part.(value.Unavailable)
			return isUnavailable
		})
		if !isClosed {
			opened.Set(name, v)
		}
	}
	return opened
}

// VarsPlugins lists the vars plugins that run, in their order. enabled names those that must be among them.
func (s *Sources) VarsPlugins(enabled []string, inventory Inventory) ([]string, error) {
	names, err := s.call("vars plugins", value.Strings(enabled), s.describe(inventory))
	return texts(names), err
}

// Vars returns what a plugin finds in a folder for a host in some groups. If the host has no
// name, that is for the groups.
func (s *Sources) Vars(plugin, folder string, groups []string, host Host) (*value.Dict, error) {
	found, err := s.call("vars", value.Str(plugin), value.Str(folder), value.Strings(groups), value.Str(host.Name), Available(host.Vars))
	if err != nil {
		return nil, err
	}
	vars, isDict := found.(*value.Dict)
	if !isDict {
		return nil, fmt.Errorf("it has returned a %s, where a dict belongs", found.Type())
	}
	return vars, nil
}

func (s *Sources) call(verb string, operands ...value.Value) (value.Value, error) {
	if s.process == nil || s.process.ended {
		if err := s.start(); err != nil {
			return nil, err
		}
	}
	return s.process.call(context.Background(), s.answer, verb, operands...)
}

func (s *Sources) start() (err error) {
	site := python.FindSite()
	if site == "" {
		return errors.New("it needs Ansible on this machine: pip install 'ansible-core==2.19.*', with ansible-playbook on PATH. Hosts do not need it")
	}
	var roots []string
	for _, folder := range s.Folders {
		roots = append(roots, filepath.Join(folder, "collections", "ansible_collections"))
	}
	version := filepath.Base(filepath.Dir(site))
	s.process, err = startFirst(interpreters(site, version), s.Env, func(p *process) error {
		if _, err := p.call(context.Background(), s.answer, "ansible", value.Str(site), value.Strings(roots)); err != nil {
			return err
		}
		_, err := p.call(context.Background(), s.answer, "project", value.Strings(s.Folders), Available(s.ExtraVars))
		return err
	})
	return err
}

func (s *Sources) answer(verb string, operands []value.Value) (value.Value, error) {
	switch verb {
	case "warn":
		s.Warn(&diag.Error{Msg: value.Text(operands[0])})
		return value.None, nil
	case "deprecated":
		s.Warn(&diag.Error{Msg: value.Text(operands[0]), Kind: diag.Deprecated})
		return value.None, nil
	case "decrypt":
		vaulted, _ := operands[0].(value.Bytes)
		plain, err := s.Decrypt([]byte(vaulted))
		return value.Bytes(plain), err
	}
	return nil, fmt.Errorf("cannot answer a plugin that asks for %q here", verb)
}

// dictAt returns the dict under some keys of a value, or nil.
func dictAt(v value.Value, keys ...string) *value.Dict {
	dict, _ := value.At(v, keys...).(*value.Dict)
	return dict
}
