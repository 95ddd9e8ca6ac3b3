package syntax

import (
	"slices"
	"strconv"
	"strings"

	"krikri/internal/value"
)

// Binding strengths of the infix operators, and of prefix "not".
const (
	levelOr = iota + 1
	levelAnd
	levelNot
	levelCompare
	levelSum
	levelConcat
	levelProduct
	levelPower
)

// infix returns the operator that is next and its strength, or 0.
func (p *parser) infix() (op string, level int) {
	t := p.peek()
	if t.kind != tokName && t.kind != tokOperator {
		return "", 0
	}
	switch t.text {
	case "or":
		level = levelOr
	case "and":
		level = levelAnd
	case "==", "!=", "<", "<=", ">", ">=", "in":
		level = levelCompare
	case "not":
		if p.second().is("in") {
			return "not in", levelCompare
		}
	case "+", "-":
		level = levelSum
	case "~":
		level = levelConcat
	case "*", "/", "//", "%":
		level = levelProduct
	case "**":
		level = levelPower
	}
	return t.text, level
}

// expression reads an expression, inline ifs included.
func (p *parser) expression() Expr {
	defer p.restoreDepth(p.depth)
	firstUse := len(p.template.Plugins)
	e := p.operators(levelOr)
	for p.accept("if") {
		p.deeper()
		cond := &Cond{Then: e, If: p.operators(levelOr)}
		if p.accept("else") {
			cond.Else = p.expression()
		} else {
			cond.Line = p.line()
		}
		for i := firstUse; i < len(p.template.Plugins); i++ {
			p.template.Plugins[i].Guarded = true
		}
		e = cond
	}
	return e
}

// operators reads operands joined by operators at least as strong as weakest.
// All of them group to the left.
func (p *parser) operators(weakest int) Expr {
	defer p.restoreDepth(p.depth)
	p.deeper()
	var left Expr
	if weakest <= levelNot && p.accept("not") {
		left = &Unary{Op: "not", Of: p.operators(levelNot)}
	} else {
		left = p.pipeline(p.signed())
	}
	for previous := 0; ; {
		op, level := p.infix()
		if level < weakest {
			return left
		}
		p.next += 1 + strings.Count(op, " ")
		right := p.operators(level + 1)
		switch {
		case level == levelCompare && previous == level:
			chain := left.(*Compare)
			chain.Operands, chain.Ops = append(chain.Operands, right), append(chain.Ops, op)
		case level == levelCompare:
			left = &Compare{Operands: []Expr{left, right}, Ops: []string{op}}
		case level == levelConcat && previous == level:
			chain := left.(*Concat)
			chain.Parts = append(chain.Parts, right)
		case level == levelConcat:
			left = &Concat{Parts: []Expr{left, right}}
		default:
			p.deeper()
			left = &Binary{Op: op, Left: left, Right: right}
		}
		previous = level
	}
}

func (p *parser) signed() Expr {
	if p.sees("-") || p.sees("+") {
		p.deeper()
		return &Unary{Op: p.advance().text, Of: p.signed()}
	}
	return p.accessors(p.atom())
}

