// Package cluster lets the controllers of one fleet talk to each other through their
// database, so that they need no network between them. Messages are sealed, and no
// table holds them. Any may be lost, as when the database restarts: they carry only
// what is asked for again, or can be read from the store.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"krikri/controller/fleet/store"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

const (
	// Each controller greets the others every beat, and counts as gone after silence.
	beat    = time.Second
	silence = 6 * beat
)

// Member is one controller's side of the talk.
type Member interface {
	// Status is what the others are to know of this controller.
	Status() []byte
	// Heard gives another's Status when it has changed, and nil when that one has gone.
	Heard(peer string, status []byte)
	// Told gives what another has passed to Tell.
	Told(news []byte)
	// Answer returns nil if the question is not for this controller. Only it may block.
	Answer(ctx context.Context, question []byte) []byte
	// Missed says that messages may have been lost.
	Missed(cause error)
}

type kind uint8

const (
	hello kind = iota
	goodbye
	news
	question
	answer
	back // the sender has been deaf for a while
)

type message struct {
	Kind kind   `cbor:"1,keyasint,omitempty"`
	From string `cbor:"2,keyasint"`
	// Subject ties an answer to its question.
	Subject string `cbor:"3,keyasint,omitempty"`
	Body    []byte `cbor:"4,keyasint,omitempty"`
}

func (*message) Format() wire.Format { return wire.Format{Name: "peer-message", Version: 1} }

// Network is a controller's link to the others.
type Network struct {
	store  *store.Store
	key    seal.Key
	id     string
	member Member
	urge   chan struct{} // asks for a greeting before its time

	mu    sync.Mutex
	peers map[string]*peer
	asks  map[string]*ask
}

type peer struct {
	heard  time.Time
	status []byte
}

// ask is a question under way. Its result is nil once all have declined or gone.
type ask struct {
	awaited map[string]bool
	result  chan []byte // is closed if the question or its answer may have been lost
}

// New returns a link that is not yet connected.
func New(db *store.Store, key seal.Key, member Member) *Network {
	return &Network{
		store: db, key: key, id: rand.Text(), member: member, urge: make(chan struct{}, 1), peers: map[string]*peer{}, asks: map[string]*ask{},
	}
}

// Join connects. run then keeps the link up until ctx ends.
func (n *Network) Join(ctx context.Context) (run func(), err error) {
	receiver, err := n.store.Receiver(ctx)
	if err != nil {
		return nil, err
	}
	return func() {
		var workers sync.WaitGroup
		defer workers.Wait()
		workers.Go(func() { n.greet(ctx) })
		for {
			err := n.receive(ctx, receiver, &workers)
			for receiver.Close(); err != nil; receiver, err = n.store.Receiver(ctx) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(beat / 4):
					n.member.Missed(err)
				}
			}
			n.giveUpAsks()
			_ = n.send(message{Kind: back}) // else their questions run out of time
			n.member.Missed(nil)
		}
	}, nil
}

func (n *Network) send(m message) error {
	m.From = n.id
	data, err := wire.Encode(&m)
	if err != nil {
		return err
	}
	return n.store.Broadcast(n.key.Seal(data))
}

// Greet has this controller's Status sent soon.
func (n *Network) Greet() {
	select {
	case n.urge <- struct{}{}:
	default:
	}
}

// A greeting that fails is made up for by the next, and a goodbye by silence.
func (n *Network) greet(ctx context.Context) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		_ = n.send(message{Kind: hello, Body: n.member.Status()})
		select {
		case <-ctx.Done():
			_ = n.send(message{Kind: goodbye})
			return
		case <-n.urge:
		case <-ticker.C:
			n.forget(func(_ string, p *peer) bool { return time.Since(p.heard) > silence })
		}
	}
}

func (n *Network) forget(gone func(id string, p *peer) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, p := range n.peers {
		if gone(id, p) {
			delete(n.peers, id)
			n.member.Heard(id, nil)
			for subject := range n.asks {
				n.settle(subject, id, nil)
			}
		}
	}
}

func (n *Network) giveUpAsks() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range n.asks {
		close(a.result)
	}
	clear(n.asks)
}

// settle notes one peer's answer. The caller holds the lock.
func (n *Network) settle(subject, from string, body []byte) {
	if a := n.asks[subject]; a != nil {
		if delete(a.awaited, from); body != nil || len(a.awaited) == 0 {
			delete(n.asks, subject)
			a.result <- body
		}
	}
}

func (n *Network) receive(ctx context.Context, receiver *store.Receiver, workers *sync.WaitGroup) error {
	for {
		sealed, err := receiver.Next(ctx)
		if err != nil {
			return err
		}
		// Whoever can use the database can notify, so what does not open is no concern of ours.
		var m message
		if data, err := n.key.Open(sealed); err != nil || wire.Decode(data, &m) != nil || m.From == n.id {
			continue
		}
		switch m.Kind {
		case hello:
			n.heard(m)
		case goodbye:
			n.forget(func(id string, _ *peer) bool { return id == m.From })
		case back:
			n.giveUpAsks()
		case news:
			n.member.Told(m.Body)
		case question:
			// The asker gives up on an answer that does not come.
			workers.Go(func() { _ = n.send(message{Kind: answer, Subject: m.Subject, Body: n.member.Answer(ctx, m.Body)}) })
		case answer:
			n.mu.Lock()
			n.settle(m.Subject, m.From, m.Body)
			n.mu.Unlock()
		}
	}
}

func (n *Network) heard(m message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	former := n.peers[m.From]
	if n.peers[m.From] = (&peer{heard: time.Now(), status: m.Body}); former == nil {
		n.Greet()
	}
	if former == nil || !bytes.Equal(former.status, m.Body) {
		n.member.Heard(m.From, m.Body)
	}
}

// Tell passes news to the others.
func (n *Network) Tell(body []byte) error { return n.send(message{Kind: news, Body: body}) }

// Ask puts a question to the others. The answer is nil if it is for none of them.
func (n *Network) Ask(ctx context.Context, body []byte, patience time.Duration) ([]byte, error) {
	subject, a := rand.Text(), &ask{awaited: map[string]bool{}, result: make(chan []byte, 1)}
	n.mu.Lock()
	for id := range n.peers {
		a.awaited[id] = true
	}
	alone := len(a.awaited) == 0
	n.asks[subject] = a
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.asks, subject)
	}()
	if alone {
		return nil, nil
	}
	if err := n.send(message{Kind: question, Subject: subject, Body: body}); err != nil {
		return nil, err
	}
	select {
	case result, answered := <-a.result:
		if answered {
			return result, nil
		}
	case <-time.After(patience):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return nil, errors.New("it does not answer")
}
