// Package urllib makes HTTP requests as Ansible does through Python's urllib: with its
// headers, redirects, challenges, proxies and .netrc. Modules and the url lookup share it.
package urllib

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"time"
)

// Options is what get_url and uri have in common. Its tags let a module embed it in its parameters.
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
	Method, URL string
	Header      http.Header
	// Body is nil for none.
	Body           *io.SectionReader
	User, Password string
	// Timeout bounds each wait for the server, not the whole transfer.
	Timeout time.Duration
	// Redirects is none, safe or all; anything else follows them as a browser does.
	Redirects string
	// PrivateHeaders are not sent on after a redirect to another host or port.
	PrivateHeaders []string
	CAPath         string
	UnixSocket     string
	ModifiedSince  time.Time
}

// Get returns the request for a plain download.
func Get(address string, validateCerts bool) Request {
	return Request{
		Options: Options{Agent: "ansible-httpget", UseProxy: true, ValidateCerts: validateCerts, Decompress: true, UseNetrc: true},
		Method:  http.MethodGet, URL: address, Timeout: 10 * time.Second,
	}
}

// TakeLogin moves the user and password of a URL to the request, unless that has its own.
func (r *Request) TakeLogin(target *url.URL) {
	if target.User != nil && r.User == "" {
		r.User = target.User.Username()
		r.Password, _ = target.User.Password()
	}
	target.User = nil
}

// Response is an answer, or the lack of one. The caller closes Body, which is never nil.
type Response struct {
	// Status is -1 if there was no answer, and 0 for a scheme other than HTTP.
	Status int
	Msg    string
	// URL is where the redirects have led.
	URL     string
	Header  http.Header
	Cookies []*http.Cookie
	Body    io.ReadCloser
}

// OK reports whether the body is what was asked for.
func (r *Response) OK() bool { return r.Status == 0 || r.Status/100 == 2 }

// Environment is the surroundings of whoever makes a request. Proxies, certificate
// authorities and .netrc are read from it anew for each, since a task may have changed them.
type Environment struct {
	LookupEnv  func(name string) (string, bool)
	ExpandUser func(path string) string
	ReadFile   func(path string) ([]byte, error)
	// Negotiate answers a Kerberos challenge, or returns "" if there is none. It is
	// needed only for a request with UseGSSAPI.
	Negotiate func(challenges []string, r Request, target *url.URL) (string, error)
}

func (env Environment) getenv(name string) string {
	text, _ := env.LookupEnv(name)
	return text
}

// Prepare checks a request's settings for TLS, and returns the exchange that sends it.
func Prepare(ctx context.Context, env Environment, r Request) (*Exchange, error) {
	config, err := tlsConfig(r)
	if err != nil {
		return nil, err
	}
	jar, err := cookiejar.New(nil)
	return &Exchange{Request: r, ctx: ctx, env: env, tls: config, jar: jar}, err
}
