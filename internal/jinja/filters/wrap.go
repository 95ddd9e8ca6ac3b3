package filters

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
)

// wrapper fills lines as Python's textwrap does.
type wrapper struct {
	width             int
	breakLong, hyphen bool
}

func wordWrap(c *py.Call, s string) string {
	w, separator := wrapper{c.Int("width"), c.Bool("break_long_words"), c.Bool("break_on_hyphens")}, "\n"
	if c.Given("wrapstring") {
		separator = c.Str("wrapstring")
	}
	if w.width <= 0 {
		c.Fail(fmt.Errorf("invalid width %d (must be > 0)", w.width))
		return ""
	}
	paragraphs := py.SplitLines(s, false)
	for i, paragraph := range paragraphs {
		paragraphs[i] = methods.Join(c, w.fill(w.pieces([]rune(paragraph))), separator)
	}
	return methods.Join(c, paragraphs, separator)
}

func isGap(r rune) bool { return r == ' ' || r == '\t' }

// pieces cuts text at the places where a line may break.
func (w wrapper) pieces(text []rune) (pieces [][]rune) {
	from := 0
	for i := 1; i <= len(text); i++ {
		if i == len(text) || isGap(text[i]) != isGap(text[i-1]) || w.hyphen && breaksAtHyphen(text, i) {
			pieces, from = append(pieces, text[from:i]), i
		}
	}
	return pieces
}

// breaksAtHyphen reports whether i follows the hyphen of a compound word, or
// borders a dash of several hyphens between words.
func breaksAtHyphen(text []rune, i int) bool {
	at := func(j int) rune {
		if j < 0 || j >= len(text) {
			return 0
		}
		return text[j]
	}
	letter := func(j int) bool { return isWord(at(j)) && !unicode.IsDigit(at(j)) }
	if (at(i) == '-') == (at(i-1) == '-') {
		return false
	}
	start, end := i, i
	for at(start-1) == '-' {
		start--
	}
	for at(end) == '-' {
		end++
	}
	if end-start > 1 {
		return (isWord(at(start-1)) || strings.ContainsRune(`!"'&.,?`, at(start-1))) && isWord(at(end))
	}
	return i == end && letter(i-2) && (letter(i-3) || at(i-3) == '-' && letter(i-4)) &&
		letter(i) && (letter(i+1) || at(i+1) == '-' && letter(i+2))
}

func (w wrapper) fill(pieces [][]rune) (lines []string) {
	blank := func(piece []rune) bool {
		return !slices.ContainsFunc(piece, func(r rune) bool { return !py.IsSpace(r) })
	}
	for len(pieces) > 0 {
		if len(lines) > 0 && blank(pieces[0]) {
			pieces = pieces[1:]
		}
		var line [][]rune
		room := w.width
		for ; len(pieces) > 0 && len(pieces[0]) <= room; pieces = pieces[1:] {
			line, room = append(line, pieces[0]), room-len(pieces[0])
		}
		switch {
		case len(pieces) == 0 || len(pieces[0]) <= w.width:
		case w.breakLong && room > 0:
			cut := w.cut(pieces[0], room)
			line, pieces[0] = append(line, pieces[0][:cut]), pieces[0][cut:]
		case len(line) == 0:
			line, pieces = pieces[:1], pieces[1:]
		}
		if n := len(line); n > 0 && blank(line[n-1]) {
			line = line[:n-1]
		}
		if len(line) > 0 {
			lines = append(lines, string(slices.Concat(line...)))
		}
	}
	return lines
}

// cut returns how much of a word that is too long goes on a line with some room.
func (w wrapper) cut(word []rune, room int) int {
	for i := room - 1; w.hyphen && i > 0; i-- {
		if word[i] == '-' && strings.Trim(string(word[:i]), "-") != "" {
			return i + 1
		}
	}
	return room
}
