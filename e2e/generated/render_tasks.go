package generated

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	// planned is in the result of every task that is meant to fail.
	planned = "planned failure"
	// fatalTask starts the name of a failing task that nothing rescues.
	fatalTask = "fatal"
	// firstRunOnly ends the name of a record that a later run need not repeat.
	firstRunOnly = ".first"
)

func (r *renderer) tasks(tasks []*Task) *yaml.Node {
	list := sequence()
	for _, task := range tasks {
		list.Content = append(list.Content, r.task(task))
	}
	return list
}

func (r *renderer) task(t *Task) *yaml.Node {
	m := newMapping().setText("name", t.name())
	t.Action.render(r, t, m)
	m.setText("when", t.When)
	m.setText("loop", t.Loop)
	m.setText("delegate_to", t.DelegateTo)
	m.setFlag("delegate_facts", t.DelegateFacts)
	m.setFlag("run_once", t.RunOnce)
	m.setText("register", t.Register)
	// The handler is gone if the shrinker has removed it.
	if at := slices.IndexFunc(r.handlers, func(handler *Task) bool { return handler.ID == t.Notify }); at >= 0 {
		m.setText("notify", r.handlers[at].name())
	}
	return m.node()
}

func (t *Task) name() string {
	if fail, ok := t.Action.(*Fail); ok && !fail.Rescued {
		return fmt.Sprint(fatalTask, " ", t.ID)
	}
	return fmt.Sprint("task ", t.ID)
}

// machine returns a template for the host on which a task is meant to run.
func (t *Task) machine() string { return cmp.Or(t.DelegateTo, "{{ inventory_hostname }}") }

func (a *Record) render(r *renderer, t *Task, into *mapping) {
	var content strings.Builder
	for _, line := range a.Lines {
		fmt.Fprintf(&content, "%s: <%s>\n", line.Label, line.Template)
	}
	dest := fmt.Sprint("{{ out_dir }}/{{ inventory_hostname }}/", t.ID)
	if t.Loop != "" {
		dest += "-{{ item }}"
	}
	if a.FirstRunOnly {
		dest += firstRunOnly
	}
	module := "copy"
	options := newMapping()
	if a.FromFile {
		module = "template"
		source := fmt.Sprintf("record%d.j2", t.ID)
		r.files[r.templates+source] = content.String()
		options.setText("src", source)
	} else {
		options.setText("content", content.String())
	}
	options.setText("dest", dest)
	options.set("force", boolean(false))
	into.set(module, options.node())
}

func (a *SetFact) render(_ *renderer, _ *Task, into *mapping) {
	into.set("set_fact", newMapping().setText(a.Name, a.Template).node())
}

func (a *Echo) render(_ *renderer, _ *Task, into *mapping) {
	into.set("command", newMapping().set("argv", words("echo", "echo-"+a.Template)).node())
}

func (*NameMachine) render(_ *renderer, t *Task, into *mapping) {
	into.setText("shell", "echo on-${AGENT:-"+t.machine()+"}")
}

func (a *Fail) render(_ *renderer, _ *Task, into *mapping) {
	if a.ByCommand {
		into.setText("shell", "echo "+planned+"; exit 3")
		return
	}
	into.set("fail", newMapping().setText("msg", planned).node())
}

func (*Setup) render(_ *renderer, t *Task, into *mapping) {
	options := newMapping().set("gather_subset", onlyLocalFacts())
	options.setText("fact_path", "{{ facts_dir }}/"+t.machine())
	into.set("setup", options.node())
}

func (a *GroupBy) render(_ *renderer, _ *Task, into *mapping) {
	into.set("group_by", newMapping().setText("key", a.Key).node())
}

func (*FlushHandlers) render(_ *renderer, _ *Task, into *mapping) {
	into.setText("meta", "flush_handlers")
}

func (a *IncludeVars) render(r *renderer, t *Task, into *mapping) {
	for _, file := range a.Files {
		r.write("project/"+includedFile("vars", t, file.Key), r.variables(file.Variables))
	}
	into.setText("include_vars", includedFile("vars", t, a.Selector))
}

func (a *IncludeTasks) render(r *renderer, t *Task, into *mapping) {
	for _, file := range a.Files {
		r.write("project/"+includedFile("tasks", t, file.Key), r.tasks(file.Tasks))
	}
	into.setText("include_tasks", includedFile("tasks", t, a.Selector))
}

func includedFile(folder string, t *Task, key string) string {
	if key == "" {
		return fmt.Sprintf("%s/part%d.yml", folder, t.ID)
	}
	return fmt.Sprintf("%s/part%d-%s.yml", folder, t.ID, key)
}

func (a *IncludeRole) render(r *renderer, t *Task, into *mapping) {
	name := fmt.Sprint("role", t.ID)
	folder := "project/roles/" + name
	if len(a.Defaults) > 0 {
		r.write(folder+"/defaults/main.yml", r.variables(a.Defaults))
	}
	outer := r.templates
	r.templates = folder + "/templates/"
	r.write(folder+"/tasks/main.yml", r.tasks(a.Tasks))
	r.templates = outer
	into.set("include_role", newMapping().setText("name", name).node())
}

func (a *Block) render(r *renderer, _ *Task, into *mapping) {
	into.set("block", r.tasks(a.Tasks))
	into.setFilled("rescue", r.tasks(a.Rescue))
	into.setFilled("always", r.tasks(a.Always))
}
