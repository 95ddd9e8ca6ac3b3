package compile

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// importedBy is what a playbook takes over from those that import it.
type importedBy struct {
	chain      []string
	dirs       []string
	collection string
	vars       *value.Dict
	when, tags []value.Value
}

func (c *compiler) playbook(path string, from importedBy) ([]*Play, error) {
	if slices.Contains(from.chain, path) {
		return nil, cycleError("playbooks", from.chain, path)
	}
	from.chain = append(slices.Clip(from.chain), path)
	c.addFolder(filepath.Dir(path))
	loaded, err := c.load(path)
	if err != nil {
		return nil, err
	}
	loaded, _ = value.Reveal(loaded)
	entries, isList := loaded.(*value.List)
	switch {
	case value.IsNone(loaded):
		return nil, parseError(diag.Pos{}, "Empty playbook, nothing to do: %s", path)
	case !isList:
		return nil, parseError(value.OriginOf(loaded), "A playbook must be a list of plays, got a %s instead: %s", loaded.Type(), path)
	case entries.Len() == 0:
		return nil, parseError(value.OriginOf(loaded), "A playbook must contain at least one play: %s", path)
	}
	var plays []*Play
	for _, entry := range entries.Items() {
		keys, ok := entry.(*value.Dict)
		if !ok {
			return nil, parseError(value.OriginOf(entry), "playbook entries must be either valid plays or 'import_playbook' statements")
		}
		more, err := c.entry(keys, filepath.Dir(path), from)
		if err != nil {
			return nil, err
		}
		plays = append(plays, more...)
	}
	return plays, nil
}

func (c *compiler) entry(keys *value.Dict, dir string, from importedBy) ([]*Play, error) {
	for key, target := range keys.Named() {
		if fqcn.Short(key) == "import_playbook" {
			return c.importPlaybook(keys, target, dir, from)
		}
	}
	p, err := c.play(keys, dir, from)
	return []*Play{p}, err
}

func (c *compiler) importPlaybook(keys *value.Dict, target value.Value, dir string, from importedBy) ([]*Play, error) {
	for key := range keys.All() {
		if name := value.Text(key); fqcn.Short(name) != "import_playbook" && !onImportPlaybook.takes(name) {
			return nil, invalidAttribute(key, "PlaybookInclude")
		}
	}
	if _, ok := target.(value.String); !ok {
		return nil, parseError(value.OriginOf(keys), "playbook import parameter must be a string indicating a file path, got %s instead", target.Type())
	}
	vars, err := variables(keys)
	if err != nil {
		return nil, err
	}
	from.vars = vars.Clone().Update(from.vars)
	from.when = append(slices.Clip(from.when), play.AsList(get(keys, "when"))...)
	from.tags = append(slices.Clip(from.tags), tagList(get(keys, "tags"))...)
	rendered, err := c.Engine.Context(c.outermost(jinja.Vars(from.vars), dir, nil)).Resolve(target)
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(target), "Error processing keyword 'import_playbook'.").Of(diag.Parse)
	}
	name := strings.TrimSpace(value.Text(rendered))
	path, collection := c.Router.Playbook(name)
	if from.collection = collection; path == "" {
		path = resolve(dir, name)
	}
	from.dirs = []string{filepath.Dir(path)}
	return c.playbook(path, from)
}

// outermost lays the variables that beat all others over a static scope. role is
// nil outside a role.
func (c *compiler) outermost(scope jinja.Scope, dir string, role *roleSource) jinja.Scope {
	variables := c.Magic
	variables.PlaybookDir = dir
	if role != nil {
		variables.Role = &magic.Role{Role: role.Role}
	}
	return Layers{&variables, jinja.Vars(c.Extra), scope}
}

func (c *compiler) play(keys *value.Dict, dir string, from importedBy) (*Play, error) {
	origin := value.OriginOf(keys)
	if user, ok := keys.Get("user"); ok {
		keys = keys.Clone().Set("remote_user", user)
		keys.Delete("user")
	}
	if err := onPlay.check(keys, "Play"); err != nil {
		return nil, err
	}
	p := &Play{Play: &play.Play{Index: c.plays, Origin: origin, Dir: dir}, keys: keys, Dirs: from.dirs,
		compiler: c, roles: map[string]*roleSource{}}
	c.plays++
	p.Units.Add(play.Units{})
	if err := p.readName(); err != nil {
		return nil, err
	}
	if err := p.readVariables(from.vars); err != nil {
		return nil, err
	}
	at := &place{search: []string{dir}, static: p.Static}
	if from.collection != "" {
		at.collections = []string{from.collection}
	}
	at = at.withCollections(keys)
	p.Root = p.newTask(play.Block, origin, at)
	if err := p.readKeywords(p.Root, keys, at); err != nil {
		return nil, err
	}
	if len(from.tags) > 0 {
		setKeyword(p.Root, play.Tags, value.NewList(slices.Concat(play.AsList(p.Root.Keywords.Get(play.Tags)), from.tags)...))
	}
	return p, p.readSections(at, from.when)
}

