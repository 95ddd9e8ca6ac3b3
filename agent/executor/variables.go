package executor

import (
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// playVariables gives the tasks of one play their variables, in order of precedence.
type playVariables struct {
	compiled *play.Play
	// identity is the inventory host that the agent runs the play as.
	identity string
	settings *play.Settings
	scopes   scopeMaker
	hosts    *hostVariables
	files    *varsFiles

	// roles holds the play's roles: those that it lists, imports or has included, but not
	// their dependencies. roleDefaults and roleVars hold what they have exported.
	roles                  []*scope
	roleDefaults, roleVars *value.Dict

	// name is the play's name, once it has been rendered.
	name value.Value
	// fromFiles holds the identity's vars_files, as they were loaded in filesGeneration.
	// They are to be loaded again unless filesLoaded is set.
	fromFiles       *value.Dict
	filesLoaded     bool
	filesGeneration int
	// byFileName holds the variables of each of those files, by its rendered name.
	byFileName map[string]*value.Dict
}

// addRole makes a role one of the play's.
func (p *playVariables) addRole(role *scope) {
	p.roles = append(p.roles, role)
	p.export(role.use)
}

// export lets the whole play see a role's variables, unless they are private.
func (p *playVariables) export(use *play.RoleUse) {
	if use.Private {
		return
	}
	merge := p.settings.MergeHashes
	p.roleDefaults = vars.Combine(merge, p.roleDefaults, p.scopes.roleVariables(use, play.Defaults))
	p.roleVars = vars.Combine(merge, p.roleVars, p.scopes.roleVariables(use, play.Vars))
	p.filesLoaded = false
}

// publicRoles lists the roles that includes have shown to the whole play.
func (p *playVariables) publicRoles() []*play.RoleUse {
	var uses []*play.RoleUse
	for _, role := range p.roles {
		if role.task.Kind == play.IncludeRole && !role.use.Private {
			uses = append(uses, role.use)
		}
	}
	return uses
}

// newSet returns a set with the magic variables of a host in this play, and no other.
func (p *playVariables) newSet(host vars.Host) *variableSet {
	set := p.hosts.newSet(host)
	set.play = p
	set.magic.Play = set
	return set
}

// on returns what a task within s sees on a host. If both are nil, it is what the play sees.
func (p *playVariables) on(host vars.Host, task *play.Task, s *scope) *variableSet {
	set := p.newSet(host)
	set.scope = s
	set.magic.Task = task
	all := &set.all
	all.Fallback = (*connectionDefaults)(set)
	all.Layers = make([]*value.Dict, 0, 12)

	var taskVars *value.Dict
	if task != nil {
		taskVars = task.Vars
	}
	var around scope
	if s != nil {
		around = *s
	}
	var role roleVariables
	if around.role != nil {
		role = around.role.roleVariables
		set.magic.Role = &around.role.magic
	}

	// The levels follow, the strongest first.
	all.Add(p.hosts.release.Fleet.Extra)
	if task != nil && task.Include != nil {
		all.Add(taskVars)
	}
	for c := around.includeParams; c != nil; c = c.outer {
		all.Add(c.link)
	}
	all.Add(role.params)
	all.Add(host.Values.Set, host.Values.Included)
	all.Add(taskVars)
	for c := around.blockVars; c != nil; c = c.outer {
		all.Add(c.link)
	}
	all.Add(role.vars, p.roleVars)
	all.Add(p.varsFiles(host), p.compiled.Vars)
	all.Add(p.hosts.injected(host.Values.Facts))
	all.Add(host.Inventory)
	all.Add(role.defaults, p.roleDefaults)
	return set
}

// resolve renders a value with what a task within s sees on the play's own identity.
func (p *playVariables) resolve(v value.Value, task *play.Task, s *scope) (value.Value, error) {
	set := p.on(p.hosts.own(p.identity), task, s)
	return p.hosts.engine.Context(&set.all).Resolve(v)
}

// playName renders the play's name, unless that would show a secret.
func (p *playVariables) playName() value.Value {
	if p.name != nil {
		return p.name
	}
	// A name that reads ansible_play_name finds itself as it was written.
	p.name = p.compiled.Name.Value
	set := p.on(p.hosts.own(p.identity), nil, nil)
	c := p.hosts.engine.Context(&set.all)
	rendered, _ := c.ResolveLenient(p.compiled.Name.Value)
	if !c.Secret() {
		p.name = rendered
	}
	return p.name
}

// selects reports whether --tags and --skip-tags let a task within s run.
func (p *playVariables) selects(task *play.Task, s *scope) (bool, error) {
	var tags []string
	for _, tag := range s.gathered(task, play.Tags) {
		if value.HasTemplate(tag) {
			rendered, err := p.resolve(tag, task, s)
			if err != nil {
				return false, abort(diag.Wrap(err, task.Origin, "Error processing keyword 'tags'."))
			}
			tag = rendered
		}
		tags = appendFlattened(tags, tag)
	}
	return p.settings.Selection.Selects(tags), nil
}

func appendFlattened(texts []string, v value.Value) []string {
	list, isList := v.(*value.List)
	if !isList {
		return append(texts, value.Text(v))
	}
	for _, item := range list.Items() {
		texts = appendFlattened(texts, item)
	}
	return texts
}

// varsFiles returns the variables of the play's vars_files. Their names may use facts
// and inventory variables, so they are loaded again when those change.
func (p *playVariables) varsFiles(host vars.Host) *value.Dict {
	if len(p.compiled.VarsFiles) == 0 {
		return nil
	}
	isOwn := host.Name == p.identity
	if isOwn && p.filesLoaded && p.filesGeneration == p.hosts.generation() {
		return p.fromFiles
	}
	now := p.files.now
	defer func(outer delegation.Asker) { now.asker = outer }(now.asker)
	// The control machine answers for no other host than the one whose task it is. A delegate's
	// variables only say how it is reached, and come from the release.
	if isOwn || (now.actor != nil && now.actor.Host.Name == host.Name) {
		now.asker = playAsker{p, host}
	} else {
		now.asker = nil
	}
	var loaded *value.Dict
	for _, entry := range p.compiled.VarsFiles {
		visible := &p.newSet(host).all
		visible.Add(p.hosts.release.Fleet.Extra, loaded, p.compiled.Vars, p.hosts.injected(host.Values.Facts), host.Inventory, p.roleDefaults)
		loaded = vars.Combine(p.settings.MergeHashes, loaded, p.firstVarsFile(entry.Value, visible))
	}
	if isOwn {
		p.fromFiles = loaded
		p.filesLoaded = true
		p.filesGeneration = p.hosts.generation()
	}
	return loaded
}

// firstVarsFile loads the first file that exists of those in one entry of vars_files. An
// entry whose name cannot be rendered, or that names no file, is passed over.
func (p *playVariables) firstVarsFile(entry value.Value, visible *vars.Scope) *value.Dict {
	dirs := localPaths(p.hosts.release.Files, p.compiled.VarsFileDirs())
	for _, written := range play.AsList(entry) {
		name, err := p.hosts.engine.Context(visible).Resolve(written)
		if err != nil {
			p.files.stopIfWithheld(err)
			return nil
		}
		if variables, found := p.namedVarsFile(dirs, value.Text(name)); found {
			return variables
		}
	}
	return nil
}

// namedVarsFile loads one file of vars_files. As in Ansible, a play reads each only once.
func (p *playVariables) namedVarsFile(dirs []string, name string) (variables *value.Dict, found bool) {
	if variables, found = p.byFileName[name]; found {
		return variables, true
	}
	path := p.files.find(dirs, name)
	if path == "" {
		return nil, false
	}
	if p.byFileName == nil {
		p.byFileName = map[string]*value.Dict{}
	}
	p.byFileName[name] = p.files.loadOrStop(path)
	return p.byFileName[name], true
}
