package compile

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"krikri/internal/ansible/kv"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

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

// roleEntry compiles one item of such a list. Its keys that are no keywords are the role's parameters.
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
	own := value.NewDict()
	params := value.NewDict()
	for key, v := range keys.All() {
		if onRole.takes(value.Text(key)) {
			own.SetKey(key, v)
		} else {
			params.SetKey(key, v)
		}
	}
	if params.Len() > 0 {
		task.Role.Params = params
	}
	if err := p.reader.readKeywords(task, own, at); err != nil {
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
	byType := func(v value.Value) (value.Value, error) { return value.Str(v.Type()), nil }
	style := value.JSONStyle{SortKeys: true, Other: byType}
	sum := sha256.New()
	for _, part := range parts {
		if value.Truth(part) {
			text, _ := style.Format(part)
			sum.Write([]byte(text))
		}
		sum.Write([]byte{0})
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// nameRole checks the arguments of import_role or include_role.
func (p *Play) nameRole(task *play.Task, at *place, more ...string) error {
	allowed := slices.Concat(more, []string{"name", "role"}, play.RoleFlags())
	for _, part := range play.Parts() {
		allowed = append(allowed, part.Option())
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
	if task.Args.Has(kv.Raw) {
		return parseError(task.Origin, "Invalid options for %s: %s", value.Text(task.Action.Value), kv.Raw)
	}
	for _, part := range play.Parts() {
		if v, ok := task.Args.Get(part.Option()); ok && v.Type() != "str" {
			return parseError(task.Origin, "Expected a string for %s but got %s instead", part.Option(), v.Type())
		}
	}
	task.Role = &play.RoleUse{Identity: "included " + identity(task.Vars)}
	return nil
}

func (p *Play) importRole(task *play.Task, at *place) error {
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
	name := value.Text(get(options, "name"))
	origin := value.OriginOf(get(task.Args, "name"))
	task.Role.Role, err = p.useRole(name, task.Role.From, origin, inner, "")
	return err
}

// LoadRole compiles a role's files for an include_role, and returns its key, or
// the empty string if there is no such role. A fault is held by the unit.
func (p *Play) LoadRole(task *play.Task, name string, from play.From) string {
	key, _ := p.useRole(name, from, task.Origin, p.placeUnder(task), "")
	if key != "" {
		choose(task, name, key)
	} else {
		p.warnIfRequired(task, name)
	}
	return key
}
