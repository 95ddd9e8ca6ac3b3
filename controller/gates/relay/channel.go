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
	// cursor counts the items that the controller has relayed. Only poll touches it.
	cursor int64

	mu sync.Mutex
	// id changes when a controller that has lost the session is given a new one.
	id    string
	ended bool
	// latest holds each host's latest request. A restarted controller has forgotten
	// the request and its reply, and relays the request again.
	latest  map[string]*exchange
	replies []operator.Relayed
	pending chan struct{} // signalled when replies has some
}

// exchange is one request of a host, with its reply once there is one.
type exchange struct {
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
	c := &channel{session: s, client: client, publisher: publisher, id: opened.ID, latest: map[string]*exchange{}, pending: make(chan struct{}, 1)}
	// Polling goes on while the reader of Requests is busy, or the session would lapse.
	polled := make(chan []operator.Relayed)
	s.workers.Go(func() { c.poll(polled) })
	s.workers.Go(func() { c.forward(polled) })
	s.workers.Go(c.send)
	return c, nil
}

func (c *channel) invite(content *publish.Content, local bool) error {
	s := c.session
	hosts := hostsOf(content)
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
			delete(s.participants, host)
		} else {
			s.participants[host].release = published.Release.Number
		}
	}
	return err
}

// poll takes requests and departures from the controller until the session ends or is lost.
func (c *channel) poll(polled chan<- []operator.Relayed) {
	defer close(polled)
	keepAlive := time.NewTicker(api.Heartbeat)
	defer keepAlive.Stop()
	for {
		items, err := c.nextItems()
		if err != nil {
			c.handOver(polled, c.departures(err), keepAlive.C)
			return
		}
		if open := c.handOver(polled, items, keepAlive.C); !open {
			return
		}
	}
}

// nextItems polls once, and waits out a controller that is away. If the controller has
// lost the session, it opens a new one and returns nothing.
func (c *channel) nextItems() (items []operator.Relayed, err error) {
	ctx := c.session.ctx
	err = api.Retry(ctx, c.session.options.WaitFor, func() error {
		relay, err := c.client.Poll(ctx, c.sessionID(), c.cursor)
		if api.CodeOf(err) == api.Ended {
			c.cursor = 0
			return c.reopen(err)
		}
		if err == nil && len(relay.Items) > 0 {
			c.cursor = relay.Cursor
			items = relay.Items
		}
		return err
	})
	return items, err
}

// handOver waits until items have been taken, and keeps the session alive meanwhile.
// It reports false if the session was closed first.
func (c *channel) handOver(polled chan<- []operator.Relayed, items []operator.Relayed, keepAlive <-chan time.Time) bool {
	if len(items) == 0 {
		return true
	}
	ctx := c.session.ctx
	for {
		select {
		case polled <- items:
			return true
		case <-keepAlive:
			_ = c.client.Reply(ctx, c.sessionID(), nil) // The next poll tells if the session is lost.
		case <-ctx.Done():
			return false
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
	opened, err := c.client.OpenSession(c.session.ctx, operator.SessionRequest{Participants: c.participants()})
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.id = opened.ID
	}
	return err
}

// participants returns the channel's hosts that have not gone.
func (c *channel) participants() (participants []operator.Participant) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for host, p := range c.session.participants {
		if p.via == c && !p.gone && p.release != 0 {
			participants = append(participants, operator.Participant{Host: host, Release: p.release})
		}
	}
	return participants
}

// departures says of all the channel's hosts that they are gone.
func (c *channel) departures(cause error) (items []operator.Relayed) {
	for _, p := range c.participants() {
		items = append(items, operator.Relayed{Host: p.Host, Departure: operator.Vanished, Reason: cause.Error()})
	}
	return items
}

func (c *channel) forward(polled <-chan []operator.Relayed) {
	for items := range polled {
		for _, item := range items {
			request := Request{Host: item.Host, Body: item.Body}
			switch {
			case item.Departure != 0:
				request.Gone = &Absence{How: item.Departure, Reason: item.Reason}
				request.Reply = func([]byte) {}
			case c.repeated(item):
				continue
			default:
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
	latest := c.latest[request.Host]
	if latest == nil || latest.number < request.Number {
		c.latest[request.Host] = &exchange{number: request.Number}
		return false
	}
	if latest.reply != nil {
		c.queue(*latest.reply)
	}
	return true
}

func (c *channel) reply(to operator.Relayed, body []byte) {
	c.session.update(to.Host, func(p *participant) { p.unanswered-- })
	to.Body = body
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest := c.latest[to.Host]; latest.number == to.Number {
		latest.reply = &to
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
	batch = c.replies[:n:n]
	c.replies = c.replies[n:]
	return batch
}

// end tells the controller that the session is over. If that fails, it lapses by itself.
func (c *channel) end() {
	ctx, cancel := context.WithTimeout(c.session.ctx, closeGrace)
	defer cancel()
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	_ = c.client.CloseSession(ctx, c.sessionID())
}
