package generated

import "strings"

// delegate gives a task a delegate: a literal one, a template, or each host of a group in a loop.
// It returns the expression for the delegate, and the hosts that it can be.
func (g *generator) delegate(at place, task *Task, mayLoop bool) selection {
	if mayLoop && g.percent(35) {
		return g.delegateToEach(task)
	}
	to := g.oneHost(at)
	task.DelegateTo = "{{ " + to.expression + " }}"
	if strings.HasPrefix(to.expression, "'") {
		task.DelegateTo = to.hosts.name()
	}
	return to
}

func (g *generator) delegateToEach(task *Task) selection {
	over := g.someGroup()
	task.Loop = "{{ " + over.expression + " }}"
	task.DelegateTo = "{{ item }}"
	return selection{"item", over.hosts}
}

// delegatedRecord has a delegate write what the requester sees.
func (g *generator) delegatedRecord(at place) []*Task {
	task := g.record(at)
	record := task.Action.(*Record)
	to := g.delegate(at, task, true)
	switch roll := g.below(100); {
	case roll < 25:
		record.Lines = append(record.Lines, Line{"ansible_delegated_vars", "{{ ansible_delegated_vars[" + to.expression + "].tier }}"})
	case roll < 50:
		v := g.recent(func(v *known) bool { return v.sharers().covers(at.hosts) })
		g.lookAtPeers(record, v, selection{"inventory_hostname", at.hosts}, formsForOneHost)
	case roll < 75:
		v := g.recent(func(v *known) bool { return v.sharers().covers(to.hosts) })
		g.lookAtPeers(record, v, to, formsForOneHost)
	}
	g.restrict(at, task)
	if task.Loop != "" && task.When == "" && g.percent(40) {
		task.When = "item != inventory_hostname"
	}
	return []*Task{task}
}

// delegatedCommand records on which machines a delegated command has run.
func (g *generator) delegatedCommand(at place) []*Task {
	task := g.newTask(&NameMachine{})
	task.Register = g.newName()
	g.delegate(at, task, true)
	v := &known{name: task.Register, path: []string{"stdout"}}
	v.on = g.restrict(at, task)
	machines := "{{ " + v.name + ".stdout" + orNone + " }}"
	if task.Loop != "" {
		v.path = []string{"results", "0", "stdout"}
		machines = "{{ " + v.name + ".results | map(attribute='stdout') | map('default', 'none') | join(',') }}"
	}
	after := g.record(at, g.define(at, v))
	record := after.Action.(*Record)
	record.Lines = append(record.Lines, Line{"machine", machines})
	return []*Task{task, after}
}

// delegatedFact sets a variable on other hosts. No delegate gets it from two requesters.
func (g *generator) delegatedFact(at place) []*Task {
	template, secret := g.settledRead(at)
	v := &known{name: g.newName(), secret: secret}
	action := &SetFact{v.name, template}
	task := g.newTask(action)
	task.DelegateFacts = true
	to := pick(g.dice, g.all.each()...)
	switch roll := g.below(100); {
	case roll < 25:
		task.RunOnce = true
		v.on = g.delegateToEach(task).hosts
		action.Template += "-for-{{ item }}"
	case roll < 45:
		task.RunOnce = true
		task.DelegateTo = to.name()
		v.on = to
	case roll < 65:
		task.When = "inventory_hostname == '" + pick(g.dice, at.hosts.names()...) + "'"
		task.DelegateTo = to.name()
		v.on = to
	case roll < 85:
		task.DelegateTo = "{{ buddy }}"
		v.on = g.buddies(at.hosts)
	default:
		// Without delegate_facts, the requester keeps the variable.
		task.DelegateFacts = false
		task.DelegateTo = pick(g.dice, to.name(), "localhost")
		v.on = g.restrict(at, task)
	}
	return []*Task{task, g.record(at, g.define(at, v), v)}
}

// buddies returns the hosts that the variable buddy names on some hosts. Each names the next, and the last the first.
func (g *generator) buddies(hosts hostSet) hostSet {
	return (hosts<<1 | hosts>>(g.all.size()-1)) & g.all
}

// delegatedSetup gathers the facts of a group, whose hosts need not be in the play.
func (g *generator) delegatedSetup(at place) []*Task {
	task := g.newTask(&Setup{})
	task.DelegateFacts = true
	task.RunOnce = g.percent(60)
	g.facts.on |= g.delegateToEach(task).hosts
	g.settle()
	subject := g.recent(func(v *known) bool { return v.restsOn(func(v *known) bool { return v == g.facts }) })
	return []*Task{task, g.record(at, subject)}
}
