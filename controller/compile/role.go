package compile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// roleSource is a role, with what only the compiler needs of it.
type roleSource struct {
	*play.Role
	key         string        // in Units.Roles
	collections []string      // those in which its tasks' short names are looked for
	specs       *value.Dict   // its argument specs, by entry point
	users       []*roleSource // the roles that bring it in
}

// useRole compiles a role and the parts that from chooses, and returns the role's key.
// sibling is the folder that holds the role whose dependency it is, if it is one.
func (p *Play) useRole(name string, from play.From, origin diag.Pos, at *place, sibling string) (key string, err error) {
	found := p.finder.findRole(name, at, sibling)
	if found == nil {
		return "", p.finder.withRemedy(play.NoRole(name, p.finder.roleDirs(sibling), origin), name, at)
	}
	key = found.FullName() + " (" + found.Path + ")"
	if slices.Contains(p.importing, key) {
		err := cycleError("roles", p.importing, key)
		err.Origin = origin
		return "", err
	}
	role := p.roles[key]
	if role == nil {
		role = p.addRole(key, found, at)
	}
	if at.role != nil && !slices.Contains(role.users, at.role) {
		role.users = append(role.users, at.role)
	}
	err = asError(role.Err)
	if err == nil {
		err = p.readParts(role, from, at)
	}
	// Each use can load more parts, so the role counts as changed.
	p.add(play.Units{Roles: map[string]*play.Role{key: role.Role}})
	return key, err
}

// addRole reads a role's meta folder, and its dependencies. The role holds any fault.
func (p *Play) addRole(key string, found *play.Role, at *place) *roleSource {
	role := &roleSource{Role: found, key: key}
	role.Parts = map[string]string{}
	p.roles[key] = role
	p.Router.AddFolder(role.Path)
	p.importing = append(p.importing, key)
	role.Err = diag.From(p.readMeta(role, at))
	p.importing = p.importing[:len(p.importing)-1]
	return role
}

// placeIn returns the place of a role's files, when the role is used at another place.
func (p *Play) placeIn(role *roleSource, at *place) *place {
	return &place{role: role, collections: role.collections, static: at.static, depth: at.depth + 1}
}

func (p *Play) readMeta(role *roleSource, at *place) error {
	meta, err := p.roleDict(role, "main")
	if err != nil {
		return err
	}
	if err := onRoleMeta.check(meta, "RoleMetadata"); err != nil {
		return err
	}
	if role.Collection != "" {
		role.collections = []string{role.Collection}
	}
	for _, name := range play.AsList(get(meta, "collections")) {
		role.collections = append(role.collections, value.Text(name))
	}
	role.AllowDuplicates, _ = value.ParseBool(get(meta, "allow_duplicates"))
	specs, err := p.roleDict(role, "argument_specs")
	if err != nil {
		return err
	}
	if specs == nil {
		specs = meta
	}
	role.specs, _ = get(specs, "argument_specs").(*value.Dict)
	inner := p.placeIn(role, at)
	if inner.depth > MaxDepth {
		return parseError(diag.Pos{File: role.Path}, "cannot nest roles more than %d deep", MaxDepth)
	}
	role.Dependencies, err = p.roleList(get(meta, "dependencies"), inner, filepath.Dir(role.Path))
	return err
}

// roleDict reads a file of a role's meta folder. It is nil if there is none.
func (c *compiler) roleDict(role *roleSource, name string) (*value.Dict, error) {
	files, err := c.Loader.FindVarsFiles(filepath.Join(role.Path, "meta"), name, partExtensions("main"), false)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	loaded, err := c.Loader.Load(files[0])
	dict, ok := loaded.(*value.Dict)
	if err == nil && !ok && value.Truth(loaded) {
		err = parseError(value.OriginOf(loaded), "the 'meta/%s.yml' for role %s is not a dictionary", name, role.FullName())
	}
	return dict, err
}

