// Package version orders version numbers by the schemes that Ansible knows.
package version

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// part is a number or, if that is nil, a word.
type part struct {
	number *big.Int
	word   string
}

func newPart(text string) part {
	if n, ok := new(big.Int).SetString(text, 10); ok && strings.Trim(text, "0123456789") == "" {
		return part{number: n}
	}
	return part{word: text}
}

func num(n int64) part { return part{number: big.NewInt(n)} }

// compareParts puts numbers before words.
func compareParts(a, b part) int {
	switch {
	case a.number != nil && b.number != nil:
		return a.number.Cmp(b.number)
	case a.number != nil:
		return -1
	case b.number != nil:
		return 1
	}
	return strings.Compare(a.word, b.word)
}

func split(text string) (parts []part) {
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == '.' }) {
		parts = append(parts, newPart(field))
	}
	return parts
}

// key is a version as groups of parts, compared in turn.
type key [][]part

// Compare orders two versions by a scheme: loose, strict, semver, semantic or pep440.
func Compare(scheme, a, b string) (int, error) {
	var parse func(string) (key, error)
	switch scheme {
	case "strict":
		parse = strict
	case "semver", "semantic":
		parse = semantic
	case "pep440":
		parse = pep440
	default:
		return compareLoose(a, b)
	}
	x, err := parse(a)
	if err != nil {
		return 0, err
	}
	y, err := parse(b)
	return slices.CompareFunc(x, y, func(a, b []part) int { return slices.CompareFunc(a, b, compareParts) }), err
}

func loose(text string) (parts []part) {
	kind := func(b byte) int {
		return slices.IndexFunc([]string{".", "0123456789", "abcdefghijklmnopqrstuvwxyz"}, func(set string) bool { return strings.IndexByte(set, b) >= 0 })
	}
	from := 0
	for i := 1; i <= len(text); i++ {
		if i == len(text) || kind(text[i]) != kind(text[from]) {
			if text[from] != '.' {
				parts = append(parts, newPart(text[from:i]))
			}
			from = i
		}
	}
	return parts
}

func compareLoose(a, b string) (int, error) {
	x, y := loose(a), loose(b)
	for i := range min(len(x), len(y)) {
		switch order := compareParts(x[i], y[i]); {
		case x[i].number == nil && y[i].number != nil:
			return 0, errors.New("'<' not supported between instances of 'str' and 'int'")
		case x[i].number != nil && y[i].number == nil:
			return 0, errors.New("'<' not supported between instances of 'int' and 'str'")
		case order != 0:
			return order, nil
		}
	}
	return cmp.Compare(len(x), len(y)), nil
}

func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

var (
	strictForm   = pattern(`^(\d+\.\d+)(?:\.(\d+))?(?:([ab])(\d+))?\n?$`)
	semanticForm = pattern(`^((?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2})(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*)?\n?$`)
	pep440Form   = pattern(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
		`(-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+([a-z\d]+(?:[-_.][a-z\d]+)*))?$`)
)

func strict(text string) (key, error) {
	m := strictForm().FindStringSubmatch(text)
	if m == nil {
		return nil, fmt.Errorf("invalid version number '%s'", text)
	}
	return key{split(m[1] + ".0" + m[2]), split(cmp.Or(m[3], "final") + "." + m[4])}, nil
}

func semantic(text string) (key, error) {
	m := semanticForm().FindStringSubmatch(text)
	switch {
	case m == nil:
		return nil, fmt.Errorf("invalid semantic version '%s'", text)
	case m[2] == "":
		return key{split(m[1]), {num(1)}}, nil
	}
	return key{split(m[1]), {num(0)}, split(m[2])}, nil
}

func pep440(text string) (key, error) {
	m := pep440Form().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return nil, fmt.Errorf("Invalid version: '%s'", text)
	}
	epoch, release, phase, post, dev := m[1], split(m[2]), m[3], m[5], m[6]
	for len(release) > 0 && release[len(release)-1].number.Sign() == 0 {
		release = release[:len(release)-1]
	}
	// Phases sort by their letter: a bare development release, a, b, c and then final.
	switch {
	case phase == "" && post == "" && dev != "":
		phase = "0"
	case phase == "":
		phase = "final"
	case phase[0] > 'b':
		phase = "c"
	}
	count := func(suffix string, absent part) []part {
		if suffix == "" {
			return []part{absent}
		}
		return split("0" + strings.TrimLeft(suffix, "-_.deoprstv"))
	}
	k := key{split("0" + epoch), release, split(phase[:1] + ".0" + m[4]), count(post, num(-1)), count(dev, part{word: "none"})}
	for _, p := range split(strings.NewReplacer("-", ".", "_", ".").Replace(m[7])) {
		if p.number == nil {
			k = append(k, []part{num(0), p})
		} else {
			k = append(k, []part{num(1), p})
		}
	}
	return k, nil
}
