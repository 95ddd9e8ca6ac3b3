package fleet

import (
	"net/http"
	"testing"

	"krikri/agent/cycle"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store/pgtest"
	"krikri/protocol/operator"
)

func TestControllersFollowAPromotedStandby(t *testing.T) {
	t.Parallel()
	servers := pgtest.NewPair(t)
	a := &fleet{t: t, dir: t.TempDir(), address: "127.0.0.1:0", database: servers.URL()}
	check(t, statedir.SetDatabase(a.dir, a.database))
	b := a.started().another().started()
	h := a.enrollVia("h", b.url())
	a.publish(site("say", "h"))
	h.run().want(0)
	a.visitor().get("/readyz").want(http.StatusOK)

	servers.CatchUp(t)
	servers.Primary.Stop()
	for _, controller := range []*fleet{a, b} {
		controller.visitor().get("/readyz").want(http.StatusServiceUnavailable, "cannot use its store")
		controller.visitor().get("/healthz").want(http.StatusOK)
	}

	servers.Promote(t)
	for _, controller := range []*fleet{a, b} {
		controller.visitor().get("/readyz").want(http.StatusOK)
	}
	h.run().want(0)
	equal(t, "the runs", len(a.runs("h")), 2)
	// A live session with a host of the other controller needs both to hear each other again.
	a.enrollVia("far", b.url()).watch(cycle.WatchOptions{})
	s := openSession(t, a.dir)
	check(t, s.Invite(site("ask again", "far"), nil))
	next(t, s).Reply(nil)
	wantGone(t, next(t, s), "far", operator.Ended, "completed")
}
