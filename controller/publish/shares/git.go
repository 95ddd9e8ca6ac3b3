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
	return len(dirs) > 0 && !slices.ContainsFunc(dirs, func(dir string) bool { return !w.b.finder.IsInOwnWorkTree(dir) })
}
