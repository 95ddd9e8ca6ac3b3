package compile

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/python"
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

// roleList compiles a play's roles, or a role's dependencies, which are also
// looked for in sibling, the folder that holds that role.
func (p *Play) roleList(v value.Value, at *place, sibling string) ([]*play.Task, error) {
	if _, isList := v.(*value.List); !isList && !value.IsNone(v) {
		return nil, parseError(value.OriginOf(v), "A malformed role declaration was encountered: expected a list, but found a %s.", v.Type())
	}
	var uses []*play.Task
	for _, item := range play.AsList(v) {
		task, err := p.roleEntry(item, at, sibling)
		if err != nil {
			return nil, err
		}
		uses = append(uses, task)
	}
	return uses, nil
}

func (p *Play) roleEntry(item value.Value, at *place, sibling string) (task *play.Task, err error) {
	keys, isDict := item.(*value.Dict)
	if !isDict {
		keys = value.NewDict().Set("role", item)
	}
	written := value.None
	for _, key := range []string{"role", "name", "src"} {
		if value.IsNone(written) {
			written = get(keys, key)
		}
	}
	if value.IsNone(written) {
		return nil, parseError(value.OriginOf(item), "role definitions must contain a role name")
	}
	at = at.withCollections(keys)
	task = p.newTask(play.ImportRole, value.OriginOf(item), at)
	task.Role = &play.RoleUse{}
	if task.Vars, err = variables(keys); err != nil {
		return nil, err
	}
	own, params := value.NewDict(), value.NewDict()
	for key, v := range keys.All() {
		if onRole.takes(value.Text(key)) {
			own.SetKey(key, v)
		} else {
			task.Role.Params = params.SetKey(key, v)
		}
	}
	if err := p.readKeywords(task, own, at); err != nil {
		return nil, err
	}
	inner := at.under(task)
	inner.static = jinja.Over(params, inner.static)
	name, err := p.staticText(written, inner)
	if err != nil {
		return nil, err
	}
	if task.Role.Role, err = p.useRole(name, nil, value.OriginOf(written), inner, sibling); err != nil {
		return nil, err
	}
	task.Role.Identity = identity(params, task.Vars, get(own, "when"), get(own, "tags"))
	return task, nil
}

