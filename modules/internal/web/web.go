// Package web makes the requests of modules that take a URL, with the headers,
// redirects and messages of Python's urllib.
package web

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"krikri/modules/sdk"
)

// Options is what get_url and uri share. Embed it in a module's parameters.
type Options struct {
	Force          bool     `arg:"force" default:"false" doc:"Fetch it even if the copy at dest seems current, and bypass caches."`
	Agent          string   `arg:"http_agent" default:"ansible-httpget" doc:"The User-Agent header."`
	UseProxy       bool     `arg:"use_proxy" default:"true" doc:"Honour http_proxy, https_proxy and no_proxy."`
	ValidateCerts  bool     `arg:"validate_certs" default:"true" doc:"Check the server's certificate."`
	ForceBasicAuth bool     `arg:"force_basic_auth" default:"false" doc:"Send the password without waiting to be asked."`
	ClientCert     string   `arg:"client_cert,path" doc:"A PEM file with the client's certificate, and perhaps its key."`
	ClientKey      string   `arg:"client_key,path" doc:"A PEM file with that key."`
	UseGSSAPI      bool     `arg:"use_gssapi" default:"false" doc:"Kerberos is not supported: true is an error."`
	Unredirected   []string `arg:"unredirected_headers" default:"" doc:"Headers that are not sent on after a redirect."`
	Decompress     bool     `arg:"decompress" default:"true" doc:"Undo a gzip content encoding."`
	Ciphers        []string `arg:"ciphers" doc:"The TLS 1.2 ciphers to allow, by OpenSSL's names."`
	UseNetrc       bool     `arg:"use_netrc" default:"true" doc:"Take a missing password from ~/.netrc."`
}

// Request is one exchange, with its redirects.
type Request struct {
	Options
	Method, URL    string
	Header         http.Header
	Body           *io.SectionReader // nil for none
	User, Password string
	// Timeout bounds each wait for the server, not the whole transfer.
	Timeout time.Duration
	// Redirects is none, safe or all; anything else follows them as a browser does.
	Redirects     string
	CAPath        string
	UnixSocket    string
	ModifiedSince time.Time
}

// Get returns the request for a plain download.
func Get(address string, validateCerts bool) Request {
	return Request{
		Options: Options{Agent: "ansible-httpget", UseProxy: true, ValidateCerts: validateCerts, Decompress: true, UseNetrc: true},
		Method:  http.MethodGet, URL: address, Timeout: 10 * time.Second,
	}
}

// Response is an answer, or the lack of one. The caller closes Body, which is never nil.
type Response struct {
	// Status is -1 if there was no answer, and 0 for a scheme other than HTTP.
	Status  int
	Msg     string
	URL     string // after redirects
	Header  http.Header
	Cookies []*http.Cookie
	Body    io.ReadCloser
}

// OK reports whether the body is what was asked for.
func (r *Response) OK() bool { return r.Status == 0 || r.Status/100 == 2 }

// Do sends a request. An error is the task's own fault; the server's or the network's is in the Response.
func Do(t *sdk.Task, r Request) (*Response, error) {
	if r.UseGSSAPI {
		return nil, sdk.Failf("cannot use_gssapi: Krikri has no Kerberos support. Use a password or a client certificate, or run curl --negotiate")
	}
	target, err := url.Parse(strings.TrimSpace(r.URL))
	if err != nil || target.Scheme == "" {
		return nil, sdk.Failf("unknown url type: %s", sdk.Repr(r.URL)).With("url", r.URL).With("status", -1)
	}
	if t.Vendored(r.URL) && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		return vendored(t, r, target.Path)
	}
	if target.User != nil && r.User == "" {
		r.User = target.User.Username()
		r.Password, _ = target.User.Password()
	}
	target.User = nil
	var response *Response
	switch target.Scheme {
	case "file":
		response, err = openFile(target)
	case "ftp":
		response, err = openFTP(t, target, r)
	case "http", "https":
		transport, configErr := newTransport(t, r)
		if configErr != nil {
			return nil, configErr
		}
		jar, _ := cookiejar.New(nil)
		response, err = (&exchange{Request: r, task: t, transport: transport, jar: jar}).follow(target)
	default:
		err = fmt.Errorf("unknown url type: %s", target.Scheme)
	}
	if err != nil {
		return &Response{Status: -1, Msg: Describe(err), URL: r.URL, Body: http.NoBody}, t.Err()
	}
	if response.URL == "" {
		response.URL = r.URL
	}
	if response.OK() {
		response.Msg = fmt.Sprintf("OK (%s bytes)", cmp.Or(response.Header.Get("Content-Length"), "unknown"))
	}
	return response, nil
}

