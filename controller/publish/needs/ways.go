package needs

import (
	"slices"

	"krikri/protocol/play"
)

// markWays fills in Served. It also gives each block, import, include and role that
// leads to a delegated task the variables that decide whether, and how, a host goes
// through it, because the delegate checks that again.
func (a *analyser) markWays() {
	if len(a.served) == 0 {
		return
	}
	parents := a.parentsByTask()
	a.Served = map[*play.Task]bool{}
	if a.Play.Root.Transfers {
		a.Play.Root.Reads = sortedSet(append(a.readsOfWay(a.Play.Root), a.Play.Root.Reads...))
	}
	for queue := a.served; len(queue) > 0; queue = queue[1:] {
		task := queue[0]
		a.Served[task] = true
		for _, parent := range parents[task] {
			if !a.Served[parent] {
				a.Served[parent] = true
				parent.Reads = sortedSet(append(a.readsOfWay(parent), parent.Reads...))
				queue = append(queue, parent)
			}
		}
	}
}

// addServed notes a task that another machine may evaluate, with variables that it reads.
func (a *analyser) addServed(task *play.Task, reads []string) {
	// The task may have been reached before, by another way.
	task.Reads = sortedSet(slices.Concat(task.Reads, reads))
	a.served = append(a.served, task)
}

// parentsByTask returns, for each task, the tasks that it can stand directly within.
func (a *analyser) parentsByTask() map[*play.Task][]*play.Task {
	parents := map[*play.Task][]*play.Task{}
	for _, task := range a.Play.Tasks() {
		for _, parent := range a.Play.Parents(task) {
			for _, children := range a.Play.Children(parent) {
				for _, child := range children {
					parents[child] = append(parents[child], task)
				}
			}
		}
	}
	return parents
}

// readsOfWay names the variables that decide the way through a task that holds others.
func (a *analyser) readsOfWay(task *play.Task) []string {
	in := a.newInspection(&ReachedTask{Task: task})
	in.delegated = true
	in.onlyReads = true
	in.followExpression(task.Keywords.Get(play.When))
	in.followLoop()
	if task.Include != nil {
		in.followValue(task.Args, nil)
		if apply := task.Include.Apply; apply != nil {
			in.followExpression(apply.Keywords.Get(play.When))
		}
	}
	if task == a.Play.Root {
		in.followPlay()
	}
	return in.variablesUsed()
}
