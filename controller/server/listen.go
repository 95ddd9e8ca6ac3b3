package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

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

// Start begins to serve, and to keep the fleet up, until ctx ends. wait returns once both have stopped.
func (s *Server) Start(ctx context.Context, at Listeners) (wait func() error, err error) {
	names, err := hostNames(at.URL)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	finishUpkeep, err := s.Fleet.Upkeep.Start(ctx, at.URL)
	if err != nil {
		return nil, err
	}
	serve := func(listener net.Listener, local bool) {
		web := s.httpServer(local)
		group.Go(func() error {
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			return shutDown(web, at.Grace)
		})
	}
	config := forBrowsers(tlsConfig(s.Fleet.Core.Keys, names), at.WebCertificate)
	limited := netutil.LimitListener(at.HTTPS, maxConnections())
	serve(tls.NewListener(limited, config), false)
	if at.Local != nil {
		serve(at.Local, true)
	}
	return func() error {
		err := group.Wait()
		return errors.Join(err, finishUpkeep())
	}, nil
}

// hostNames returns the name or address in each of a list of URLs.
func hostNames(urls string) (names []string, err error) {
	for _, text := range api.SplitURL(urls) {
		address, err := url.Parse(text)
		if err != nil {
			return nil, err
		}
		names = append(names, address.Hostname())
	}
	return names, nil
}

func (s *Server) httpServer(local bool) *http.Server {
	return &http.Server{
		Handler:           s.handler(local),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * api.LongPoll,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(s.Fleet.Core.Log.Handler(), slog.LevelDebug),
	}
}

// shutDown cuts off the requests that have not finished within the grace period.
func shutDown(web *http.Server, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		return web.Close()
	}
	return nil
}

// maxConnections leaves descriptors for the store and the local socket.
func maxConnections() int {
	const reserved, most = 128, 100_000
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return max(16, int(min(limit.Cur, most+reserved))-reserved)
}
