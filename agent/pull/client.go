// Package pull is the agent's side of the HTTPS API.
package pull

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// Client speaks to the controller as one host. It renews the host's certificate
// when it is told to. It may be used from several goroutines.
type Client struct {
	renewed func(api.Identity)

	mu       sync.Mutex
	identity api.Identity
	current  *api.Client
}

// New returns a client, which calls renewed with the identity after each renewal, and
// when it has learnt of other controllers.
func New(identity api.Identity, renewed func(api.Identity)) *Client {
	return &Client{identity: identity, renewed: renewed, current: connection(identity)}
}

// learn adopts the controllers that the orders list, if the host knows one of them. A
// host that enrolled at another address, such as a proxy's, keeps using that.
func (c *Client) learn(list string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := func(url string) bool { return slices.Contains(api.SplitURL(c.current.URL), url) }
	if list != cmp.Or(c.identity.Controllers, c.identity.URL) && slices.ContainsFunc(api.SplitURL(list), known) {
		c.identity.Controllers = list
		c.reconnect()
	}
}

// reconnect acts on a change of the identity. The caller holds the lock.
func (c *Client) reconnect() {
	hangUp(c.current)
	c.current = connection(c.identity)
	c.renewed(c.identity)
}

// controllers returns the URLs to try: those last listed, in random order so that
// hosts share them out, and as a last resort those of the enrolment.
func controllers(identity api.Identity) string {
	urls := api.SplitURL(cmp.Or(identity.Controllers, identity.URL))
	rand.Shuffle(len(urls), func(i, j int) { urls[i], urls[j] = urls[j], urls[i] })
	for _, url := range api.SplitURL(identity.URL) {
		if !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	return strings.Join(urls, ",")
}

func connection(identity api.Identity) *api.Client {
	config := identity.Pin.TLS()
	if certificate := identity.Credential.Certificate; certificate != nil {
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: identity.PrivateKey()}}
	}
	return &api.Client{URL: controllers(identity), Transport: api.NewTransport(config, api.Patience), Repeatable: true}
}

func hangUp(c *api.Client) {
	if transport, ok := c.Transport.(*http.Transport); ok {
		transport.CloseIdleConnections()
	}
}

// Close closes the connections that are idle.
func (c *Client) Close() { hangUp(c.connection()) }

func (c *Client) connection() *api.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// do makes a request. If the controller asks for a renewal first, it renews and tries once more.
func (c *Client) do(ctx context.Context, request func(*api.Client) error) error {
	used := c.connection()
	if err := request(used); api.CodeOf(err) != api.Renew {
		return err
	}
	if err := c.renew(ctx, used); err != nil {
		return err
	}
	return request(c.connection())
}

// renew gets a new certificate, unless that has happened since used was the connection.
// It also moves the pin to the newest authority that the old one vouches for.
func (c *Client) renew(ctx context.Context, used *api.Client) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != used {
		return nil
	}
	response, err := used.Do(ctx, http.MethodPost, api.RouteRenew, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, api.MaxSmall))
	if err != nil {
		return used.Lost(ctx, err)
	}
	var credential api.Credential
	if err := wire.Decode(data, &credential); err != nil {
		return err
	}
	if c.identity.Pin, err = c.identity.Pin.Vouch(response.TLS.PeerCertificates[1:]); err != nil {
		return err
	}
	// The name and pool stay, or a server could have this host take another's release.
	c.identity.Credential.Certificate = credential.Certificate
	c.reconnect()
	return nil
}

func (c *Client) call(ctx context.Context, method, route string, in, out wire.Document, limit int64) (answered bool, err error) {
	err = c.do(ctx, func(conn *api.Client) (err error) {
		answered, err = conn.Call(ctx, method, route, in, out, limit)
		return err
	})
	return answered, err
}

// Enroll trades a token's secret for a credential.
func (c *Client) Enroll(ctx context.Context, enrolment *api.Enrolment) (credential api.Credential, err error) {
	answered, err := c.call(ctx, http.MethodPost, api.RouteEnroll, enrolment, &credential, api.MaxSmall)
	if err == nil && !answered {
		err = errors.New("cannot enrol: the controller sent no certificate")
	}
	return credential, err
}

// CheckIn returns the host's orders, or nil if they are the known ones.
func (c *Client) CheckIn(ctx context.Context, in *api.CheckIn) (*api.Orders, error) {
	var orders api.Orders
	if answered, err := c.call(ctx, http.MethodPost, api.RouteOrders, in, &orders, api.MaxSmall); !answered || err != nil {
		return nil, err
	}
	c.learn(orders.URL)
	return &orders, nil
}

// Delivery returns the host's manifest of a release, unverified.
func (c *Client) Delivery(ctx context.Context, sequence uint64) (*api.Delivery, error) {
	var delivery api.Delivery
	_, err := c.call(ctx, http.MethodGet, api.RouteReleases+strconv.FormatUint(sequence, 10), nil, &delivery, release.MaxDocument)
	return &delivery, err
}

// Fetch streams blobs of a release, and gives each to put, unverified. The first
// blob starts at offset, so that a download can go on where it broke off.
func (c *Client) Fetch(ctx context.Context, sequence uint64, refs []release.Ref, offset int64, put func(release.Ref, io.Reader) error) error {
	for batch := range slices.Chunk(refs, api.MaxFetch) {
		request := api.Fetch{Sequence: sequence, Offset: offset}
		offset = 0
		for _, ref := range batch {
			request.Blobs = append(request.Blobs, ref.Digest)
		}
		err := c.do(ctx, func(conn *api.Client) error {
			body, err := conn.Stream(ctx, api.RouteBlobs, &request)
			if err != nil {
				return err
			}
			defer body.Close()
			for _, ref := range batch {
				if err := put(ref, body); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Send posts an encoded report, or encoded values for peers, to its route.
func (c *Client) Send(ctx context.Context, route string, document []byte) error {
	return c.do(ctx, func(conn *api.Client) error {
		_, err := conn.Bytes(ctx, http.MethodPost, route, document, api.MaxSmall)
		return err
	})
}

// Alive sends a run's heartbeat.
func (c *Client) Alive(ctx context.Context, beat *api.Alive) error {
	_, err := c.call(ctx, http.MethodPost, api.RouteAlive, beat, nil, api.MaxSmall)
	return err
}

// Services returns the releases that the host is to serve now.
func (c *Client) Services(ctx context.Context, known *api.Services) ([]api.Service, error) {
	var answer api.Services
	_, err := c.call(ctx, http.MethodPost, api.RouteServices, known, &answer, api.MaxSmall)
	return answer.Wanted, err
}

// Awaited returns the hosts for which a run waits.
func (c *Client) Awaited(ctx context.Context, run *api.Alive) (api.Awaited, error) {
	var answer api.Awaited
	_, err := c.call(ctx, http.MethodPost, api.RouteAwaited, run, &answer, api.MaxSmall)
	return answer, err
}
