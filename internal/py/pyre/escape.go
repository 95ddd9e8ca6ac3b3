package pyre

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// category returns the members of \d, \w, \s or their opposites, as they are
// written within brackets.
func (t *translator) category(c rune) (string, bool) {
	i := strings.IndexRune("dDwWsS", c)
	if i < 0 {
		return "", false
	}
	if t.flags&ASCII == 0 {
		return `\` + string(c), true
	}
	const top = "-\U0010ffff"
	return [...]string{
		`0-9`, `\x00-\x2f\x3a` + top,
		`0-9A-Z_a-z`, `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b` + top,
		`\x09-\x0d\x20`, `\x00-\x08\x0e-\x1f\x21` + top,
	}[i], true
}

func (t *translator) escape(start int) error {
	if t.at == len(t.src) {
		return errorAt(t.src, start, "bad escape (end of pattern)")
	}
	c := t.src[t.at]
	if members, ok := t.category(c); ok {
		t.at++
		var set charSet
		set.add(members)
		t.item(set.pattern(false))
		return nil
	}
	if i := strings.IndexRune("AZbB", c); i >= 0 {
		t.at++
		t.anchor([...]string{`\A`, `\z`, `\b`, `\B`}[i])
		return nil
	}
	if _, size := octal(t.src[t.at:]); size == 0 && isDigit(c) {
		return t.backReference(start)
	}
	char, err := t.character(start)
	t.item(literal(char))
	return err
}

func (t *translator) backReference(start int) error {
	number := int(t.src[t.at] - '0')
	if t.at++; t.at < len(t.src) && isDigit(t.src[t.at]) {
		number = number*10 + int(t.src[t.at]-'0')
		t.at++
	}
	if number > t.groups {
		return errorAt(t.src, start+1, "invalid group reference %d", number)
	}
	for _, g := range t.open {
		if g.number == number {
			return errorAt(t.src, start, "cannot refer to an open group")
		}
	}
	t.item(fmt.Sprintf(`\k<%d>`, number))
	return nil
}

// character reads an escape that stands for one character, after its backslash.
func (t *translator) character(start int) (rune, error) {
	c := t.src[t.at]
	t.at++
	if i := strings.IndexRune("abfnrtv", c); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i]), nil
	}
	if i := strings.IndexRune("xuU", c); i >= 0 {
		from := t.at
		for t.at < min(len(t.src), from+2<<i) && unicode.Is(unicode.ASCII_Hex_Digit, t.src[t.at]) {
			t.at++
		}
		code, err := strconv.ParseInt(string(t.src[from:t.at]), 16, 32)
		if err != nil || t.at-from != 2<<i || code > unicode.MaxRune {
			return 0, errorAt(t.src, start, "incomplete escape %s", string(t.src[start:t.at]))
		}
		return rune(code), nil
	}
	if c >= '0' && c <= '7' {
		code := c - '0'
		for ; t.at < min(len(t.src), start+4) && t.src[t.at] >= '0' && t.src[t.at] <= '7'; t.at++ {
			code = code*8 + t.src[t.at] - '0'
		}
		return code, nil
	}
	if isLetter(c) || isDigit(c) {
		return 0, errorAt(t.src, start, `bad escape \%c`, c)
	}
	return c, nil
}

// member reads one item of a set: a character, or a category with char -1.
func (t *translator) member() (text string, char rune, err error) {
	char = t.src[t.at]
	t.at++
	if char == '\\' {
		if t.at == len(t.src) {
			return "", 0, errorAt(t.src, t.at-1, "bad escape (end of pattern)")
		}
		if members, ok := t.category(t.src[t.at]); ok {
			t.at++
			return members, -1, nil
		}
		char, err = t.character(t.at - 1)
	}
	return literal(char), char, err
}

func (t *translator) class(start int) error {
	var set charSet
	negated := t.take("^")
	for first := true; t.at < len(t.src); first = false {
		if !first && t.take("]") {
			t.item(set.pattern(negated))
			return nil
		}
		from := t.at
		text, low, err := t.member()
		if err != nil {
			return err
		}
		if t.at+1 < len(t.src) && t.src[t.at] == '-' && t.src[t.at+1] != ']' {
			t.at++
			upper, high, err := t.member()
			if err != nil {
				return err
			}
			if low < 0 || high < low {
				return errorAt(t.src, from, "bad character range %s", string(t.src[from:t.at]))
			}
			text += "-" + upper
		}
		set.add(text)
	}
	return errorAt(t.src, start, "unterminated character set")
}
