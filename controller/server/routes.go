package server

import (
	"net/http"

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
	handle       func(*Server, *call) error
}

// Routes returns the whole API.
func Routes() []Route {
	const (
		get, post, del       = http.MethodGet, http.MethodPost, http.MethodDelete
		read, publish, admin = Caller(operator.Read), Caller(operator.Publish), Caller(operator.Admin)
		small, large, op     = api.MaxSmall, operator.MaxPublication, operator.Prefix
	)
	return []Route{
		{post, api.RouteEnroll, Anyone, small, (*Server).enroll},

		{get, "/healthz", Visitor, 0, (*Server).healthy},
		{get, "/readyz", Visitor, 0, (*Server).ready},
		{get, "/assets/{name}", Visitor, 0, (*Server).asset},
		{get, "/login", Visitor, 0, (*Server).loginPage},
		{post, "/login", Visitor, maxForm, (*Server).logIn},
		{post, "/logout", Visitor, 0, (*Server).logOut},

		{get, "/{$}", Browser, 0, (*Server).fleetPage},
		{get, "/hosts", Browser, 0, (*Server).hostsPage},
		{get, "/hosts/{host}", Browser, 0, (*Server).hostPage},
		{get, "/hosts/{host}/runs/{run}", Browser, 0, (*Server).runPage},
		{get, "/releases", Browser, 0, (*Server).releasesPage},
		{get, "/releases/{release}", Browser, 0, (*Server).rolloutPage},

		{post, api.RouteRenew, Agent, 0, (*Server).renew},
		{post, api.RouteOrders, Agent, small, (*Server).checkIn},
		{get, api.RouteReleases + "{release}", Agent, 0, (*Server).deliver},
		{post, api.RouteBlobs, Agent, small, (*Server).fetch},
		{post, api.RouteReports, Agent, report.MaxBytes, (*Server).takeReport},
		{post, api.RouteShared, Agent, api.MaxShared + small, (*Server).takeShared},
		{post, api.RouteAlive, Agent, small, (*Server).alive},
		{post, api.RouteLink, Agent, api.MaxExchange + small, (*Server).link},

		{get, op + "/fleet", read, 0, (*Server).fleet},
		{get, op + "/hosts", read, 0, (*Server).listHosts},
		{get, op + "/hosts/{host}/contents", read, 0, (*Server).contents},
		{get, op + "/hosts/{host}/runs", read, 0, (*Server).history},
		{get, op + "/hosts/{host}/runs/{run}/events", read, 0, (*Server).runBody},
		{get, op + "/recap", read, 0, (*Server).recap},
		{get, op + "/releases", read, 0, (*Server).listReleases},
		{post, op + "/logins", read, 0, (*Server).issueLink},
		{get, "/metrics", read, 0, (*Server).metrics},

		{post, op + "/blobs/missing", publish, large, (*Server).missing},
		{post, op + "/blobs", publish, 16 * release.MaxBlob, (*Server).upload},
		{post, op + "/previews", publish, large, (*Server).preview},
		{post, op + "/numbers", publish, 0, (*Server).reserve},
		{post, op + "/releases", publish, large, (*Server).publish},
		{get, op + "/releases/{release}/former", publish, 0, (*Server).former},
		{post, op + "/releases/{release}/halt", publish, small, (*Server).halt},
		{post, op + "/releases/{release}/resume", publish, 0, (*Server).resume},
		{post, op + "/retire", publish, small, (*Server).retire},
		{post, op + "/disable", publish, small, (*Server).disable},
		{post, op + "/enable", publish, small, (*Server).enable},
		{post, op + "/parcels/export", publish, small, (*Server).export},
		{post, op + "/parcels/import", publish, parcel.MaxReports, (*Server).importReports},
		{post, op + "/sessions", publish, large, (*Server).openSession},
		{post, op + "/sessions/{session}/poll", publish, small, (*Server).pollSession},
		{post, op + "/sessions/{session}/replies", publish, large, (*Server).replySession},
		{del, op + "/sessions/{session}", publish, 0, (*Server).closeSession},

		{post, op + "/tokens", admin, small, (*Server).issueToken},
		{post, op + "/hosts/{host}/revoke", admin, 0, (*Server).revoke},
		{get, op + "/operators", admin, 0, (*Server).listAccounts},
		{post, op + "/operators", admin, small, (*Server).addAccount},
		{del, op + "/operators/{name}", admin, 0, (*Server).removeAccount},
		{del, op + "/logins", admin, 0, (*Server).endLogins},
		{get, op + "/audit", admin, 0, (*Server).auditLog},
		{get, op + "/keys/signing", admin, 0, (*Server).manifests},
		{post, op + "/keys/signing", admin, large, (*Server).rotateSigningKey},
		{post, op + "/keys/authority", admin, 0, (*Server).rotateAuthority},
	}
}

// handler serves the routes. A local one takes every caller for an administrator,
// since it is reached only by those who can read the state folder.
func (s *Server) handler(local bool) http.Handler {
	mux := http.NewServeMux()
	for _, route := range Routes() {
		mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
			c := newCall(w, r, route.limit)
			s.finish(c, s.serve(c, route, local))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.finish(newCall(w, r, 0), api.Errorf(api.NotFound, "this controller has no route %s %.200q; it may need an upgrade", r.Method, r.URL.Path))
	})
	return mux
}

func (s *Server) serve(c *call, route Route, local bool) error {
	if err := shed(route, s.store.Backlog()); err != nil {
		return err
	}
	switch route.Caller {
	case Anyone, Visitor:
	case Browser:
		return s.servePage(c, route)
	case Agent:
		if err := s.knowHost(c, route.Path); err != nil {
			return err
		}
	default:
		if err := s.knowOperator(c, operator.Role(route.Caller), local); err != nil {
			return err
		}
	}
	if c.ContentLength > route.limit {
		return c.tooLarge()
	}
	if route.Caller == Anyone || route.Caller == Agent {
		leave, err := s.limits.enter(c, route, s.now())
		if err != nil {
			return err
		}
		defer leave()
	}
	return route.handle(s, c)
}
