package server

import (
	"bufio"
	"strconv"

	"krikri/controller/fleet"
	"krikri/protocol/api"
	"krikri/protocol/report"
)

// agentAPI holds the handlers of the routes that hosts call.
type agentAPI struct{ fleet *fleet.Fleet }

func (a agentAPI) enroll(c *call) error {
	var request api.Enrolment
	if err := c.readDocument(&request); err != nil {
		return err
	}
	host, err := a.fleet.Enrolment.Enrol(&request, c.RemoteAddr)
	if err != nil {
		return err
	}
	c.host = host
	return a.renew(c)
}

func (a agentAPI) renew(c *call) error {
	credential, err := a.fleet.Enrolment.Credential(c.host)
	return c.answerDocument(&credential, err)
}

func (a agentAPI) checkIn(c *call) error {
	var in api.CheckIn
	if err := c.readDocument(&in); err != nil {
		return err
	}
	orders, err := a.fleet.Orders.CheckIn(c.Context(), c.host, in)
	if orders == nil {
		return err
	}
	return c.answerDocument(orders, err)
}

func (a agentAPI) deliver(c *call) error {
	// What is no number names no release, and is refused as such.
	sequence, _ := strconv.ParseUint(c.PathValue("release"), 10, 63)
	return c.answerDocument(a.fleet.Delivery.Deliver(c.host, sequence))
}

func (a agentAPI) fetch(c *call) error {
	var request api.Fetch
	if err := c.readDocument(&request); err != nil {
		return err
	}
	download, err := a.fleet.Delivery.Fetch(c.host, &request)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", octets)
	c.w.Header().Set("Content-Length", strconv.FormatInt(download.Size, 10))
	out := bufio.NewWriterSize(c, int(min(download.Size, writeBuffer)))
	if err := download.CopyTo(out); err != nil {
		return err
	}
	return out.Flush()
}

func (a agentAPI) takeReport(c *call) error {
	var r report.Report
	if err := c.readDocument(&r); err != nil {
		return err
	}
	return a.fleet.Reports.Take(c.host, &r)
}

func (a agentAPI) takeShared(c *call) error {
	var shared api.Shared
	if err := c.readDocument(&shared); err != nil {
		return err
	}
	return a.fleet.Reports.TakeShared(c.host, &shared)
}

func (a agentAPI) alive(c *call) error {
	var beat api.Alive
	if err := c.readDocument(&beat); err != nil {
		return err
	}
	return a.fleet.Links.Alive(c.Context(), c.host, &beat)
}

func (a agentAPI) services(c *call) error {
	var in api.Services
	if err := c.readDocument(&in); err != nil {
		return err
	}
	return c.answerDocument(a.fleet.Orders.Services(c.Context(), c.host, &in))
}

func (a agentAPI) awaited(c *call) error {
	var run api.Alive
	if err := c.readDocument(&run); err != nil {
		return err
	}
	return c.answerDocument(a.fleet.Links.Awaited(c.host, &run))
}

func (a agentAPI) link(c *call) error {
	var x api.Exchange
	if err := c.readDocument(&x); err != nil {
		return err
	}
	reply, err := a.fleet.Links.Exchange(c.Context(), c.host, &x)
	if err != nil || reply == nil {
		return err
	}
	return c.send(octets, reply)
}
