package load

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"krikri/e2e/rig"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// sustain wakes hosts at a steady rate, whether or not the controller keeps up. A
// host's time counts from when it was due.
func (f *fleet) sustain(rate int, span time.Duration) figures {
	n := int(span.Seconds() * float64(rate))
	if n > len(f.hosts) || n < 1 {
		f.t.Fatalf("cannot wake %d of %d hosts; change -hosts, -rate or -for", n, len(f.hosts))
	}
	times := make([]time.Duration, n)
	result := f.meter(n, func() {
		group, ctx := errgroup.WithContext(f.ctx)
		start := time.Now()
		for i, h := range f.hosts[:n] {
			due := start.Add(time.Duration(i) * time.Second / time.Duration(rate))
			<-time.After(time.Until(due))
			group.Go(func() error {
				defer func() { times[i] = time.Since(due) }()
				return blame(h, h.converge(ctx))
			})
		}
		check(f.t, group.Wait())
	})
	f.wantReports()
	slices.Sort(times)
	result["hosts/s"], result["p50-ms"], result["p99-ms"] = float64(n)/result["s"], milliseconds(times[n/2]), milliseconds(times[n*99/100])
	return result
}

// timedPublish measures the whole command, from reading the project on.
func (f *fleet) timedPublish() figures {
	var command *rig.Process
	result := f.meter(len(f.hosts), func() { command = f.publish() })
	state := command.ProcessState
	result["command-ms/host"] = milliseconds(state.UserTime()+state.SystemTime()) / float64(len(f.hosts))
	result["command-MB"] = float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	return result
}

// changeTemplate publishes a change to one template of a project that has so many other files.
// It fails unless a host then fetches only that, and the piece of the project's listing that tells its size and time.
func (f *fleet) changeTemplate(others int) figures {
	files := map[string]string{}
	for i := range others {
		files[fmt.Sprintf("docs/%d/%x.md", i/20, uint32(i)*2654435761)] = strings.Repeat("-", i%1000)
	}
	rig.WriteFiles(f.t, filepath.Join(f.dir, "project"), files)
	f.publish()
	h := f.hosts[len(f.hosts)/2]
	check(f.t, h.converge(f.ctx))
	result := figures{"first-blobs": float64(len(h.fetched)), "first-blob-bytes": bytesOf(h.fetched)}
	check(f.t, os.WriteFile(filepath.Join(f.dir, "project", changing), []byte(settings(1000)), 0o644))
	f.publish()
	check(f.t, h.converge(f.ctx))
	// A piece's length is a matter of chance, so this leaves it room.
	limit := 2000 + 200*math.Sqrt(float64(others+500))
	if len(h.fetched) != 2 || bytesOf(h.fetched) > limit || result["first-blobs"] <= roles*templates {
		f.t.Fatalf("the host fetched %v blobs, and after the change %d of %v bytes", result["first-blobs"], len(h.fetched), bytesOf(h.fetched))
	}
	s := h.wake()
	defer s.Close()
	delivery, err := s.Delivery(f.ctx, h.held)
	check(f.t, err)
	result["blobs"], result["blob-bytes"] = float64(len(h.fetched)), bytesOf(h.fetched)
	result["manifest-bytes"] = float64(len(delivery.Manifest.Document) + len(slices.Concat(delivery.Listings...)))
	return result
}

func bytesOf(refs []release.Ref) (total float64) {
	for _, ref := range refs {
		total += float64(ref.Size)
	}
	return total
}

// median returns the middle one of several timings of fn, in milliseconds.
func median(fn func()) float64 {
	times := make([]time.Duration, 7)
	for i := range times {
		start := time.Now()
		fn()
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return milliseconds(times[len(times)/2])
}

// look measures what an operator waits for, once every host has reported.
func (f *fleet) look() figures {
	f.publish()
	f.fill()
	f.wantReports()
	const failure = "part19.conf does not exist"
	browse := f.logIn()
	return figures{
		"recap-ms": median(func() {
			if r := f.start(0, "recap").Wait(); !strings.Contains(r.Stdout, failure) {
				f.t.Fatalf("the recap lacks the failure: %s", r)
			}
		}),
		"page-ms": median(func() {
			if page := browse("/"); !strings.Contains(page, failure) {
				f.t.Fatalf("the page lacks the failure: %.2000s", page)
			}
		}),
	}
}

// logIn returns a function that gets a page as an operator's browser does.
func (f *fleet) logIn() func(path string) string {
	identity, token := f.hosts[0].identity, f.start(0, "operator", "add", "viewer").Expect(0).Stdout
	jar, err := cookiejar.New(nil)
	check(f.t, err)
	base, browser := api.SplitURL(identity.URL)[0], &http.Client{Jar: jar, Transport: api.NewTransport(identity.Pin.TLS(), patience)}
	read := func(response *http.Response, err error) string {
		check(f.t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		check(f.t, err)
		return string(page)
	}
	read(browser.PostForm(base+"/login", url.Values{"token": {token}}))       //nolint:bodyclose,noctx // read closes it, and the transport gives up by itself
	return func(path string) string { return read(browser.Get(base + path)) } //nolint:bodyclose,noctx // the same
}

// holdPolls has every host watch for a time, in which none may lose its connection,
// and then publishes, of which each must hear.
func (f *fleet) holdPolls(span time.Duration) figures {
	sessions := map[*host]*session{}
	for _, h := range f.hosts {
		sessions[h] = h.wake()
		defer sessions[h].Close()
	}
	group, ctx := errgroup.WithContext(f.ctx)
	var told atomic.Int64
	f.each(16, func(_ context.Context, h *host) error {
		s := sessions[h]
		_, err := s.checkIn(ctx, false)
		group.Go(func() error {
			for {
				if orders, err := s.CheckIn(ctx, &api.CheckIn{Known: h.known, Wait: true, Version: "load"}); err != nil {
					return blame(h, err)
				} else if orders != nil {
					told.Add(1)
					return nil
				}
			}
		})
		return err
	})
	result := f.meter(len(f.hosts), func() { <-time.After(span) })
	if result["held"] = float64(len(f.hosts)); told.Load() != 0 {
		f.t.Fatalf("%d hosts had news of nothing", told.Load())
	}
	woken := f.meter(len(f.hosts), func() {
		f.publish()
		check(f.t, group.Wait())
	})
	result["publish-and-wake-s"], result["woken-controller-MB"] = woken["s"], woken["controller-MB"]
	return result
}
