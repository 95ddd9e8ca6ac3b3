// Package server is the controller's HTTP side: routes, authentication, limits, TLS, the
// web page and monitoring. The rules behind the routes are in package fleet.
//
// A request passes four steps before its handler runs: it is shed under overload, its
// caller is identified and checked against the route, its size is checked, and it is
// counted against the caller's limits. A handler then only decodes the request, calls the
// fleet, and encodes the answer. The same routes answer over HTTPS, on a local socket,
// and inside a command's own process when no server runs.
package server

import (
	"log/slog"
	"net/http"
	"time"

	"krikri/controller/fleet"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/controller/server/metrics"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// Options is what a server is made of.
type Options struct {
	Store *store.Store
	Ring  *keyring.Ring
	// StateDir is where a rotated ring is saved.
	StateDir  string
	Log       *slog.Logger     // nil logs nothing
	Now       func() time.Time // nil is the real clock
	Retention store.Retention  // zero is the default
	// Webhook is the URL that is told of failed and halted rollouts, if any.
	Webhook string
}

// Server answers the API of one fleet.
type Server struct {
	Fleet *fleet.Fleet

	limits  limits
	monitor *monitor
}

// New returns a server that is not yet listening.
func New(options Options) *Server {
	counters := metrics.New()
	parts := fleet.Options{
		Store: options.Store, Ring: options.Ring, StateDir: options.StateDir, Log: options.Log, Now: options.Now,
		Retention: options.Retention, CountRun: counters.Ran,
	}
	if options.Webhook != "" {
		parts.Webhook = NewWebhook(options.Webhook, counters)
	}
	f := fleet.New(parts)
	return &Server{Fleet: f, monitor: &monitor{fleet: f, counters: counters, hasWebhook: options.Webhook != ""}}
}

// handler serves the routes. A local one takes every operator for an administrator,
// since it is reached only by those who can read the state folder.
func (s *Server) handler(local bool) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes(s.Fleet, s.monitor) {
		mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
			c := newCall(w, r, route.limit)
			s.finish(c, s.serve(c, route, local))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		unknown := api.Errorf(api.NotFound, "this controller has no route %s %.200q; it may need an upgrade", r.Method, r.URL.Path)
		s.finish(newCall(w, r, 0), unknown)
	})
	return mux
}

func (s *Server) serve(c *call, route Route, local bool) error {
	if err := shed(route, s.Fleet.Core.Store.Backlog()); err != nil {
		return err
	}
	switch route.Caller {
	case Anyone, Visitor:
	case Browser:
		return pages{s.Fleet}.serve(c, route)
	case Agent:
		if err := s.identifyHost(c, route.Path); err != nil {
			return err
		}
	default:
		if err := s.identifyOperator(c, operator.Role(route.Caller), local); err != nil {
			return err
		}
	}
	if c.ContentLength > route.limit {
		return c.tooLarge()
	}
	if route.Caller == Anyone || route.Caller == Agent {
		leave, err := s.limits.enter(c, route, s.Fleet.Core.Now())
		if err != nil {
			return err
		}
		defer leave()
	}
	return route.handle(c)
}

// finish ends a call: with its error, or with 204 if it has sent nothing.
func (s *Server) finish(c *call, err error) {
	s.monitor.count(c, err)
	unexpected := err != nil && api.CodeOf(err) == ""
	if unexpected && c.Context().Err() == nil {
		s.Fleet.Core.Log.Error("cannot answer", "route", c.Pattern, "host", c.host.Name, "error", err)
	}
	switch {
	case c.answered && err != nil:
		// Dropping the connection is the only way left to say that the answer is cut short.
		panic(http.ErrAbortHandler)
	case err != nil:
		c.refuse(err)
	case !c.answered:
		c.w.WriteHeader(http.StatusNoContent)
	}
}
