package network

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/py/urllib"
	"krikri/modules/internal/web"
	"krikri/modules/sdk"
)

type uriParams struct {
	URL             string    `arg:"url,required" doc:"The URL."`
	Method          string    `arg:"method" default:"GET" doc:"The request's method."`
	Headers         *sdk.Dict `arg:"headers" default:"" doc:"Further headers."`
	Body            sdk.Value `arg:"body" doc:"The request's body: text, or data for body_format to encode."`
	BodyFormat      string    `arg:"body_format" default:"raw" choices:"form-urlencoded,json,raw,form-multipart" doc:"How the body is encoded."`
	Src             string    `arg:"src,path" doc:"A file to send as the body."`
	RemoteSrc       bool      `arg:"remote_src" default:"false" doc:"Take the files to send from the host, not from the project."`
	Dest            string    `arg:"dest,path" doc:"A file to save the answer in, or a directory for one."`
	ReturnContent   bool      `arg:"return_content" default:"false" doc:"Return the answer's body as content."`
	StatusCode      []int     `arg:"status_code" default:"200" doc:"The statuses that count as success."`
	FollowRedirects string    `arg:"follow_redirects" default:"safe" choices:"all,no,none,safe,urllib2,yes" doc:"Which redirects to follow; safe ones answer GET or HEAD."`
	Creates         string    `arg:"creates,path" doc:"Do nothing if this path exists."`
	Removes         string    `arg:"removes,path" doc:"Do nothing unless this path exists."`
	Timeout         int       `arg:"timeout" default:"30" doc:"Seconds that the server may stay silent."`
	User            string    `arg:"url_username" aliases:"user" doc:"The user for basic or digest authentication."`
	Password        string    `arg:"url_password,nolog" aliases:"password" doc:"That user's password."`
	UnixSocket      string    `arg:"unix_socket,path" doc:"A socket to connect to in place of the URL's host."`
	CAPath          string    `arg:"ca_path,path" doc:"A PEM file with the authorities to trust."`
	urllib.Options
	sdk.FileAttrs
}

func uriModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.uri", Doc: "Sends an HTTP request and returns the answer.",
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"body", "src"}}},
	}, uri)
}

// maxContent bounds an answer that goes into the result.
const maxContent = 256 << 20

