package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A finder finds the roles and the requirements files that a playbook can use.
type finder struct {
	*compiler
	// dir is the playbook's folder.
	dir string
}

// roleDirs lists the folders in which a role is looked for. sibling is the folder that
// holds the role which depends on it, if one does.
func (f finder) roleDirs(sibling string) []string {
	dirs := append([]string{filepath.Join(f.dir, "roles")}, f.Config.RolesPath...)
	if sibling != "" {
		dirs = append(dirs, sibling)
	}
	return append(dirs, f.dir)
}

func (f finder) findRole(name string, at *place, sibling string) *play.Role {
	collections := at.collections
	collection, short, qualified := python.SplitName(name)
	if qualified {
		collections = []string{collection}
	}
	for _, collection := range collections {
		dir := f.Router.CollectionDir(collection)
		if path := filepath.Join(dir, "roles", strings.ReplaceAll(short, ".", "/")); dir != "" && exists(path) {
			return &play.Role{Name: short, Collection: collection, Path: path}
		}
	}
	for _, dir := range f.roleDirs(sibling) {
		if path := resolve(dir, name); isDir(path) {
			path, _ = filepath.EvalSymlinks(path) // as Ansible's role_path
			return &play.Role{Name: name, Path: path}
		}
	}
	if path, err := ospath.Abs(ospath.ExpandUser(name)); err == nil && isDir(path) {
		return &play.Role{Name: filepath.Base(path), Path: path}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// RoleOf returns the role that a task stands in, or nil.
func (p *Play) RoleOf(task *play.Task) *play.Role {
	if role := p.places[task.ID-1].role; role != nil {
		return role.Role
	}
	return nil
}

// RolesAround returns the role that a task stands in, or nil. Every role that can bring
// it in, at any remove, follows as an outer one. So a chain in a run holds no others.
func (p *Play) RolesAround(task *play.Task) *magic.Role {
	own := p.places[task.ID-1].role
	if own == nil {
		return nil
	}
	roles := []*roleSource{own}
	for i := 0; i < len(roles); i++ {
		for _, user := range roles[i].users {
			if !slices.Contains(roles, user) {
				roles = append(roles, user)
			}
		}
	}
	// A role that includes itself is its own parent.
	if slices.ContainsFunc(roles, func(role *roleSource) bool { return slices.Contains(role.users, own) }) {
		roles = append(roles, own)
	}
	var chain *magic.Role
	for _, role := range slices.Backward(roles) {
		chain = &magic.Role{Role: role.Role, Outer: chain, Included: true}
	}
	return chain
}

// SearchPath returns every folder that can be searched for a task's files before the
// playbook's, by whichever roles the task is reached.
func (p *Play) SearchPath(task *play.Task) []string {
	return magic.SearchDirs(task, p.RolesAround(task))
}

// CollectionRoles lists the roles of the collections that a task can name shortly
// or that its role's name starts with, under both their names.
func (p *Play) CollectionRoles(task *play.Task) (names []string) {
	collections := p.places[task.ID-1].collections
	// The letter stands for the rest of a name such as "acme.web.{{ role }}".
	literal, _, _ := strings.Cut(value.Text(get(task.Args, "name")), "{")
	if collection, _, ok := python.SplitName(literal + "x"); ok {
		collections = []string{collection}
	}
	for _, collection := range collections {
		if dir := p.Router.CollectionDir(collection); dir != "" {
			entries, _ := os.ReadDir(filepath.Join(dir, "roles"))
			for _, entry := range entries {
				names = append(names, entry.Name(), collection+"."+entry.Name())
			}
		}
	}
	return names
}
