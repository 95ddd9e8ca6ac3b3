package packages

import (
	"cmp"
	"strconv"
	"strings"
)

// compareDebian orders two versions as Debian's policy does.
func compareDebian(a, b string) int {
	split := func(v string) (epoch int, upstream, revision string) {
		if before, after, ok := strings.Cut(v, ":"); ok {
			epoch, _ = strconv.Atoi(before)
			v = after
		}
		if i := strings.LastIndexByte(v, '-'); i >= 0 {
			return epoch, v[:i], v[i+1:]
		}
		return epoch, v, ""
	}
	epochA, upstreamA, revisionA := split(a)
	epochB, upstreamB, revisionB := split(b)
	return cmp.Or(cmp.Compare(epochA, epochB), compareRuns(upstreamA, upstreamB), compareRuns(revisionA, revisionB))
}

// compareRuns compares by turns runs of other characters and runs of digits.
func compareRuns(a, b string) int {
	weight := func(text string) int { // a tilde, the end, letters, then the rest
		switch {
		case text == "" || text[0] >= '0' && text[0] <= '9':
			return 0
		case text[0] == '~':
			return -1
		case text[0]|0x20 >= 'a' && text[0]|0x20 <= 'z':
			return int(text[0])
		}
		return int(text[0]) + 256
	}
	for a != "" || b != "" {
		if order := cmp.Compare(weight(a), weight(b)); order != 0 {
			return order
		}
		if weight(a) != 0 {
			a, b = a[1:], b[1:]
			continue
		}
		var x, y string
		x, a = cutNumber(a)
		y, b = cutNumber(b)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

// cutNumber takes the leading digits off text, and returns them without leading zeros.
func cutNumber(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return strings.TrimLeft(text[:len(text)-len(rest)], "0"), rest
}

// compareRPM orders two versions piece by piece: a tilde, the end, a caret, letters, then numbers.
func compareRPM(a, b string) int {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	next := func(text string) (rank int, piece, rest string) {
		switch text = strings.TrimLeft(text, "._+"); {
		case text == "":
			return 1, "", ""
		case text[0] == '~':
			return 0, "", text[1:]
		case text[0] >= '0' && text[0] <= '9':
			piece, rest = cutNumber(text)
			return 4 + len(piece), piece, rest
		case strings.Contains(letters, text[:1]):
			rest = strings.TrimLeft(text, letters)
			return 3, strings.TrimSuffix(text, rest), rest
		}
		return 2, "", text[1:]
	}
	for a != "" || b != "" {
		rankA, pieceA, restA := next(a)
		rankB, pieceB, restB := next(b)
		if order := cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(pieceA, pieceB)); order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return 0
}

// admits reports whether an operator, such as >= or <<, accepts the outcome of a comparison.
func admits(operator string, order int) bool {
	return strings.Contains(operator, string("<=>"[order+1]))
}
