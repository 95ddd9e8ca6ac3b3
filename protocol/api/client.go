package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"krikri/protocol/wire"
)

// Patience is how long a connection may pass no byte before it counts as lost.
const Patience = LongPoll + 20*time.Second

// Client sends requests to a fleet's controller, and turns its refusals into *Error.
type Client struct {
	// URL may list several, with commas. The client stays with one until that fails.
	URL       string
	Transport http.RoundTripper
	Bearer    string // an operator's secret
	// Repeatable says that no request does harm if it arrives twice.
	Repeatable bool

	current atomic.Int32
}

// NewTransport returns a transport that honours HTTPS_PROXY, and gives up on a
// connection that is silent for longer than patience.
func NewTransport(config *tls.Config, patience time.Duration) *http.Transport {
	dialer := &net.Dialer{Timeout: 5 * time.Second, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Interval: 4 * time.Second, Count: 3}}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression: true, MaxIdleConnsPerHost: 4, IdleConnTimeout: LongPoll, MaxResponseHeaderBytes: 64 << 10,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &watchedConn{conn, patience}, nil
		},
	}
}

// watchedConn pushes its deadline on whenever it is used.
type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}

// Do sends one request. Unless it returns an error, the status is 200 or 204 and
// the caller closes the body. If a controller fails, the others are tried at once,
// unless the request may have had an effect, or its body cannot be read again.
func (c *Client) Do(ctx context.Context, method, route string, body io.Reader) (response *http.Response, err error) {
	urls := SplitURL(c.URL)
	if len(urls) == 1 {
		return c.send(ctx, method, c.URL+route, body)
	}
	whole, _ := body.(*bytes.Reader)
	first := int(c.current.Load())
	for i := range urls {
		at := (first + i) % len(urls)
		attempt := body
		if whole != nil {
			attempt = new(*whole)
		} else if body != nil {
			attempt = io.NopCloser(body) // a failure to connect leaves it for the next
		}
		var connected atomic.Bool
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
		response, err = c.send(httptrace.WithClientTrace(ctx, trace), method, urls[at]+route, attempt)
		if !Transient(err) {
			break
		}
		c.current.CompareAndSwap(int32(at), int32((at+1)%len(urls)))
		harmless := c.Repeatable || method == http.MethodGet || CodeOf(err) == Busy
		rereadable := body == nil || whole != nil
		maySendAgain := harmless && rereadable
		if connected.Load() && !maySendAgain {
			break
		}
	}
	return response, err
}

func (c *Client) send(ctx context.Context, method, url string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	if c.Bearer != "" {
		request.Header.Set("Authorization", "Bearer "+c.Bearer)
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, c.Lost(ctx, err)
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent {
		return response, nil
	}
	defer response.Body.Close()
	var refusal Error
	if json.NewDecoder(io.LimitReader(response.Body, MaxSmall)).Decode(&refusal) != nil || refusal.Code == "" {
		return nil, c.Lost(ctx, fmt.Errorf("it answered %q", response.Status))
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	refusal.RetryAfter = time.Duration(min(seconds, 300)) * time.Second
	return nil, &refusal
}

// Lost describes an error of the connection.
func (c *Client) Lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return &UnreachableError{URL: c.URL, Cause: err}
}

// Bytes sends a request and returns an answer of up to limit bytes, or nil for 204.
func (c *Client) Bytes(ctx context.Context, method, route string, body []byte, limit int64) ([]byte, error) {
	response, err := c.Do(ctx, method, route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil, nil
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	switch {
	case err != nil:
		return nil, c.Lost(ctx, err)
	case int64(len(data)) > limit:
		return nil, Errorf(TooLarge, "cannot read the controller's answer to %s: it is over %d bytes", route, limit)
	}
	return data, nil
}

// Call sends one document and reads another; either may be nil. It reports
// whether there was an answer.
func (c *Client) Call(ctx context.Context, method, route string, in, out wire.Document, limit int64) (bool, error) {
	var body []byte
	if in != nil {
		var err error
		if body, err = wire.Encode(in); err != nil {
			return false, err
		}
	}
	data, err := c.Bytes(ctx, method, route, body, limit)
	if err != nil || data == nil || out == nil {
		return false, err
	}
	return true, wire.Decode(data, out)
}

// Stream posts a document, and returns the answer as it arrives. The caller closes it.
func (c *Client) Stream(ctx context.Context, route string, in wire.Document) (io.ReadCloser, error) {
	body, err := wire.Encode(in)
	if err != nil {
		return nil, err
	}
	response, err := c.Do(ctx, http.MethodPost, route, bytes.NewReader(body)) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	return stream{response.Body, func(err error) error { return c.Lost(ctx, err) }}, nil
}

// stream tells a lost connection apart from its reader's other errors.
type stream struct {
	io.ReadCloser
	lost func(error) error
}

func (s stream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader returns it bare
		err = s.lost(err)
	}
	return n, err
}
