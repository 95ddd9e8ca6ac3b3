package inventory

import (
	"math/big"
	"strconv"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// literal reads an INI value: a Python literal if it is one, and otherwise text.
// Tuples and sets become lists.
func literal(text string, at diag.Pos) value.Value {
	p := literalParser{rest: text, at: at}
	if items, comma, ok := p.items(0); ok && len(items) > 0 {
		if comma {
			return value.NewList(items...)
		}
		return items[0]
	}
	return value.Trusted(text, at)
}

type literalParser struct {
	rest  string
	at    diag.Pos
	depth int
}

// peek skips blanks and a comment, and returns the next byte, or 0 at the end.
func (p *literalParser) peek() byte {
	if p.rest = strings.TrimLeft(p.rest, " \t"); p.rest == "" || p.rest[0] == '#' {
		return 0
	}
	return p.rest[0]
}

// take skips c if it comes next, and reports whether it does. Zero stands for the end.
func (p *literalParser) take(c byte) bool {
	found := p.peek() == c
	if found && c != 0 {
		p.rest = p.rest[1:]
	}
	return found
}

// items reads values up to closer, and reports whether it met a comma.
func (p *literalParser) items(closer byte) (items []value.Value, comma, ok bool) {
	for !p.take(closer) {
		item := p.value()
		if item == nil {
			return nil, false, false
		}
		items = append(items, item)
		if !p.take(',') {
			return items, comma, p.take(closer)
		}
		comma = true
	}
	return items, comma, true
}

// value returns the next literal, or nil if there is none.
func (p *literalParser) value() value.Value {
	const maxDepth = 100
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxDepth:
	case p.take('['):
		if items, _, ok := p.items(']'); ok {
			return value.NewList(items...)
		}
	case p.take('('):
		items, comma, ok := p.items(')')
		if ok && len(items) == 1 && !comma {
			return items[0]
		}
		if ok {
			return value.NewList(items...)
		}
	case p.take('{'):
		return p.braces()
	case p.quoteAt() >= 0:
		return p.text()
	default:
		return p.word()
	}
	return nil
}

// braces reads a dict or a set, after its opening brace.
func (p *literalParser) braces() value.Value {
	dict := value.NewDict()
	isSet := false
	for !p.take('}') {
		key := p.value()
		item := value.None
		switch key.(type) {
		case nil, *value.Dict, *value.List:
			return nil
		}
		paired := p.take(':')
		if dict.Len() == 0 {
			isSet = !paired
		}
		if paired {
			item = p.value()
		}
		// A set has no pairs, and a dict nothing else.
		if item == nil || paired == isSet {
			return nil
		}
		if !p.take(',') && p.peek() != '}' {
			return nil
		}
		dict.SetKey(key, item)
	}
	if isSet {
		return value.NewList(dict.Keys()...)
	}
	return dict
}

// quoteAt returns the length of the prefix of the string that comes next, or -1.
func (p *literalParser) quoteAt() int {
	p.peek()
	if i := strings.IndexAny(p.rest[:min(3, len(p.rest))], `'"`); i >= 0 {
		switch strings.ToLower(p.rest[:i]) {
		case "", "r", "u", "b", "rb", "br":
			return i
		}
	}
	return -1
}

// text reads adjacent strings, which join.
func (p *literalParser) text() value.Value {
	var out strings.Builder
	for i := p.quoteAt(); i >= 0; i = p.quoteAt() {
		raw := strings.ContainsAny(p.rest[:i], "rR")
		quote := p.rest[i : i+1]
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(p.rest[i:], triple) {
			quote = triple
		}
		p.rest = p.rest[i+len(quote):]
		for !strings.HasPrefix(p.rest, quote) {
			if len(p.rest) < 2 || !p.character(&out, raw) {
				return nil
			}
		}
		p.rest = p.rest[len(quote):]
	}
	return value.Trusted(out.String(), p.at)
}

// character reads one character or escape of a string, and reports whether it is valid.
func (p *literalParser) character(out *strings.Builder, raw bool) bool {
	size := 2
	switch next := p.rest[1]; {
	case p.rest[0] != '\\':
		size = 1
	case raw:
	case next == '\'' || next == '"':
		p.rest = p.rest[1:]
		size = 1
	case next >= '0' && next <= '7':
		for size < min(4, len(p.rest)) && p.rest[size] >= '0' && p.rest[size] <= '7' {
			size++
		}
		n, _ := strconv.ParseInt(p.rest[1:size], 8, 32)
		out.WriteRune(rune(n))
		p.rest = p.rest[size:]
		return true
	case strings.IndexByte(`\abfnrtvxuU`, next) >= 0:
		c, _, rest, err := strconv.UnquoteChar(p.rest, 0)
		out.WriteRune(c)
		p.rest = rest
		return err == nil
	}
	out.WriteString(p.rest[:size])
	p.rest = p.rest[size:]
	return true
}

// word reads a number, True, False or None.
func (p *literalParser) word() value.Value {
	end := strings.IndexAny(p.rest+" ", " \t,:]})#")
	word := p.rest[:end]
	p.rest = p.rest[end:]
	switch word {
	case "True", "False":
		return value.Bool(word == "True")
	case "None":
		return value.None
	}
	digits := strings.TrimLeft(word, "+-")
	const maxDigits = 4300 // Python's limit
	if digits == "" || len(digits) > maxDigits || !strings.Contains("0123456789.", digits[:1]) {
		return nil
	}
	if n, ok := new(big.Int).SetString(word, 0); ok {
		if digits[0] == '0' && n.Sign() != 0 && !strings.ContainsAny(digits, "xXoObB") {
			return nil // Python has no bare octal
		}
		return value.FromBig(n)
	}
	if strings.ContainsAny(digits, ".eE") && !strings.ContainsAny(digits, "xX") {
		if f, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), 64); err == nil {
			return value.Float(f)
		}
	}
	return nil
}
