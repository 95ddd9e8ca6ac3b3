package pyre

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Template is a parsed replacement: text with references to groups.
type Template []piece

// piece is literal text, followed by a group unless that is negative.
type piece struct {
	text  string
	group int
}

// Template parses a replacement, as Python's sub and expand read it.
func (re *Regexp) Template(replacement string) (Template, error) {
	src := decode(replacement)
	var pieces Template
	var text []rune
	for i := 0; i < len(src); {
		if src[i] != '\\' {
			text = append(text, src[i])
			i++
			continue
		}
		if i+1 == len(src) {
			return nil, errorAt(src, i, "bad escape (end of pattern)")
		}
		c := src[i+1]
		if code, size := octal(src[i+1:]); size > 0 {
			text = append(text, code)
			i += 1 + size
		} else if c == 'g' || isDigit(c) {
			group, next, err := re.reference(src, i)
			if err != nil {
				return nil, err
			}
			pieces, text, i = append(pieces, piece{encode(text), group}), nil, next
		} else if at := strings.IndexRune(`abfnrtv\`, c); at >= 0 {
			text = append(text, rune("\a\b\f\n\r\t\v\\"[at]))
			i += 2
		} else if isLetter(c) {
			return nil, errorAt(src, i, `bad escape \%c`, c)
		} else {
			text = append(text, '\\', c)
			i += 2
		}
	}
	return append(pieces, piece{encode(text), -1}), nil
}

// reference reads \N or \g<name> at i.
func (re *Regexp) reference(src []rune, i int) (group, next int, err error) {
	from := i + 1
	next = from + 1
	var name string
	if src[from] == 'g' {
		if next == len(src) || src[next] != '<' {
			return 0, 0, errorAt(src, next, "missing <")
		}
		from = next + 1
		size := slices.Index(src[from:], '>')
		if size < 0 {
			return 0, 0, errorAt(src, from, "missing >, unterminated name")
		} else if size == 0 {
			return 0, 0, errorAt(src, from, "missing group name")
		}
		name, next = string(src[from:from+size]), from+size+1
	} else {
		if next < len(src) && isDigit(src[next]) {
			next++
		}
		name = string(src[from:next])
	}
	if isName(name) {
		if group, ok := re.index[name]; ok {
			return group, next, nil
		}
		return 0, 0, fmt.Errorf("unknown group name '%s'", name)
	}
	group, err = strconv.Atoi(name)
	if err != nil || group < 0 {
		return 0, 0, errorAt(src, from, "bad character in group name '%s'", name)
	}
	if group > re.Groups {
		return 0, 0, errorAt(src, from, "invalid group reference %d", group)
	}
	return group, next, nil
}

// Expand returns the replacement for a match.
func (t Template) Expand(m *Match) string {
	var out strings.Builder
	for _, p := range t {
		out.WriteString(p.text)
		if p.group >= 0 {
			text, _ := m.Group(p.group)
			out.WriteString(text)
		}
	}
	return out.String()
}

// octal reads an escape that is a character code, not a group: one that starts
// with a zero or has three digits. size is zero for any other.
func octal(src []rune) (code rune, size int) {
	for size < 3 && size < len(src) && src[size] >= '0' && src[size] <= '7' {
		code = code*8 + src[size] - '0'
		size++
	}
	if size == 3 || size > 0 && src[0] == '0' {
		return code, size
	}
	return 0, 0
}
