package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
)

// Listeners is where a server is reached.
type Listeners struct {
	HTTPS net.Listener
	URL   string       // by which hosts reach HTTPS
	Local net.Listener // for commands on this machine; may be nil
	// WebCertificate, if set, gives what browsers are shown in the place of the fleet's certificate.
	WebCertificate func() *tls.Certificate
	// Grace is how long requests under way may take to finish when the server stops.
	Grace time.Duration
}

// Start begins to serve until ctx ends. wait returns once it has stopped.
func (s *Server) Start(ctx context.Context, at Listeners) (wait func() error, err error) {
	var names []string
	for _, text := range api.SplitURL(at.URL) {
		address, err := url.Parse(text)
		if err != nil {
			return nil, err
		}
		names = append(names, address.Hostname())
	}
	// A full disk does not keep hosts from their releases.
	if err := s.write(func(tx *change) error { tx.Set(store.URL, at.URL); return nil }); err != nil && !errors.Is(err, store.ErrFull) {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	if s.store.Shared() {
		run, err := s.joinOthers(ctx)
		if err != nil {
			return nil, err
		}
		group.Go(func() error { run(); return nil })
	}
	s.serving.Store(true)
	serve := func(listener net.Listener, local bool) {
		web := &http.Server{
			Handler: s.handler(local), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * api.LongPoll, MaxHeaderBytes: 16 << 10,
			ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		}
		group.Go(func() error {
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			s.stop()
			patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), at.Grace)
			defer cancel()
			if web.Shutdown(patience) != nil {
				return web.Close()
			}
			return nil
		})
	}
	serve(tls.NewListener(netutil.LimitListener(at.HTTPS, maxConnections()), forBrowsers(s.tlsConfig(names), at.WebCertificate)), false)
	if at.Local != nil {
		serve(at.Local, true)
	}
	group.Go(func() error { s.every(ctx, tickEvery, "cannot keep up rollouts", s.Tick); return nil })
	group.Go(func() error { s.every(ctx, flushEvery, "cannot store when hosts called", s.flush); return nil })
	group.Go(func() error { s.every(ctx, pruneEvery, "cannot prune the store", s.Prune); return nil })
	if s.webhook != nil {
		group.Go(func() error {
			s.every(ctx, alert.LookEvery, "cannot look for alerts", func() error { return s.webhook.Deliver(ctx) })
			return nil
		})
	}
	return func() error { return errors.Join(group.Wait(), s.flush()) }, nil
}

// maxConnections leaves descriptors for the store and the local socket.
func maxConnections() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return max(16, int(min(limit.Cur, 100_128))-128)
}

func (s *Server) tlsConfig(names []string) *tls.Config {
	var mu sync.Mutex
	var certificate *tls.Certificate
	var issuer *keyring.Ring
	var made time.Time
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.RequestClientCert, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			if ring := s.ring.Load(); ring != issuer || time.Since(made) > 30*24*time.Hour {
				fresh, err := ring.ServerCertificate(names...)
				if err != nil {
					return nil, err
				}
				certificate, issuer, made = fresh, ring, time.Now()
			}
			return certificate, nil
		},
		// Dates are judged by route, so that an expired certificate can be renewed.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 && !s.ring.Load().Issued(state.PeerCertificates[0]) {
				return errors.New("the client's certificate is not of this fleet")
			}
			return nil
		},
	}
}
