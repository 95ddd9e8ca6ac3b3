// Package relay connects play and exec to the agents that run their tasks.
//
// Enrolled hosts are reached through the fleet's controller. The hosts that are not
// enrolled share one temporary agent on this machine, which is started for the first of
// them. They are reached in the same way, through a private controller that lives in this
// process and leaves nothing behind.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/statedir"
	"krikri/controller/publish"
	"krikri/protocol/gate"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Options says where the enrolled hosts are.
type Options struct {
	// StateDir may hold no controller, and then no host is enrolled.
	StateDir string
	// Token, SigningKey and Database are as in connect.Options.
	Token, SigningKey, Database string
	// WaitFor is how long an enrolled host may take to come, and how long it or the
	// controller may take to come back. With zero it is release.DefaultWaitFor, and a host
	// that is overdue gets less.
	WaitFor time.Duration
	// Agent is the program for temporary agents, if not the krikri-agent beside
	// this one or on PATH.
	Agent string
}

// Request is one request of a host's Link, or else tells that the host is Gone.
type Request struct {
	Host string
	Body []byte
	// Reply answers the request, once. It does not block.
	Reply func([]byte)
	// Gone is an *Absence, and the last that is heard of the host.
	Gone error
}

// Absence is why a host will send nothing more.
type Absence struct {
	How    operator.Departure
	Reason string
}

func (a *Absence) Error() string { return a.Reason }

// Session is one play or exec. Its methods may be called from several goroutines.
type Session struct {
	options Options
	// givenWait is Options.WaitFor as it was given.
	givenWait time.Duration
	// ctx outlasts Open's, so that an interrupted play can still wind its hosts down.
	ctx      context.Context
	cancel   context.CancelFunc
	requests chan Request
	closing  chan struct{}
	close    sync.Once
	workers  sync.WaitGroup

	controller *connect.Controller
	fleet      []operator.Host // that can be reached, in name order
	// unreadable is why a controller on this machine could not be asked.
	unreadable error

	inviting sync.Mutex
	remote   *channel
	local    *localFleet

	mu           sync.Mutex
	pools        map[string]bool // whose members have been asked for
	participants map[string]*participant
	outlooks     map[string]Outlook
	// changed is signalled whenever a participant's state does.
	changed chan struct{}
}

// participant is a host that has been invited.
type participant struct {
	via          *channel
	release      uint64 // zero until it is published
	joined, gone bool
	unanswered   int
}

// Open starts a session, which must be closed.
func Open(ctx context.Context, options Options) (*Session, error) {
	s := &Session{
		givenWait: options.WaitFor, outlooks: map[string]Outlook{},
		options: options, requests: make(chan Request), closing: make(chan struct{}), changed: make(chan struct{}, 1),
		pools: map[string]bool{}, participants: map[string]*participant{}, local: newLocalFleet(options.Agent),
	}
	s.options.WaitFor = cmp.Or(options.WaitFor, release.DefaultWaitFor)
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	err := s.findFleet(ctx)
	if err != nil && options.Token != "" {
		return nil, errors.Join(err, s.Close())
	}
	// Without a token the session goes on, for temporary agents.
	if !errors.Is(err, statedir.ErrNoState) {
		s.unreadable = err
	}
	return s, nil
}

func (s *Session) findFleet(ctx context.Context) (err error) {
	if s.options.StateDir == "" && s.options.Token == "" {
		return nil
	}
	s.controller, err = connect.Open(connect.Options{StateDir: s.options.StateDir, Token: s.options.Token, SigningKey: s.options.SigningKey, Database: s.options.Database}, false)
	if err != nil {
		return err
	}
	list, err := s.controller.Hosts(ctx, operator.HostQuery{})
	if err != nil {
		return err
	}
	s.fleet = slices.DeleteFunc(list.Hosts, func(h operator.Host) bool { return h.Enrolled.IsZero() || h.State == operator.Revoked })
	return nil
}

// Enrolled reports whether a host is one of the fleet's. A pool's member chose its
// own name, so it counts only once Members has been asked for that pool.
func (s *Session) Enrolled(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, found := s.find(host)
	return found && (entry.Pool == "" || s.pools[entry.Pool] || s.pools[release.Everyone])
}

func (s *Session) find(host string) (operator.Host, bool) {
	i, found := slices.BinarySearchFunc(s.fleet, host, func(h operator.Host, name string) int { return strings.Compare(h.Name, name) })
	if !found {
		return operator.Host{}, false
	}
	return s.fleet[i], true
}

// Members returns the live members of a pool, in name order. Those of
// release.Everyone are all hosts.
func (s *Session) Members(pool string) (members []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools[pool] = true
	for _, host := range s.fleet {
		inPool := host.Pool == pool || pool == release.Everyone
		if inPool && !host.Offline && host.State != operator.Silent {
			members = append(members, host.Name)
		}
	}
	return members
}

