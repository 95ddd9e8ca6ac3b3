package compile

import (
	"fmt"
	"path/filepath"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// roleSource is a role, with what only the compiler needs of it.
type roleSource struct {
	*play.Role
	key         string
	collections []string
	specs       *value.Dict
	users       []*roleSource // the roles that bring it in
}

// useRole compiles a role and the parts that from chooses.
func (p *Play) useRole(name string, from play.From, origin diag.Pos, at *place, sibling string) (key string, err error) {
	found := p.findRole(name, at, sibling)
	if found == nil {
		return "", p.withRemedy(play.NoRole(name, p.roleDirs(sibling), origin), name, at)
	}
	key = found.FullName() + " (" + found.Path + ")"
	role, known := p.roles[key]
	if !known {
		role = &roleSource{Role: found, key: key}
		role.Parts, p.roles[key] = map[string]string{}, role
		p.Router.AddFolder(role.Path)
		p.importing = append(p.importing, key)
		role.Err = diag.From(p.readMeta(role, at))
		p.importing = p.importing[:len(p.importing)-1]
	} else if slices.Contains(p.importing, key) {
		err := cycleError("roles", p.importing, key)
		err.Origin = origin
		return "", err
	}
	if at.role != nil && !slices.Contains(role.users, at.role) {
		role.users = append(role.users, at.role)
	}
	defer p.add(play.Units{Roles: map[string]*play.Role{key: role.Role}})
	if role.Err != nil {
		return key, role.Err
	}
	return key, p.readParts(role, from, at)
}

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
func (p *Play) roleDict(role *roleSource, name string) (*value.Dict, error) {
	files, err := p.Loader.FindVarsFiles(filepath.Join(role.Path, "meta"), name, partExtensions("main"), false)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	loaded, err := p.Loader.Load(files[0])
	dict, ok := loaded.(*value.Dict)
	if err == nil && !ok && value.Truth(loaded) {
		err = parseError(value.OriginOf(loaded), "the 'meta/%s.yml' for role %s is not a dictionary", name, role.FullName())
	}
	return dict, err
}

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
		name := from.Name(part)
		dir := filepath.Join(role.Path, string(part))
		files, err := p.Loader.FindVarsFiles(dir, name, partExtensions(name), part == play.Vars || part == play.Defaults)
		unit := ""
		switch {
		case err != nil:
		case len(files) == 0 && from[part] != "":
			err = play.NoPart(from, part)
		case len(files) == 0:
		case part == play.Vars || part == play.Defaults:
			unit = filepath.Join(dir, name)
			err = asError(p.varsUnit(unit, files).Err)
		default:
			if part == play.Tasks {
				inner.static = p.withRoleVariables(&play.RoleUse{Role: role.key, From: from}, inner.static)
			}
			list := *inner
			list.handlers = part == play.Handlers
			unit, err = p.taskFile(files[0], &list)
		}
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
	task.Module = "ansible.builtin.validate_argument_spec"
	task.Name.Value, task.Action.Value = value.Str(name), value.Str(task.Module)
	task.Args = value.NewDict().Set("argument_spec", options).Set("validate_args_context", value.NewDict().
		Set("type", value.Str("role")).Set("name", value.Str(role.Name)).
		Set("argument_spec_name", value.Str(entry)).Set("path", value.Str(role.Path)))
	setKeyword(task, play.Tags, value.Strings([]string{"always"}))
	if role.Checks == nil {
		role.Checks = map[string]*play.Task{}
	}
	role.Checks[entry] = task
}
