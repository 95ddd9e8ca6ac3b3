package pull

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"krikri/agent/job"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

type link struct {
	client   *Client
	template api.Exchange
	waitFor  time.Duration
	// number is the number of the latest request. By it the controller knows one that is sent again.
	number atomic.Int64
}

// Link returns a run's conversation. attempt counts the times that the run has
// been continued, which keeps its numbers above those that it used before.
func (c *Client) Link(sequence uint64, run string, attempt int, waitFor time.Duration) job.Link {
	l := &link{client: c, template: api.Exchange{Sequence: sequence, Run: run}, waitFor: waitFor}
	l.number.Store(int64(attempt) << 40)
	return l
}

// ServiceLink returns the conversation of a host that only serves a release.
func (c *Client) ServiceLink(sequence uint64, run string, waitFor time.Duration) job.Link {
	return &link{client: c, template: api.Exchange{Sequence: sequence, Run: run, Serves: true}, waitFor: waitFor}
}

func (l *link) Exchange(ctx context.Context, request []byte) (reply []byte, err error) {
	if len(request) > api.MaxExchange {
		return nil, fmt.Errorf("cannot send %d bytes to the controller at once: the limit is %d MiB", len(request), api.MaxExchange>>20)
	}
	exchange := l.template
	exchange.Number = l.number.Add(1)
	exchange.Body = request
	body, err := wire.Encode(&exchange)
	for reply == nil && err == nil {
		err = api.Retry(ctx, l.waitFor, func() error {
			return l.client.do(ctx, func(conn *api.Client) (err error) {
				reply, err = conn.Bytes(ctx, http.MethodPost, api.RouteLink, body, api.MaxExchange)
				return err
			})
		})
	}
	switch {
	case api.CodeOf(err) == api.Ended:
		return nil, job.ErrEnded
	case api.Transient(err):
		return nil, fmt.Errorf("%w: %w", job.ErrNoController, err)
	}
	return reply, err
}
