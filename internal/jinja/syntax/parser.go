package syntax

import (
	"fmt"
	"math/big"
	"strings"

	"krikri/internal/value"
)

// maxDepth bounds the height of a tree, so that walking one cannot exhaust the stack.
const maxDepth = 400

// Error is a fault in a template's text.
type Error struct {
	Msg  string
	Line int
}

func (e *Error) Error() string { return e.Msg }

// parser holds the first error and from then on sees only the end of input, so
// its methods need not check for failure.
type parser struct {
	*scanner
	next     int
	err      *Error
	depth    int
	template Template
	open     []openTag
	guarded  bool
	inLoop   bool
	macros   []*Macro
	// newlines is how many there are before the offset counted.
	newlines, counted int
}

// Parse reads a template.
func Parse(text string, options Options) (*Template, error) {
	p := &parser{scanner: scan(text, options)}
	if p.template.Body = p.body(); p.err != nil {
		return nil, p.err
	}
	template := p.template
	return &template, nil
}

// ParseExpression reads an expression that stands without delimiters.
func ParseExpression(text string) (Expr, []PluginUse, error) {
	s := &scanner{Options: Defaults(), src: text}
	s.finish(s.inside(noTag))
	p := &parser{scanner: s}
	e := p.expression()
	if p.peek().kind != tokEnd {
		p.fail("chunk after expression")
	}
	if p.err != nil {
		return nil, nil, p.err
	}
	return e, p.template.Plugins, nil
}

// line returns that of the next token.
func (p *parser) line() int {
	at := min(p.tokens[p.next].at, len(p.src))
	if at < p.counted {
		p.newlines = 0
		p.counted = 0
	}
	p.newlines += strings.Count(p.src[p.counted:at], "\n")
	p.counted = at
	return 1 + p.newlines
}

// place notes the line on which some statements start, and returns them.
func (p *parser) place(line int, statements ...Stmt) []Stmt {
	if p.template.Lines == nil {
		p.template.Lines = map[Stmt]int{}
	}
	for _, s := range statements {
		p.template.Lines[s] = line
	}
	return statements
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{Msg: fmt.Sprintf(format, args...), Line: p.line()}
	}
}

func (p *parser) peek() token {
	t := p.tokens[p.next]
	if t.kind == tokError {
		p.fail("%s", t.text)
	}
	if p.err != nil {
		return token{}
	}
	return t
}

// second returns the token after the next.
func (p *parser) second() token { return p.tokens[min(p.next+1, len(p.tokens)-1)] }

func (p *parser) advance() token {
	t := p.peek()
	if t.kind != tokEnd {
		p.next++
	}
	return t
}

func (t token) is(text string) bool {
	return t.text == text && (t.kind == tokName || t.kind == tokOperator)
}

func (p *parser) sees(text string) bool { return p.peek().is(text) }

// accept consumes a keyword or operator if it is next.
func (p *parser) accept(text string) bool {
	if !p.sees(text) {
		return false
	}
	p.next++
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.missing(text)
	}
}

func (p *parser) expectKind(kind tokenKind) string {
	if p.peek().kind != kind {
		p.missing(token{kind: kind, text: "name"}.String())
	}
	return p.advance().text
}

func (p *parser) missing(want string) {
	if got := p.peek(); got.kind == tokEnd {
		p.fail("unexpected end of template, expected '%s'.", want)
	} else {
		p.fail("expected token '%s', got '%s'", want, got)
	}
}

// deeper counts one more level of the tree. The caller restores p.depth.
func (p *parser) deeper() {
	if p.depth++; p.depth > maxDepth {
		p.fail("cannot read a template that nests more than %d levels deep: split it up", maxDepth)
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

func parseInteger(text string) (value.Value, bool) {
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		return value.None, false
	}
	return value.FromBig(n), true
}
