package urllib

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Exchange is a request on its way through redirects and challenges.
type Exchange struct {
	Request
	ctx       context.Context
	env       Environment
	transport *http.Transport
	jar       http.CookieJar
	cookies   []*http.Cookie
}

const maxRedirects = 10

// Send makes the request, and returns the answer at which its redirects end. An error
// is the network's, or that of a server which does not speak HTTP.
func (e *Exchange) Send(target *url.URL) (*Response, error) {
	header := e.firstHeader(target)
	origin := target.Host
	shown := ""
	for redirects := 0; ; redirects++ {
		answer, err := e.send(target, header)
		if err == nil && answer.StatusCode == http.StatusUnauthorized && target.Host == origin && header.Get("Authorization") == "" {
			answer, err = e.authorize(answer, target, header)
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
		shown = next.String()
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
func (e *Exchange) authorize(refusal *http.Response, target *url.URL, header http.Header) (_ *http.Response, err error) {
	challenges, proof := refusal.Header.Values("WWW-Authenticate"), ""
	if e.UseGSSAPI {
		proof, err = e.env.Negotiate(challenges, e.Request, target)
	} else if e.User != "" {
		proof = authorization(challenges, e.Request, target)
	}
	if proof == "" && err == nil {
		return refusal, nil
	}
	refusal.Body.Close()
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

func (e *Exchange) send(target *url.URL, header http.Header) (*http.Response, error) {
	request := (&http.Request{Method: e.Method, URL: target, Header: header.Clone(), Host: header.Get("Host"), Close: true}).WithContext(e.ctx)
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

func (e *Exchange) response(answer *http.Response, shown, remark string) (*Response, error) {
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
