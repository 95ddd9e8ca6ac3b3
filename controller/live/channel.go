package live

import (
	"context"
	"sync"
	"time"

	"krikri/controller/operator"
	"krikri/controller/publish"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// channel is a session's part on one controller.
type channel struct {
	session   *Session
	client    *operator.Client
	publisher *publish.Publisher
	id        string

	mu      sync.Mutex
	replies []operator.Relayed
	pending chan struct{} // signalled when replies has some
}

// patience is how long a lost connection to the controller is tried again. After
// that the controller has given the session up.
const patience = 45 * time.Second

func (s *Session) openChannel(client *operator.Client, key release.SigningKey) (*channel, error) {
	publisher, err := publish.New(s.ctx, client, key)
	if err != nil {
		return nil, err
	}
	opened, err := client.OpenSession(s.ctx)
	if err != nil {
		return nil, err
	}
	c := &channel{session: s, client: client, publisher: publisher, id: opened.ID, pending: make(chan struct{}, 1)}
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
	options := publish.Options{Session: c.id, Terms: release.Terms{WaitFor: s.options.WaitFor}, Uncompressed: local}
	if local {
		options.Terms.WaitFor = release.DefaultWaitFor
	}
	_, err := c.publisher.Publish(s.ctx, content, options)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, host := range hosts {
			delete(s.guests, host)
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
		err := api.Retry(ctx, patience, func() error {
			relay, err := c.client.Poll(ctx, c.id, cursor)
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
				_ = c.client.Reply(ctx, c.id, nil) // the next poll tells if the session is lost
			case <-ctx.Done():
				return
			}
		}
	}
}

// departures says of all the channel's hosts that they are gone.
func (c *channel) departures(cause error) (items []operator.Relayed) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for host, g := range c.session.guests {
		if g.via == c && !g.gone {
			items = append(items, operator.Relayed{Host: host, Departure: operator.Vanished, Reason: cause.Error()})
		}
	}
	return items
}

func (c *channel) forward(polled <-chan []operator.Relayed) {
	for items := range polled {
		for _, item := range items {
			request := Request{Host: item.Host, Lane: item.Lane, Body: item.Body}
			if item.Departure != 0 {
				request.Gone, request.Reply = &Absence{How: item.Departure, Reason: item.Reason}, func([]byte) {}
			} else {
				var once sync.Once
				request.Reply = func(body []byte) { once.Do(func() { c.reply(item, body) }) }
			}
			c.session.deliver(request)
		}
	}
}

func (c *channel) reply(to operator.Relayed, body []byte) {
	c.session.update(to.Host, func(g *guest) { g.unanswered-- })
	to.Body = body
	c.mu.Lock()
	c.replies = append(c.replies, to)
	c.mu.Unlock()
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
			if api.Retry(ctx, patience, func() error { return c.client.Reply(ctx, c.id, batch) }) != nil {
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
	_ = c.client.CloseSession(ctx, c.id)
}
