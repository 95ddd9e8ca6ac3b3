package yaml

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"krikri/internal/diag"
)

func failure(at diag.Pos, format string, args ...any) *diag.Error {
	return diag.Errorf(at, "YAML parsing failed: "+format, args...).Of(diag.Parse)
}

// checkCharacters refuses what YAML cannot hold, and says where it is.
func (s *source) checkCharacters() error {
	if strings.HasPrefix(s.text, "\xff\xfe") || strings.HasPrefix(s.text, "\xfe\xff") {
		return failure(diag.Pos{File: s.file}, "The file is encoded as UTF-16.").WithHelp("Save it as UTF-8.")
	}
	at := diag.Pos{File: s.file, Line: 1}
	for i, c := range s.text {
		switch at.Col++; {
		case c == '\n':
			at.Line, at.Col = at.Line+1, 0
		case c >= ' ' && c < 0x7f, c == '\t', c == '\r', c == 0x85:
		case c == utf8.RuneError && !strings.HasPrefix(s.text[i:], "\ufffd"):
			return failure(at, "The byte 0x%02x is not valid UTF-8.", s.text[i]).WithHelp("Save the file as UTF-8.")
		case unicode.IsControl(c), c == 0xfffe, c == 0xffff:
			return failure(at, "unacceptable character #x%04x: control characters are not allowed", c)
		}
	}
	return nil
}

func (s *source) syntaxError(f *fault) error {
	msg := strings.TrimSpace(f.context + " " + f.problem)
	return s.errorAt(diag.Pos{File: s.file, Line: f.line, Col: f.col}, strings.ToUpper(msg[:1])+msg[1:]+".")
}

// errorAt reports a fault. If its line shows one of the usual slips, the error
// names the slip instead of msg.
func (s *source) errorAt(at diag.Pos, msg string) error {
	if at.Line == 0 {
		return failure(diag.Pos{File: s.file}, "%s", msg)
	}
	line, _, _ := strings.Cut(s.text[offsetOf(s.text, at.Line, 1):], "\n")
	line = strings.TrimRight(line, "\r ")
	slip := func(index int, msg, wrong, right string) error {
		at.Col = utf8.RuneCountInString(line[:index]) + 1
		e := failure(at, "%s", msg)
		if wrong != "" {
			e.Help = fmt.Sprintf("\nFor example:\n\n    raw: %s\n\nShould be:\n\n    raw: %s\n", wrong, right)
		}
		return e
	}
	if i := strings.IndexByte(line, '\t'); i >= 0 {
		return slip(i, "Tabs are usually invalid in YAML.", "", "")
	}
	start := valueStart(line)
	text := line[start:]
	if strings.HasPrefix(text, "{{") && strings.Contains(text, "}}") {
		return slip(start, "This may be an issue with missing quotes around a template block.", "{{ some_var }}", `"{{ some_var }}"`)
	}
	if i := bareColon(text); i >= 0 {
		return slip(start+i, "Colons in unquoted values must be followed by a non-space character.",
			"echo 'name: ansible'", `"echo 'name: ansible'"`)
	}
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') {
		const must = "Values starting with a quote must end with the same quote"
		if text[len(text)-1] != text[0] {
			return slip(start, must+".", `"foo" in bar`, `'"foo" in bar'`)
		}
		if strings.Count(text, text[:1]) > 2 {
			return slip(start, must+", and not contain that quote.", `"foo" in "bar"`, `'"foo" in "bar"'`)
		}
	}
	return failure(at, "%s", msg)
}

// valueStart returns the index that follows a line's indent, dashes and key.
func valueStart(line string) int {
	unusual := func(c rune) bool { return c != '_' && c != ' ' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	rest := strings.TrimLeft(line, " ")
	for strings.HasPrefix(rest, "- ") {
		rest = strings.TrimLeft(rest[1:], " ")
	}
	if key, after, ok := strings.Cut(rest, ": "); ok && !strings.ContainsFunc(key, unusual) {
		rest = strings.TrimLeft(after, " ")
	}
	return len(line) - len(rest)
}

// bareColon returns the index of a colon that would start a mapping, or -1.
func bareColon(text string) int {
	if text == "" || (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return -1
	}
	return strings.Index(text+" ", ": ")
}
