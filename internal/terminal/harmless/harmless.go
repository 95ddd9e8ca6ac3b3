// Package harmless makes text from a host safe to show on someone else's terminal.
package harmless

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// steers reports whether a character could redraw a terminal, or reorder what it shows.
func steers(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// spell writes out each character that steers, unless keep says otherwise of the text from there on.
func spell(text string, keep func(rest string) bool) string {
	var out strings.Builder
	for i, r := range text {
		if steers(r) && !keep(text[i:]) {
			fmt.Fprintf(&out, "<%U>", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Text spells out control characters, but for line feeds and tabs. The result is valid UTF-8.
func Text(text string) string {
	if !strings.ContainsFunc(text, steers) && utf8.ValidString(text) {
		return text
	}
	return spell(strings.ReplaceAll(text, "\r\n", "\n"), func(string) bool { return false })
}

// Line is Text on one line, so that it cannot pass for other lines of a listing.
func Line(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Text(text), "\n", " "), "\t", " ")
}

// Output is Text for whole lines that are to have Ansible's bytes: a carriage return
// stays where it ends a line.
func Output(text string) string {
	if !strings.ContainsFunc(text, steers) {
		return text
	}
	return spell(text, func(rest string) bool { return rest == "\r" || strings.HasPrefix(rest, "\r\n") })
}
