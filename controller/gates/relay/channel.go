package relay

import (
	"context"
	"sync"
	"time"

	"krikri/controller/publish"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// channel is a session's part on one controller.
type channel struct {
	session   *Session
	client    *operator.Client
	publisher *publish.Publisher

	mu sync.Mutex
	// id changes when a controller that has lost the session is given a new one.
	id    string
	ended bool
	// lanes holds each lane's latest request, with its reply once there is one. A
	// restarted controller has forgotten both, and relays the request again.
	lanes   map[laneKey]*lane
	replies []operator.Relayed
	pending chan struct{} // signalled when replies has some
}

type laneKey struct {
	host string
	lane int
}

type lane struct {
	number int64
	reply  *operator.Relayed
}

func (c *channel) sessionID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

func (s *Session) openChannel(client *operator.Client, key release.SigningKey) (*channel, error) {
	publisher, err := publish.New(s.ctx, client, key)
	if err != nil {
		return nil, err
	}
	opened, err := client.OpenSession(s.ctx, operator.SessionRequest{})
	if err != nil {
		return nil, err
	}
	c := &channel{session: s, client: client, publisher: publisher, id: opened.ID, lanes: map[laneKey]*lane{}, pending: make(chan struct{}, 1)}
	// Polling goes on while the reader of Requests is busy, or the session would lapse.
	polled := make(chan []operator.Relayed)
	s.workers.Go(func() { c.poll(polled) })
	s.workers.Go(func() { c.forward(polled) })
	s.workers.Go(c.send)
	return c, nil
}

func (c *channel) invite(content *publish.Content, local bool) error {
	s, hosts := c.session, hostsOf(content)
	s.expect(hosts, c)
	options := publish.Options{Session: c.sessionID(), Terms: release.Terms{WaitFor: s.options.WaitFor}, Uncompressed: local}
	if local {
		options.Terms.WaitFor = release.DefaultWaitFor
	}
	published, err := c.publisher.Publish(s.ctx, content, options)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, host := range hosts {
		if err != nil {
			delete(s.guests, host)
		} else {
			s.guests[host].release = published.Release.Number
		}
	}
	return err
}

// poll takes the controller's news until the session ends or is lost.
func (c *channel) poll(polled chan<- []operator.Relayed) {
	defer close(polled)
	ctx := c.session.ctx
	var cursor int64
	var backlog []operator.Relayed
	keepAlive := time.NewTicker(api.Heartbeat)
	defer keepAlive.Stop()
	for lost := false; !lost; {
		err := api.Retry(ctx, c.session.options.WaitFor, func() error {
			relay, err := c.client.Poll(ctx, c.sessionID(), cursor)
			if api.CodeOf(err) == api.Ended {
				cursor = 0
				return c.reopen(err)
			}
			if err == nil && len(relay.Items) > 0 {
				cursor, backlog = relay.Cursor, relay.Items
			}
			return err
		})
		if lost = err != nil; lost {
			backlog = c.departures(err)
		}
		for len(backlog) > 0 {
			select {
			case polled <- backlog:
				backlog = nil
			case <-keepAlive.C:
				_ = c.client.Reply(ctx, c.sessionID(), nil) // the next poll tells if the session is lost
			case <-ctx.Done():
				return
			}
		}
	}
}

// reopen takes the channel's hosts into a new session, unless it was ended from here.
func (c *channel) reopen(cause error) error {
	c.mu.Lock()
	ended := c.ended
	c.mu.Unlock()
	if ended {
		return cause
	}
	opened, err := c.client.OpenSession(c.session.ctx, operator.SessionRequest{Guests: c.guests()})
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.id = opened.ID
	}
	return err
}

// guests returns the channel's hosts that have not gone.
func (c *channel) guests() (guests []operator.Guest) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for host, g := range c.session.guests {
		if g.via == c && !g.gone && g.release != 0 {
			guests = append(guests, operator.Guest{Host: host, Release: g.release})
		}
	}
	return guests
}

// departures says of all the channel's hosts that they are gone.
func (c *channel) departures(cause error) (items []operator.Relayed) {
	for _, g := range c.guests() {
		items = append(items, operator.Relayed{Host: g.Host, Departure: operator.Vanished, Reason: cause.Error()})
	}
	return items
}

func (c *channel) forward(polled <-chan []operator.Relayed) {
	for items := range polled {
		for _, item := range items {
			request := Request{Host: item.Host, Lane: item.Lane, Body: item.Body}
			if item.Departure != 0 {
				request.Gone, request.Reply = &Absence{How: item.Departure, Reason: item.Reason}, func([]byte) {}
			} else if c.repeated(item) {
				continue
			} else {
				var once sync.Once
				request.Reply = func(body []byte) { once.Do(func() { c.reply(item, body) }) }
			}
			c.session.deliver(request)
		}
	}
}

// repeated reports whether a request has come before, and if it was answered sends that again.
func (c *channel) repeated(request operator.Relayed) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := laneKey{request.Host, request.Lane}
	l := c.lanes[key]
	if l == nil || l.number < request.Number {
		c.lanes[key] = &lane{number: request.Number}
		return false
	}
	if l.reply != nil {
		c.queue(*l.reply)
	}
	return true
}

func (c *channel) reply(to operator.Relayed, body []byte) {
	c.session.update(to.Host, func(g *guest) { g.unanswered-- })
	to.Body = body
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lanes[laneKey{to.Host, to.Lane}]; l.number == to.Number {
		l.reply = &to
		c.queue(to)
	}
}

// queue is called with the lock held.
func (c *channel) queue(reply operator.Relayed) {
	c.replies = append(c.replies, reply)
	select {
	case c.pending <- struct{}{}:
	default:
	}
}

// send passes replies on, as many at once as have gathered.
func (c *channel) send() {
	ctx := c.session.ctx
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.pending:
		}
		for batch := c.takeReplies(); len(batch) > 0; batch = c.takeReplies() {
			// The replies of a lost session are asked for again in the next.
			err := api.Retry(ctx, c.session.options.WaitFor, func() error { return c.client.Reply(ctx, c.sessionID(), batch) })
			if err != nil && api.CodeOf(err) != api.Ended {
				c.end() // so that the poll fails, and the hosts do not wait for ever
			}
		}
	}
}

func (c *channel) takeReplies() (batch []operator.Relayed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for size := 0; n < len(c.replies) && size < api.MaxExchange; n++ {
		size += len(c.replies[n].Body)
	}
	batch, c.replies = c.replies[:n:n], c.replies[n:]
	return batch
}

// end tells the controller that the session is over. If that fails, it lapses by itself.
func (c *channel) end() {
	ctx, cancel := context.WithTimeout(c.session.ctx, farewell)
	defer cancel()
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	_ = c.client.CloseSession(ctx, c.sessionID())
}
