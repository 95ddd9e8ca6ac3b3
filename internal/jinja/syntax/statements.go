package syntax

import (
	"slices"
	"strings"

	"krikri/internal/value"
)

// openTag is a statement whose body is being read, with the tags that may end it.
type openTag struct {
	name string
	ends []string
}

// body reads statements up to the end of input, or into a tag that ends the
// innermost open one.
func (p *parser) body() []Stmt {
	var body []Stmt
	for {
		line := p.line()
		switch t := p.advance(); t.kind {
		case tokText:
			body = append(body, &Text{value.Str(t.text)})
		case tokPrintBegin:
			body = append(body, p.place(line, &Print{p.tuple(p.expression)})...)
			p.expectKind(tokPrintEnd)
		case tokBlockBegin:
			if n := len(p.open); n > 0 && slices.ContainsFunc(p.open[n-1].ends, p.sees) {
				return body
			}
			body = append(body, p.place(line, p.statement()...)...)
			p.expectKind(tokBlockEnd)
		default:
			if len(p.open) > 0 {
				p.misplaced("Unexpected end of template.", "")
			}
			return body
		}
	}
}

// nested reads the end of an opening tag, a body, and the word that ends it.
func (p *parser) nested(name string, ends ...string) (body []Stmt, end string) {
	defer p.restoreDepth(p.depth)
	p.deeper()
	p.accept(":")
	p.expectKind(tokBlockEnd)
	guarded := p.guarded
	p.open, p.guarded = append(p.open, openTag{name, ends}), name == "if"
	body = p.body()
	p.open, p.guarded = p.open[:len(p.open)-1], guarded
	return body, p.advance().text
}

func (p *parser) misplaced(msg, tag string) {
	if n := len(p.open); n > 0 {
		wanted := "'" + strings.Join(p.open[n-1].ends, "' or '") + "'"
		if slices.ContainsFunc(p.open, func(o openTag) bool { return slices.Contains(o.ends, tag) }) {
			msg += " You probably made a nesting mistake. Jinja is expecting this tag, but currently looking for " + wanted + "."
		} else {
			msg += " Jinja was looking for the following tags: " + wanted + "."
		}
		msg += " The innermost block that needs to be closed is '" + p.open[n-1].name + "'."
	}
	p.fail("%s", msg)
}

func (p *parser) statement() []Stmt {
	t := p.advance()
	if t.kind != tokName {
		p.fail("tag name expected")
		return nil
	}
	if t.text == "print" {
		var prints []Stmt
		for more := p.peek().kind != tokBlockEnd; more; more = p.accept(",") {
			prints = append(prints, &Print{p.expression()})
		}
		return prints
	}
	s := p.tagged(t.text)
	if s == nil {
		p.misplaced("Encountered unknown tag '"+t.text+"'.", t.text)
	}
	return []Stmt{s}
}

// tagged reads the statement that a tag opens, or returns nil for an unknown tag.
func (p *parser) tagged(tag string) Stmt {
	switch tag {
	case "if":
		return p.conditional()
	case "for":
		return p.loop()
	case "set":
		return p.assignment()
	case "with":
		return p.with()
	case "autoescape":
		// Ansible never escapes output, so the tag only opens a scope.
		p.expression()
		body, _ := p.nested(tag, "endautoescape")
		return &With{Body: body}
	case "filter":
		capture := &Capture{Filter: p.filters(p.filter(nil))}
		capture.Body, _ = p.nested(tag, "endfilter")
		return capture
	case "macro":
		m := &Macro{Name: p.expectKind(tokName)}
		p.expect("(")
		p.parameters(m)
		return p.macroBody(m, tag)
	case "call":
		return p.callBlock()
	case "block":
		return p.block()
	case "extends":
		if slices.ContainsFunc(p.open, func(o openTag) bool { return o.name != "if" }) {
			p.fail("cannot use extend from a non top-level scope")
		}
		return &Extends{p.expression()}
	case "include":
		return p.include()
	case "import":
		s := &Import{File: p.expression()}
		p.expect("as")
		s.As = p.expectKind(tokName)
		p.context(&s.Context)
		return s
	case "from":
		return p.fromImport()
	case "do":
		if p.Do {
			return &Do{p.tuple(p.expression)}
		}
	case "break", "continue":
		if p.LoopControls {
			if !p.inLoop {
				p.fail("'%s' outside loop", tag)
			}
			return &Jump{Break: tag == "break"}
		}
	}
	return nil
}

func (p *parser) plainExpression() Expr { return p.operators(levelOr) }

func (p *parser) conditional() Stmt {
	first := &If{}
	for s := first; ; {
		guarded := p.guarded
		p.guarded = true
		s.Cond = p.tuple(p.plainExpression)
		p.guarded = guarded
		var end string
		s.Then, end = p.nested("if", "elif", "else", "endif")
		if end == "else" {
			s.Else, _ = p.nested("if", "endif")
		}
		if end != "elif" {
			return first
		}
		next := &If{}
		s.Else = p.place(p.line(), next)
		s = next
	}
}

