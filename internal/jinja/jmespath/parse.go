// Package jmespath evaluates JMESPath queries over values. go-jmespath works on
// Go maps and float64 alone, so it would lose the order of keys and turn integers
// into floats, and both show in what json_query returns.
package jmespath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"krikri/internal/value"
)

const maxDepth = 200

// query is a compiled expression: a function of the current node.
type query func(s *search, current value.Value) value.Value

var tokenForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)[A-Za-z_]\w*|-?\d+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`(?:\\\\.|[^`\\\\])*`" + `|\[\?|\[\]|\|\||&&|[<>=!]=|\S`)
})

// parser holds the first error and from then on sees only the end of input.
type parser struct {
	source string
	spans  [][]int
	depth  int
	err    error
}

func (p *parser) token(ahead int) string {
	if p.err != nil || ahead >= len(p.spans) {
		return ""
	}
	return p.source[p.spans[ahead][0]:p.spans[ahead][1]]
}

func (p *parser) advance() string {
	t := p.token(0)
	if t != "" {
		p.spans = p.spans[1:]
	}
	return t
}

func (p *parser) accept(t string) bool { return p.token(0) == t && p.advance() == t }

func (p *parser) expect(t string) {
	if !p.accept(t) {
		p.fail()
	}
}

// fail blames the next token.
func (p *parser) fail() query {
	if p.err == nil {
		at, problem := len(p.source), "Incomplete expression"
		if len(p.spans) > 0 {
			at = p.spans[0][0]
			problem = fmt.Sprintf("Parse error at column %d, token \"%s\"", at, p.token(0))
		}
		p.err = fmt.Errorf("Invalid jmespath expression: %s:\n\"%s\"\n%s^", problem, p.source, strings.Repeat(" ", at+1))
	}
	return identity
}

// How strongly tokens bind to what is on their left. One that binds at least as
// strongly as withinProjection applies to each item of a projection.
const (
	bindPipe = iota + 1
	bindOr
	bindAnd
	bindCompare
	bindFlatten
	withinProjection
	bindStar
	bindFilter
	bindDot
	bindNot
	bindBracket
)

func binding(t string) int {
	switch t {
	case "|":
		return bindPipe
	case "||":
		return bindOr
	case "&&":
		return bindAnd
	case "==", "!=", "<", "<=", ">", ">=":
		return bindCompare
	case "[]":
		return bindFlatten
	case "[?":
		return bindFilter
	case ".":
		return bindDot
	case "[":
		return bindBracket
	}
	return 0
}

func (p *parser) expression(weakest int) query {
	defer func(depth int) { p.depth = depth }(p.depth)
	if p.depth++; p.depth > maxDepth {
		return p.fail()
	}
	left := p.prefix()
	for binding(p.token(0)) > weakest {
		if p.depth++; p.depth > maxDepth {
			return p.fail()
		}
		left = p.infix(left)
	}
	return left
}

func isName(t string) bool { return t != "" && (t[0] == '_' || t[0]|0x20 >= 'a' && t[0]|0x20 <= 'z') }

func isQuoted(t string, quote byte) bool { return len(t) > 1 && t[0] == quote }

func (p *parser) name() string {
	t := p.token(0)
	if isQuoted(t, '"') {
		if v, err := value.ParseJSON(t); err == nil {
			p.advance()
			return value.Text(v)
		}
	}
	if !isName(t) {
		p.fail()
	}
	return p.advance()
}

func (p *parser) prefix() query {
	switch t := p.token(0); {
	case isName(t) && p.token(1) == "(":
		return p.function()
	case isQuoted(t, '\''):
		p.advance()
		return constant(value.Str(strings.ReplaceAll(t[1:len(t)-1], `\'`, "'")))
	case isQuoted(t, '`'):
		return p.literal(strings.ReplaceAll(t[1:len(t)-1], "\\`", "`"))
	case p.accept("@"):
		return identity
	case p.accept("!"):
		return negate(p.expression(bindNot))
	case p.accept("&"):
		return constant(&reference{p.expression(0)})
	case p.accept("("):
		defer p.expect(")")
		return p.expression(0)
	case p.accept("*"):
		return project(values, p.projected(bindStar))
	case p.accept("{"):
		return p.hash()
	case t == "[]" || t == "[?" || t == "[" && p.indexes():
		return p.infix(identity)
	case p.accept("["):
		return p.list()
	}
	return field(p.name())
}

