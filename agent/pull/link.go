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
	// number is shared by a run's lanes, so it rises on each of them.
	number *atomic.Int64
}

// Link returns lane 0 of a run's conversation. attempt counts the times that the
// run has been continued, which keeps its numbers above those that it used before.
func (c *Client) Link(sequence uint64, run string, attempt int, waitFor time.Duration) job.Link {
	l := link{client: c, template: api.Exchange{Sequence: sequence, Run: run}, waitFor: waitFor, number: new(atomic.Int64)}
	l.number.Store(int64(attempt) << 40)
	return l
}

func (l link) Lane(n int) job.Link {
	l.template.Lane = n
	return l
}

func (l link) Exchange(ctx context.Context, request []byte) (reply []byte, err error) {
	if len(request) > api.MaxExchange {
		return nil, fmt.Errorf("cannot send %d bytes to the controller at once: the limit is %d MiB", len(request), api.MaxExchange>>20)
	}
	exchange := l.template
	exchange.Number, exchange.Body = l.number.Add(1), request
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