func (p *parser) loop() Stmt {
	s := &For{Target: p.target(false)}
	p.expect("in")
	s.In = p.tuple(p.plainExpression)
	if p.accept("if") {
		s.Cond = p.expression()
	}
	s.Recursive = p.accept("recursive")
	outer := p.inLoop
	p.inLoop = true
	var end string
	s.Body, end = p.nested("for", "endfor", "else")
	if p.inLoop = outer; end == "else" {
		s.Else, _ = p.nested("for", "endfor")
	}
	return s
}

// target reads what an assignment or loop binds.
func (p *parser) target(namespaces bool) Expr {
	defer p.restoreDepth(p.depth)
	p.deeper()
	return p.tuple(func() Expr {
		if p.accept("(") {
			defer p.expect(")")
			return p.target(namespaces)
		}
		e := p.atom()
		if _, ok := e.(*Name); !ok {
			p.fail("can't assign to 'const'")
		}
		if namespaces && p.accept(".") {
			return &Attr{Of: e, Name: p.expectKind(tokName)}
		}
		return e
	})
}

func (p *parser) filters(e Expr) Expr {
	defer p.restoreDepth(p.depth)
	for p.accept("|") {
		p.deeper()
		e = p.filter(e)
	}
	return e
}

func (p *parser) assignment() Stmt {
	target := p.target(true)
	if p.accept("=") {
		return &Set{Target: target, Value: p.tuple(p.expression)}
	}
	capture := &Capture{Target: target, Filter: p.filters(nil)}
	capture.Body, _ = p.nested("set", "endset")
	return capture
}

func (p *parser) with() Stmt {
	s := &With{}
	for p.err == nil && p.peek().kind != tokBlockEnd {
		if s.Targets != nil {
			p.expect(",")
		}
		s.Targets = append(s.Targets, p.target(false))
		p.expect("=")
		s.Values = append(s.Values, p.expression())
	}
	s.Body, _ = p.nested("with", "endwith")
	return s
}

func (p *parser) parameters(m *Macro) {
	p.commaList(")", func() {
		m.Params = append(m.Params, p.expectKind(tokName))
		var fallback Expr
		if p.accept("=") {
			fallback = p.expression()
		} else if n := len(m.Defaults); n > 0 && m.Defaults[n-1] != nil {
			p.fail("non-default argument follows default argument")
		}
		m.Defaults = append(m.Defaults, fallback)
	})
}

func (p *parser) macroBody(m *Macro, tag string) *Macro {
	inLoop := p.inLoop
	p.macros, p.inLoop = append(p.macros, m), false
	m.Body, _ = p.nested(tag, "end"+tag)
	p.macros, p.inLoop = p.macros[:len(p.macros)-1], inLoop
	return m
}

func (p *parser) callBlock() Stmt {
	caller := &Macro{Name: "caller"}
	if p.accept("(") {
		p.parameters(caller)
	}
	call, ok := p.expression().(*Call)
	if !ok {
		p.fail("expected call")
	}
	return &CallBlock{Call: call, Caller: p.macroBody(caller, "call")}
}

func (p *parser) block() Stmt {
	b := &Block{Name: p.expectKind(tokName)}
	b.Scoped = p.accept("scoped")
	b.Required = p.accept("required")
	if p.sees("-") {
		p.fail("Block names in Jinja have to be valid Python identifiers and may not contain hyphens, use an underscore instead.")
	}
	if p.template.Blocks[b.Name] != nil {
		p.fail("block '%s' defined twice", b.Name)
	} else if p.template.Blocks == nil {
		p.template.Blocks = map[string]*Block{}
	}
	p.template.Blocks[b.Name] = b
	inLoop := p.inLoop
	p.inLoop = false
	b.Body, _ = p.nested("block", "endblock")
	p.inLoop = inLoop
	p.accept(b.Name)
	return b
}

// context reads "with context" or "without context", if either is next.
func (p *parser) context(with *bool) bool {
	if !p.sees("with") && !p.sees("without") || !p.second().is("context") {
		return false
	}
	*with = p.sees("with")
	p.next += 2
	return true
}

func (p *parser) include() Stmt {
	s := &Include{File: p.expression(), Context: true}
	if p.sees("ignore") && p.second().is("missing") {
		s.IgnoreMissing = true
		p.next += 2
	}
	p.context(&s.Context)
	return s
}

func (p *parser) fromImport() Stmt {
	s := &Import{File: p.expression()}
	p.expect("import")
	for !p.context(&s.Context) {
		name := p.expectKind(tokName)
		if strings.HasPrefix(name, "_") {
			p.fail("names starting with an underline can not be imported")
		}
		alias := name
		if p.accept("as") {
			alias = p.expectKind(tokName)
		}
		s.Names, s.Aliases = append(s.Names, name), append(s.Aliases, alias)
		if p.context(&s.Context) || !p.accept(",") {
			break
		}
	}
	return s
}
