package urllib

import (
	"mime"
	"net/http"
	"strings"
)

// ParseHeader splits a Content-Type or a Content-Disposition into its kind and its parameters.
// It also takes a value that lacks its quotes, and of a repeated parameter the first.
func ParseHeader(text string) (kind string, params map[string]string) {
	if kind, params, err := mime.ParseMediaType(text); err == nil {
		return kind, params
	}
	kind, rest, _ := strings.Cut(text, ";")
	params = map[string]string{}
	for param := range strings.SplitSeq(rest, ";") {
		name, v, _ := strings.Cut(param, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if _, seen := params[name]; !seen {
			params[name] = strings.Trim(v, " \t\"")
		}
	}
	return strings.ToLower(strings.TrimSpace(kind)), params
}

// cookiesOf returns the cookies that an answer sets. Their names and values stay as the server
// wrote them, where the http package would drop a cookie or its quotes.
func cookiesOf(header http.Header) (cookies []*http.Cookie) {
	for _, line := range header.Values("Set-Cookie") {
		pair, attributes, _ := strings.Cut(line, ";")
		name, text, _ := strings.Cut(pair, "=")
		cookie, err := http.ParseSetCookie("name=;" + attributes)
		if err != nil || strings.TrimSpace(name) == "" {
			continue
		}
		cookie.Name = strings.TrimSpace(name)
		cookie.Value = strings.TrimSpace(text)
		cookies = append(cookies, cookie)
	}
	return cookies
}

// cookieHeader returns the Cookie header that gives cookies back as they came.
func cookieHeader(cookies []*http.Cookie) string {
	var pairs []string
	for _, cookie := range cookies {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return strings.Join(pairs, "; ")
}
