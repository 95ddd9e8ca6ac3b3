// Package pyre gives regular expressions the syntax and behaviour of Python's
// re module. Patterns are translated for regexp2, which backtracks, so every
// match has a time limit. All offsets count characters, as Python's do.
package pyre

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// Flags are Python's re flags, with their numbers.
type Flags int

// The flags that change what a pattern matches.
const (
	IgnoreCase Flags = 2
	Multiline  Flags = 8
	DotAll     Flags = 16
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// TimeLimit bounds the search for one match.
const TimeLimit = 3 * time.Second

// maxGrowth bounds how much a replacement may lengthen text.
const maxGrowth = 128 << 20

// Regexp is a compiled pattern, for use by one goroutine at a time.
type Regexp struct {
	// Pattern is the source, as it was given.
	Pattern string
	// Groups is the number of capturing groups.
	Groups int
	// Names lists the named groups in order.
	Names []string

	index      map[string]int
	translated string
	options    regexp2.RegexOptions
	forms      [formCount]*regexp2.Regexp
}

// form is a way to anchor the pattern.
type form int

const (
	anywhere form = iota
	atStart
	whole
	nonEmptyHere
	formCount
)

// Compile parses a pattern. Its errors are worded as Python's.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	t := translator{src: decode(pattern), flags: flags, index: map[string]int{}}
	if err := t.run(); err != nil {
		return nil, err
	}
	re := &Regexp{Pattern: pattern, Groups: t.groups, Names: t.names, index: t.index, translated: t.out.String()}
	if t.flags&IgnoreCase != 0 {
		re.options |= regexp2.IgnoreCase
	}
	if t.flags&Multiline != 0 {
		re.options |= regexp2.Multiline
	}
	if t.flags&DotAll != 0 {
		re.options |= regexp2.Singleline
	}
	if _, err := re.form(anywhere); err != nil {
		return nil, err
	}
	return re, nil
}

func (re *Regexp) form(f form) (*regexp2.Regexp, error) {
	if re.forms[f] != nil {
		return re.forms[f], nil
	}
	layout := [formCount]string{`%s`, `\A(?:%s)`, `\A(?:%s)\z`, `\G(?:%s)(?!\G)`}[f]
	compiled, err := regexp2.Compile(fmt.Sprintf(layout, re.translated), re.options)
	if err != nil {
		return nil, fmt.Errorf("cannot compile the regular expression %q: %w", re.Pattern, err)
	}
	compiled.MatchTimeout = TimeLimit
	re.forms[f] = compiled
	return compiled, nil
}

// Index returns the number of a named group.
func (re *Regexp) Index(name string) (int, bool) {
	n, ok := re.index[name]
	return n, ok
}

func (re *Regexp) find(f form, text []rune, from int) (*Match, error) {
	compiled, err := re.form(f)
	if err != nil {
		return nil, err
	}
	found, err := compiled.FindRunesMatchStartingAt(text, from)
	if err != nil {
		// The library's message quotes the text, which may be secret.
		return nil, fmt.Errorf("cannot match the regular expression '%s' within %s: it backtracks too much; "+
			"remove its nested repetition", re.Pattern, TimeLimit)
	}
	if found == nil {
		return nil, nil
	}
	return &Match{Start: found.Index, End: found.Index + found.Length, found: found, text: text}, nil
}

// Search returns the first match anywhere in text, or nil.
func (re *Regexp) Search(text string) (*Match, error) { return re.find(anywhere, decode(text), 0) }

// Match returns the match at the start of text, or nil.
func (re *Regexp) Match(text string) (*Match, error) { return re.find(atStart, decode(text), 0) }

// FullMatch returns the match of all of text, or nil.
func (re *Regexp) FullMatch(text string) (*Match, error) { return re.find(whole, decode(text), 0) }

// Contains reports whether Search finds a match.
func (re *Regexp) Contains(text string) (bool, error) {
	m, err := re.Search(text)
	return m != nil, err
}

// FindAll returns the matches that do not overlap: the first limit of them, or
// all if limit is zero.
func (re *Regexp) FindAll(text string, limit int) ([]*Match, error) {
	runes := decode(text)
	var all []*Match
	for at, empty := 0, false; limit == 0 || len(all) < limit; {
		m, err := re.next(runes, at, empty)
		if m == nil {
			return all, err
		}
		all = append(all, m)
		at, empty = m.End, m.Start == m.End
	}
	return all, nil
}

// next finds the match after one that ended at from. An empty match may be
// followed by a longer one at the same place, but not by itself.
func (re *Regexp) next(text []rune, from int, afterEmpty bool) (*Match, error) {
	if afterEmpty {
		if from == len(text) {
			return nil, nil
		}
		if m, err := re.find(nonEmptyHere, text, from); m != nil || err != nil {
			return m, err
		}
		from++
	}
	return re.find(anywhere, text, from)
}

// Sub is Python's subn: it replaces the first count matches, or all for zero,
// and tells how many it replaced. The replacement may hold \1 and \g<name>.
func (re *Regexp) Sub(replacement, text string, count int) (string, int, error) {
	template, err := re.Template(replacement)
	if err != nil {
		return "", 0, err
	}
	matches, err := re.FindAll(text, count)
	if len(matches) == 0 || err != nil {
		return text, 0, err
	}
	var out strings.Builder
	runes, last := matches[0].text, 0
	for _, m := range matches {
		out.WriteString(encode(runes[last:m.Start]))
		out.WriteString(template.Expand(m))
		if last = m.End; out.Len()-len(text) > maxGrowth {
			return "", 0, fmt.Errorf("cannot build text of this size: replacing '%s' adds more than %d MiB", re.Pattern, maxGrowth>>20)
		}
	}
	out.WriteString(encode(runes[last:]))
	return out.String(), len(matches), nil
}

// Match is one match of a pattern.
type Match struct {
	Start, End int

	found *regexp2.Match
	text  []rune
}

// Text returns all that matched.
func (m *Match) Text() string { return encode(m.text[m.Start:m.End]) }

// Group returns the text of group n, and whether the group took part.
func (m *Match) Group(n int) (string, bool) {
	start, end := m.Span(n)
	if start < 0 {
		return "", false
	}
	return encode(m.text[start:end]), true
}

// Span returns the offsets of group n, which are -1 if it took no part.
func (m *Match) Span(n int) (start, end int) {
	g := m.found.GroupByNumber(n)
	if g == nil || len(g.Captures) == 0 {
		return -1, -1
	}
	return g.Index, g.Index + g.Length
}

// ByteSpan returns the offsets of group n in bytes, which are -1 if it took no part.
func (m *Match) ByteSpan(n int) (start, end int) {
	from, to := m.Span(n)
	if from < 0 {
		return -1, -1
	}
	start = len(encode(m.text[:from]))
	return start, start + len(encode(m.text[from:to]))
}

// Escape is Python's re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// strayBase is added to a byte that is not UTF-8, to carry it through a match
// as a character of the last private-use plane.
const strayBase = 0x10fe00

func decode(text string) []rune {
	runes := make([]rune, 0, len(text))
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			r = strayBase + rune(text[i])
		}
		runes = append(runes, r)
	}
	return runes
}

func encode(runes []rune) string {
	out := make([]byte, 0, len(runes))
	for _, r := range runes {
		if r >= strayBase+0x80 && r <= strayBase+0xff {
			out = append(out, byte(r-strayBase))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}
