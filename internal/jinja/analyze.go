package jinja

import (
	"maps"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// Expr is an expression for Patterns. The names that its template binds are
// replaced by their definitions, so it stands by itself.
type Expr = syntax.Expr

// Analysis is what a template may use, on any path through it.
type Analysis struct {
	// Vars are the variables read, each once.
	Vars []string
	// SureVars are those among them that every path reads.
	SureVars []string
	// Picks lists each read of those variables, but through lookups and hostvars.
	Picks []Pick
	// Keys holds the literal keys and attributes that it picks from anything, and Bound the names that it binds.
	Keys, Bound []string
	Lookups     []LookupUse
	// FileUses are the filters and tests that look at the control machine.
	FileUses []*Use
	// Includes name the files that are included, imported or extended. Each gives a name or a list of them.
	Includes       []Expr
	Filters, Tests []string
	// Computed holds the filters, tests and lookups whose names are not written out.
	Computed []ComputedUse
	Peers    []PeerRead
	// Facts names the facts that it picks from ansible_facts.
	Facts []string
	// TakenApart holds the texts of which it takes the base name or the parts.
	TakenApart []Expr
	// Varies is set if one of its filters or functions rests on chance or on the time.
	Varies bool
	// Output is the template's own value.
	Output Expr
}

// LookupUse is a call of lookup or query. Name is empty if it is computed.
type LookupUse struct {
	Name    string
	Terms   []Expr
	Options map[string]Expr
	*Use
}

// HasLiteralTerms reports whether each term is a text that is written out.
func (u *LookupUse) HasLiteralTerms() bool {
	return !slices.ContainsFunc(u.Terms, func(term Expr) bool { return constantText(term) == "" })
}

// ComputedUse is a plugin whose name is an expression. Kind is filter, test or lookup.
type ComputedUse struct {
	Kind string
	Name Expr
}

// PeerRead is a use of hostvars. Var is empty if it is computed, or all are read.
type PeerRead struct {
	Host Expr
	Var  string
	// Name gives the variable's name. It is nil if all are read.
	Name Expr
}

// Analyze reads a template, or an expression, without evaluating it. It accepts
// every extension, and filters and tests of any name.
func Analyze(text string, isExpression bool) (*Analysis, error) {
	options := syntax.Defaults()
	options.RawStrings = true
	return analyze(text, isExpression && !isWholeTemplate(strings.TrimSpace(text)), options)
}

// AnalyzeFile is Analyze for a template file, with the template module's options.
// The origin of a syntax error has the line, but no file.
func AnalyzeFile(text string, options *value.Dict) (*Analysis, error) {
	settings := syntax.Defaults()
	if err := settings.Override(options); err != nil {
		return nil, err
	}
	return analyze(text, false, settings)
}

func analyze(text string, isExpression bool, options syntax.Options) (*Analysis, error) {
	a := &analyzer{locals: map[string]local{}, conditional: isExpression, picked: map[*syntax.Name]bool{}, called: map[Expr]bool{}}
	a.plain = map[Expr]bool{}
	var err error
	if a.Output, err = a.source(text, isExpression, options); err != nil {
		kind := (&render{isExpression: isExpression}).kind()
		at := diag.Pos{Line: faultLine(err, headerLines(text, options))}
		return nil, &diag.Error{Msg: "Syntax error in " + kind + ": " + err.Error(), Origin: at, Subject: text}
	}
	for i := range a.Picks {
		if a.mutates {
			a.Picks[i].Conditions = nil
		}
	}
	return &a.Analysis, nil
}

type analyzer struct {
	Analysis
	locals map[string]local
	// conditional tells that string constants may be templates.
	conditional bool
	// guards holds the conditions around what is being visited.
	guards []guard
	// loops holds the loops and macros around it.
	loops []loopUse
	// wholeHosts holds the expressions that stand for all the variables of some hosts, each with those hosts.
	wholeHosts map[Expr]Expr
	// picked holds the names whose Pick has been begun, and called what the calls so far call.
	picked map[*syntax.Name]bool
	called map[Expr]bool
	// plain holds the conditions that read no local name, and localReads counts such reads.
	plain      map[Expr]bool
	localReads int
	// mutates is set if a method may change a value in place.
	mutates bool
}

// local is what a name that the template binds stands for.
type local struct {
	expr Expr
	// maybe is set if on some path the name is still the variable's.
	maybe bool
}

// unknown is an expression that may have any value.
func unknown() Expr { return &syntax.Name{} }

func either(a, b Expr) Expr { return &syntax.Cond{If: unknown(), Then: a, Else: b} }

func anyItem(of Expr) Expr {
	return &syntax.Index{Of: &syntax.Apply{In: of, Name: "list"}, Key: unknown()}
}

// printed is the name of a filter that gives a value's text as output does.
const printed = "{{ }}"

func addOnce(names *[]string, name string) {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

func (a *analyzer) source(text string, isExpression bool, options syntax.Options) (_ Expr, err error) {
	t := &syntax.Template{}
	if options.Do, options.LoopControls = true, true; isExpression {
		var e Expr
		e, _, err = syntax.ParseExpression(text)
		t.Body = []syntax.Stmt{&syntax.Print{Expr: e}}
	} else if text, err = options.Header(text); err == nil {
		t, err = syntax.Parse(text, options)
	}
	if err != nil {
		return nil, err
	}
	return a.body(t.Body), nil
}

// body returns the output of statements.
func (a *analyzer) body(body []syntax.Stmt) Expr {
	var parts []Expr
	for _, s := range body {
		if out := a.statement(s); out != nil {
			parts = append(parts, out)
		}
	}
	switch len(parts) {
	case 0:
		return &syntax.Const{Value: value.None}
	case 1:
		return parts[0]
	}
	for i, part := range parts {
		parts[i] = &syntax.Apply{In: part, Name: printed}
	}
	return &syntax.Concat{Parts: parts}
}

// scoped is body in a scope of its own, in which bind first sets names.
func (a *analyzer) scoped(body []syntax.Stmt, bind func()) Expr {
	outer := maps.Clone(a.locals)
	if bind != nil {
		bind()
	}
	out := a.body(body)
	a.locals = outer
	return out
}

func (a *analyzer) declare(names ...string) {
	for _, name := range names {
		addOnce(&a.Bound, name)
		a.locals[name] = local{expr: unknown()}
	}
}

func (a *analyzer) assign(target, e Expr) {
	switch target := target.(type) {
	case *syntax.Name:
		addOnce(&a.Bound, target.ID)
		a.locals[target.ID] = local{expr: e}
	case *syntax.List:
		for i, item := range target.Items {
			a.assign(item, &syntax.Index{Of: e, Key: &syntax.Const{Value: value.Int(i)}})
		}
	}
}

// statement returns a statement's output, or nil if it has none.
func (a *analyzer) statement(s syntax.Stmt) Expr {
	switch s := s.(type) {
	case *syntax.Text:
		return &syntax.Const{Value: s.Value}
	case *syntax.Print:
		return a.expr(s.Expr)
	case *syntax.Do:
		a.expr(s.Expr)
	case *syntax.Set:
		a.assign(s.Target, a.expr(s.Value))
	case *syntax.If:
		return a.branches(s)
	case *syntax.For:
		a.loop(s)
		return unknown()
	case *syntax.Capture:
		out := a.scoped(s.Body, nil)
		if a.expr(s.Filter) != nil {
			out = unknown()
		}
		if s.Target == nil {
			return out
		}
		a.assign(s.Target, out)
	case *syntax.With:
		values := a.each(s.Values, a.expr)
		return a.scoped(s.Body, func() {
			for i, target := range s.Targets {
				a.assign(target, values[i])
			}
		})
	case *syntax.Macro:
		a.declare(s.Name)
		a.macro(s)
	case *syntax.CallBlock:
		a.macro(s.Caller)
		return a.expr(s.Call)
	case *syntax.Block:
		a.scoped(s.Body, func() { a.declare("super") })
		return unknown()
	case *syntax.Extends:
		return a.file(s.File)
	case *syntax.Include:
		return a.file(s.File)
	case *syntax.Import:
		a.file(s.File)
		a.declare(append([]string{s.As}, s.Aliases...)...)
	}
	return nil
}

func (a *analyzer) loop(s *syntax.For) {
	items := a.expr(s.In)
	a.guarded(unknown(), true, func() Expr { return a.scoped(s.Else, nil) })
	outer := len(a.guards)
	a.guards = append(a.guards, guard{items, true})
	item := anyItem(items)
	defer a.enterLoop(loopUse{items: items, item: item})()
	a.scoped(s.Body, func() {
		a.declare("loop")
		a.assign(s.Target, item)
		if s.Cond != nil {
			condition := a.expr(s.Cond)
			a.guards = append(a.guards, guard{condition, true})
		}
	})
	a.guards = a.guards[:outer]
}

func (a *analyzer) file(name Expr) Expr {
	a.Includes = append(a.Includes, a.expr(name))
	return unknown()
}

func (a *analyzer) macro(m *syntax.Macro) {
	bind := func() {
		a.declare(append([]string{"caller", "varargs", "kwargs"}, m.Params...)...)
		a.each(m.Defaults, a.expr)
	}
	// A macro may be called any number of times.
	defer a.enterLoop(loopUse{items: unknown(), item: unknown()})()
	a.guarded(unknown(), true, func() Expr { return a.scoped(m.Body, bind) })
}

func (a *analyzer) branches(s *syntax.If) Expr {
	cond, before := a.condition(s.Cond), maps.Clone(a.locals)
	out := &syntax.Cond{If: cond, Then: a.guarded(cond, true, func() Expr { return a.body(s.Then) })}
	after := a.locals
	a.locals = before
	out.Else = a.guarded(cond, false, func() Expr { return a.body(s.Else) })
	for _, name := range slices.Concat(slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(a.locals))) {
		if then, otherwise := meaning(after, name), meaning(a.locals, name); then != otherwise {
			after[name] = local{&syntax.Cond{If: cond, Then: then.expr, Else: otherwise.expr}, then.maybe || otherwise.maybe}
			a.locals[name] = after[name]
		}
	}
	return out
}

func meaning(locals map[string]local, name string) local {
	if l, ok := locals[name]; ok {
		return l
	}
	return local{&syntax.Name{ID: name}, true}
}

func (a *analyzer) each(exprs []Expr, visit func(Expr) Expr) []Expr {
	out := make([]Expr, len(exprs))
	for i, e := range exprs {
		out[i] = visit(e)
	}
	return out
}

// expr notes what an expression uses, and returns it with its locals replaced.
func (a *analyzer) expr(e Expr) Expr {
	a.noteFact(e)
	if a.peer(e) {
		return a.peerResult()
	}
	isPick := a.startsPick(e)
	replaced := a.replace(e)
	if isPick {
		a.notePick(replaced)
	}
	return replaced
}

// replace is expr for what is no use of hostvars.
func (a *analyzer) replace(e Expr) Expr {
	switch e := e.(type) {
	case *syntax.Const:
		if a.conditional {
			return a.term(e)
		}
	case *syntax.Name:
		l := meaning(a.locals, e.ID)
		if _, isLocal := a.locals[e.ID]; isLocal {
			a.localReads++
		}
		if l.maybe && !isReserved(e.ID) {
			addOnce(&a.Vars, e.ID)
			if len(a.guards) == 0 {
				addOnce(&a.SureVars, e.ID)
			}
		}
		return l.expr
	case *syntax.Cond:
		condition := a.condition(e.If)
		return &syntax.Cond{If: condition, Then: a.guardedExpr(condition, true, e.Then), Else: a.guardedExpr(condition, false, e.Else)}
	case *syntax.Binary:
		if e.Op == "and" || e.Op == "or" {
			left := a.expr(e.Left)
			return syntax.WithOperands(e, []Expr{left, a.guardedExpr(left, e.Op == "and", e.Right)})
		}
	case *syntax.Apply:
		a.plugins(e)
		if looksAtControl(e) {
			applied := syntax.WithOperands(e, a.each(syntax.Operands(e), a.expr))
			a.FileUses = append(a.FileUses, a.use(applied))
			return applied
		}
	case *syntax.Call:
		if isLookup(e) {
			return a.lookup(e)
		}
		a.mutation(e)
	}
	if of, key := accessed(e); isName(of, "vars") && constantText(key) != "" {
		addOnce(&a.Vars, constantText(key))
	}
	replaced := syntax.WithOperands(e, a.each(syntax.Operands(e), a.expr))
	a.noteKey(replaced)
	a.noteNamesWithin(replaced)
	a.noteTraits(replaced)
	return replaced
}

func (a *analyzer) plugins(e *syntax.Apply) {
	names := &a.Filters
	if e.Test {
		names = &a.Tests
	}
	addOnce(names, e.Name)
	at := 0
	switch names = &a.Tests; fqcn.Short(e.Name) {
	case "map":
		names = &a.Filters
	case "selectattr", "rejectattr":
		at = 1
	case "select", "reject":
	default:
		return
	}
	if at < len(e.Pos) && constantText(e.Pos[at]) != "" {
		addOnce(names, constantText(e.Pos[at]))
	} else if at < len(e.Pos) {
		a.Computed = append(a.Computed, ComputedUse{pluginKind(names == &a.Tests), a.expr(e.Pos[at])})
	}
}

// mutation forgets the contents of a name whose method changes them.
func (a *analyzer) mutation(e *syntax.Call) {
	method, ok := e.Func.(*syntax.Attr)
	if !ok || !syntax.IsMutator(method.Name) {
		return
	}
	a.mutates = true
	if name, ok := method.Of.(*syntax.Name); ok {
		if l, bound := a.locals[name.ID]; bound {
			if list, ok := l.expr.(*syntax.List); ok {
				list.Items = append(list.Items, unknown())
			} else if dict, ok := l.expr.(*syntax.Dict); ok {
				dict.Keys, dict.Values = append(slices.Clone(dict.Keys), unknown()), append(dict.Values, unknown())
			} else {
				a.locals[name.ID] = local{either(l.expr, unknown()), l.maybe}
			}
		}
	}
}

func isName(e Expr, id string) bool {
	name, ok := e.(*syntax.Name)
	return ok && name.ID == id
}

func isLookup(e *syntax.Call) bool {
	return len(e.Pos) > 0 && (isName(e.Func, "lookup") || isName(e.Func, "query") || isName(e.Func, "q"))
}

// constantText returns the text of a string literal, and nothing for other expressions.
func constantText(e Expr) string {
	if c, ok := e.(*syntax.Const); ok {
		if s, ok := c.Value.(value.String); ok {
			return s.Text
		}
	}
	return ""
}

// term is expr for a place where a string constant may be a template.
func (a *analyzer) term(e Expr) Expr {
	switch e.(type) {
	case *syntax.List, *syntax.Dict, *syntax.Cond:
		return syntax.WithOperands(e, a.each(syntax.Operands(e), a.term))
	case *syntax.Const:
		if text := constantText(e); value.HasTemplateSyntax(text) {
			outer := a.locals
			a.locals = map[string]local{}
			out, err := a.source(text, false, syntax.Defaults())
			if a.locals = outer; err == nil {
				return out
			}
		}
		return e
	}
	return a.expr(e)
}

func (a *analyzer) lookup(e *syntax.Call) Expr {
	call := &syntax.Call{Func: e.Func, Args: syntax.Args{Pos: a.each(e.Pos, a.term), Names: e.Names, Named: a.each(e.Named, a.expr)}}
	if e.Star != nil {
		call.Pos = append(call.Pos, anyItem(a.expr(e.Star)))
	}
	call.StarStar = a.expr(e.StarStar)
	use := LookupUse{Name: constantText(e.Pos[0]), Terms: call.Pos[1:], Options: map[string]Expr{}, Use: a.use(call)}
	for i, name := range call.Names {
		use.Options[name] = call.Named[i]
	}
	if a.Lookups = append(a.Lookups, use); use.Name == "" {
		a.Computed = append(a.Computed, ComputedUse{"lookup", call.Pos[0]})
	}
	for _, term := range use.Terms {
		if fqcn.Short(use.Name) == "vars" && constantText(term) != "" {
			addOnce(&a.Vars, constantText(term))
		}
		if fqcn.Short(use.Name) == "vars" && constantText(term) == "hostvars" {
			a.notePeer(nil, nil)
		}
	}
	return call
}
