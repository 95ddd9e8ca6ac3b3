// Package web makes the requests of modules that take a URL, with the headers,
// redirects and messages of Python's urllib.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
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
	UseGSSAPI      bool     `arg:"use_gssapi" default:"false" doc:"Answer a Negotiate challenge through Kerberos: with url_username and url_password, or else with the tickets in the file that KRB5CCNAME names."`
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
	target, err := url.Parse(strings.TrimSpace(r.URL))
	if err != nil || target.Scheme == "" {
		return nil, sdk.Failf("unknown url type: %s", sdk.Repr(r.URL)).With("url", r.URL).With("status", -1)
	}
	if strings.Contains(target.RawQuery, " ") { // it would be sent as it is, and break the request
		return nil, sdk.Failf("An unknown error occurred: URL can't contain control characters. %s (found at least ' ')", sdk.Repr(target.RequestURI())).
			With("url", r.URL).With("status", -1)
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
