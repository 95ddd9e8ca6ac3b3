package play

import "krikri/internal/value"

// DebuggedTasks returns the IDs of the tasks on which the debugger can open, for some host
// and some result. A keyword that is a template counts as on.
func (p *Play) DebuggedTasks() map[int]bool {
	type visit struct {
		task      *Task
		inherited bool
	}
	debugged := map[int]bool{}
	visited := map[visit]bool{}
	var walk func(task *Task, inherited bool)
	walk = func(task *Task, inherited bool) {
		if visited[visit{task, inherited}] {
			return
		}
		visited[visit{task, inherited}] = true
		on := debugs(task, inherited)
		if on && !task.Static() {
			debugged[task.ID] = true
		}
		// An include hands down what stands around it and what it applies.
		if task.Include != nil {
			on = on || inherited
			if apply := task.Include.Apply; apply != nil {
				on = debugs(apply, on)
			}
		}
		for _, parent := range p.Parents(task) {
			for _, children := range p.Children(parent) {
				for _, child := range children {
					walk(child, on)
				}
			}
		}
	}
	walk(p.Root, p.DebugsFailures)
	return debugged
}

func debugs(task *Task, inherited bool) bool {
	written := task.Keywords.Get(Debugger)
	if written == nil {
		return inherited
	}
	return value.Text(written) != "never"
}
