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
	// Each member greets the others every beat, and counts as gone after silence.
	beat    = time.Second
	silence = 6 * beat
)

// kind is what a message is for. The numbers are sent.
type kind uint8

const (
	hello kind = iota
	goodbye
	notice
	question
	answer
	reconnected // The sender has missed messages for a while.
)

type message struct {
	Kind kind   `cbor:"1,keyasint,omitempty"`
	From string `cbor:"2,keyasint"`
	// Subject ties an answer to its question.
	Subject string `cbor:"3,keyasint,omitempty"`
	Body    []byte `cbor:"4,keyasint,omitempty"`
}

func (*message) Format() wire.Format { return wire.Format{Name: "peer-message", Version: 1} }

// network carries a Cluster's messages, and knows which members are there.
type network struct {
	store    *store.Store
	key      seal.Key
	id       string
	cluster  *Cluster
	greetNow chan struct{}

	mu        sync.Mutex
	members   map[string]*member
	questions map[string]*openQuestion // by subject
}

// member is another controller.
type member struct {
	heardAt  time.Time
	greeting []byte
}

// openQuestion is a question that this controller has asked.
type openQuestion struct {
	// awaited is the set of members that have yet to answer.
	awaited map[string]bool
	// result gives the answer, or nil once all members have declined or gone. It is
	// closed if the question or its answer may have been lost.
	result chan []byte
}

func newNetwork(db *store.Store, key seal.Key, cluster *Cluster) *network {
	return &network{
		store: db, key: key, id: rand.Text(), cluster: cluster, greetNow: make(chan struct{}, 1),
		members: map[string]*member{}, questions: map[string]*openQuestion{},
	}
}

// run greets and receives until ctx ends.
func (n *network) run(ctx context.Context, receiver *store.Receiver) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { n.greet(ctx) })
	for {
		err := n.receive(ctx, receiver, &workers)
		receiver.Close()
		for err != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(beat / 4):
			}
			n.cluster.connectionLost(err)
			receiver, err = n.store.Receiver(ctx)
		}
		n.giveUpQuestions()
		// If this message is lost, the others' questions run out of time instead.
		_ = n.send(message{Kind: reconnected})
		n.cluster.connectionRestored()
	}
}

func (n *network) send(m message) error {
	m.From = n.id
	data, err := wire.Encode(&m)
	if err != nil {
		return err
	}
	return n.store.Broadcast(n.key.Seal(data))
}

// greet ignores errors: a lost greeting is made up for by the next, and a lost goodbye by silence.
func (n *network) greet(ctx context.Context) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		_ = n.send(message{Kind: hello, Body: n.cluster.greeting()})
		select {
		case <-ctx.Done():
			_ = n.send(message{Kind: goodbye})
			return
		case <-n.greetNow:
		case <-ticker.C:
			n.forget(func(_ string, m *member) bool { return time.Since(m.heardAt) > silence })
		}
	}
}

// forget drops the members that are gone, and stops waiting for their answers.
func (n *network) forget(gone func(id string, m *member) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, m := range n.members {
		if !gone(id, m) {
			continue
		}
		delete(n.members, id)
		n.cluster.memberChanged(id, nil)
		for subject := range n.questions {
			n.settle(subject, id, nil)
		}
	}
}

func (n *network) giveUpQuestions() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, q := range n.questions {
		close(q.result)
	}
	clear(n.questions)
}

// settle notes one member's answer. The caller holds the lock.
func (n *network) settle(subject, from string, body []byte) {
	q := n.questions[subject]
	if q == nil {
		return
	}
	delete(q.awaited, from)
	if body != nil || len(q.awaited) == 0 {
		delete(n.questions, subject)
		q.result <- body
	}
}

// receive handles messages until the connection fails.
func (n *network) receive(ctx context.Context, receiver *store.Receiver, workers *sync.WaitGroup) error {
	for {
		sealed, err := receiver.Next(ctx)
		if err != nil {
			return err
		}
		m, genuine := n.open(sealed)
		if !genuine || m.From == n.id {
			continue
		}
		switch m.Kind {
		case hello:
			n.greeted(m)
		case goodbye:
			n.forget(func(id string, _ *member) bool { return id == m.From })
		case reconnected:
			n.giveUpQuestions()
		case notice:
			n.cluster.noticeReceived(m.Body)
		case question:
			workers.Go(func() {
				body := n.cluster.sessions.Answer(ctx, m.Body)
				// The member that asked gives up on an answer that does not come.
				_ = n.send(message{Kind: answer, Subject: m.Subject, Body: body})
			})
		case answer:
			n.mu.Lock()
			n.settle(m.Subject, m.From, m.Body)
			n.mu.Unlock()
		}
	}
}

// open reports false for what no member has sent, since whoever can use the database can notify.
func (n *network) open(sealed []byte) (m message, genuine bool) {
	data, err := n.key.Open(sealed)
	if err != nil {
		return m, false
	}
	err = wire.Decode(data, &m)
	return m, err == nil
}

func (n *network) greeted(m message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	former := n.members[m.From]
	n.members[m.From] = &member{heardAt: time.Now(), greeting: m.Body}
	if former == nil {
		signal(n.greetNow)
	}
	if former == nil || !bytes.Equal(former.greeting, m.Body) {
		n.cluster.memberChanged(m.From, m.Body)
	}
}

func (n *network) ask(ctx context.Context, body []byte, patience time.Duration) ([]byte, error) {
	subject := rand.Text()
	q := &openQuestion{awaited: map[string]bool{}, result: make(chan []byte, 1)}
	n.mu.Lock()
	for id := range n.members {
		q.awaited[id] = true
	}
	alone := len(q.awaited) == 0
	n.questions[subject] = q
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.questions, subject)
	}()
	if alone {
		return nil, nil
	}
	if err := n.send(message{Kind: question, Subject: subject, Body: body}); err != nil {
		return nil, err
	}
	select {
	case result, answered := <-q.result:
		if answered {
			return result, nil
		}
	case <-time.After(patience):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return nil, errors.New("it does not answer")
}
