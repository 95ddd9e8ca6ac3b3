package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/lookups"
)

// The host of --localhost has no .git, so the publisher answers the lookups that only read that.

// mayReadRepository reports whether a call is worth a trial, to find such a lookup.
func (b controlPlanner) mayReadRepository(call *needs.ControlCall) bool {
	lookup := lookups.Find(call.Name)
	runsCommand := call.Purpose == needs.ForAction && lookup != nil && lookup.Reads.Input == lookups.Command
	return runsCommand && !b.live && b.finder.IsInOwnWorkTree(b.finder.Top())
}

// readsOnlyRepository reports whether a query is that of such a lookup.
func (w *worker) readsOnlyRepository(q control.Query) bool {
	if w.b.live || needs.IsPattern(q.Text) {
		return false
	}
	dirs := q.RepositoriesRead()
	finder := w.b.finder
	mayBeAnother := func(dir string) bool { return !finder.IsInOwnWorkTree(dir) || finder.MayGetRepository(dir) }
	return len(dirs) > 0 && !slices.ContainsFunc(dirs, mayBeAnother)
}

// leaveOutEarlierClones keeps from the release each ignored clone that a git task is sure to make anew.
// Its placeholders would stand in that task's way.
func leaveOutEarlierClones(b *Builder) {
	for _, planned := range b.plays {
		for _, task := range planned.Tasks {
			if len(task.EarlierClones) == 0 || task.Conditional() || !b.isSurelySelected(task) {
				continue
			}
			// A clone in one host's own copy does nothing for the hosts that take files from there.
			isOnControl := planned.local || delegatedToLocalhost(task)
			if !isOnControl && b.options.Localhost != "each" && !b.noInventory {
				continue
			}
			for _, folder := range task.EarlierClones {
				b.finder.LeaveOut(folder)
			}
		}
	}
}
