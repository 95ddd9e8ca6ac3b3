package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/controller/fleet/wording"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

const (
	// timerPeriod is that of the packaged timer. An agent does not know what starts it, so
	// neither does the controller. An agent that watches calls far more often.
	timerPeriod = 5 * time.Minute
	// grace is the least wait for a host. In it a watching agent finds a controller that was away.
	grace = 30 * time.Second
)

// Outlook is what can be told of when an enrolled host will come.
type Outlook struct {
	// LastCall is when its agent last called, or with NeverCalled when it enrolled.
	LastCall    time.Time
	NeverCalled bool
	// Deadline is when it counts as unreachable.
	Deadline time.Time
}

// outlookOf returns the outlook of a host that is invited now. With no waitFor, it is waited
// for until it is long overdue, but at least for the grace and at most for the default.
func outlookOf(host operator.Host, now time.Time, waitFor time.Duration) Outlook {
	o := Outlook{LastCall: host.LastSeen, NeverCalled: !host.LastSeen.After(host.Enrolled)}
	if waitFor == 0 {
		overdue := host.LastSeen.Add(operator.SilentAfter)
		if o.NeverCalled {
			overdue = host.Enrolled.Add(timerPeriod + time.Minute)
		}
		// Hosts whose times are close share a deadline, and so one look at the controller.
		waitFor = min(max(overdue.Sub(now).Round(grace), grace), release.DefaultWaitFor)
	}
	o.Deadline = now.Add(waitFor)
	return o
}

// MayBeWatching reports whether the host has called as lately as a watching agent does.
func (o Outlook) MayBeWatching(now time.Time) bool { return now.Sub(o.LastCall) < grace }

// Describe says when the host last called, when it is due, and how long it is waited for.
func (o Outlook) Describe(now time.Time) string {
	due := o.LastCall.Add(timerPeriod)
	next := "was due " + wording.Ago(due, now)
	if due.After(now) {
		next = "is due within " + roughly(due.Sub(now))
	}
	return fmt.Sprintf("%s, and on a five-minute timer %s; it is unreachable in %s", o.history(now), next, roughly(o.Deadline.Sub(now)))
}

func (o Outlook) history(now time.Time) string {
	if o.NeverCalled {
		return "has not called since it enrolled " + wording.Ago(o.LastCall, now)
	}
	return "last called " + wording.Ago(o.LastCall, now)
}

func roughly(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%ds", max(d, 0).Round(time.Second)/time.Second)
	}
	return fmt.Sprintf("%dm", d.Round(time.Minute)/time.Minute)
}

// overdueWatch gives up on overdue hosts before the controller would.
type overdueWatch struct {
	outlooks map[string]Outlook
	// hasJoined reports whether a host has sent a request, or has gone.
	hasJoined func(host string) bool
	// fleet returns the hosts as the controller knows them now.
	fleet  func() ([]operator.Host, error)
	giveUp func(host, reason string)
}

// run returns after the last deadline, or when ctx ends.
func (w overdueWatch) run(ctx context.Context) {
	byDeadline := map[time.Time][]string{}
	for host, o := range w.outlooks {
		byDeadline[o.Deadline] = append(byDeadline[o.Deadline], host)
	}
	for _, deadline := range slices.SortedFunc(maps.Keys(byDeadline), time.Time.Compare) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(deadline)):
		}
		if absent := slices.DeleteFunc(byDeadline[deadline], w.hasJoined); len(absent) > 0 {
			w.giveUpOn(absent)
		}
	}
}

// giveUpOn spares the hosts that have called meanwhile, as one does that fetches a large
// release. Those, and all if the controller cannot be asked, have the whole default wait.
func (w overdueWatch) giveUpOn(absent []string) {
	slices.Sort(absent)
	fleet, err := w.fleet()
	if err != nil {
		return
	}
	for _, host := range fleet {
		o := w.outlooks[host.Name]
		if _, isAbsent := slices.BinarySearch(absent, host.Name); isAbsent && !host.LastSeen.After(o.LastCall) {
			w.giveUp(host.Name, "its agent "+o.history(time.Now())+"; start it, or wait longer with --wait-for")
		}
	}
}

// Outlook returns that of an enrolled host which has been invited.
func (s *Session) Outlook(host string) Outlook {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outlooks[host]
}

// awaitArrivals notes the outlooks of hosts that have just been invited, and watches the overdue ones.
func (s *Session) awaitArrivals(hosts []string) {
	watch := overdueWatch{outlooks: map[string]Outlook{}, hasJoined: s.hasJoined, fleet: s.currentFleet, giveUp: s.giveUp}
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range hosts {
		host, _ := s.find(name)
		o := outlookOf(host, now, s.givenWait)
		s.outlooks[name] = o
		if o.Deadline.Before(now.Add(s.options.WaitFor)) {
			watch.outlooks[name] = o
		}
	}
	s.workers.Go(func() { watch.run(s.ctx) })
}

func (s *Session) hasJoined(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.participants[host]
	return p == nil || p.joined || p.gone
}

func (s *Session) currentFleet() ([]operator.Host, error) {
	list, err := s.controller.Hosts(s.ctx, operator.HostQuery{})
	return list.Hosts, err
}

func (s *Session) giveUp(host, reason string) {
	s.deliver(Request{Host: host, Reply: func([]byte) {}, Gone: &Absence{How: operator.Absent, Reason: reason}})
}