func (p *parser) atom() Expr {
	t := p.peek()
	switch {
	case t.kind == tokName:
		return p.name(p.advance().text)
	case t.kind == tokString:
		var text strings.Builder
		for p.peek().kind == tokString {
			text.WriteString(p.advance().text)
		}
		return &Const{value.Str(text.String())}
	case t.kind == tokInteger:
		return p.integer()
	case t.kind == tokFloat:
		f, _ := strconv.ParseFloat(strings.ReplaceAll(p.advance().text, "_", ""), 64) // too large is infinite, as in Python
		return &Const{value.Float(f)}
	case p.accept("("):
		var e Expr = &List{Tuple: true}
		if !p.sees(")") {
			e = p.tuple(p.expression)
		}
		p.expect(")")
		return e
	case p.accept("["):
		list := &List{}
		p.commaList("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case p.accept("{"):
		dict := &Dict{}
		p.commaList("}", func() {
			dict.Keys = append(dict.Keys, p.expression())
			p.expect(":")
			dict.Values = append(dict.Values, p.expression())
		})
		return dict
	}
	p.fail("unexpected '%s'", t)
	return &Const{value.None}
}

func (p *parser) integer() Expr {
	text := p.advance().text
	n, ok := parseInteger(text)
	if !ok {
		p.fail("invalid number '%s'", text)
	}
	return &Const{n}
}

func (p *parser) name(id string) Expr {
	switch id {
	case "true", "True":
		return &Const{value.Bool(true)}
	case "false", "False":
		return &Const{value.Bool(false)}
	case "none", "None":
		return &Const{value.None}
	}
	for _, m := range p.macros {
		if !slices.Contains(m.Params, id) {
			m.Varargs, m.Kwargs, m.Caller = m.Varargs || id == "varargs", m.Kwargs || id == "kwargs", m.Caller || id == "caller"
		}
	}
	return &Name{id}
}

// commaList reads items up to and including a closing bracket.
func (p *parser) commaList(closing string, item func()) {
	for first := true; p.err == nil && !p.accept(closing); first = false {
		if !first {
			if p.expect(","); p.accept(closing) {
				return
			}
		}
		item()
	}
}

// tuple reads one item, or several with commas between them and no brackets.
func (p *parser) tuple(item func() Expr) Expr {
	ended := func() bool {
		t := p.peek()
		return t.kind == tokPrintEnd || t.kind == tokBlockEnd || t.is(")")
	}
	if ended() {
		p.fail("Expected an expression, got '%s'", p.peek())
	}
	first := item()
	if !p.sees(",") {
		return first
	}
	tuple := &List{Items: []Expr{first}, Tuple: true}
	for p.accept(",") && !ended() {
		tuple.Items = append(tuple.Items, item())
	}
	return tuple
}

// IsMutator reports whether a method of that name changes its list or dict.
func IsMutator(name string) bool {
	switch name {
	case "append", "extend", "insert", "remove", "pop", "popitem", "clear", "sort", "reverse", "update", "setdefault":
		return true
	}
	return false
}

// accessors reads the attributes, subscripts and calls after e.
func (p *parser) accessors(e Expr) Expr {
	for {
		switch {
		case p.accept("."):
			switch p.peek().kind {
			case tokName:
				name := p.advance().text
				e, p.template.Mutates = &Attr{Of: e, Name: name}, p.template.Mutates || IsMutator(name)
			case tokInteger:
				e = &Index{Of: e, Key: p.integer()}
			default:
				p.fail("expected name or number")
			}
		case p.accept("["):
			e = p.subscript(e)
		case p.accept("("):
			e = &Call{Func: e, Args: p.arguments()}
		default:
			return e
		}
		p.deeper()
	}
}

func (p *parser) subscript(of Expr) Expr {
	bound := func() Expr {
		if p.sees(":") || p.sees("]") {
			return nil
		}
		return p.expression()
	}
	start := bound()
	if p.accept(":") {
		slice := &Slice{Of: of, Start: start, Stop: bound()}
		if p.accept(":") {
			slice.Step = bound()
		}
		p.expect("]")
		return slice
	}
	if start != nil && p.accept("]") {
		return &Index{Of: of, Key: start}
	}
	key := &List{Tuple: true}
	if start != nil {
		key.Items = []Expr{start}
	}
	for p.err == nil && !p.accept("]") {
		p.expect(",")
		key.Items = append(key.Items, p.expression())
	}
	return &Index{Of: of, Key: key}
}

// arguments reads a call's arguments, after the opening bracket.
func (p *parser) arguments() Args {
	var a Args
	p.commaList(")", func() {
		inOrder := a.StarStar == nil
		switch {
		case p.accept("**"):
			a.StarStar = p.expression()
		case p.accept("*"):
			inOrder = inOrder && a.Star == nil
			a.Star = p.expression()
		case p.peek().kind == tokName && p.second().is("="):
			name := p.advance().text
			if p.advance(); slices.Contains(a.Names, name) {
				p.fail("keyword argument repeated: %s", name)
			}
			a.Names, a.Named = append(a.Names, name), append(a.Named, p.expression())
		default:
			inOrder = inOrder && a.Star == nil && a.Names == nil
			a.Pos = append(a.Pos, p.expression())
		}
		if !inOrder {
			p.fail("invalid syntax for function call expression")
		}
	})
	return a
}

// pipeline reads the filters and tests after e, and calls of their results.
func (p *parser) pipeline(e Expr) Expr {
	for {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		case p.accept("("):
			e = &Call{Func: e, Args: p.arguments()}
		default:
			return e
		}
		p.deeper()
	}
}

func (p *parser) pluginName(test bool) string {
	parts := []string{p.expectKind(tokName)}
	for p.accept(".") {
		parts = append(parts, p.expectKind(tokName))
	}
	name := strings.Join(parts, ".")
	p.template.Plugins = append(p.template.Plugins, PluginUse{Name: name, Test: test, Guarded: p.guarded, Line: p.line()})
	return name
}

func (p *parser) filter(in Expr) Expr {
	f := &Apply{In: in, Name: p.pluginName(false)}
	if p.accept("(") {
		f.Args = p.arguments()
	}
	return f
}

func (p *parser) test(in Expr) Expr {
	negated := p.accept("not")
	t := &Apply{In: in, Name: p.pluginName(true), Test: true}
	switch next := p.peek(); {
	case p.accept("("):
		t.Args = p.arguments()
	case next.is("is"):
		p.fail("You cannot chain multiple tests with is")
	case next.is("else") || next.is("or") || next.is("and"):
	case next.kind >= tokName && next.kind <= tokFloat || next.is("[") || next.is("{"):
		t.Pos = []Expr{p.accessors(p.atom())}
	}
	if negated {
		return &Unary{Op: "not", Of: t}
	}
	return t
}
