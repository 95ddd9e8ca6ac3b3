package server

import (
	"maps"
	"sync"
	"time"

	"krikri/protocol/api"
)

// The limits on agents, and on callers that have yet to enrol. Those share one
// allowance, which only requests that are being read or answered take up.
const (
	maxCallsPerHost = 32
	maxEnrolments   = 256
	maxLargeBodies  = 16 // of over api.MaxSmall: this many in all, and one a host
	// A host may make writeBurst requests that cost a write or a signature at
	// once, and then writeRate a second. Link exchanges are paced by their replies.
	writeBurst = 1000
	writeRate  = 100
)

const (
	// With MaxBacklog transactions waiting for the store, no host may begin a run. With
	// four times as many, those under way are put off too.
	MaxBacklog = 256
	// overloadPause is the least time that such a host stays away.
	overloadPause = 3 * time.Second
)

// shed refuses a host's request under overload, before it costs anything. Heartbeats
// pass, since a host without them would be given up, and so do operators, who may
// be about to halt the cause.
func shed(route Route, backlog int) error {
	fromHost := route.Caller == Agent || route.Caller == Anyone
	if !fromHost || route.Path == api.RouteAlive {
		return nil
	}
	limit := 4 * MaxBacklog
	if route.Path == api.RouteOrders || route.Path == api.RouteEnroll || route.Path == api.RouteAwaited {
		limit = MaxBacklog
	}
	if backlog < limit {
		return nil
	}
	return &api.Error{Code: api.Busy, Message: "the controller is overloaded", RetryAfter: overloadPause}
}

// limits counts what each host has under way. Its zero value is ready.
type limits struct {
	mu     sync.Mutex
	byHost map[string]*usage
	large  int
	// kept is how many entries the last sweep left.
	kept int
}

// usage is what one host has under way.
type usage struct {
	calls int
	// large is set while one of those calls may have a large body.
	large bool
	// paidUntil is when the host's past writes will have been earned at writeRate.
	paidUntil time.Time
}

// forgetIdle sweeps whenever the entries have doubled, so that hosts which are gone take no room.
func (l *limits) forgetIdle(now time.Time) {
	if len(l.byHost) > 2*l.kept {
		maps.DeleteFunc(l.byHost, func(_ string, u *usage) bool { return u.calls == 0 && !u.paidUntil.After(now) })
		l.kept = len(l.byHost)
	}
}

// enter admits a call, or refuses it as Busy. leave is to be called when the call has ended.
func (l *limits) enter(c *call, route Route, now time.Time) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(c.host.Name, now)
	maxCalls := maxCallsPerHost
	if route.Caller == Anyone {
		maxCalls = maxEnrolments
	}
	if u.calls >= maxCalls {
		return nil, api.Errorf(api.Busy, "the controller has too many requests under way from this caller")
	}
	mayBeLarge := c.ContentLength < 0 || c.ContentLength > api.MaxSmall
	large := mayBeLarge && route.limit > api.MaxSmall
	if large && (u.large || l.large >= maxLargeBodies) {
		return nil, api.Errorf(api.Busy, "the controller has too many large requests under way")
	}
	if route.Caller == Agent && route.Path != api.RouteLink {
		if err := u.countWrite(now); err != nil {
			return nil, err
		}
	}
	u.calls++
	if large {
		u.large = true
		l.large++
	}
	return func() { l.leave(u, large) }, nil
}

func (l *limits) leave(u *usage, large bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u.calls--
	if large {
		u.large = false
		l.large--
	}
}

// usageOf returns a host's entry. Callers that have yet to enrol share that of the empty name.
func (l *limits) usageOf(host string, now time.Time) *usage {
	if l.byHost == nil {
		l.byHost = map[string]*usage{}
	}
	if l.byHost[host] == nil {
		l.forgetIdle(now)
		l.byHost[host] = &usage{}
	}
	return l.byHost[host]
}

// countWrite counts a request against the host's rate, or refuses it.
func (u *usage) countWrite(now time.Time) error {
	const cost = time.Second / writeRate
	if u.paidUntil.Sub(now) >= writeBurst*cost {
		return api.Errorf(api.Busy, "this host makes more than %d requests a second", writeRate)
	}
	if u.paidUntil.Before(now) {
		u.paidUntil = now
	}
	u.paidUntil = u.paidUntil.Add(cost)
	return nil
}
