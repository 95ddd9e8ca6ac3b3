package hosts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"krikri/internal/py/fnmatch"
	"krikri/internal/py/pyre"
)

// Split returns the terms of a pattern. They are separated by commas or, if
// there are none, by colons and blanks outside brackets and IPv6 addresses.
func Split(pattern string) []string {
	var terms []string
	if _, _, single := ParseAddress(pattern); single || strings.Contains(pattern, ",") {
		terms = strings.Split(pattern, ",")
	} else {
		start, inside := 0, false
		for i, c := range pattern {
			switch {
			case c == '[' || c == ']':
				inside = c == '['
			case !inside && (c == ':' || c < unicode.MaxASCII && unicode.IsSpace(c)):
				terms, start = append(terms, pattern[start:i]), i+1
			}
		}
		terms = append(terms, pattern[start:])
	}
	for i, term := range terms {
		terms[i] = strings.TrimSpace(term)
	}
	return slices.DeleteFunc(terms, func(term string) bool { return term == "" })
}

// Match returns the hosts that a pattern, or a list of them, selects, and the
// terms that name no host or group. The hosts may include an implicit localhost,
// for which Has is false.
func (g *Graph) Match(patterns ...string) (names, unmatched []string, err error) {
	var terms []string
	for _, pattern := range patterns {
		terms = append(terms, Split(pattern)...)
	}
	return g.MatchTerms(terms)
}

// MatchTerms is Match for terms that are already split. Whatever their order,
// plain terms are joined first, then those after & narrow and those after ! exclude.
func (g *Graph) MatchTerms(terms []string) (names, unmatched []string, err error) {
	rank := func(term string) int { return strings.IndexByte("&!", term[0]) + 1 }
	terms = slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return term == "" })
	slices.SortStableFunc(terms, func(a, b string) int { return rank(a) - rank(b) })
	if len(terms) == 0 || rank(terms[0]) > 0 {
		terms = slices.Insert(terms, 0, All)
	}
	for _, term := range terms {
		if g.Has(term) {
			names = append(names, term)
			continue
		}
		expression, subscript := cutSubscript(term[min(rank(term), 1):])
		found, known, err := g.find(expression)
		if err != nil {
			return nil, unmatched, err
		}
		if !known {
			unmatched = append(unmatched, expression)
		}
		if found, known = subscript.apply(found); !known {
			return nil, unmatched, fmt.Errorf("No hosts matched the subscripted pattern '%s'", term)
		}
		if rank(term) == 0 {
			names = append(names, found...)
			continue
		}
		set := make(map[string]bool, len(found))
		for _, name := range found {
			set[name] = true
		}
		names = slices.DeleteFunc(names, func(name string) bool { return set[name] == (term[0] == '!') })
	}
	return distinct(names), unmatched, nil
}

func distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(names, func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	})
}

// find returns the hosts for a name, wildcard or ~regex, and whether it names anything.
func (g *Graph) find(expression string) (names []string, known bool, err error) {
	matches := func(name string) bool { return fnmatch.Match(expression, name) }
	source, isRegex := strings.CutPrefix(expression, "~")
	if isRegex {
		re, compileErr := pyre.Compile(source, 0)
		if compileErr != nil {
			return nil, false, fmt.Errorf("Invalid host list pattern: %s", expression)
		}
		matches = func(name string) bool {
			var m *pyre.Match
			if err == nil {
				m, err = re.Match(name)
			}
			return m != nil
		}
	}
	for _, gr := range g.groups {
		if matches(gr.name) {
			names, known = append(names, g.Members(gr.name)...), true
		}
	}
	if !known || isRegex || strings.ContainsAny(expression, ".?*[") {
		for _, host := range g.hosts {
			if matches(host) {
				names = append(names, host)
			}
		}
	}
	if len(names) == 0 && IsLocalhost(expression) {
		names = []string{g.Localhost(expression)}
	}
	return names, known || len(names) > 0, err
}

// subscript picks hosts by position. Both ends count; a negative last is open.
type subscript struct {
	set, single bool
	first, last int
}

func cutSubscript(term string) (string, subscript) {
	open := strings.LastIndexByte(term, '[')
	if open < 1 || term[0] == '~' || !strings.HasSuffix(term, "]") {
		return term, subscript{}
	}
	inner := term[open+1 : len(term)-1]
	if n, err := strconv.Atoi(inner); err == nil {
		return term[:open], subscript{set: true, single: true, first: n}
	}
	from, to, _ := strings.Cut(strings.Replace(inner, "-", ":", 1), ":")
	if to == "" {
		to = "-1"
	} else if to[0] == '-' {
		return term, subscript{}
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil {
		return term, subscript{}
	}
	return term[:open], subscript{set: true, single: last == 0, first: first, last: last}
}

func (s subscript) apply(names []string) ([]string, bool) {
	switch n := len(names); {
	case !s.set || n == 0:
		return names, true
	case s.single && (s.first >= n || s.first < -n):
		return nil, false
	case s.single:
		return []string{names[(s.first+n)%n]}, true
	case s.last < 0 || s.last >= n:
		return names[min(s.first, n):], true
	}
	return names[min(s.first, s.last+1) : s.last+1], true
}

// MatchWithin returns the hosts that a pattern selects within the terms of a limit, if there are
// any. A pattern with a fault selects none.
func (g *Graph) MatchWithin(pattern string, limit []string) []string {
	names, _, _ := g.Match(pattern)
	if len(limit) == 0 {
		return names
	}
	limited, _, _ := g.MatchTerms(limit)
	isAllowed := make(map[string]bool, len(limited))
	for _, name := range limited {
		isAllowed[name] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return !isAllowed[name] })
}
