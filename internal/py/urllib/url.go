package urllib

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// urlParts matches any text, as its scheme and authority, its path, its query and its fragment.
var urlParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^((?:[A-Za-z][A-Za-z0-9+.-]*:)?(?://[^/?#]*)?)([^?#]*)(\?[^#]*)?(?:#(.*))?$`)
})

// Parse reads a URL or a relative reference. Its Path and Fragment stay as they are written,
// with their escapes and bare percent signs, since that is what the server is to get.
func Parse(text string) (*url.URL, error) {
	parts := urlParts().FindStringSubmatch(strings.TrimSpace(text))
	u, err := url.Parse(parts[1])
	if err != nil {
		return nil, err
	}
	u.Path = parts[2]
	u.RawQuery = strings.TrimPrefix(parts[3], "?")
	u.ForceQuery = parts[3] == "?"
	u.Fragment = parts[4]
	return u, nil
}

// Resolve returns the URL that a reference, such as a Location header, leads to from base.
func Resolve(base *url.URL, reference string) (*url.URL, error) {
	relative, err := Parse(reference)
	if err != nil {
		return nil, err
	}
	return base.ResolveReference(relative), nil
}

// Format returns the text of a URL that Parse or Resolve has returned.
func Format(u *url.URL) string {
	origin := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}
	text := origin.String() + PathAndQuery(u)
	if u.Fragment != "" {
		text += "#" + u.Fragment
	}
	return text
}

// PathAndQuery returns those parts of a URL, as they are written.
func PathAndQuery(u *url.URL) string {
	if u.RawQuery == "" && !u.ForceQuery {
		return u.Path
	}
	return u.Path + "?" + u.RawQuery
}

// requestTarget returns what a request line names. Only what would break that line is escaped.
func requestTarget(u *url.URL) string {
	var out strings.Builder
	if u.Path == "" {
		out.WriteByte('/')
	}
	for _, b := range []byte(PathAndQuery(u)) {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// Unquote undoes the escapes of a path. A percent sign that starts none stands for itself.
func Unquote(path string) string {
	return regexp.MustCompile(`%[[:xdigit:]]{2}`).ReplaceAllStringFunc(path, func(escape string) string {
		plain, _ := url.PathUnescape(escape)
		return plain
	})
}
