package fleet

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// visitor makes requests as a browser does, and follows no redirect.
type visitor struct {
	f         *fleet
	transport *http.Transport
	header    http.Header
	cookie    string
	answer    http.Header // of the last request
}

const cookieName = "__Host-krikri"

func (f *fleet) visitor() *visitor { return f.visitorWith(f.state.Ring.Pin().TLS()) }

func (f *fleet) visitorWith(config *tls.Config) *visitor {
	return &visitor{f: f, transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}, header: http.Header{}}
}

// send returns the status as the result's code.
func (v *visitor) send(method, path, body string) result {
	t := v.f.t
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, v.f.url()+path, strings.NewReader(body)))(t)
	request.Header = v.header.Clone()
	if v.cookie != "" {
		request.AddCookie(&http.Cookie{Name: cookieName, Value: v.cookie})
	}
	response, err := v.transport.RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	for _, cookie := range response.Cookies() {
		v.cookie = cookie.Value
	}
	v.answer = response.Header
	return result{t, response.StatusCode, string(must(io.ReadAll(response.Body))(t))}
}

func (v *visitor) get(path string) result {
	v.f.t.Helper()
	return v.send(http.MethodGet, path, "")
}

func (v *visitor) offer(token, next string) result {
	v.f.t.Helper()
	return v.send(http.MethodPost, "/login", url.Values{"token": {token}, "next": {next}}.Encode())
}

func ticketOf(link string) string { return link[strings.IndexByte(link, '#')+1:] }

// logIn returns a visitor who has followed the link of krikri-controller web.
func (f *fleet) logIn() *visitor {
	f.t.Helper()
	v := f.visitor()
	v.offer(ticketOf(f.do("web").line()), "").want(http.StatusSeeOther)
	return v
}
