package server

import (
	"net/http"
	"testing"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
)

func TestOneHostCannotUseUpTheController(t *testing.T) {
	var l limits
	now := time.Now()
	route := Route{Path: api.RouteReports, Caller: Agent, limit: 1 << 30}
	enter := func(host string, size int64) (func(), api.Code) {
		leave, err := l.enter(&call{Request: &http.Request{ContentLength: size}, host: store.Host{Name: host}}, route, now)
		return leave, api.CodeOf(err)
	}
	admitted := func(host string, size int64, leaving bool) (n int) {
		for range 2 * writeBurst {
			if leave, code := enter(host, size); code == "" {
				n++
				if leaving {
					leave()
				}
			}
		}
		return n
	}
	for what, counts := range map[string][2]int{
		"calls at once": {admitted("a", 1, false), maxCallsPerHost}, "large bodies": {admitted("b", 2<<20, false), 1},
		"bodies of no stated length": {admitted("c", -1, false), 1}, "a burst": {admitted("d", 1, true), writeBurst},
	} {
		if counts[0] != counts[1] {
			t.Errorf("%s: %d were admitted, want %d", what, counts[0], counts[1])
		}
	}
	now = now.Add(time.Second)
	if admitted("d", 1, true) != writeRate {
		t.Errorf("a second later, the host was not admitted %d times", writeRate)
	}
}

func TestOverloadPutsOffNewRunsFirst(t *testing.T) {
	want := map[string]int{
		api.RouteEnroll: MaxBacklog, api.RouteOrders: MaxBacklog, api.RouteRenew: 4 * MaxBacklog, api.RouteReleases + "{release}": 4 * MaxBacklog,
		api.RouteBlobs: 4 * MaxBacklog, api.RouteReports: 4 * MaxBacklog, api.RouteShared: 4 * MaxBacklog, api.RouteLink: 4 * MaxBacklog,
		api.RouteServices: 4 * MaxBacklog, api.RouteAwaited: MaxBacklog,
	}
	for _, route := range Routes() {
		limit, isShed := want[route.Path]
		if !isShed {
			limit = 1 << 20
		}
		if below, at := shed(route, limit-1), shed(route, limit); below != nil || (api.CodeOf(at) == api.Busy) != isShed {
			t.Errorf("%s gives %v below %d, and then %v", route.Path, below, limit, at)
		}
	}
}