// literal reads JSON, or else text whose quotes were left out.
func (p *parser) literal(text string) query {
	v, err := value.ParseJSON(text)
	if err != nil {
		if v, err = value.ParseJSON(`"` + strings.TrimLeft(text, " \t\n") + `"`); err != nil {
			return p.fail()
		}
	}
	p.advance()
	return constant(v)
}

// indexes reports whether the bracket that is next opens an index, a slice or [*].
func (p *parser) indexes() bool {
	_, err := strconv.Atoi(p.token(1))
	return err == nil || p.token(1) == ":" || p.token(1) == "*" && p.token(2) == "]"
}

func (p *parser) infix(left query) query {
	switch t := p.advance(); t {
	case "|":
		return then(left, p.expression(bindPipe))
	case "||", "&&":
		return logic(left, p.expression(binding(t)), t == "||")
	case ".":
		if p.accept("*") {
			return project(then(left, values), p.projected(bindDot))
		}
		return then(left, p.afterDot(bindDot))
	case "[]":
		return project(then(left, flatten), p.projected(bindFlatten))
	case "[?":
		condition := p.expression(0)
		p.expect("]")
		return project(then(left, filter(condition)), p.projected(bindFilter))
	case "[":
		return p.index(left)
	default:
		return compare(t, left, p.expression(bindCompare))
	}
}

func (p *parser) index(left query) query {
	if p.accept("*") {
		p.expect("]")
		return project(left, p.projected(bindStar))
	}
	bounds, colons := [3]value.Value{value.None, value.None, value.None}, 0
	for ; ; colons++ {
		if n, err := strconv.Atoi(p.token(0)); err == nil {
			bounds[colons] = value.Int(n)
			p.advance()
		}
		if colons == 2 || !p.accept(":") {
			break
		}
	}
	n, isIndex := bounds[0].(value.Int)
	if colons == 0 && !isIndex {
		return p.fail()
	}
	if p.expect("]"); colons == 0 {
		return then(left, item(int(n)))
	}
	return project(then(left, slice(bounds)), p.projected(bindStar))
}

// projected reads what a projection applies to each of its items.
func (p *parser) projected(weakest int) query {
	switch {
	case binding(p.token(0)) < withinProjection:
		return identity
	case p.accept("."):
		return p.afterDot(weakest)
	}
	return p.expression(weakest)
}

func (p *parser) afterDot(weakest int) query {
	switch t := p.token(0); {
	case p.accept("["):
		return p.list()
	case p.accept("{"):
		return p.hash()
	case isName(t) || isQuoted(t, '"') || t == "*":
		return p.expression(weakest)
	}
	return p.fail()
}

func (p *parser) expressions(closing string) (all []query) {
	for more := true; more; more = p.accept(",") {
		all = append(all, p.expression(0))
	}
	p.expect(closing)
	return all
}

func (p *parser) list() query { return selectList(p.expressions("]")) }

func (p *parser) hash() query {
	var names []string
	var queries []query
	for more := true; more; more = p.accept(",") {
		names = append(names, p.name())
		p.expect(":")
		queries = append(queries, p.expression(0))
	}
	p.expect("}")
	return selectHash(names, queries)
}

func (p *parser) function() query {
	name := p.advance()
	if p.advance(); p.accept(")") {
		return call(name, nil)
	}
	return call(name, p.expressions(")"))
}