// partExtensions lists the extensions to try for a role's file, in order.
func partExtensions(name string) []string {
	if name == "main" {
		return []string{".yml", ".yaml", ".json", ""}
	}
	return []string{"", ".yml", ".yaml", ".json"}
}

// readParts compiles the files that one use of a role loads, and returns the
// first fault among them.
func (p *Play) readParts(role *roleSource, from play.From, at *place) (fault error) {
	inner := p.placeIn(role, at)
	for _, part := range play.Parts() {
		unit, err := p.readPart(role, from, part, inner)
		if role.Parts[from.Key(part)] == "" {
			role.Parts[from.Key(part)] = unit
		}
		if fault == nil {
			fault = err
		}
	}
	p.addCheck(role, from.Name(play.Tasks), inner)
	return fault
}

// readPart compiles one part of a role, and returns its unit's key. That is empty if the
// role has no such file. From its tasks on, the role's own variables are static ones at inner.
func (p *Play) readPart(role *roleSource, from play.From, part play.Part, inner *place) (string, error) {
	name := from.Name(part)
	dir := filepath.Join(role.Path, string(part))
	holdsVars := part == play.Vars || part == play.Defaults
	files, err := p.Loader.FindVarsFiles(dir, name, partExtensions(name), holdsVars)
	switch {
	case err != nil:
		return "", err
	case len(files) == 0 && from[part] != "":
		return "", play.NoPart(from, part)
	case len(files) == 0:
		return "", nil
	case !strings.HasPrefix(filepath.Clean(files[0]), dir+"/"):
		return "", parseError(diag.Pos{}, "Failed loading '%s/%s' for role (%s) as it is not inside the expected role path: '%[1]s'", dir, name, role.Name)
	case holdsVars:
		key := filepath.Join(dir, name)
		return key, asError(p.varsUnit(key, files).Err)
	}
	if part == play.Tasks {
		inner.static = p.withRoleVariables(&play.RoleUse{Role: role.key, From: from}, inner.static)
	}
	list := *inner
	list.handlers = part == play.Handlers
	return p.taskFile(files[0], &list)
}

// withRoleVariables adds a role's defaults and vars to a static scope.
func (p *Play) withRoleVariables(use *play.RoleUse, scope jinja.Scope) jinja.Scope {
	role := p.roles[use.Role]
	part := func(part play.Part) *value.Dict {
		if file := p.Units.VarsFiles[role.Parts[use.From.Key(part)]]; file != nil {
			return file.Vars
		}
		return nil
	}
	return Layers{jinja.Vars(part(play.Vars)), scope, jinja.Vars(part(play.Defaults))}
}

// addCheck makes the task that validates the arguments of an entry point.
func (p *Play) addCheck(role *roleSource, entry string, at *place) {
	spec, _ := get(role.specs, entry).(*value.Dict)
	if spec.Len() == 0 || role.Checks[entry] != nil {
		return
	}
	task := p.newTask(play.Module, value.OriginOf(spec), at)
	name := fmt.Sprintf("Validating arguments against arg spec '%s'", entry)
	if about, ok := spec.Get("short_description"); ok {
		name += " - " + value.Text(about)
	}
	options := get(spec, "options")
	if value.IsNone(options) {
		options = value.NewDict()
	}
	context := value.NewDict().
		Set("type", value.Str("role")).
		Set("name", value.Str(role.Name)).
		Set("argument_spec_name", value.Str(entry)).
		Set("path", value.Str(role.Path))
	task.Module = catalog.Builtin + "validate_argument_spec"
	task.Name.Value = value.Str(name)
	task.Action.Value = value.Str(task.Module)
	task.Args = value.NewDict().Set("argument_spec", options).Set("validate_args_context", context)
	setKeyword(task, play.Tags, value.Strings([]string{"always"}))
	if role.Checks == nil {
		role.Checks = map[string]*play.Task{}
	}
	role.Checks[entry] = task
}