// readName checks the hosts keyword, which is also the name of a play that has none.
func (p *Play) readName() error {
	hosts, ok := p.keys.Get("hosts")
	if !ok {
		return parseError(p.Origin, "The field 'hosts' is required but was not set.")
	}
	if !value.Truth(hosts) {
		return parseError(p.Origin, "Hosts list cannot be empty. Please check your playbook")
	}
	var patterns []string
	for _, pattern := range play.AsList(hosts) {
		text, ok := pattern.(value.String)
		if !ok {
			return parseError(p.Origin, "Hosts list contains an invalid host value: '%s'", value.Text(pattern))
		}
		patterns = append(patterns, text.Text)
	}
	p.Name.Value = get(p.keys, "name")
	if !value.Truth(p.Name.Value) {
		p.Name.Value = value.Trusted(strings.Join(patterns, ","), value.OriginOf(hosts))
	}
	return nil
}

// readSections lays out the play in running order: facts, then pre_tasks, roles
// with tasks, and post_tasks, each followed by a flush of the handlers.
func (p *Play) readSections(at *place, when []value.Value) error {
	roles, err := p.roleList(get(p.keys, "roles"), at, "")
	if err != nil {
		return err
	}
	for _, use := range roles {
		use.Role.Listed, use.Role.Private = true, p.Config.PrivateRoleVars
		at.static = p.withRoleVariables(use.Role, at.static)
	}
	p.Static = p.outermost(at.static, p.Dir, nil)
	inHandlers := *at
	inHandlers.handlers = true
	if p.Handlers, err = p.section("handlers", &inHandlers); err != nil {
		return err
	}
	force, err := p.staticBool("force_handlers", p.ForceHandlers || p.Config.ForceHandlers)
	if err != nil {
		return err
	}
	conditional := func(tasks ...*play.Task) *play.Task {
		block := p.newTask(play.Block, p.Origin, at)
		if block.Body = tasks; len(when) > 0 {
			setKeyword(block, play.When, value.NewList(when...))
		}
		return block
	}
	gather, err := p.gatherTask(at)
	if err != nil {
		return err
	}
	p.Root.Body = []*play.Task{conditional(gather...)}
	for _, name := range []string{"pre_tasks", "tasks", "post_tasks"} {
		tasks, err := p.section(name, at)
		if err != nil {
			return err
		}
		if name == "tasks" {
			tasks = append(roles, tasks...)
		}
		section, flush := p.newTask(play.Block, p.Origin, at), p.newTask(play.Flush, p.Origin, at)
		if section.Body = []*play.Task{conditional(tasks...)}; force {
			section.Always = []*play.Task{flush}
		} else {
			section.Body = append(section.Body, flush)
		}
		p.Root.Body = append(p.Root.Body, section)
	}
	return nil
}

func (p *Play) section(name string, at *place) ([]*play.Task, error) {
	return p.taskList(get(p.keys, name), name, p.Origin, at)
}

func (p *Play) gatherTask(at *place) ([]*play.Task, error) {
	wanted, err := p.staticBool("gather_facts", p.Config.Gathering != "explicit")
	if err != nil || !wanted {
		return nil, err
	}
	task := p.newTask(play.Gather, p.Origin, at)
	task.Name.Value, task.Action.Value = value.Str("Gathering Facts"), value.Str("gather_facts")
	task.Module, task.Args = "ansible.builtin.gather_facts", value.NewDict()
	for _, option := range []string{"gather_subset", "gather_timeout", "fact_path"} {
		if v := get(p.keys, option); !value.IsNone(v) {
			task.Args.Set(option, v)
		}
	}
	if !value.Truth(p.Root.Keywords.Get(play.Tags)) {
		setKeyword(task, play.Tags, value.Strings([]string{"always"}))
	}
	setKeyword(task, play.RunOnce, value.Bool(false))
	return []*play.Task{task}, nil
}

func cycleError(what string, chain []string, again string) *diag.Error {
	chain = append(slices.Clone(chain[slices.Index(chain, again):]), again)
	return diag.Errorf(diag.Pos{}, "cannot load %s that bring in each other:\n  %s", what, strings.Join(chain, "\n  -> ")).
		WithHelp("Remove one of these references, or make it a dynamic include with a condition.")
}

func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}

func resolve(dir, name string) string {
	if name = expandHome(name); filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
