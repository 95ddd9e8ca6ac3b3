package server

import (
	"net/url"

	"krikri/controller/fleet"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// readAPI holds the handlers of the routes that need the role read.
type readAPI struct{ fleet *fleet.Fleet }

func (a readAPI) describeFleet(c *call) error { return c.answerJSON(a.fleet.Views.Fleet()) }

func (a readAPI) hosts(c *call) error {
	_, list, err := queryHosts(a.fleet, c.URL.Query())
	return c.answerJSON(list, err)
}

// queryHosts also returns the query, as far as it could be read.
func queryHosts(f *fleet.Fleet, values url.Values) (operator.HostQuery, operator.Hosts, error) {
	query, err := operator.ParseHostQuery(values)
	if err != nil {
		return query, operator.Hosts{}, api.Errorf(api.Invalid, "%v", err)
	}
	list, err := f.Views.Hosts(query)
	return query, list, err
}

func (a readAPI) contents(c *call) error {
	return c.answerJSON(a.fleet.Inspector.Contents(c.PathValue("host")))
}

func (a readAPI) holders(c *call) error {
	return c.answerJSON(a.fleet.Inspector.Holders(c.URL.Query().Get("secret")))
}

func (a readAPI) facts(c *call) error {
	facts, err := a.fleet.Views.Facts(c.PathValue("host"))
	if err != nil {
		return err
	}
	return c.send(octets, facts)
}

func (a readAPI) history(c *call) error {
	return c.answerJSON(a.fleet.Views.History(c.PathValue("host")))
}

func (a readAPI) runBody(c *call) error {
	body, err := a.fleet.Views.RunBody(c.PathValue("host"), c.PathValue("run"))
	if err != nil {
		return err
	}
	return c.send(octets, body)
}

func (a readAPI) recap(c *call) error {
	query := c.URL.Query()
	if which := query.Get("release"); which != "" {
		return c.answerJSON(a.fleet.Views.RecapOfRelease(which, query.Get("pattern")))
	}
	return c.answerJSON(a.fleet.Views.Recap(query.Get("pattern")))
}

func (a readAPI) releases(c *call) error { return c.answerJSON(a.fleet.Views.Releases()) }

func (a readAPI) issueLink(c *call) error { return c.answerJSON(a.fleet.Logins.IssueLink(c.operator)) }
