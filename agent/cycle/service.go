package cycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"krikri/agent/cache"
	"krikri/agent/job"
	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/gate"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// A service runs the tasks that other hosts delegate here from one release.
type service struct {
	slot *slot
	// sharesSlot is set if that release is the host's own, so that its files are in place.
	sharesSlot bool
	// holdsLock is set for a control machine, whose one copy of the project serves one release at a time.
	holdsLock bool

	leave      chan struct{}
	askToLeave func()
	done       chan struct{}
}

// serveOnce opens a duty's release, and serves until nobody needs the host.
func (t *attendant) serveOnce(d *duty) error {
	me, err := t.identity()
	if err != nil {
		return err
	}
	c := t.newCycle(me)
	c.online = true
	defer c.client.Close()
	dir := t.path("services", strconv.FormatUint(d.Sequence, 10))
	lock, err := t.lockService(dir)
	if err != nil || lock == nil {
		return err
	}
	defer lock.Close()
	defer durable.RemoveAll(dir) //nolint:errcheck // the next service of that release tries again

	s := &service{leave: make(chan struct{}), done: make(chan struct{})}
	s.askToLeave = sync.OnceFunc(func() { close(s.leave) })
	defer close(s.done)
	err = t.open(c, d, s, dir)
	if err == nil && s.slot.release.Manifest.StandsForLocalhost {
		s.holdsLock = true
		cycleLock, lockErr := t.awaitLock()
		if lockErr != nil {
			return lockErr
		}
		defer cycleLock.Close()
		// The host's own run may have served meanwhile, or taken another release.
		if !t.isWanted(d) {
			return nil
		}
		err = t.open(c, d, s, dir)
	}
	if err == nil {
		err = t.layOut(c, s)
	}
	if err != nil {
		return t.decline(c, d, err)
	}
	t.setCurrent(d, s)
	defer t.setCurrent(d, nil)
	return t.serve(c, s)
}

func (t *attendant) setCurrent(d *duty, s *service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d.current = s
}

// lockService makes this the only process that serves from a folder. It returns nil after a
// pause if another does.
func (t *attendant) lockService(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := durable.TryLock(dir + "/lock")
	if errors.Is(err, durable.ErrLocked) {
		pause(t.polling, time.Second)
		return nil, nil
	}
	return lock, err
}

// awaitLock takes the lock of a cycle, however long that takes.
func (t *attendant) awaitLock() (io.Closer, error) {
	for t.ctx.Err() == nil {
		lock, err := durable.TryLock(t.path("lock"))
		if !errors.Is(err, durable.ErrLocked) {
			return lock, err
		}
		pause(t.ctx, 100*time.Millisecond)
	}
	return nil, context.Cause(t.ctx)
}

// open finds a duty's release: the host's own if it is that, and otherwise one that it verifies for dir.
func (t *attendant) open(c *cycle, d *duty, s *service, dir string) error {
	own, err := c.openSlot(d.Slot, t.path("assignments", string(d.Slot)))
	if err != nil {
		return err
	}
	s.slot = own
	s.sharesSlot = own.sequence() == d.Sequence
	if !s.sharesSlot {
		accepted, err := t.accept(c, d)
		if err != nil {
			return err
		}
		s.slot = &slot{name: d.Slot, release: accepted, Slot: cache.Slot{Dir: dir, Projects: dir + "/projects", Blobs: c.blobs(), Key: c.key}}
		s.slot.Volatile = !accepted.Manifest.StandsForLocalhost
	}
	m := &s.slot.release.Manifest
	switch {
	case !m.Serves:
		return errors.New("the release does not make it a delegate")
	case m.Builds && !s.sharesSlot:
		return fmt.Errorf("it stands for localhost, and what it has built there is of release %d", own.sequence())
	case m.StandsForLocalhost:
		s.slot.Projects = own.Projects
	}
	return nil
}

func (t *attendant) accept(c *cycle, d *duty) (accepted *cache.Release, err error) {
	err = api.Retry(t.ctx, fetchPatience, func() error {
		delivery, err := c.client.Delivery(t.ctx, d.Sequence)
		if err == nil {
			expected := cache.Expected{Slot: d.Slot, Sequence: d.Sequence, Floor: t.servedFloors()[d.Slot], Now: t.now()}
			accepted, err = cache.Accept(delivery, c.me, expected)
		}
		return err
	})
	return accepted, err
}

// layOut puts the release's files in place.
func (t *attendant) layOut(c *cycle, s *service) error {
	if s.sharesSlot && (!s.holdsLock || s.isAsBuilt()) {
		return nil
	}
	t.installing.Lock()
	defer t.installing.Unlock()
	t.warn(t.raiseFloor(&s.slot.release.Manifest))
	return api.Retry(t.ctx, fetchPatience, func() error { return s.slot.Install(t.ctx, s.slot.release, c.client) })
}

// isAsBuilt reports whether the project is as the host's own run has left it. A service runs no
// play for localhost, so it must not put back a file that such a play has removed.
func (s *service) isAsBuilt() bool {
	damage := s.slot.Intact(s.slot.release)
	return damage == nil || (s.slot.release.Manifest.Builds && errors.Is(damage, cache.ErrRemoved))
}

// decline tells the requesters why the host cannot serve them.
func (t *attendant) decline(c *cycle, d *duty, cause error) error {
	problem := fmt.Errorf("cannot serve release %d of %s: %w", d.Sequence, d.Slot, cause)
	if api.Transient(cause) || t.ctx.Err() != nil {
		return problem
	}
	request, err := gate.RequestFormat.Marshal(&gate.Request{Question: &gate.Attend{Cannot: cause.Error()}})
	if err == nil {
		_, err = c.client.ServiceLink(d.Sequence, rand.Text(), fetchPatience).Exchange(t.ctx, request)
	}
	t.warn(problem)
	return err
}

func (t *attendant) serve(c *cycle, s *service) error {
	m := &s.slot.release.Manifest
	j := c.job(s.slot, &active{Run: rand.Text()}, false)
	j.Stdout = nil
	j.Stderr = nil
	j.Leave = s.leave
	j.Link = c.client.ServiceLink(m.Sequence, j.Run, cmp.Or(m.Terms.WaitFor, release.DefaultWaitFor))
	t.say("Serving the tasks that release %d of %s delegates here.", m.Sequence, s.slot.name)
	if outcome := c.execute(t.ctx, t.Serve, s.slot, j); outcome.State != job.Completed {
		return fmt.Errorf("cannot go on serving release %d of %s: %s", m.Sequence, s.slot.name, outcome.Reason)
	}
	return nil
}

// servedFloors holds, by slot, the oldest release that the host may still serve. Signed
// manifests raise it, so that a server cannot have old tasks run again.
type servedFloors map[release.Slot]uint64

func (*servedFloors) Format() wire.Format { return wire.Format{Name: "served-floors", Version: 1} }

func (a *Agent) servedFloors() servedFloors {
	floors := servedFloors{}
	_, err := load(a.path("floors"), &floors)
	a.warn(err)
	return floors
}

// raiseFloor notes what a verified manifest says. The caller holds attendant.installing.
func (a *Agent) raiseFloor(m *release.Manifest) error {
	floors := a.servedFloors()
	if m.OldestServed <= floors[m.Slot()] {
		return nil
	}
	floors[m.Slot()] = m.OldestServed
	return save(a.path("floors"), &floors, true)
}