func uri(t *sdk.Task, p *uriParams) (*sdk.Result, error) {
	p.Method = strings.ToUpper(p.Method)
	switch {
	case p.Method == "" || strings.Trim(p.Method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
		return nil, sdk.Failf("Parameter 'method' needs to be a single word in uppercase, like GET or POST.")
	case p.Creates != "" && sdk.Exists(p.Creates):
		return sdk.Changed(false).Set("stdout", "skipped, since '"+p.Creates+"' exists"), nil
	case p.Removes != "" && !sdk.Exists(p.Removes):
		return sdk.Changed(false).Set("stdout", "skipped, since '"+p.Removes+"' does not exist"), nil
	}
	request := urllib.Request{
		Options: p.Options, Method: p.Method, URL: p.URL, Header: headerOf(p.Headers), User: p.User, Password: p.Password,
		Timeout: time.Duration(p.Timeout) * time.Second, Redirects: p.redirects(t), CAPath: p.CAPath, UnixSocket: p.UnixSocket,
	}
	if existing, err := os.Stat(p.Dest); err == nil && existing.Mode().IsRegular() {
		request.ModifiedSince = existing.ModTime()
	}
	release, err := p.attachBody(t, &request)
	if err != nil {
		return nil, err
	}
	defer release()
	if p.Method != http.MethodGet && p.Method != http.MethodHead {
		if err := t.WillChange(); err != nil {
			return nil, err
		}
	}
	start := time.Now()
	response, err := web.Do(t, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	r := describe(response, p.URL).Set("elapsed", elapsed(start))
	expected := slices.Contains(p.StatusCode, cmp.Or(response.Status, http.StatusOK))
	if err := p.takeBody(t, response, expected, r); err != nil || expected {
		return r, err
	}
	r.Fields().Delete("body")
	return nil, r.Failf("Status code was %d and not %s: %s", response.Status, sdk.Repr(p.StatusCode), response.Msg)
}

func (p *uriParams) redirects(t *sdk.Task) string {
	if p.FollowRedirects != "yes" && p.FollowRedirects != "no" {
		return p.FollowRedirects
	}
	t.Deprecate("Using 'yes' or 'no' for 'follow_redirects' parameter is deprecated.", "2.22", "")
	return sdk.Pick(p.FollowRedirects == "yes", "all", "none")
}

func describe(response *urllib.Response, asked string) *sdk.Result {
	r := new(sdk.Result).Set("redirected", response.URL != asked).Set("url", response.URL).Set("status", cmp.Or(response.Status, http.StatusOK))
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		key, text := strings.ToLower(strings.ReplaceAll(name, "-", "_")), strings.Join(response.Header[name], ", ")
		if base, err := urllib.Parse(asked); key == "location" && err == nil {
			if absolute, err := urllib.Resolve(base, text); err == nil {
				text = urllib.Format(absolute)
			}
		}
		// A server's header must not pass for one of the keys that steer a play.
		if !r.Fields().Has(key) && !strings.HasPrefix(key, "ansible_") && !strings.HasPrefix(key, "_") &&
			!slices.Contains([]string{"changed", "failed", "skipped", "path", "dest", "rc", "diff", "results", "warnings"}, key) {
			r.Set(key, text)
		}
	}
	if response.OK() {
		cookies := sdk.NewDict()
		for _, cookie := range response.Cookies {
			cookies.Set(cookie.Name, sdk.Str(cookie.Value))
		}
		var pairs []string
		for name, v := range cookies.Named() {
			pairs = append(pairs, name+"="+sdk.Text(v))
		}
		r.Set("cookies_string", strings.Join(pairs, "; ")).Set("cookies", cookies)
	}
	return r.Set("msg", response.Msg)
}

// takeBody reads the answer only as far as something is made of it, and streams it to dest if that is all.
func (p *uriParams) takeBody(t *sdk.Task, response *urllib.Response, expected bool, r *sdk.Result) error {
	kind, params := urllib.ParseHeader(response.Header.Get("Content-Type"))
	isJSON := strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json") || strings.HasSuffix(kind, "/javascript")
	var body io.Reader = response.Body
	if p.ReturnContent || isJSON || response.Status >= http.StatusMultipleChoices {
		content, err := io.ReadAll(io.LimitReader(body, maxContent+1))
		if err != nil {
			return r.Failf("cannot read the answer from %q: %s", p.URL, web.Describe(err))
		} else if len(content) > maxContent {
			return r.Failf("cannot return the answer from %q: it is larger than 256 MiB. Use get_url", p.URL)
		}
		body = strings.NewReader(string(content))
		text, err := py.Decode(string(content), cmp.Or(params["charset"], "utf-8"), "surrogateescape")
		if err != nil {
			text = string(content)
		}
		if p.ReturnContent {
			r.Set("content", text)
		}
		if response.Status >= http.StatusMultipleChoices {
			r.Set("body", text)
		}
		if isJSON {
			if parsed, err := sdk.ParseJSON([]byte(text)); err == nil {
				r.Set("json", parsed)
			}
		}
	}
	if p.Dest == "" || response.Status == -1 {
		return nil
	}
	dest := pathFor(p.Dest, response)
	if r.Set("path", dest); !expected || response.Status == http.StatusNotModified {
		return nil
	}
	r.Changed = true
	if err := t.WriteFile(dest, body, sdk.Write{Attrs: &p.FileAttrs}); err != nil {
		return err
	}
	_, err := t.ApplyAttrs(dest, &sdk.FileAttrs{Attributes: p.Attributes}, nil)
	return err
}
