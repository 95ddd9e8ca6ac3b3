// Package configparser reads the INI dialect of Python's configparser: names are not
// case-sensitive, = and : both assign, and an indented line continues a value.
package configparser

import (
	"fmt"
	"slices"
	"strings"
)

// Option is one assignment. Its name is in lower case.
type Option struct {
	Name, Value string
	Line        int
}

// Section is a header and the options under it.
type Section struct {
	Name    string
	Options []Option
}

// Error is a fault in the text.
type Error struct {
	Line int
	Msg  string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Msg) }

// Parse returns the sections of text. With inlineComments, a semicolon after a
// blank starts a comment. An error is an *Error.
func Parse(text string, inlineComments bool) ([]*Section, error) {
	var sections []*Section
	var section *Section
	number, lastIndent := 0, 0
	for raw := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		number++
		line := withoutComment(raw, inlineComments)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		delimiter, closer := strings.IndexAny(line, "=:"), strings.LastIndexByte(line, ']')
		switch {
		case line == "":
		case section != nil && len(section.Options) > 0 && indent > lastIndent:
			section.Options[len(section.Options)-1].Value += "\n" + line
		case line[0] == '[' && closer > 1:
			section = &Section{Name: line[1:closer]}
			if slices.ContainsFunc(sections, func(s *Section) bool { return s.Name == section.Name }) {
				return nil, &Error{number, fmt.Sprintf("section '%s' already exists", section.Name)}
			}
			sections = append(sections, section)
		case section == nil:
			return nil, &Error{number, "File contains no section headers."}
		case delimiter < 1:
			return nil, &Error{number, "this line is neither a [section] nor name = value"}
		default:
			name := strings.ToLower(strings.TrimSpace(line[:delimiter]))
			if slices.ContainsFunc(section.Options, func(o Option) bool { return o.Name == name }) {
				return nil, &Error{number, fmt.Sprintf("option '%s' in section '%s' already exists", name, section.Name)}
			}
			section.Options, lastIndent = append(section.Options, Option{name, strings.TrimSpace(line[delimiter+1:]), number}), indent
		}
	}
	return sections, nil
}

func withoutComment(line string, inline bool) string {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
		return ""
	}
	if inline {
		line, _, _ = strings.Cut(line, " ;")
		line, _, _ = strings.Cut(line, "\t;")
	}
	return strings.TrimSpace(line)
}
