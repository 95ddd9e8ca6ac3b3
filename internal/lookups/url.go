package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/py/ospath"
	"krikri/internal/py/urllib"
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
	if c.flag("use_gssapi", false) {
		return nil, errors.New("cannot honour use_gssapi: leave it out, or use the uri module")
	}
	request, err := c.request(address)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, fmt.Errorf("Failed lookup url for %s : %w", address, err)
	}
	defer response.Body.Close()
	if !response.OK() {
		return nil, fmt.Errorf("Received HTTP error for %s : %s", address, response.Msg)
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

// request returns the request that the call's options describe.
func (c *call) request(address string) (urllib.Request, error) {
	r := urllib.Get(address, c.flag("validate_certs", true))
	r.Agent = c.text("http_agent", r.Agent)
	r.Force = c.flag("force", false)
	r.User = c.text("username", "")
	r.Password = c.text("password", "")
	r.ForceBasicAuth = c.flag("force_basic_auth", false)
	r.UseNetrc = c.flag("use_netrc", true)
	r.UseProxy = c.flag("use_proxy", true)
	r.UnixSocket = c.text("unix_socket", "")
	r.CAPath = c.text("ca_path", "")
	r.Ciphers = c.texts("ciphers")
	r.Unredirected = c.texts("unredirected_headers")
	r.PrivateHeaders = []string{"Authorization", "Cookie", "Host"}
	if slices.Contains([]string{"no", "none", "False"}, c.text("follow_redirects", "")) {
		r.Redirects = "none"
	}
	r.Header = http.Header{}
	given, _ := c.option("headers")
	headers, _ := given.(*value.Dict)
	for name, v := range headers.Named() {
		r.Header.Set(name, value.Text(v))
	}
	seconds, err := py.ToFloat(value.Str(c.text("timeout", "10")))
	r.Timeout = time.Duration(seconds * float64(time.Second))
	return r, err
}

// texts returns an option that holds one text or a list of them.
func (c *call) texts(option string) (texts []string) {
	if given, ok := c.option(option); ok {
		for _, item := range c.flat([]value.Value{given}) {
			texts = append(texts, value.Text(item))
		}
	}
	return texts
}

func (c *call) send(request urllib.Request) (*urllib.Response, error) {
	target, err := url.Parse(request.URL)
	if err != nil {
		return nil, err
	}
	// A login within the URL is sent without waiting to be asked.
	request.ForceBasicAuth = request.ForceBasicAuth || target.User != nil
	request.TakeLogin(target)
	env := urllib.Environment{LookupEnv: c.Getenv, ExpandUser: ospath.ExpandUser, ReadFile: func(path string) ([]byte, error) {
		text, err := c.read(path)
		return []byte(text), err
	}}
	exchange, err := urllib.Prepare(c.Deadline(), env, request)
	if err != nil {
		return nil, err
	}
	return exchange.Send(target)
}
