package hosts

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// ParseAddress reads a host name or IP address, with an optional :port, which
// is zero if absent. The name may hold ranges such as [1:9].
func ParseAddress(text string) (host string, port int, ok bool) {
	host = text
	if i := strings.LastIndexByte(text, ':'); i > 0 {
		if n, err := strconv.ParseUint(text[i+1:], 10, 31); err == nil {
			before := text[:i]
			plain := withoutRanges(before)
			if plain != "" && plain[0] == '[' && plain[len(plain)-1] == ']' {
				host, port = before[1:len(before)-1], int(n)
			} else if !strings.Contains(plain, ":") {
				host, port = before, int(n)
			}
		}
	}
	if !isAddress(withoutRanges(host)) {
		return text, 0, false
	}
	return host, port, true
}

// withoutRanges puts a digit in the place of each range.
func withoutRanges(text string) string {
	for from := 0; ; {
		end := strings.IndexByte(text[from:], ']')
		if end < 0 {
			return text
		}
		end += from
		start := strings.LastIndexByte(text[:end], '[')
		if start >= 0 && isRange(text[start+1:end]) {
			text, end = text[:start]+"0"+text[end+1:], start
		}
		from = end + 1
	}
}

func isRange(text string) bool {
	parts := strings.Split(text, ":")
	for _, part := range parts {
		if part == "" || strings.ContainsFunc(part, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
			return false
		}
	}
	return len(parts) == 2 || len(parts) == 3
}

func isAddress(text string) bool {
	if strings.Contains(text, ":") {
		_, err := netip.ParseAddr(text)
		return err == nil
	}
	for label := range strings.SplitSeq(text, ".") {
		foreign := func(c rune) bool { return c != '-' && c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
		if label == "" || label[0] == '-' || strings.TrimRight(label, "-_") != label || strings.ContainsFunc(label, foreign) {
			return false
		}
	}
	return true
}

const defaultLocalhost = "localhost"

// IsLocalhost reports whether name is one of those that the implicit localhost answers to.
func IsLocalhost(name string) bool {
	return name == defaultLocalhost || name == "127.0.0.1" || name == "::1"
}

// Localhost returns the host that a name of localhost stands for: the first
// such host in the inventory, or else the implicit one.
func (g *Graph) Localhost(name string) string {
	if g.Has(name) {
		return name
	}
	for _, host := range g.hosts {
		if IsLocalhost(host) {
			return host
		}
	}
	return cmp.Or(g.implicit, defaultLocalhost)
}

// Canonical returns the one name of a host. It differs only among the names of localhost.
func (g *Graph) Canonical(name string) string {
	if IsLocalhost(name) {
		return g.Localhost(name)
	}
	return name
}

// NameLocalhost says which of its names the implicit localhost goes by.
func (g *Graph) NameLocalhost(name string) {
	g.implicit = name
	// The usual name is not stored.
	if name == defaultLocalhost {
		g.implicit = ""
	}
}
