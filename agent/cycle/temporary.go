package cycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"krikri/agent/job"
	"krikri/protocol/api"
	"krikri/protocol/event"
	"krikri/protocol/temporary"
)

// Temporary runs the hosts that play makes up, side by side, each from when its identity
// is read. It tells endings of each host whose run is over. When identities ends, it calls
// stop, which must end ctx, and returns once all runs have ended.
func (a *Agent) Temporary(ctx context.Context, identities io.Reader, endings io.Writer, stop context.CancelCauseFunc) error {
	run, done := a.Together()
	defer done()
	var hosts sync.WaitGroup
	defer hosts.Wait()
	defer stop(job.ErrEnded)

	arrivals := make(chan *api.Identity)
	failure := make(chan error, 1)
	go func() { failure <- readIdentities(ctx, identities, arrivals) }()
	for count := 0; ; count++ {
		select {
		case me := <-arrivals:
			own := *a
			own.Dir = a.path(strconv.Itoa(count))
			own.Runner.Run = run
			hosts.Go(func() {
				ending := &temporary.Ending{Host: me.Credential.Host}
				if err := own.runTemporary(ctx, me); err != nil {
					ending.Reason = err.Error()
				}
				_ = temporary.Write(endings, ending) // This fails only if play has gone.
			})
		case err := <-failure:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func readIdentities(ctx context.Context, from io.Reader, into chan<- *api.Identity) error {
	for {
		identity := &api.Identity{}
		err := temporary.Read(from, identity)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot read a temporary identity: %w", err)
		}
		select {
		case into <- identity:
		case <-ctx.Done():
			return nil
		}
	}
}

type discard struct{}

func (discard) Emit(event.Event) {}

// runTemporary runs the one live release of a host. Nothing of it is kept, so it is not
// locked, flushed or reported.
func (a *Agent) runTemporary(ctx context.Context, me *api.Identity) error {
	c := a.newCycle(me)
	c.temporary = true
	c.online = true
	if c.client == nil {
		return errors.New("cannot run a temporary agent with no controller")
	}
	defer c.client.Close()
	orders, err := c.client.CheckIn(ctx, &api.CheckIn{})
	if err != nil || orders == nil || len(orders.Live) == 0 {
		return err
	}
	s, err := c.liveSlot(orders.Live[0])
	if err != nil {
		return err
	}
	if err := errors.Join(c.install(ctx, s, orders.Live[0], c.client), os.MkdirAll(s.path("state"), 0o700)); err != nil {
		return fmt.Errorf("cannot take the release: %w", err)
	}
	j := c.job(s, c.begin(s, nil), false)
	j.Events = discard{}
	j.KeepEvents = func() {}
	j.Suspend = func() error {
		return errors.New("cannot save a run on a temporary agent, which would not survive the reboot; enrol this host")
	}
	if outcome := c.execute(ctx, c.Runner.Run, s, j); outcome.Reason != "" {
		return errors.New(outcome.Reason)
	}
	return nil
}
