package server

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"krikri/controller/fleet"
	"krikri/controller/fleet/access"
	"krikri/controller/fleet/operators"
	"krikri/controller/server/web"
	"krikri/protocol/api"
)

// pages holds the handlers of the web page.
type pages struct{ fleet *fleet.Fleet }

// serve runs a route that needs a login. It shows a stranger the login form, and a refusal as a page.
func (p pages) serve(c *call, route Route) error {
	login, err := p.currentLogin(c)
	if errors.Is(err, operators.ErrNoLogin) {
		return p.draw(c, http.StatusUnauthorized, web.Login{Next: c.URL.RequestURI()})
	}
	if err != nil {
		return err
	}
	c.operator = access.Operator{Name: login.Operator, Token: login.Token}
	err = route.handle(c)
	if refusal, refused := errors.AsType[*api.Error](err); refused && !c.answered {
		return p.draw(c, refusal.Code.Status(), web.Problem{Message: refusal.Message})
	}
	return err
}

func (p pages) draw(c *call, status int, page web.Page) error {
	return web.Write(response{c}, status, web.Visit{Operator: c.operator.Name, Now: p.fleet.Core.Now()}, page)
}

func (p pages) asset(c *call) error {
	if found := web.Asset(response{c}, c.Request, c.PathValue("name")); !found {
		return api.Errorf(api.NotFound, "the web page has no file %.100q", c.PathValue("name"))
	}
	return nil
}

func (p pages) overview(c *call) error {
	query := c.URL.Query()
	pattern := strings.TrimSpace(query.Get("pattern"))
	window := web.WindowOf(query.Get("window"))
	overview, err := p.fleet.Views.Overview(pattern, window.Step, window.Steps)
	if err != nil {
		return err
	}
	page := &web.Fleet{Pattern: pattern, Window: window, Recap: overview.Recap, Hosts: overview.Hosts, RunCounts: overview.RunCounts}
	return p.draw(c, http.StatusOK, page)
}

func (p pages) hosts(c *call) error {
	values := c.URL.Query()
	if text := strings.TrimSpace(values.Get("find")); text != "" {
		values.Set("pattern", "*"+text+"*")
	}
	query, list, err := queryHosts(p.fleet, values)
	page := &web.Hosts{Query: query, List: list}
	page.Number, _ = strconv.Atoi(values.Get("page"))
	if api.CodeOf(err) != "" {
		// A query that is wrong stays in its form, to be mended.
		page.Refusal = err.Error()
	} else if err != nil {
		return err
	}
	return p.draw(c, http.StatusOK, page)
}

func (p pages) host(c *call) error {
	detail, err := p.fleet.Views.Host(c.PathValue("host"))
	if err != nil {
		return err
	}
	return p.draw(c, http.StatusOK, &web.Host{Host: detail.Host, Drift: detail.Drift, Runs: detail.Runs, Facts: detail.Facts})
}

func (p pages) run(c *call) error {
	replay, err := p.fleet.Views.Replay(c.PathValue("host"), c.PathValue("run"))
	if err != nil {
		return err
	}
	return p.draw(c, http.StatusOK, &web.Run{Replay: replay})
}

func (p pages) releases(c *call) error {
	list, err := p.fleet.Views.Releases()
	if err != nil {
		return err
	}
	return p.draw(c, http.StatusOK, web.Releases{Releases: list})
}

func (p pages) rollout(c *call) error {
	recap, err := p.fleet.Views.RecapOfRelease(c.PathValue("release"), "")
	if err != nil {
		return err
	}
	return p.draw(c, http.StatusOK, &web.Rollout{Recap: recap})
}
