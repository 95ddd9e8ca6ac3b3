package cycle

import (
	"context"
	"fmt"
	"time"

	"krikri/protocol/api"
)

// sendTimeout bounds a delivery, which goes on after the agent is told to stop.
const sendTimeout = 5 * time.Second

// lingering returns a context that ends sendTimeout after ctx does.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	after, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(sendTimeout, cancel) })
	return after, func() {
		stop()
		cancel()
	}
}

// deliver sends the spooled reports. After a failure the cycle counts as offline.
func (c *cycle) deliver(ctx context.Context) {
	if !c.online {
		return
	}
	ctx, cancel := lingering(ctx)
	defer cancel()
	if _, err := c.spool.Deliver(ctx, c.send, c.warn); err != nil {
		c.online = false
		c.warn(fmt.Errorf("%w; the report is kept for later", err))
	}
}

// send posts a document, and tries for long enough to outlast a controller's restart.
func (c *cycle) send(ctx context.Context, route string, document []byte) error {
	return api.Retry(ctx, sendTimeout, func() error { return c.client.Send(ctx, route, document) })
}
