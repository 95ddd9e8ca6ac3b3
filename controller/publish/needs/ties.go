package needs

import "krikri/protocol/play"

// readTies are those that a condition passes on to the tasks for which it is evaluated.
const readTies = play.ReadsValues | play.ReadsGroups | play.ReadsPlayHosts

// MarkTies gives each task the ties that of finds for it, and marks what stands around such
// tasks. It returns those of all the tasks together.
func (a *Analysis) MarkTies(of func(*ReachedTask) play.Ties) (all play.Ties) {
	root := a.Play.Root
	for _, task := range a.Tasks {
		ties := of(task)
		task.Ties |= ties
		if task.Static() && task.Keywords.Get(play.When) != nil {
			a.passOn(task.Task, ties&readTies)
		}
	}
	var marked []*play.Task
	for _, task := range a.Tasks {
		if task.Ties.Has(play.ReadsValues) && (task.Transfers || task.Delegates != nil) && !task.Traits().Inside {
			task.Ties |= play.DelegateReadsValues
		}
		if task.Ties == 0 {
			continue
		}
		all |= task.Ties
		marked = append(marked, task.Task)
		if task.Handler {
			root.Ties |= play.HandlersHaveTies
		}
	}
	if len(marked) == 0 {
		return 0
	}
	parents := a.analyser.parentsByTask()
	for ; len(marked) > 0; marked = marked[1:] {
		for _, parent := range parents[marked[0]] {
			if !parent.Ties.Has(play.HoldsTies) {
				parent.Ties |= play.HoldsTies
				marked = append(marked, parent)
			}
		}
	}
	return all
}

// passOn gives ties to the tasks within a block, an import or a role.
func (a *Analysis) passOn(outer *play.Task, ties play.Ties) {
	for _, parent := range a.Play.Parents(outer) {
		for section, children := range a.Play.Children(parent) {
			for _, child := range children {
				if section == play.InHandlers || child.Ties&ties == ties {
					continue
				}
				child.Ties |= ties
				if child.Static() {
					a.passOn(child, ties)
				}
			}
		}
	}
}
