package generated

import "slices"

// within returns the place inside a block, a file or a role that some of the hosts enter.
func (at place) within(hosts hostSet) place {
	at.nested = true
	at.branched = at.branched || !hosts.covers(at.hosts)
	at.hosts &= hosts
	return at
}

// recordNewest ends a step in which hosts have taken different ways. It records the last variable that they set.
func (g *generator) recordNewest(at place) *Task {
	g.settleIfInStep(at)
	return g.record(at, g.variables[len(g.variables)-1])
}

func (g *generator) includeTasks(at place) []*Task {
	selector, parts := g.selector(at)
	action := &IncludeTasks{Selector: selector}
	task := g.newTask(action)
	entering := at.hosts
	if selector == "" && g.percent(35) {
		when := g.condition(at)
		task.When = when.expression
		entering = when.hosts
	}
	for _, part := range parts {
		file := &TasksFile{Key: part.name}
		if inside := at.within(part.hosts & entering); inside.hosts != 0 {
			file.Tasks = g.steps(inside, 1)
		}
		action.Files = append(action.Files, file)
	}
	return []*Task{task, g.recordNewest(at)}
}

func (g *generator) includeRole(at place) []*Task {
	action := &IncludeRole{}
	task := g.newTask(action)
	inside := at.within(at.hosts)
	if g.percent(30) {
		when := g.condition(at)
		task.When = when.expression
		inside = at.within(when.hosts)
	}
	defaults, scoped := g.scopedVariables(inside)
	action.Defaults = defaults
	action.Tasks = g.steps(inside, 1)
	g.forget(scoped)
	g.settleIfInStep(at)
	return []*Task{task}
}

// rescuedFailure has some hosts fail in a block, and go on after its rescue.
func (g *generator) rescuedFailure(at place) []*Task {
	block := &Block{}
	task := g.newTask(block)
	when := g.condition(at)
	failure := g.newTask(&Fail{ByCommand: g.percent(50), Rescued: true})
	failure.When = when.expression
	if failure.Action.(*Fail).ByCommand && g.percent(40) {
		g.delegate(at, failure, false)
	}
	block.Tasks = []*Task{failure}
	if healthy := at.within(^when.hosts); healthy.hosts != 0 {
		block.Tasks = append(block.Tasks, g.record(healthy))
	}
	block.Rescue = g.steps(at.within(when.hosts), 1)
	if g.percent(40) {
		block.Always = []*Task{g.recordNewest(at)}
		return []*Task{task}
	}
	return []*Task{task, g.recordNewest(at)}
}

// mayFail returns the hosts whose failure would leave another host in their batch. A batch
// that fails wholly ends the playbook also for hosts that a standing state does not hold back.
func (g *generator) mayFail(at place) hostSet {
	if g.failed != 0 {
		return 0
	}
	size := at.play.Serial
	if size == 0 {
		size = maxHosts
	}
	var hosts hostSet
	for batch := range slices.Chunk(at.hosts.each(), size) {
		for _, host := range batch {
			if len(batch) > 1 {
				hosts |= host
			}
		}
	}
	return hosts
}

// fatalFailure ends one host's run, and has the others record who is left.
func (g *generator) fatalFailure(at place) []*Task {
	host := pick(g.dice, g.mayFail(at).each()...)
	task := g.newTask(&Fail{ByCommand: g.percent(50)})
	task.When = "inventory_hostname == '" + host.name() + "'"
	if g.percent(30) {
		// The hosts part here, and the failed one's last record says nothing of who is left.
		last := &Record{}
		g.lookAtOwn(at, last, g.recent(at.canRead))
		task = g.newTask(&Block{Tasks: []*Task{task}, Always: []*Task{g.newTask(last)}})
	}
	g.failed = host
	at.hosts &^= host
	after := g.record(at)
	g.lookAtPlayHosts(after.Action.(*Record))
	return []*Task{task, after}
}

// notify has a record notify a handler, which is a record too.
func (g *generator) notify(at place) []*Task {
	task := g.record(at)
	g.restrict(at, task)
	handler := g.record(at)
	if g.percent(30) {
		g.delegate(at, handler, true)
	}
	task.Notify = handler.ID
	at.play.Handlers = append(at.play.Handlers, handler)
	if g.percent(35) {
		return []*Task{task, g.newTask(&FlushHandlers{})}
	}
	return []*Task{task}
}
