package urllib

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"krikri/internal/system/hostnames"
)

// roundTrip sends one request on a connection of its own, which ends with the answer's body.
func (e *Exchange) roundTrip(target *url.URL, request message) (*answer, error) {
	for name, texts := range request.header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(texts, "")) {
			return nil, fmt.Errorf("cannot send the header %q: its name or its value holds a character that HTTP does not allow", name)
		}
	}
	proxy, err := e.proxy(target)
	if err != nil {
		return nil, err
	}
	conn, err := e.dial(cmp.Or(proxy, target))
	if err != nil {
		return nil, err
	}
	forget := context.AfterFunc(e.ctx, func() { conn.Close() })
	hangUp := func() error {
		forget()
		return conn.Close()
	}
	a, err := e.converse(conn, proxy, target, request)
	if err != nil {
		_ = hangUp()
		return nil, cmp.Or(e.ctx.Err(), err)
	}
	a.body = body{a.body, hangUp}
	return a, nil
}

// proxy returns the proxy that leads to a URL, or nil.
func (e *Exchange) proxy(target *url.URL) (*url.URL, error) {
	if !e.UseProxy || e.UnixSocket != "" {
		return nil, nil
	}
	proxy, err := proxyFor(e.env, target)
	if proxy != nil && proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("cannot use a %s proxy: set %s_proxy to an HTTP one, or use_proxy to false", proxy.Scheme, target.Scheme)
	}
	return proxy, err
}

func (e *Exchange) dial(server *url.URL) (net.Conn, error) {
	if e.UnixSocket != "" {
		return Dial(e.ctx, "unix", e.UnixSocket, e.Timeout)
	}
	return Dial(e.ctx, "tcp", addressOf(server), e.Timeout)
}

// hostOf returns the name of a URL's host, as DNS and certificates spell it.
func hostOf(u *url.URL) string {
	if ascii, err := idna.Punycode.ToASCII(strings.ToLower(u.Hostname())); err == nil {
		return ascii
	}
	return u.Hostname()
}

// authorityOf returns a URL's host with any port, as a request spells them.
func authorityOf(u *url.URL) string {
	if ascii, err := httpguts.PunycodeHostPort(u.Host); err == nil {
		return ascii
	}
	return u.Host
}

func addressOf(u *url.URL) string {
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	return net.JoinHostPort(hostOf(u), cmp.Or(u.Port(), usual))
}

// converse sends a request on a connection to its proxy, or else to its server.
func (e *Exchange) converse(conn net.Conn, proxy, target *url.URL, request message) (_ *answer, err error) {
	line := requestTarget(target)
	if proxy != nil {
		if conn, err = e.secure(conn, proxy); err != nil {
			return nil, err
		}
		if target.Scheme == "https" {
			err = tunnel(conn, proxy, target)
		} else {
			line = "http://" + authorityOf(target) + line
			logInToProxy(request.header, proxy)
		}
		if err != nil {
			return nil, err
		}
	}
	if conn, err = e.secure(conn, target); err != nil {
		return nil, err
	}
	return ask(conn, line, request)
}

// secure starts TLS with a server, if its scheme asks for that.
func (e *Exchange) secure(conn net.Conn, server *url.URL) (net.Conn, error) {
	if server.Scheme != "https" {
		return conn, nil
	}
	config := e.tls.Clone()
	config.ServerName = hostOf(server)
	if config.ServerName == "" {
		return nil, errors.New("no host given")
	}
	if e.ValidateCerts {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verify(e.env, e.CAPath, config.ServerName, state) }
	}
	secured := tls.Client(conn, config)
	return secured, secured.HandshakeContext(e.ctx)
}

// tunnel has a proxy join the connection to a server.
func tunnel(conn net.Conn, proxy, target *url.URL) error {
	request := message{method: http.MethodConnect, header: http.Header{"Host": {addressOf(target)}}}
	logInToProxy(request.header, proxy)
	a, err := ask(conn, addressOf(target), request)
	if err == nil && a.status != http.StatusOK {
		return fmt.Errorf("Tunnel connection failed: %d %s", a.status, a.reason)
	}
	return err
}

func logInToProxy(header http.Header, proxy *url.URL) {
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		header.Set("Proxy-Authorization", basic(proxy.User.Username(), password))
	}
}

// A message is a request, less the target that its first line names.
type message struct {
	method string
	header http.Header
	// body is nil for none.
	body *io.SectionReader
}

// write sends the message. The http package would respell the target.
func (m message) write(to io.Writer, target string) error {
	out := bufio.NewWriter(to)
	fmt.Fprintf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", m.method, target, m.header.Get("Host"))
	// The buffer keeps its first error for Flush.
	_ = m.header.WriteSubset(out, map[string]bool{"Host": true})
	_, _ = out.WriteString("\r\n")
	if m.body != nil {
		if _, err := io.CopyN(out, io.NewSectionReader(m.body, 0, m.body.Size()), m.body.Size()); err != nil {
			return err
		}
	}
	return out.Flush()
}

// ask sends a request, and reads the answer.
func ask(conn net.Conn, target string, request message) (*answer, error) {
	writeErr := request.write(conn, target)
	// A server may refuse a request, and hang up, before it has read all of it.
	if writeErr != nil && !errors.Is(writeErr, syscall.EPIPE) && !errors.Is(writeErr, syscall.ECONNRESET) {
		return nil, writeErr
	}
	a, err := readAnswer(conn, request.method)
	if err != nil {
		return nil, cmp.Or(writeErr, err)
	}
	return a, nil
}

// Dial opens a connection that fails once nothing has moved on it for a time, unless that is zero.
func Dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := hostnames.Dial(ctx, network, address, timeout)
	if err != nil || timeout <= 0 {
		return conn, err
	}
	return patientConn{conn, timeout}, nil
}

// patientConn fails once nothing has moved, either way, for a time.
type patientConn struct {
	net.Conn
	timeout time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

func proxyFor(env Environment, target *url.URL) (*url.URL, error) {
	setting := func(name string) string {
		if text, ok := env.LookupEnv(name); ok {
			return text
		}
		return env.getenv(strings.ToUpper(name))
	}
	proxy := setting(target.Scheme + "_proxy")
	for exempt := range strings.SplitSeq(strings.ToLower(setting("no_proxy")), ",") {
		exempt = strings.TrimLeft(strings.TrimSpace(exempt), ".")
		covers := func(host string) bool { return strings.HasSuffix("."+strings.ToLower(host), "."+exempt) }
		if exempt == "*" || (exempt != "" && (covers(target.Host) || covers(target.Hostname()))) {
			return nil, nil
		}
	}
	if proxy == "" {
		return nil, nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	return url.Parse(proxy)
}
