package compile

import (
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// play compiles one play of the playbook in dir.
func (c *compiler) play(keys *value.Dict, dir string, from importedBy) (*Play, error) {
	origin := value.OriginOf(keys)
	// "user" is the old name of remote_user.
	if user, ok := keys.Get("user"); ok {
		if keys.Has("remote_user") {
			return nil, parseError(origin, "both 'user' and 'remote_user' are set for this play. The use of 'user' is deprecated, and should be removed")
		}
		keys = keys.Clone().Set("remote_user", user)
		keys.Delete("user")
	}
	if err := onPlay.check(keys, "Play"); err != nil {
		return nil, err
	}
	inFolder := finder{compiler: c, dir: dir}
	p := &Play{
		Play:     &play.Play{Index: c.playCount, Origin: origin, Dir: dir},
		Dirs:     from.dirs,
		keys:     keys,
		compiler: c,
		finder:   inFolder,
		reader:   taskReader{compiler: c, finder: inFolder},
		roles:    map[string]*roleSource{},
	}
	c.playCount++
	p.Units.Add(play.Units{}) // makes its maps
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
	if err := p.reader.readKeywords(p.Root, keys, at); err != nil {
		return nil, err
	}
	if len(from.tags) > 0 {
		own := play.AsList(p.Root.Keywords.Get(play.Tags))
		setKeyword(p.Root, play.Tags, value.NewList(slices.Concat(own, from.tags)...))
	}
	if err := p.readSections(at, from.when); err != nil {
		return p, err
	}
	strategy := Schedule{Strategy: p.staticStrategy()}
	p.Free = strategy.Free()
	p.DebugsFailures = p.Config.TaskDebugger || strategy.Strategy == "debug"
	p.DebugsIgnored = !p.Config.DebuggerHeedsIgnoreErrors
	return p, nil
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

// readSections lays out the play in running order: facts, then pre_tasks, roles with
// tasks, and post_tasks, each followed by a flush of the handlers. when holds the
// conditions of the import_playbook statements that led here.
func (p *Play) readSections(at *place, when []value.Value) error {
	roles, err := p.readRoles(at)
	if err != nil {
		return err
	}
	inHandlers := *at
	inHandlers.handlers = true
	if p.Handlers, err = p.readSection("handlers", &inHandlers); err != nil {
		return err
	}
	forced, err := p.staticBool("force_handlers", p.ForceHandlers || p.Config.ForceHandlers)
	if err != nil {
		return err
	}
	conditional := func(tasks []*play.Task) *play.Task {
		block := p.newTask(play.Block, p.Origin, at)
		block.Body = tasks
		if len(when) > 0 {
			setKeyword(block, play.When, value.NewList(when...))
		}
		return block
	}
	gather, err := p.gatherTask(at)
	if err != nil {
		return err
	}
	p.Root.Body = []*play.Task{conditional(gather)}
	for _, name := range []string{"pre_tasks", "tasks", "post_tasks"} {
		tasks, err := p.readSection(name, at)
		if err != nil {
			return err
		}
		if name == "tasks" {
			tasks = append(roles, tasks...)
		}
		section := p.newTask(play.Block, p.Origin, at)
		flush := p.newTask(play.Flush, p.Origin, at)
		section.Body = []*play.Task{conditional(tasks)}
		// Forced handlers run even after a failure.
		if forced {
			section.Always = []*play.Task{flush}
		} else {
			section.Body = append(section.Body, flush)
		}
		p.Root.Body = append(p.Root.Body, section)
	}
	return nil
}

// readRoles compiles the play's roles, and adds their variables to its static ones.
func (p *Play) readRoles(at *place) ([]*play.Task, error) {
	roles, err := p.roleList(get(p.keys, "roles"), at, "")
	if err != nil {
		return nil, err
	}
	for _, task := range roles {
		task.Role.Listed = true
		task.Role.Private = p.Config.PrivateRoleVars
		at.static = p.withRoleVariables(task.Role, at.static)
	}
	p.Static = p.outermost(at.static, p.Dir, nil)
	return roles, nil
}

func (p *Play) readSection(name string, at *place) ([]*play.Task, error) {
	return p.taskList(get(p.keys, name), name, p.Origin, at)
}

// gatherTask returns a list of the task that gathers facts, or an empty one if the play has none.
func (p *Play) gatherTask(at *place) ([]*play.Task, error) {
	wanted, err := p.staticBool("gather_facts", p.Config.Gathering != "explicit")
	if err != nil || !wanted {
		return nil, err
	}
	task := p.newTask(play.Gather, p.Origin, at)
	task.Name.Value = value.Str("Gathering Facts")
	task.Action.Value = value.Str("gather_facts")
	task.Module = catalog.Builtin + "gather_facts"
	task.Args = value.NewDict()
	for _, option := range []string{"gather_subset", "gather_timeout", "fact_path"} {
		if v := get(p.keys, option); !value.IsNone(v) {
			task.Args.Set(option, v)
		}
	}
	// Facts are gathered whatever --tags says, unless the play has tags of its own.
	if !value.Truth(p.Root.Keywords.Get(play.Tags)) {
		setKeyword(task, play.Tags, value.Strings([]string{"always"}))
	}
	setKeyword(task, play.RunOnce, value.Bool(false))
	return []*play.Task{task}, nil
}
