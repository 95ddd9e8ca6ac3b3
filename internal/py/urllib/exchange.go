package urllib

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Exchange is a request on its way through redirects and challenges.
type Exchange struct {
	Request
	ctx     context.Context
	env     Environment
	tls     *tls.Config
	jar     http.CookieJar
	cookies []*http.Cookie
}

const maxRedirects = 10

// Send makes the request to a URL from Parse, and returns the answer at which its redirects end.
// An error is the network's, or that of a server which does not speak HTTP.
func (e *Exchange) Send(target *url.URL) (*Response, error) {
	header := e.firstHeader(target)
	origin := target.Host
	shown := ""
	for redirects := 0; ; redirects++ {
		a, err := e.send(target, header)
		if err == nil && a.status == http.StatusUnauthorized && target.Host == origin && header.Get("Authorization") == "" {
			a, err = e.authorize(a, target, header)
		}
		if err != nil {
			return nil, err
		}
		location := a.header.Get("Location")
		next, err := Resolve(target, location)
		if location == "" || err != nil || !e.follows(a.status) || (next.Scheme != "http" && next.Scheme != "https") {
			return e.response(a, shown, "")
		}
		if redirects == maxRedirects {
			return e.response(a, "", "The HTTP server returned a redirect error that would lead to an infinite loop.\nThe last 30x error message was:\n")
		}
		a.body.Close()
		if a.status < http.StatusTemporaryRedirect {
			e.dropBody(header)
		}
		for _, name := range e.Unredirected {
			header.Del(name)
		}
		if next.Host != origin {
			for _, name := range e.PrivateHeaders {
				header.Del(name)
			}
		}
		target = next
		shown = Format(next)
	}
}

// dropBody turns the request into a plain GET, as the older kinds of redirect do. A HEAD stays one.
func (e *Exchange) dropBody(header http.Header) {
	if e.Method != http.MethodHead {
		e.Method = http.MethodGet
	}
	e.Body = nil
	header.Del("Content-Type")
}

// authorize sends the request again with a proof, if it has one for the refusal's challenge.
func (e *Exchange) authorize(refusal *answer, target *url.URL, header http.Header) (_ *answer, err error) {
	challenges, proof := refusal.header.Values("WWW-Authenticate"), ""
	if e.UseGSSAPI {
		proof, err = e.env.Negotiate(challenges, e.Request, target)
	} else if e.User != "" {
		proof = authorization(challenges, e.Request, target)
	}
	if proof == "" && err == nil {
		return refusal, nil
	}
	refusal.body.Close()
	if err != nil {
		return nil, err
	}
	header = header.Clone()
	header.Set("Authorization", proof)
	return e.send(target, header)
}

func (e *Exchange) follows(status int) bool {
	safe := e.Method == http.MethodGet || e.Method == http.MethodHead
	switch {
	case !slices.Contains([]int{301, 302, 303, 307, 308}, status), e.Redirects == "none":
		return false
	case e.Redirects == "safe":
		return safe
	}
	return safe || e.Redirects == "all" || (e.Method == http.MethodPost && status < http.StatusTemporaryRedirect)
}

func (e *Exchange) firstHeader(target *url.URL) http.Header {
	header := http.Header{"User-Agent": {e.Agent}, "Accept-Encoding": {"identity"}}
	if e.Force {
		header.Set("Cache-Control", "no-cache")
	} else if !e.ModifiedSince.IsZero() {
		header.Set("If-Modified-Since", e.ModifiedSince.UTC().Format(http.TimeFormat))
	}
	if e.User != "" && e.ForceBasicAuth && !e.UseGSSAPI {
		header.Set("Authorization", basic(e.User, e.Password))
	} else if e.User == "" && e.UseNetrc && !e.UseGSSAPI {
		if user, password := netrc(e.env, target.Hostname()); user != "" && password != "" {
			header.Set("Authorization", basic(user, password))
		}
	}
	if e.Body != nil {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	maps.Copy(header, e.Header)
	return header
}

func (e *Exchange) send(target *url.URL, header http.Header) (*answer, error) {
	request := message{method: e.Method, header: header.Clone(), body: e.Body}
	request.header.Set("Host", cmp.Or(header.Get("Host"), authorityOf(target)))
	request.header.Set("Connection", "close")
	request.header.Del("Transfer-Encoding")
	request.header.Del("Content-Length")
	if e.Body != nil {
		request.header.Set("Content-Length", strconv.FormatInt(e.Body.Size(), 10))
	} else if slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, e.Method) {
		request.header.Set("Content-Length", "0")
	}
	if cookies := e.jar.Cookies(target); len(cookies) > 0 && header.Get("Cookie") == "" {
		request.header.Set("Cookie", cookieHeader(cookies))
	}
	a, err := e.roundTrip(target, request)
	if err != nil {
		return nil, err
	}
	cookies := cookiesOf(a.header)
	e.jar.SetCookies(target, cookies)
	e.cookies = append(e.cookies, cookies...)
	return a, nil
}

func (e *Exchange) response(a *answer, shown, remark string) (*Response, error) {
	r := &Response{
		Status: a.status, Msg: fmt.Sprintf("HTTP Error %d: %s%s", a.status, remark, a.reason),
		URL: shown, Header: a.header, Cookies: e.cookies, Body: a.body,
	}
	if e.Decompress && strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") {
		plain, err := gzip.NewReader(a.body)
		if errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			a.body.Close()
			return nil, err
		}
		r.Body = body{plain, a.body.Close}
	}
	return r, nil
}
