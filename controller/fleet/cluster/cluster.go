// Package cluster lets the controllers of one fleet, its members, talk to each other
// through their database, so that they need no network between them.
//
// Three things are sent. A greeting, each second, lists the hosts that the sender has
// invited to live sessions. A Notice tells of what the others must act on. A question
// carries a request about a live session to the member that holds it.
//
// Messages are sealed, and no table holds them. Any may be lost, as when the database
// restarts: they carry only what is asked for again, or can be read from the store.
package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"krikri/controller/fleet/longpoll"
	"krikri/controller/fleet/store"
	"krikri/protocol/operator"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// Sessions is the live sessions of this controller, as the other members reach them.
type Sessions interface {
	// Invitations returns what the greetings are to list.
	Invitations() Invitations
	// Apply acts on the parts of another member's notice that are about sessions.
	Apply(*Notice)
	// Answer returns nil if the question is not for this controller. Only it may block.
	Answer(ctx context.Context, question []byte) []byte
}

// Invitations holds, by host, the live releases to which one controller has invited it.
type Invitations map[string][]uint64

var invitationsFormat = wire.Format{Name: "guest-list", Version: 1}

// Notice is what one controller has done that the others must act on.
type Notice struct {
	// Wake names the hosts whose long polls are to look again.
	Wake      []string    `cbor:"1,keyasint,omitempty"`
	Dismissed []Dismissal `cbor:"2,keyasint,omitempty"`
	// Taken lists the participants that the sender has taken over.
	Taken []operator.Participant `cbor:"3,keyasint,omitempty"`
	// Revoked names the operators whose sessions are over.
	Revoked []string `cbor:"4,keyasint,omitempty"`
}

// Format frames a notice.
func (*Notice) Format() wire.Format { return wire.Format{Name: "peer-news", Version: 1} }

// Dismissal takes a host out of the session of one release, or with Sequence 0 out of all.
type Dismissal struct {
	Host     string             `cbor:"1,keyasint"`
	Sequence uint64             `cbor:"2,keyasint,omitempty"`
	How      operator.Departure `cbor:"3,keyasint"`
	Reason   string             `cbor:"4,keyasint"`
}

// Cluster is what a controller knows of the other members. Until it has joined, which
// it does only if its store is shared, there are none.
type Cluster struct {
	log      *slog.Logger
	polls    *longpoll.Waiters
	sessions Sessions
	network  *network // nil until Join

	mu          sync.Mutex
	invitations map[string]Invitations // by member
	// lostAt is when a member that had invited hosts was last given up.
	lostAt       time.Time
	disconnected bool
	// unsent is the notice that waits to be sent; pending is signalled when it has content.
	unsent  Notice
	pending chan struct{}
}

// New returns a cluster that this controller has not joined.
func New(log *slog.Logger, polls *longpoll.Waiters) *Cluster {
	return &Cluster{log: log, polls: polls, invitations: map[string]Invitations{}, pending: make(chan struct{}, 1)}
}

// Join connects to the other members. run then keeps the connection up until ctx ends.
func (c *Cluster) Join(ctx context.Context, db *store.Store, key seal.Key, sessions Sessions) (run func(), err error) {
	receiver, err := db.Receiver(ctx)
	if err != nil {
		return nil, err
	}
	c.sessions = sessions
	c.network = newNetwork(db, key, c)
	return func() {
		var sender sync.WaitGroup
		sender.Go(func() { c.sendNotices(ctx) })
		c.network.run(ctx, receiver)
		sender.Wait()
	}, nil
}

// Notify lets add fill in the next notice, which is sent without the caller waiting for it.
func (c *Cluster) Notify(add func(*Notice)) {
	if c.network == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	add(&c.unsent)
	signal(c.pending)
}

// signal does not block, since one signal that waits stands for any number.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (c *Cluster) sendNotices(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.pending:
		}
		c.mu.Lock()
		next := c.unsent
		c.unsent = Notice{}
		c.mu.Unlock()
		// A lost notice only delays: polls ask again, and silent participants are given up.
		if data, err := wire.Encode(&next); err == nil {
			_ = c.network.send(message{Kind: notice, Body: data})
		}
	}
}

// Greet has this controller's invitations sent to the others now, and not at the next beat.
func (c *Cluster) Greet() {
	if c.network != nil {
		signal(c.network.greetNow)
	}
}

// Ask puts a question to the other members. The answer is nil if it is for none of them.
func (c *Cluster) Ask(ctx context.Context, question []byte, patience time.Duration) ([]byte, error) {
	if c.network == nil {
		return nil, nil
	}
	return c.network.ask(ctx, question, patience)
}

// InvitationsOf returns the live releases to which other members have invited a host.
func (c *Cluster) InvitationsOf(host string) (sequences []uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, invitations := range c.invitations {
		sequences = append(sequences, invitations[host]...)
	}
	return sequences
}

// Unsettled reports whether a session may exist that no member is known to hold: the
// others cannot be heard, or one with sessions was given up within the given time.
func (c *Cluster) Unsettled(within time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.disconnected || time.Since(c.lostAt) < within
}

// greeting returns the body of this controller's next greeting.
func (c *Cluster) greeting() []byte {
	data, _ := invitationsFormat.Marshal(c.sessions.Invitations()) // Names and numbers always encode.
	return data
}

// memberChanged takes a member's greeting that differs from its last, or nil if it has gone.
func (c *Cluster) memberChanged(id string, greeting []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former := c.invitations[id]
	var current Invitations
	if greeting == nil || invitationsFormat.Unmarshal(greeting, &current) != nil {
		delete(c.invitations, id)
		if len(former) > 0 {
			c.lostAt = time.Now()
		}
		c.log.Warn("another controller has gone")
		// It may have stored changes of which it had yet to send notice.
		c.polls.WakeAll()
		return
	}
	c.invitations[id] = current
	for host, sequences := range current {
		if !slices.Equal(sequences, former[host]) {
			c.polls.Wake(host)
		}
	}
}

func (c *Cluster) noticeReceived(data []byte) {
	var received Notice
	if wire.Decode(data, &received) != nil {
		return
	}
	c.sessions.Apply(&received)
	c.polls.Wake(received.Wake...)
}

func (c *Cluster) connectionLost(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.disconnected {
		c.log.Error("cannot hear the other controllers", "error", cause)
	}
	c.disconnected = true
}

// connectionRestored wakes every long poll, since notices may have been missed.
func (c *Cluster) connectionRestored() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.Info("can hear the other controllers again")
	c.disconnected = false
	c.polls.WakeAll()
}
