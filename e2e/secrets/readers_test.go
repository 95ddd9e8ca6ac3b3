package secrets

import (
	"cmp"
	"fmt"
	"slices"
)

// A reader is a play that writes a secret to a file for each of its hosts.
type reader struct {
	name   string
	secret *secret
	// group is what the play is for, and when is the condition of its tasks, if they have one.
	group string
	when  condition
	// owner is the host whose value is read through hostvars, if any.
	owner    string
	delegate string
	// expression gives the secret's value. It is empty for a file.
	expression string
}

// A condition holds for some hosts. Publishing can tell no more than that it may hold for those in mayHold.
type condition struct {
	text           string
	holds, mayHold []string
}

func (p *project) newCondition() condition {
	settled := func(text string, holds ...string) condition { return condition{text, holds, holds} }
	group := pick(p, "red", "blue", "edge")
	host := pick(p, hosts...)
	others := slices.DeleteFunc(slices.Clone(hosts), func(other string) bool { return other == host })
	return pick(p,
		settled("", hosts...),
		settled("", hosts...),
		settled(fmt.Sprintf("'%s' in group_names", group), p.groups[group]...),
		settled(fmt.Sprintf("inventory_hostname in groups['%s']", group), p.groups[group]...),
		settled(fmt.Sprintf("inventory_hostname == '%s'", host), host),
		settled(fmt.Sprintf("inventory_hostname != '%s'", host), others...),
		settled("never_set | default(false)"),
		condition{"probe.stat.exists", hosts, hosts},
		condition{"not probe.stat.exists", nil, hosts},
	)
}

// file returns the file that a reader writes for a host, within the fleet's folder.
func (r reader) file(host string) string {
	if r.delegate != "" {
		return "out/delegated." + host + "." + r.name
	}
	return "out/" + host + "." + r.name
}

// dest is file as a task has it.
func (r reader) dest() string { return "$FLEET/" + r.file("{{ inventory_hostname }}") }

// addReader adds a play that reads a secret, in a way that the dice choose.
func (p *project) addReader(s *secret) {
	r := reader{name: fmt.Sprint("read_", len(p.plays)), secret: s, expression: s.expression}
	r.group = pick(p, "all", "all", "red", "blue", "edge")
	r.when = p.newCondition()
	if s.isInHostvars() && p.oneIn(3) {
		r.owner = pick(p, hosts...)
		r.expression = fmt.Sprintf("hostvars['%s'].%s", r.owner, s.name)
	}
	if s.expression != "" && p.oneIn(3) {
		alias := "alias_" + r.name
		p.files["group_vars/all/aliases.yml"] += fmt.Sprintf("%s: %q\n", alias, braces(r.expression))
		r.expression = alias
	}
	if p.oneIn(6) {
		r.delegate = p.delegate
	}

	var tasks []task
	if s.source == includedVars {
		tasks = append(tasks, task{"include_vars": s.name + ".yml"})
	}
	tasks = append(tasks, r.delegated(p.writingTask(r)))
	tasks = append(tasks, p.showingTasks(r)...)
	reading := play{Hosts: r.group, Tasks: p.underCondition(r, tasks)}
	switch s.source {
	case varsFile:
		reading.VarsFiles = []string{"vars/vault.yml"}
	case roleDefaults, roleVars:
		reading.Roles = []string{"app"}
	}
	p.plays = append(p.plays, reading)
	p.expect(r)
}

func (r reader) delegated(t task) task {
	if r.delegate != "" {
		t["delegate_to"] = r.delegate
	}
	return t
}

func (p *project) writingTask(r reader) task {
	switch {
	case r.expression == "":
		src := pick(p, "files/", "files/", "$FLEET/case/files/") + r.secret.src
		return task{pick(p, "copy", "template"): options{"src": src, "dest": r.dest()}, "diff": true}
	case p.oneIn(3):
		p.files["templates/"+r.name+".j2"] = braces(r.expression) + "\n"
		return task{"template": options{"src": r.name + ".j2", "dest": r.dest()}, "diff": true}
	default:
		return task{"copy": options{"content": braces(r.expression) + "\n", "dest": r.dest()}, "diff": true}
	}
}

// underCondition puts a reader's condition on each of its tasks, or on a block, a file or a role around them.
func (p *project) underCondition(r reader, tasks []task) []task {
	switch way := pick(p, "tasks", "block", "include_tasks", "import_tasks", "include_role", "import_role"); way {
	case "block":
		tasks = []task{{"block": tasks}}
	case "include_tasks", "import_tasks":
		p.files[r.name+".yml"] = asYAML(tasks)
		tasks = []task{{way: r.name + ".yml"}}
	case "include_role", "import_role":
		p.files["roles/"+r.name+"/tasks/main.yml"] = asYAML(tasks)
		tasks = []task{{way: options{"name": r.name}}}
	}
	if r.when.text != "" {
		for _, t := range tasks {
			t["when"] = r.when.text
		}
	}
	return tasks
}

// expect adds to the model what a reader writes, and whom it allows to hold which marker.
func (p *project) expect(r reader) {
	for _, host := range p.groups[r.group] {
		if !slices.Contains(r.when.mayHold, host) {
			continue
		}
		marker := r.secret.markerOf[cmp.Or(r.owner, host)]
		agent := cmp.Or(r.delegate, host)
		p.mayHold[marker] = append(p.mayHold[marker], agent)
		if r.secret.source == includedVars {
			// The requester of a delegated task includes the file itself.
			p.mayHold[marker] = append(p.mayHold[marker], host)
		}
		if r.secret.source == pipeLookup {
			p.allowSentVariables(host, agent)
		}
		if slices.Contains(r.when.holds, host) {
			p.writes = append(p.writes, write{agent, r.file(host), marker})
		}
	}
}

// allowSentVariables lets some hosts hold all that --env sends, since a lookup's command may read any variable.
func (p *project) allowSentVariables(holders ...string) {
	for _, s := range p.secrets {
		if s.source == sentVariable {
			p.mayHold[s.markers[0]] = append(p.mayHold[s.markers[0]], holders...)
		}
	}
}
