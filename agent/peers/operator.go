package peers

import (
	"context"
	"sync"
	"time"

	"krikri/agent/job"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// eventDelay is how long an event waits for a request to travel with.
const eventDelay = 20 * time.Millisecond

// Operator is the link to the play or exec command behind a live run. Besides the run's
// questions it carries its events, which that command prints.
type Operator struct {
	// ctx is the whole run's. It bounds the requests that are not made by a task.
	ctx  context.Context
	link job.Link
	// exchanging is held for each exchange, since the link takes one at a time.
	exchanging sync.Mutex

	// mu guards the events that wait, and the timer that sends them by themselves.
	mu     sync.Mutex
	events []event.Event
	timer  *time.Timer
}

// NewOperator returns the link for a run that ends with ctx.
func NewOperator(ctx context.Context, link job.Link) *Operator {
	return &Operator{ctx: ctx, link: link}
}

// Emit has an event sent with the next request, or by itself if none comes soon.
func (o *Operator) Emit(e event.Event) {
	if e.Terminal != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.events = append(o.events, e)
	if len(o.events) == 1 {
		o.timer = time.AfterFunc(eventDelay, o.sendEvents)
	}
}

// Close drops the events that still wait.
func (o *Operator) Close() { o.takeEvents() }

func (o *Operator) takeEvents() []event.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	events := o.events
	o.events = nil
	if o.timer != nil {
		o.timer.Stop()
	}
	return events
}

// sendEvents sends the events of a task that takes a while. If that fails, so does the next request.
func (o *Operator) sendEvents() {
	o.exchanging.Lock()
	defer o.exchanging.Unlock()
	if events := o.takeEvents(); len(events) > 0 {
		_, _ = exchange(o.ctx, o.link, &gate.Request{News: gate.News{Events: events}})
	}
}

func (o *Operator) send(ctx context.Context, request *gate.Request) (*gate.Reply, error) {
	o.exchanging.Lock()
	defer o.exchanging.Unlock()
	request.Events = o.takeEvents()
	return exchange(ctx, o.link, request)
}
