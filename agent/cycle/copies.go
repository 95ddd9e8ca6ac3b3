package cycle

import (
	"cmp"
	"context"
	"path/filepath"

	"krikri/agent/cache"
	"krikri/protocol/api"
)

// projects returns the folder of the checkouts. Its path has no link in it, since playbooks
// compare it with what pwd and realpath give.
func (a *Agent) projects() string {
	dir, _ := filepath.EvalSymlinks(a.Dir) // empty if the folder is yet to be made
	return filepath.Join(cmp.Or(dir, a.Dir), "projects")
}

func (a *Agent) copies() *api.Copies { return cache.Copies(a.projects()) }

// tellCopies checks in if the checkouts are no longer as they were, since the next publish
// may come before the next check-in.
func (c *cycle) tellCopies(ctx context.Context, before *api.Copies) {
	if !c.online || c.copies().Equal(before) {
		return
	}
	_, err := c.client.CheckIn(ctx, c.checkIn(c.orders.Orders.Tag, false))
	c.warn(err)
}