// ReportedFacts returns the facts that an enrolled host last sent by itself.
func (s *Session) ReportedFacts(host string) (*gate.Values, error) {
	document, err := s.controller.Facts(s.ctx, host)
	if err != nil {
		return nil, fmt.Errorf("cannot read the last facts of %s, which is outside the limit: %w", host, err)
	}
	return &gate.ReadHistories(document).Of("").Values, nil
}

// Requests gives each host's requests in order, and last of all its Gone. It is
// closed by Close.
func (s *Session) Requests() <-chan Request { return s.requests }

// Invite gives its share to each host of content that has not been invited yet.
// A host in temporary runs on this machine. One that is neither there nor
// enrolled is Gone at once.
func (s *Session) Invite(content *publish.Content, temporary []string) error {
	s.inviting.Lock()
	defer s.inviting.Unlock()
	select {
	case <-s.closing:
		return errors.New("cannot invite hosts: the session is closed")
	default:
	}
	here := withoutShares(content)
	there := withoutShares(content)
	var strangers []string
	for _, share := range content.Shares {
		s.mu.Lock()
		invited := s.participants[share.Host] != nil
		s.mu.Unlock()
		share.Pool = false
		switch {
		case invited:
		case slices.Contains(temporary, share.Host):
			here.Shares = append(here.Shares, share)
		case s.Enrolled(share.Host):
			there.Shares = append(there.Shares, share)
		default:
			strangers = append(strangers, share.Host)
		}
	}
	if err := s.inviteEnrolled(there); err != nil {
		return err
	}
	if err := s.inviteTemporary(here); err != nil {
		return err
	}
	s.turnAway(strangers)
	return nil
}

func withoutShares(content *publish.Content) *publish.Content {
	bare := *content
	bare.Shares = nil
	bare.Everyone = nil
	return &bare
}

func (s *Session) inviteEnrolled(content *publish.Content) error {
	if len(content.Shares) == 0 {
		return nil
	}
	if s.remote == nil {
		key, err := s.controller.SigningKey()
		if err != nil {
			return err
		}
		if s.remote, err = s.openChannel(s.controller.Client, key); err != nil {
			return err
		}
	}
	if err := s.remote.invite(content, false); err != nil {
		return err
	}
	s.awaitArrivals(hostsOf(content))
	return nil
}

func (s *Session) inviteTemporary(content *publish.Content) error {
	if len(content.Shares) == 0 {
		return nil
	}
	// The agent starts up while the release is made.
	agent, err := s.local.needAgent()
	if err != nil {
		return err
	}
	if err := s.local.listen(s); err != nil {
		return err
	}
	identities, err := s.local.server.Fleet.Enrolment.Adopt(hostsOf(content), s.local.url)
	if err != nil {
		return err
	}
	if err := s.local.channel.invite(content, true); err != nil {
		return err
	}
	for _, identity := range identities {
		agent.add(identity)
	}
	return nil
}

func hostsOf(content *publish.Content) (hosts []string) {
	for _, share := range content.Shares {
		hosts = append(hosts, share.Host)
	}
	return hosts
}

func (s *Session) turnAway(hosts []string) {
	if len(hosts) == 0 {
		return
	}
	s.expect(hosts, nil)
	s.workers.Go(func() {
		for _, host := range hosts {
			reason := fmt.Sprintf("it is not enrolled; enrol it with a token from krikri-controller token %s", host)
			if s.unreadable != nil {
				reason = s.unreadable.Error()
			}
			s.giveUp(host, reason)
		}
	})
}

func (s *Session) expect(hosts []string, via *channel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, host := range hosts {
		s.participants[host] = &participant{via: via}
	}
}

// update changes a participant's state, unless it has gone.
func (s *Session) update(host string, fn func(*participant)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.participants[host]
	if p == nil || p.gone {
		return false
	}
	fn(p)
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return true
}

func (s *Session) deliver(request Request) {
	present := s.update(request.Host, func(p *participant) {
		p.gone = request.Gone != nil
		if !p.gone {
			p.joined = true
			p.unanswered++
		}
	})
	if present {
		select {
		case s.requests <- request:
		case <-s.closing:
		}
	}
}

// closeGrace is how long Close waits for hosts to take their last reply and report.
const closeGrace = 3 * time.Second

// Close ends the session and its temporary agents.
func (s *Session) Close() (err error) {
	s.close.Do(func() {
		close(s.closing)
		s.inviting.Lock()
		defer s.inviting.Unlock()
		s.awaitLastReports()
		if s.remote != nil {
			s.remote.end()
		}
		s.local.dismiss()
		s.cancel()
		s.workers.Wait()
		close(s.requests)
		err = s.local.close()
		if s.controller != nil {
			err = errors.Join(err, s.controller.Close())
		}
	})
	return err
}

func (s *Session) awaitLastReports() {
	timeout := time.NewTimer(closeGrace)
	defer timeout.Stop()
	for s.finishing() {
		select {
		case <-s.changed:
		case <-timeout.C:
			return
		}
	}
}

// finishing reports whether a host has had all of its answers, and has not yet gone.
func (s *Session) finishing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.participants {
		if p.joined && !p.gone && p.unanswered == 0 {
			return true
		}
	}
	return false
}