// Download copies what a URL holds, and fails unless all of it arrives.
func Download(t *sdk.Task, r Request, to io.Writer) error {
	response, err := Do(t, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !response.OK() {
		return errors.New(response.Msg)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// Describe words a failure of the network as urllib does.
func Describe(err error) string {
	reason := sdk.OSErrorText(err)
	op, _ := errors.AsType[*net.OpError](err)
	var errno syscall.Errno
	var timeout interface{ Timeout() bool }
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		reason = sdk.Pick(dns.IsNotFound, "[Errno -2] Name or service not known", "[Errno -3] Temporary failure in name resolution")
	} else if op != nil && errors.As(err, &errno) {
		reason = sdk.OSError(errno)
	} else if errors.As(err, &timeout) && timeout.Timeout() {
		reason = "timed out"
	} else if errors.Is(err, io.EOF) {
		return "Connection failure: Remote end closed connection without response"
	} else if strings.Contains(reason, "x509: ") {
		reason = "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: " + reason[strings.Index(reason, "x509: ")+len("x509: "):]
	}
	if op != nil && op.Op == "read" {
		return "Connection failure: " + reason
	}
	return "Request failed: <urlopen error " + reason + ">"
}

// exchange is a request on its way through redirects and challenges.
type exchange struct {
	Request
	task      *sdk.Task
	transport *http.Transport
	jar       http.CookieJar
	cookies   []*http.Cookie
}

const maxRedirects = 10

func (e *exchange) follow(target *url.URL) (*Response, error) {
	header, origin, shown := e.firstHeader(target), target.Host, ""
	for redirects := 0; ; redirects++ {
		answer, err := e.send(target, header)
		if err == nil && answer.StatusCode == http.StatusUnauthorized && e.User != "" && target.Host == origin && header.Get("Authorization") == "" {
			if proof := authorization(answer.Header.Values("WWW-Authenticate"), e.Request, target); proof != "" {
				answer.Body.Close()
				authorized := header.Clone()
				authorized.Set("Authorization", proof)
				answer, err = e.send(target, authorized)
			}
		}
		if err != nil {
			return nil, err
		}
		next, err := answer.Location()
		if err != nil || !e.follows(answer.StatusCode) || (next.Scheme != "http" && next.Scheme != "https") {
			return e.response(answer, shown, "")
		}
		if redirects == maxRedirects {
			return e.response(answer, "", "The HTTP server returned a redirect error that would lead to an infinite loop.\nThe last 30x error message was:\n")
		}
		answer.Body.Close()
		if answer.StatusCode < http.StatusTemporaryRedirect {
			e.Method, e.Body = sdk.Pick(e.Method == http.MethodHead, e.Method, http.MethodGet), nil
			header.Del("Content-Type")
		}
		for _, name := range e.Unredirected {
			header.Del(name)
		}
		target, shown = next, next.String()
	}
}

func (e *exchange) follows(status int) bool {
	safe := e.Method == http.MethodGet || e.Method == http.MethodHead
	switch {
	case !slices.Contains([]int{301, 302, 303, 307, 308}, status), e.Redirects == "none":
		return false
	case e.Redirects == "safe":
		return safe
	}
	return safe || e.Redirects == "all" || (e.Method == http.MethodPost && status < http.StatusTemporaryRedirect)
}

func (e *exchange) firstHeader(target *url.URL) http.Header {
	header := http.Header{"User-Agent": {e.Agent}, "Accept-Encoding": {"identity"}}
	if e.Force {
		header.Set("Cache-Control", "no-cache")
	} else if !e.ModifiedSince.IsZero() {
		header.Set("If-Modified-Since", e.ModifiedSince.UTC().Format(http.TimeFormat))
	}
	if e.User != "" && e.ForceBasicAuth {
		header.Set("Authorization", basic(e.User, e.Password))
	} else if e.User == "" && e.UseNetrc {
		if user, password := netrc(e.task, target.Hostname()); user != "" && password != "" {
			header.Set("Authorization", basic(user, password))
		}
	}
	if e.Body != nil {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	maps.Copy(header, e.Header)
	return header
}

func (e *exchange) send(target *url.URL, header http.Header) (*http.Response, error) {
	request := (&http.Request{Method: e.Method, URL: target, Header: header.Clone(), Host: header.Get("Host"), Close: true}).WithContext(e.task)
	if e.Body != nil && e.Body.Size() > 0 {
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(e.Body, 0, e.Body.Size())), e.Body.Size()
	}
	if header.Get("Cookie") == "" {
		for _, cookie := range e.jar.Cookies(target) {
			request.AddCookie(cookie)
		}
	}
	answer, err := e.transport.RoundTrip(request)
	if err == nil {
		e.jar.SetCookies(target, answer.Cookies())
		e.cookies = append(e.cookies, answer.Cookies()...)
	}
	return answer, err
}

func (e *exchange) response(answer *http.Response, shown, remark string) (*Response, error) {
	_, reason, _ := strings.Cut(answer.Status, " ")
	r := &Response{
		Status: answer.StatusCode, Msg: fmt.Sprintf("HTTP Error %d: %s%s", answer.StatusCode, remark, reason),
		URL: shown, Header: answer.Header, Cookies: e.cookies, Body: answer.Body,
	}
	// The http package takes these out of the headers.
	if answer.TransferEncoding != nil {
		r.Header["Transfer-Encoding"] = answer.TransferEncoding
	}
	if answer.Close && answer.ProtoAtLeast(1, 1) {
		r.Header.Set("Connection", "close")
	}
	if e.Decompress && strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") {
		plain, err := gzip.NewReader(answer.Body)
		if errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			answer.Body.Close()
			return nil, err
		}
		r.Body = body{plain, answer.Body.Close}
	}
	return r, nil
}

type body struct {
	io.Reader
	close func() error
}

func (b body) Close() error { return b.close() }
