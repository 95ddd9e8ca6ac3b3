package generated

import (
	"fmt"
	"slices"
)

// step is a shape that real playbooks have. It makes a few tasks, of which the last
// mostly records what the others did.
type step struct {
	weight int
	fits   bool
	make   func(place) []*Task
}

// steps returns the tasks of a number of steps.
func (g *generator) steps(at place, count int) []*Task {
	var tasks []*Task
	for range count {
		at.hosts &^= g.failed
		tasks = append(tasks, g.step(at)...)
	}
	return tasks
}

func (g *generator) step(at place) []*Task {
	table := []step{
		{6, true, g.plainRecord},
		{12, true, g.setFact},
		{8, true, g.register},
		{9, true, g.includeVars},
		{9, true, g.delegatedRecord},
		{7, true, g.delegatedCommand},
		{9, at.inStep(), g.delegatedFact},
		{3, at.inStep(), g.delegatedSetup},
		{7, at.inStep() && len(g.overridable()) > 0, g.overrideByFact},
		{3, at.inStep(), g.readTooEarly},
		{8, at.inStep(), g.groupBy},
		{6, !at.nested, g.includeTasks},
		{5, !at.nested, g.includeRole},
		{6, !at.nested, g.rescuedFailure},
		{7, !at.nested, g.notify},
		{7, !at.nested && g.mayFail(at) != 0, g.fatalFailure},
	}
	var lots []step
	for _, s := range table {
		if s.fits {
			lots = append(lots, slices.Repeat([]step{s}, s.weight)...)
		}
	}
	return pick(g.dice, lots...).make(at)
}

// restrict may give a task run_once or a condition. It returns the hosts that get the task's result.
func (g *generator) restrict(at place, task *Task) hostSet {
	switch roll := g.below(100); {
	case roll < 25 && !at.branched:
		task.RunOnce = true
	case roll >= 80:
		when := g.condition(at)
		task.When = when.expression
		return when.hosts
	}
	return at.hosts
}

func (g *generator) plainRecord(at place) []*Task {
	task := g.record(at)
	g.restrict(at, task)
	return []*Task{task}
}

func (g *generator) setFact(at place) []*Task {
	template, secret := g.settledRead(at)
	v := &known{name: g.newName(), secret: secret}
	task := g.newTask(&SetFact{v.name, template})
	v.on = g.restrict(at, task)
	return []*Task{task, g.record(at, g.define(at, v))}
}

func (g *generator) register(at place) []*Task {
	template, secret := g.settledRead(at)
	if g.percent(30) {
		template += "-{{ '{{ app_port }}' }}"
	}
	v := &known{name: g.newName(), path: []string{"stdout"}, secret: secret}
	task := g.newTask(&Echo{template})
	task.Register = v.name
	v.on = g.restrict(at, task)
	return []*Task{task, g.record(at, g.define(at, v))}
}

func (g *generator) includeVars(at place) []*Task {
	v := &known{name: g.newName()}
	value := g.value(v, func(v *known) bool { return !v.scoped && at.canRead(v) })
	v.literal = false
	action := &IncludeVars{}
	selector, parts := g.selector(at)
	action.Selector = selector
	for _, part := range parts {
		own := value
		if value.Kind != TemplateFile {
			own.Text = part.name + value.Text
		}
		action.Files = append(action.Files, &VarsFile{Key: part.name, Variables: []Variable{{Name: v.name, Value: own}}})
	}
	task := g.newTask(action)
	v.on = g.restrict(at, task)
	return []*Task{task, g.record(at, g.define(at, v))}
}

// selector chooses how an include names its file. It returns a template, and the hosts for each of its values.
func (g *generator) selector(at place) (string, []group) {
	switch roll := g.below(100); {
	case roll < 25:
		return "{{ tier }}", g.tiers
	case roll < 55 && at.canRead(g.facts):
		return "{{ ansible_local.machine.site.zone }}", g.zones
	default:
		return "", []group{{hosts: g.all}}
	}
}

func (g *generator) overridable() []*known {
	return g.matching(func(v *known) bool { return v.literal && v.on == g.all })
}

// overrideByFact gives an inventory variable a new value, and records one that is built from it.
func (g *generator) overrideByFact(at place) []*Task {
	v := pick(g.dice, g.overridable()...)
	subject := g.recent(func(user *known) bool { return slices.Contains(user.closure(), v) })
	var tasks []*Task
	if g.percent(30) {
		tasks = append(tasks, g.record(at, subject))
	}
	task := g.newTask(&SetFact{v.name, fmt.Sprintf("new%d-{{ inventory_hostname }}", g.lastTask)})
	g.restrict(at, task)
	return append(tasks, task, g.record(at, subject))
}

// readTooEarly looks for a peer's variable just before the peer sets it.
func (g *generator) readTooEarly(at place) []*Task {
	v := &known{name: g.newName()}
	early := &Record{}
	from, forms := g.peersToRead(at)
	g.lookAtPeers(early, v, from, forms)
	tasks := []*Task{g.newTask(early), g.newTask(&SetFact{v.name, "late-{{ inventory_hostname }}"})}
	v.on |= at.hosts
	g.define(at, v)
	return tasks
}

// groupBy makes groups, with variables in their group_vars.
func (g *generator) groupBy(at place) []*Task {
	key, parts := "{{ tier }}", g.tiers
	if at.canRead(g.facts) && g.percent(70) {
		key, parts = "{{ ansible_local.machine.site.zone }}", g.zones
	}
	prefix := fmt.Sprintf("by%d_", g.lastTask+1)
	task := g.newTask(&GroupBy{prefix + key})
	v := &known{name: g.newName(), on: at.hosts}
	isNew := len(g.overridable()) == 0 || g.percent(65)
	if isNew {
		g.define(at, v)
	} else {
		v = pick(g.dice, g.overridable()...)
	}
	var made group
	for _, part := range parts {
		g.write(GroupVars, prefix+part.name, v.name, Value{Text, part.name + "-{{ inventory_hostname }}"})
		if part.hosts&at.hosts != 0 {
			made = group{name: prefix + part.name, hosts: part.hosts & at.hosts, made: true}
			g.groups = append(g.groups, made)
		}
	}
	after := g.record(at, v)
	record := after.Action.(*Record)
	record.Lines = append(record.Lines, Line{"made group", "{{ " + made.members() + " | join(',') }}"})
	return []*Task{task, after}
}
