package emit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029
}

func isPrintable(r rune) bool {
	return r == '\n' || r >= 0x20 && r < 0x7f || r >= 0xa0 && r < 0xfffe && r != 0xfeff
}

// chars is a scalar's text. Beyond its ends it reads as zero.
type chars []rune

func (c chars) at(i int) rune {
	if i < 0 || i >= len(c) {
		return 0
	}
	return c[i]
}

func (c chars) blankAt(i int) bool {
	r := c.at(i)
	return r == 0 || r == ' ' || r == '\t' || isBreak(r)
}

func (c chars) hasPair(first, second func(rune) bool) bool {
	for i, r := range c {
		if first(r) && second(c.at(i+1)) {
			return true
		}
	}
	return false
}

func isSpace(r rune) bool { return r == ' ' }

// readsAsSyntax reports whether text without quotes would be taken for more than a scalar.
func (c chars) readsAsSyntax(inFlow bool) bool {
	if start := string(c[:min(3, len(c))]); start == "---" || start == "..." || strings.ContainsRune("#,[]{}&*!|>'\"%@`", c.at(0)) {
		return true
	}
	if (c.at(0) == '-' || c.at(0) == '?') && c.blankAt(1) {
		return true
	}
	for i, r := range c {
		if r == ':' && c.blankAt(i+1) || r == '#' && c.blankAt(i-1) || inFlow && strings.ContainsRune(",?[]{}:", r) {
			return true
		}
	}
	return false
}

// choose returns the wanted style, or the nearest that can hold the text.
func (c chars) choose(n *node, at place) Style {
	multiline := slices.ContainsFunc(c, isBreak)
	if at.key && multiline || slices.ContainsFunc(c, func(r rune) bool { return !isPrintable(r) }) || c.hasPair(isSpace, isBreak) {
		return DoubleQuoted
	}
	switch n.style {
	case Plain:
		if n.bare && !multiline && !c.blankAt(0) && !c.blankAt(len(c)-1) && !c.readsAsSyntax(at.inFlow) {
			return Plain
		}
		fallthrough
	case SingleQuoted:
		if !c.hasPair(isBreak, isSpace) {
			return SingleQuoted
		}
	case Literal, Folded:
		if len(c) > 0 && c[len(c)-1] != ' ' && !at.inFlow && !at.key {
			return n.style
		}
	}
	return DoubleQuoted
}

func (w *writer) scalar(n *node, at place, margin int) {
	text := chars(n.text)
	style := text.choose(n, at)
	if n.binary {
		w.word("!!binary")
	} else if !n.isString && style != Plain {
		w.word("!")
	}
	// folds reports whether the space at i becomes a line break.
	folds := func(i int) bool {
		return !at.key && w.column > w.Width && text[i] == ' ' && text.at(i-1) != ' ' && i > 0 && i < len(text)-1
	}
	switch style {
	case Plain:
		w.word("")
		w.flowText(text, "'", margin, folds)
	case SingleQuoted:
		w.word("'")
		w.flowText(text, "''", margin, folds)
		w.put("'")
	case DoubleQuoted:
		w.doubleQuoted(text, margin, folds)
	default:
		w.blockText(text, style, margin)
	}
}

func (w *writer) flowText(text chars, apostrophe string, margin int, folds func(int) bool) {
	for i, r := range text {
		switch {
		case folds(i) && text.at(i+1) != ' ':
			w.moveTo(margin)
		case isBreak(r):
			if r == '\n' && !isBreak(text.at(i-1)) {
				w.lineBreak('\n')
			}
			if w.lineBreak(r); !isBreak(text.at(i + 1)) {
				w.moveTo(margin)
			}
		case r == '\'':
			w.put(apostrophe)
		default:
			w.put(string(r))
		}
	}
}

func (w *writer) doubleQuoted(text chars, margin int, folds func(int) bool) {
	w.word(`"`)
	for i, r := range text {
		switch short := slices.Index([]rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u2028\u2029"), r); {
		case short >= 0:
			w.put(`\` + `0abtnvfre"\NLP`[short:short+1])
		case folds(i):
			if w.moveTo(margin); text.at(i+1) == ' ' {
				w.put(`\`)
			}
		case isPrintable(r):
			w.put(string(r))
		case r <= 0xff:
			w.put(fmt.Sprintf(`\x%02X`, r))
		case r <= 0xffff:
			w.put(fmt.Sprintf(`\u%04X`, r))
		default:
			w.put(fmt.Sprintf(`\U%08X`, r))
		}
	}
	w.put(`"`)
}

func (w *writer) blockText(text chars, style Style, margin int) {
	header := string(rune(style))
	if text[0] == ' ' || isBreak(text[0]) {
		header += strconv.Itoa(w.Indent)
	}
	if last := len(text) - 1; !isBreak(text[last]) {
		header += "-"
	} else if last == 0 || isBreak(text[last-1]) {
		header, w.openEnded = header+"+", true
	}
	w.word(header)
	w.lineBreak('\n')
	indented := true
	for i, r := range text {
		switch starts := i == 0 || isBreak(text[i-1]); {
		case isBreak(r):
			if style == Folded && !starts && !indented {
				// A break between two lines of prose would read back as a space.
				if next := slices.IndexFunc(text[i:], func(r rune) bool { return !isBreak(r) }); next > 0 && !text.blankAt(i+next) {
					w.lineBreak('\n')
				}
			}
			w.lineBreak(r)
		case starts:
			w.moveTo(margin)
			w.put(string(r))
			indented = r == ' '
		case style == Folded && r == ' ' && text.at(i+1) != ' ' && w.column > w.Width:
			w.moveTo(margin)
		default:
			w.put(string(r))
		}
	}
}
