package lookups

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// urlVariables lays the options that variables set under those of the call.
func (c *call) urlVariables() {
	c.options = c.Options.Clone()
	for option := range strings.FieldsSeq("ca_path ciphers follow_redirects force force_basic_auth http_agent timeout unix_socket " +
		"unredirected_headers use_gssapi use_netrc") {
		suffix := cmp.Or(map[string]string{"http_agent": "agent", "unredirected_headers": "unredir_headers"}[option], option)
		if v, ok := c.Lazy("ansible_lookup_url_" + suffix); ok && !c.options.Has(option) {
			c.options.Set(option, v)
		}
	}
}

func fetch(c *call, address string) ([]value.Value, error) {
	c.urlVariables()
	if _, ciphers := c.option("ciphers"); ciphers || c.flag("use_gssapi", false) {
		return nil, errors.New("cannot honour ciphers or use_gssapi: leave them out")
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	response, err := c.get(client, address)
	if err != nil {
		return nil, fmt.Errorf("Failed lookup url for %s : %w", address, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		_, reason, _ := strings.Cut(response.Status, " ")
		return nil, fmt.Errorf("Received HTTP error for %s : HTTP Error %d: %s", address, response.StatusCode, reason)
	}
	var body capped
	if _, err := io.Copy(&body, response.Body); err != nil {
		return nil, fmt.Errorf("Error connecting to %s: %w", address, err)
	}
	if c.flag("split_lines", true) {
		return value.Strings(py.SplitLines(body.data.String(), false)).Items(), nil
	}
	return one(body.data.String()), nil
}

// get sends credentials only once the server has asked, unless they are forced or from .netrc.
func (c *call) get(client *http.Client, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.Deadline(), http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", c.text("http_agent", "ansible-httpget"))
	if c.flag("force", false) {
		request.Header.Set("Cache-Control", "no-cache")
	}
	given, _ := c.option("headers")
	headers, _ := given.(*value.Dict)
	for name, v := range headers.Named() {
		request.Header.Set(name, value.Text(v))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	user, password := c.text("username", ""), c.text("password", "")
	if user != "" && c.flag("force_basic_auth", false) {
		request.SetBasicAuth(user, password)
	} else if login, secret := c.netrc(request.URL.Hostname()); user == "" && login != "" {
		request.SetBasicAuth(login, secret)
	}
	response, err := client.Do(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || user == "" || request.Header.Get("Authorization") != "" {
		return response, err
	}
	response.Body.Close()
	request.SetBasicAuth(user, password)
	return client.Do(request)
}

func (c *call) netrc(host string) (login, password string) {
	if !c.flag("use_netrc", true) {
		return "", ""
	}
	path, _ := c.Getenv("NETRC")
	data, _ := os.ReadFile(cmp.Or(path, py.ExpandUser("~/.netrc"))) // most hosts have none
	words, within := strings.Fields(string(data)), false
	for i := 0; i+1 < len(words); i++ {
		switch word, next := words[i], words[i+1]; {
		case (word == "machine" || word == "default") && within:
			return login, password
		case word == "machine" || word == "default":
			within = word == "default" || next == host
		case word == "login" && within:
			login, i = next, i+1
		case word == "password" && within:
			password, i = next, i+1
		}
	}
	return login, password
}

func (c *call) client() (*http.Client, error) {
	seconds, err := py.ToFloat(value.Str(c.text("timeout", "10")))
	if err != nil {
		return nil, err
	}
	timeout := time.Duration(seconds * float64(time.Second))
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: !c.flag("validate_certs", true)}, TLSHandshakeTimeout: timeout,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if socket := c.text("unix_socket", ""); socket != "" {
				network, address = "unix", socket
			}
			conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
			return patientConn{conn, timeout}, err
		},
	}
	if c.flag("use_proxy", true) {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if path := c.text("ca_path", ""); path != "" {
		pem, err := c.read(path)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("cannot use %q as ca_path: it holds no PEM certificate", path)
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: c.redirect}, nil
}

func (c *call) redirect(next *http.Request, before []*http.Request) error {
	const maxRedirects = 10
	if slices.Contains([]string{"no", "none", "False"}, c.text("follow_redirects", "")) || len(before) > maxRedirects {
		return http.ErrUseLastResponse
	}
	if names, ok := c.option("unredirected_headers"); ok {
		for _, name := range c.flat([]value.Value{names}) {
			next.Header.Del(value.Text(name))
		}
	}
	return nil
}

// patientConn fails a read only if the server stays silent for the timeout.
type patientConn struct {
	net.Conn
	timeout time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
