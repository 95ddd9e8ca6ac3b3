package py

import "strings"

// URL is the parts of Python's urlsplit, which unlike net/url takes any text and decodes nothing.
type URL struct{ Scheme, Netloc, Path, Query, Fragment string }

// SplitURL is urlsplit.
func SplitURL(text string) (u URL) {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	text = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(strings.TrimLeftFunc(text, func(r rune) bool { return r <= ' ' }))
	scheme, rest, found := strings.Cut(text, ":")
	if scheme = strings.ToLower(scheme); found && strings.IndexAny(scheme, letters) == 0 && strings.Trim(scheme, letters+"0123456789+-.") == "" {
		u.Scheme, text = scheme, rest
	}
	if rest, found = strings.CutPrefix(text, "//"); found {
		end := strings.IndexAny(rest+"/", "/?#")
		u.Netloc, text = rest[:end], rest[end:]
	}
	text, u.Fragment, _ = strings.Cut(text, "#")
	u.Path, u.Query, _ = strings.Cut(text, "?")
	return u
}
