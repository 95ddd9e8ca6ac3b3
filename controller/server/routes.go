package server

import (
	"net/http"

	"krikri/controller/fleet"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/parcel"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

// Caller is who may use a route: one of those below, or an operator of some role.
type Caller string

// The callers that show no operator token.
const (
	Anyone Caller = "anyone"
	Agent  Caller = "agent"
	// A Visitor is anyone too, on a route that does not draw on the allowance for enrolments.
	Visitor Caller = "visitor"
	// A Browser has an operator's login. Its cookie opens the pages, which change nothing, and no other route.
	Browser Caller = "browser"
)

// Route is one entry of the API.
type Route struct {
	Method, Path string
	Caller       Caller
	limit        int64 // of the request's body
	handle       func(*call) error
}

// Routes describes the whole API.
func Routes() []Route { return routes(nil, nil) }

// routes returns the API, with handlers for one fleet.
func routes(f *fleet.Fleet, monitor *monitor) []Route {
	const (
		get  = http.MethodGet
		post = http.MethodPost
		del  = http.MethodDelete

		read    = Caller(operator.Read)
		publish = Caller(operator.Publish)
		admin   = Caller(operator.Admin)

		small = api.MaxSmall
		large = operator.MaxPublication
		op    = operator.Prefix
	)
	agents := agentAPI{f}
	readers := readAPI{f}
	publishers := publishAPI{f}
	admins := adminAPI{f}
	web := pages{f}
	return []Route{
		{post, api.RouteEnroll, Anyone, small, agents.enroll},

		{get, "/healthz", Visitor, 0, monitor.healthy},
		{get, "/readyz", Visitor, 0, monitor.ready},
		{get, "/assets/{name}", Visitor, 0, web.asset},
		{get, "/login", Visitor, 0, web.loginForm},
		{post, "/login", Visitor, maxForm, web.logIn},
		{post, "/logout", Visitor, 0, web.logOut},

		{get, "/{$}", Browser, 0, web.overview},
		{get, "/hosts", Browser, 0, web.hosts},
		{get, "/hosts/{host}", Browser, 0, web.host},
		{get, "/hosts/{host}/runs/{run}", Browser, 0, web.run},
		{get, "/releases", Browser, 0, web.releases},
		{get, "/releases/{release}", Browser, 0, web.rollout},

		{post, api.RouteRenew, Agent, 0, agents.renew},
		{post, api.RouteOrders, Agent, small, agents.checkIn},
		{get, api.RouteReleases + "{release}", Agent, 0, agents.deliver},
		{post, api.RouteBlobs, Agent, small, agents.fetch},
		{post, api.RouteReports, Agent, report.MaxBytes, agents.takeReport},
		{post, api.RouteShared, Agent, api.MaxShared + small, agents.takeShared},
		{post, api.RouteAlive, Agent, small, agents.alive},
		{post, api.RouteServices, Agent, small, agents.services},
		{post, api.RouteAwaited, Agent, small, agents.awaited},
		{post, api.RouteLink, Agent, api.MaxExchange + small, agents.link},

		{get, op + "/fleet", read, 0, readers.describeFleet},
		{get, op + "/hosts", read, 0, readers.hosts},
		{get, op + "/hosts/{host}/contents", read, 0, readers.contents},
		{get, op + "/holders", read, 0, readers.holders},
		{get, op + "/hosts/{host}/facts", publish, 0, readers.facts},
		{get, op + "/hosts/{host}/runs", read, 0, readers.history},
		{get, op + "/hosts/{host}/runs/{run}/events", read, 0, readers.runBody},
		{get, op + "/recap", read, 0, readers.recap},
		{get, op + "/releases", read, 0, readers.releases},
		{post, op + "/logins", read, 0, readers.issueLink},
		{get, "/metrics", read, 0, monitor.metrics},

		{post, op + "/blobs/missing", publish, large, publishers.missing},
		{post, op + "/blobs", publish, 16 * release.MaxBlob, publishers.upload},
		{post, op + "/previews", publish, large, publishers.preview},
		{post, op + "/numbers", publish, 0, publishers.reserve},
		{post, op + "/releases", publish, large, publishers.publish},
		{get, op + "/releases/{release}/former", publish, 0, publishers.former},
		{post, op + "/releases/{release}/halt", publish, small, publishers.halt},
		{post, op + "/releases/{release}/resume", publish, 0, publishers.resume},
		{post, op + "/retire", publish, small, publishers.retire},
		{post, op + "/handlers/run", publish, small, publishers.runHandlers},
		{post, op + "/handlers/drop", publish, small, publishers.dropHandlers},
		{post, op + "/disable", publish, small, publishers.disable},
		{post, op + "/enable", publish, small, publishers.enable},
		{post, op + "/parcels/export", publish, small, publishers.export},
		{post, op + "/parcels/import", publish, parcel.MaxReports, publishers.importReports},
		{post, op + "/sessions", publish, large, publishers.openSession},
		{post, op + "/sessions/{session}/poll", publish, small, publishers.pollSession},
		{post, op + "/sessions/{session}/replies", publish, large, publishers.replySession},
		{del, op + "/sessions/{session}", publish, 0, publishers.closeSession},

		{post, op + "/tokens", admin, small, admins.issueToken},
		{post, op + "/hosts/{host}/revoke", admin, 0, admins.revokeHost},
		{get, op + "/operators", admin, 0, admins.listAccounts},
		{post, op + "/operators", admin, small, admins.addAccount},
		{del, op + "/operators/{name}", admin, 0, admins.revokeAccount},
		{del, op + "/logins", admin, 0, admins.endLogins},
		{get, op + "/audit", admin, 0, admins.activityLog},
		{get, op + "/keys/signing", admin, 0, admins.manifests},
		{post, op + "/keys/signing", admin, large, admins.rotateSigningKey},
		{post, op + "/keys/authority", admin, 0, admins.rotateAuthority},
	}
}
