// Package configparser reads the INI dialect of Python's configparser: names are not
// case-sensitive, = and : both assign, and an indented line continues a value.
package configparser

import (
	"fmt"
	"strings"
)

// Option is one assignment. Its name is in lower case, unless the dialect is case-sensitive.
type Option struct {
	Name, Value string
	// NoValue is set for a line that has only a name.
	NoValue bool
	Line    int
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

// Dialect holds the choices that configparser leaves to its caller.
type Dialect struct {
	// InlineComments makes a semicolon after a blank start a comment.
	InlineComments bool
	// CaseSensitive keeps the names of options as they are written.
	CaseSensitive bool
	// AllowNoValue accepts a line that has only a name.
	AllowNoValue bool
}

// Defaults is the name of the section whose options every other inherits.
const Defaults = "DEFAULT"

// Parse returns the sections of text, in order. An error is an *Error.
func Parse(text string, dialect Dialect) ([]*Section, error) {
	p := &parser{Dialect: dialect, byName: map[string]*Section{}, assigned: map[[2]string]bool{}}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		p.number++
		if fault := p.take(line); fault != "" {
			return nil, &Error{Line: p.number, Msg: fault}
		}
	}
	return p.sections, nil
}

type parser struct {
	Dialect
	sections []*Section
	byName   map[string]*Section
	// assigned holds each section's name with each of its options' names.
	assigned map[[2]string]bool
	section  *Section
	// number is that of the current line.
	number int
	// continuable is set if a line that is indented by more than indent continues the
	// section's last option. blanks counts the empty lines since that option's last.
	continuable    bool
	indent, blanks int
}

// take reads one line, and returns what is wrong with it, if anything.
func (p *parser) take(raw string) (fault string) {
	if strings.TrimSpace(raw) == "" {
		p.blanks++
		return ""
	}
	line := withoutComment(raw, p.InlineComments)
	if line == "" {
		return ""
	}
	blanks := p.blanks
	p.blanks = 0
	indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
	if p.continuable && indent > p.indent {
		last := &p.section.Options[len(p.section.Options)-1]
		last.Value += strings.Repeat("\n", blanks+1) + line
		return ""
	}
	p.continuable = false
	p.indent = indent
	if closer := strings.LastIndexByte(line, ']'); line[0] == '[' && closer > 1 {
		return p.openSection(line[1:closer])
	}
	return p.assign(line)
}

func (p *parser) openSection(name string) (fault string) {
	p.section = p.byName[name]
	switch {
	case p.section == nil:
		p.section = &Section{Name: name}
		p.byName[name] = p.section
		p.sections = append(p.sections, p.section)
	case name != Defaults:
		return fmt.Sprintf("section '%s' already exists", name)
	}
	return ""
}

func (p *parser) assign(line string) (fault string) {
	option := Option{Name: line, Line: p.number}
	switch delimiter := strings.IndexAny(line, "=:"); {
	case p.section == nil:
		return "File contains no section headers."
	case delimiter > 0:
		option.Name = strings.TrimSpace(line[:delimiter])
		option.Value = strings.TrimSpace(line[delimiter+1:])
	case delimiter < 0 && p.AllowNoValue:
		option.NoValue = true
	default:
		return "this line is neither a [section] nor name = value"
	}
	if !p.CaseSensitive {
		option.Name = strings.ToLower(option.Name)
	}
	key := [2]string{p.section.Name, option.Name}
	if p.assigned[key] {
		return fmt.Sprintf("option '%s' in section '%s' already exists", option.Name, p.section.Name)
	}
	p.assigned[key] = true
	p.section.Options = append(p.section.Options, option)
	p.continuable = !option.NoValue
	return ""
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
