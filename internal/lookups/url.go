package lookups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"krikri/internal/control"
	"krikri/internal/jinja"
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
	splits := c.flag("split_lines", true)
	c.options.Delete("split_lines")
	_, options, err := (&jinja.LookupCall{Context: c.Context, Options: c.options}).Concrete()
	if err != nil {
		return nil, err
	}
	c.options = options
	request, invalid := c.request(address)
	q := control.Query{Kind: control.URL, Text: address, Details: value.DictAsData(options)}
	text, err := c.ask(q, func(ctx context.Context) (string, error) {
		if invalid != nil {
			return "", invalid
		}
		return download(ctx, c.Control, request)
	})
	if splits {
		return value.Strings(py.SplitLines(text, false)).Items(), err
	}
	return one(text), err
}

// download returns what a URL holds, as this machine finds it.
func download(ctx context.Context, machine *control.Machine, request urllib.Request) (string, error) {
	response, err := send(ctx, machine, request)
	if err != nil {
		return "", fmt.Errorf("Failed lookup url for %s : %w", request.URL, err)
	}
	defer response.Body.Close()
	if !response.OK() {
		return "", fmt.Errorf("Received HTTP error for %s : %s", request.URL, response.Msg)
	}
	var body capped
	if _, err := io.Copy(&body, response.Body); err != nil {
		return "", fmt.Errorf("Error connecting to %s: %w", request.URL, err)
	}
	return body.data.String(), nil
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

func send(ctx context.Context, machine *control.Machine, request urllib.Request) (*urllib.Response, error) {
	target, err := urllib.Parse(request.URL)
	if err != nil {
		return nil, err
	}
	// A login within the URL is sent without waiting to be asked.
	request.ForceBasicAuth = request.ForceBasicAuth || target.User != nil
	request.TakeLogin(target)
	env := urllib.Environment{LookupEnv: machine.GetenvHere, ExpandUser: ospath.ExpandUser, ReadFile: func(path string) ([]byte, error) {
		data, _, err := machine.Tree.ReadFile(path)
		return data, err
	}}
	exchange, err := urllib.Prepare(ctx, env, request)
	if err != nil {
		return nil, err
	}
	return exchange.Send(target)
}