// identity tells apart the uses of one role that both run.
func identity(parts ...value.Value) string {
	sum := sha256.New()
	for _, part := range parts {
		if value.Truth(part) {
			text, _ := value.JSONStyle{SortKeys: true, Other: func(v value.Value) (value.Value, error) { return value.Str(v.Type()), nil }}.Format(part)
			sum.Write([]byte(text))
		}
		sum.Write([]byte{0})
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// nameRole checks the arguments of import_role or include_role.
func (p *Play) nameRole(task *play.Task, at *place, more ...string) error {
	allowed := append(more, "name", "role", "public", "allow_duplicates", "rolespec_validate")
	for _, part := range play.Parts() {
		allowed = append(allowed, string(part)+"_from")
	}
	if err := checkOptions(task, allowed...); err != nil {
		return err
	}
	if at.handlers {
		return parseError(task.Origin, "Using '%s' as a handler is not supported.", value.Text(task.Action.Value))
	}
	if role, ok := task.Args.Get("role"); ok && !task.Args.Has("name") {
		task.Args = task.Args.Clone().Set("name", role)
	}
	if value.IsNone(get(task.Args, "name")) {
		return parseError(task.Origin, "'name' is a required field for %s.", value.Text(task.Action.Value))
	}
	task.Role = &play.RoleUse{Identity: "included " + identity(task.Vars)}
	return nil
}

func (p *Play) importRole(task *play.Task, at *place) error {
	task.Kind = play.ImportRole
	if task.Loop != nil {
		return parseError(task.Origin, "You cannot use loops on 'import_role' statements. You should use 'include_role' instead.")
	}
	if err := p.nameRole(task, at); err != nil {
		return err
	}
	inner := at.under(task)
	args, err := p.staticValue(task.Args, inner)
	if err != nil {
		return err
	}
	options, _ := args.(*value.Dict)
	*task.Role = task.Role.With(options, p.Config.PrivateRoleVars)
	task.Role.Role, err = p.useRole(value.Text(get(options, "name")), task.Role.From, value.OriginOf(get(task.Args, "name")), inner, "")
	return err
}

// LoadRole compiles a role's files for an include_role, and returns its key, or
// the empty string if there is no such role. A fault is held by the unit.
func (p *Play) LoadRole(task *play.Task, name string, from play.From) string {
	key, _ := p.useRole(name, from, task.Origin, p.placeUnder(task), "")
	if key != "" {
		choose(task, name, key)
	} else {
		p.WarnIfRequired(task, name)
	}
	return key
}

func (p *Play) roleDirs(sibling string) []string {
	dirs := append([]string{filepath.Join(p.Dir, "roles")}, p.Config.RolesPath...)
	if sibling != "" {
		dirs = append(dirs, sibling)
	}
	return append(dirs, p.Dir)
}

func (p *Play) findRole(name string, at *place, sibling string) *play.Role {
	collections := at.collections
	collection, short, qualified := python.SplitName(name)
	if qualified {
		collections = []string{collection}
	}
	for _, collection := range collections {
		dir := p.Router.CollectionDir(collection)
		if path := filepath.Join(dir, "roles", strings.ReplaceAll(short, ".", "/")); dir != "" && exists(path) {
			return &play.Role{Name: short, Collection: collection, Path: path}
		}
	}
	for _, dir := range p.roleDirs(sibling) {
		if path := resolve(dir, name); isDir(path) {
			return &play.Role{Name: name, Path: path}
		}
	}
	if path, err := filepath.Abs(expandHome(name)); err == nil && isDir(path) {
		return &play.Role{Name: filepath.Base(path), Path: path}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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
	return layers{jinja.Vars(part(play.Vars)), scope, jinja.Vars(part(play.Defaults))}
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

// RoleOf returns the role that a task stands in, or nil.
func (p *Play) RoleOf(task *play.Task) *play.Role {
	if role := p.places[task.ID-1].role; role != nil {
		return role.Role
	}
	return nil
}

// SearchPath returns every folder that can be in a task's ansible_search_path,
// by whichever roles it is reached.
func (p *Play) SearchPath(task *play.Task) []string {
	var roles []*roleSource
	if role := p.places[task.ID-1].role; role != nil {
		roles = append(roles, role)
	}
	var dirs []string
	for i := 0; i < len(roles); i++ {
		dirs = append(dirs, roles[i].Path)
		for _, user := range roles[i].users {
			if !slices.Contains(roles, user) {
				roles = append(roles, user)
			}
		}
	}
	return append(dirs, filepath.Dir(task.Origin.File))
}

// PluginDirs lists the folders of the project's own plugins of a kind, such as "lookup".
func (p *Play) PluginDirs(kind string) []string {
	dirs := []string{filepath.Join(p.Dir, kind+"_plugins")}
	for _, role := range p.roles {
		dirs = append(dirs, filepath.Join(role.Path, kind+"_plugins"))
	}
	slices.Sort(dirs[1:])
	return append(dirs, map[string][]string{
		"lookup": p.Config.LookupPlugins, "filter": p.Config.FilterPlugins, "test": p.Config.TestPlugins}[kind]...)
}

// CollectionRoles lists the roles of the collections that a task can name shortly
// or that its role's name starts with, under both their names.
func (p *Play) CollectionRoles(task *play.Task) (names []string) {
	collections := p.places[task.ID-1].collections
	if collection, _, ok := python.SplitName(strings.Split(value.Text(get(task.Args, "name")), "{")[0] + "x"); ok {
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
