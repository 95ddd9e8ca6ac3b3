package server

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/fleet/replay"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/server/web"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// response lets a library answer a call.
type response struct{ call *call }

func (r response) Header() http.Header         { return r.call.w.Header() }
func (r response) Write(p []byte) (int, error) { return r.call.Write(p) }

func (r response) WriteHeader(status int) {
	r.call.answered = true
	r.call.w.WriteHeader(status)
}

func (s *Server) draw(c *call, status int, page web.Page) error {
	return web.Write(response{c}, status, web.Visit{Operator: c.operator, Now: s.now()}, page)
}

// servePage shows a stranger the login form, and a refusal as a page.
func (s *Server) servePage(c *call, route Route) error {
	login, found, err := s.login(c)
	if err != nil {
		return err
	} else if !found {
		return s.draw(c, http.StatusUnauthorized, web.Login{Next: c.URL.RequestURI()})
	}
	c.operator = login.Operator
	err = route.handle(s, c)
	if refusal, ok := errors.AsType[*api.Error](err); ok && !c.answered {
		return s.draw(c, refusal.Code.Status(), web.Problem{Message: refusal.Message})
	}
	return err
}

// page answers with what fn makes of a snapshot.
func (s *Server) page(c *call, fn func(*store.Tx) (web.Page, error)) error {
	page, err := look(s, fn)
	if err != nil {
		return err
	}
	return s.draw(c, http.StatusOK, page)
}

func (s *Server) asset(c *call) error {
	if !web.Asset(response{c}, c.Request, c.PathValue("name")) {
		return api.Errorf(api.NotFound, "the web page has no file %.100q", c.PathValue("name"))
	}
	return nil
}

func (s *Server) fleetPage(c *call) error {
	query := c.URL.Query()
	page := &web.Fleet{Pattern: strings.TrimSpace(query.Get("pattern")), Window: web.WindowOf(query.Get("window"))}
	return s.page(c, func(tx *store.Tx) (_ web.Page, err error) {
		v := s.survey(tx, page.Pattern)
		if page.Recap, err = v.Recap(page.Pattern); err == nil {
			page.Hosts, err = v.Glances(page.Pattern)
		}
		page.Activity = tx.Activity(s.now(), page.Window.Step, page.Window.Steps)
		return page, err
	})
}

func (s *Server) hostsPage(c *call) error {
	values, page := c.URL.Query(), &web.Hosts{}
	if text := strings.TrimSpace(values.Get("find")); text != "" {
		values.Set("pattern", "*"+text+"*")
	}
	page.Number, _ = strconv.Atoi(values.Get("page"))
	return s.page(c, func(tx *store.Tx) (_ web.Page, err error) {
		// A query that is wrong stays in its form, to be mended.
		if page.List, page.Query, err = s.hostsOf(tx, values); api.CodeOf(err) != "" {
			page.Refusal, err = err.Error(), nil
		}
		return page, err
	})
}

func (s *Server) hostPage(c *call) error {
	name := c.PathValue("host")
	return s.page(c, func(tx *store.Tx) (_ web.Page, err error) {
		page := &web.Host{Runs: tx.History(name), Facts: survey.ReadFacts(s.factsOf(tx, name))}
		page.Host, page.Drift, err = s.survey(tx, name).Host(name)
		return page, err
	})
}

func (s *Server) runPage(c *call) error {
	host := c.PathValue("host")
	var run operator.PastRun
	body, err := look(s, func(tx *store.Tx) ([]byte, error) {
		runs := tx.History(host)
		if at := slices.IndexFunc(runs, func(r operator.PastRun) bool { return r.ID == c.PathValue("run") }); at >= 0 {
			run = runs[at]
		}
		return bodyOf(tx, c)
	})
	if err != nil {
		return err
	}
	return s.draw(c, http.StatusOK, &web.Run{Replay: replay.Of(host, run, body)})
}

func (s *Server) releasesPage(c *call) error {
	return s.page(c, func(tx *store.Tx) (web.Page, error) {
		list, err := releasesOf(tx)
		return web.Releases{Releases: list}, err
	})
}

func (s *Server) rolloutPage(c *call) error {
	return s.page(c, func(tx *store.Tx) (web.Page, error) {
		recap, err := s.recapOfRelease(tx, c.PathValue("release"), "")
		return &web.Rollout{Recap: recap}, err
	})
}
