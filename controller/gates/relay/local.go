package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/controller/server"
	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// localFleet is the private controller of a session's temporary agent.
type localFleet struct {
	program string
	// prepared waits for store, key and server, which are made while the caller compiles.
	prepared func() error
	store    *store.Store
	key      release.SigningKey
	server   *server.Server

	url     string
	channel *channel
	stop    func() error
	// agents holds the temporary agent last, after any that have died.
	agents []*agent
}

func newLocalFleet(program string) *localFleet {
	f := &localFleet{program: program}
	f.prepared = sync.OnceValue(func() error {
		ring, key, err := keyring.New()
		if err != nil {
			return err
		}
		if f.store, err = store.OpenTemporary(); err != nil {
			return err
		}
		f.key = key
		f.server = server.New(server.Options{Store: f.store, Ring: ring})
		return nil
	})
	go func() { _ = f.prepared() }() // listen is told of a failure
	return f
}

func (f *localFleet) listen(s *Session) error {
	if err := f.prepared(); err != nil || f.channel != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot listen on loopback for the temporary agent: %w", err)
	}
	f.url = "https://" + listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	wait, err := f.server.Start(ctx, server.Listeners{HTTPS: listener, URL: f.url})
	if err != nil {
		cancel()
		return errors.Join(err, listener.Close())
	}
	f.stop = func() error {
		cancel()
		return wait()
	}
	f.channel, err = s.openChannel(&operator.Client{API: api.Client{URL: "http://localhost", Transport: f.server.InProcess()}}, f.key)
	return err
}

// needAgent starts the temporary agent, unless it is running.
func (f *localFleet) needAgent() (*agent, error) {
	if n := len(f.agents); n > 0 && !f.agents[n-1].hasExited() {
		return f.agents[n-1], nil
	}
	a, err := startAgent(f.program, func(host, reason string) { f.server.Fleet.Sessions.Dismiss(host, operator.Ended, reason) })
	if err != nil {
		return nil, fmt.Errorf("cannot start a temporary agent: %w", err)
	}
	f.agents = append(f.agents, a)
	return a, nil
}

// dismiss ends the temporary agent.
func (f *localFleet) dismiss() {
	for _, a := range f.agents {
		a.stop()
	}
}

func (f *localFleet) close() (err error) {
	for _, a := range f.agents {
		err = errors.Join(err, durable.RemoveAll(a.dir))
	}
	if f.stop != nil {
		err = errors.Join(err, f.stop())
	}
	if f.prepared() == nil {
		err = errors.Join(err, f.store.Close())
	}
	return err
}
