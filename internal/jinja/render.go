package jinja

import (
	"errors"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// render is one evaluation of one template or expression.
type render struct {
	*Context
	source       value.String
	program      *program
	searchDirs   []string
	isExpression bool
	// conditional makes string constants that hold templates render.
	conditional bool
	// mutates tells that the template may change a container, so that it matters which are copies.
	mutates bool
	// read holds the variables read so far, so that a change to one lasts.
	read []binding
	room [2]binding
	top  frame
	// files holds the path of each file that takes part, and statement is the one being executed.
	files     map[*program]string
	statement syntax.Stmt
	// serial tells this rendering from every other of its engine.
	serial int
	// touchesBefore is how often its context had read a secret when it began.
	touchesBefore int
}

type binding struct {
	name  string
	value value.Value
}

// frame holds the names that a template binds in one scope.
type frame struct {
	parent *frame
	names  []binding
	// sealed hides the context's variables, as an import does.
	sealed bool
	// document is set on the outermost frame of a file that has blocks.
	document *document
}

func (f *frame) set(name string, v value.Value) {
	for i := range f.names {
		if f.names[i].name == name {
			f.names[i].value = v
			return
		}
	}
	f.names = append(f.names, binding{name, v})
}

func find(bindings []binding, name string) value.Value {
	for i := range bindings {
		if bindings[i].name == name {
			return bindings[i].value
		}
	}
	return nil
}

// render evaluates a trusted template. Its failure is returned as a marker.
func (c *Context) render(source value.String, notes *lenience) value.Value {
	r := &render{Context: c, source: source}
	for _, outer := range c.engine.active {
		if outer.Context == c && outer.source == source {
			return r.fault(py.ErrRecursion)
		}
	}
	return r.run(c.engine.parseInline(source.Text), notes)
}

func (r *render) run(p *program, notes *lenience) value.Value {
	if p.err != nil {
		return r.syntaxFault(p)
	}
	e := r.engine
	r.program, r.read, e.active = p, r.room[:0], append(e.active, r)
	e.renderings++
	r.serial = e.renderings
	r.touchesBefore = r.root.secrecy.touches
	tripped := e.wire.Take()
	out := output{resolver: (*resolver)(r.Context), notes: notes}
	err := e.enter()
	if err == nil {
		err = r.document(p.template, &r.top, &out)
	}
	var fault *py.Marker
	if err != nil {
		fault = r.fault(err)
	}
	e.depth--
	e.active = e.active[:len(e.active)-1]
	e.wire.Reset(tripped)
	return r.conclude(&out, fault)
}

func (r *render) conclude(out *output, fault *py.Marker) value.Value {
	if fault != nil && out.notes != nil {
		truncated := &py.Marker{Err: r.failure("template potentially truncated"), Wire: fault.Wire}
		if errors.Join(out.add(fault), out.add(truncated)) != nil {
			return fault
		}
	} else if fault != nil {
		if earlier, ok := out.value().(*py.Marker); ok {
			return earlier
		}
		return fault
	}
	result := out.value()
	if text, ok := py.AsText(result); ok && r.program.newlines > trailingNewlines(text) {
		return value.Str(text + strings.Repeat(r.program.newline, r.program.newlines-trailingNewlines(text)))
	}
	return result
}

func (r *render) kind() string {
	if r.isExpression {
		return "expression"
	}
	return "template"
}

func (r *render) failure(msg string) *diag.Error {
	culprit := r.culprit()
	return &diag.Error{Msg: msg, Origin: value.OriginOf(culprit), Subject: culprit.Text}
}

// failed returns a marker for an error with a cause.
func (r *render) failed(msg string, cause error) *py.Marker {
	err := r.failure(msg)
	if err.Cause = diag.From(cause); err.Cause != nil && err.Cause.Kind != diag.Undefined {
		err.Kind = err.Cause.Kind
	}
	return &py.Marker{Err: err, Wire: &r.engine.wire}
}

// fault returns the marker for an error that stopped an evaluation. A marker that
// was used on the way is its true cause.
func (r *render) fault(err error) *py.Marker {
	if m := r.blame(err); m != nil {
		return m
	}
	if errors.Is(err, py.ErrRecursion) {
		return r.failed("Recursive loop detected in "+r.kind()+": "+py.ErrRecursion.Error(), nil)
	}
	r.noteFailure(err)
	return r.failed("Error rendering "+r.kind()+".", err)
}

// blame returns the marker that an operation used or failed with, or nil.
func (r *render) blame(err error) *py.Marker {
	if m := r.engine.wire.Take(); m != nil || err == nil {
		return m
	}
	return asMarker(err)
}

// lookup returns the value of a name.
func (r *render) lookup(name string, f *frame) value.Value {
	sealed := false
	for scope := f; scope != nil; scope = scope.parent {
		if v := find(scope.names, name); v != nil {
			return v
		}
		sealed = scope.sealed
	}
	if !sealed {
		if v := find(r.read, name); v != nil {
			return v
		}
		if stored, ok := r.scope.Lookup(name); ok {
			v := r.Resolve(stored)
			r.read = append(r.read, binding{name, v})
			return v
		}
	}
	if v := r.global(name, f); v != nil {
		return v
	}
	return &py.Marker{Name: name, Source: r.culprit(), Wire: &r.engine.wire}
}

// embedded renders a string constant that holds a template, as conditionals and
// the terms of lookups still allow.
func (r *render) embedded(c *syntax.Const, example string) value.Value {
	s, ok := c.Value.(value.String)
	if !ok || !value.HasTemplateSyntax(s.Text) {
		return c.Value
	}
	r.engine.warn(r.failure("Jinja constant strings should not contain embedded templates. "+
		"This feature will be disabled by default in ansible-core 2.23.").WithHelp("Use inline expressions, for example: %s", example), false)
	return r.render(value.Trusted(s.Text, value.OriginOf(r.source)), nil)
}

// Resolve implements py.Host, as the methods below do.
func (r *render) Resolve(stored value.Value) value.Value {
	return (*resolver)(r.Context).Resolve(stored)
}

func (r *render) Undefined(msg string) *py.Marker {
	return &py.Marker{Msg: msg, Source: r.culprit(), Wire: &r.engine.wire}
}

func (r *render) Attr(v value.Value, name string) (value.Value, error) {
	return methods.Attr(r, v, name)
}

func (r *render) Item(v, key value.Value) (value.Value, error) { return methods.Item(r, v, key) }
func (r *render) Plugin(name string, test bool) *py.Def        { return r.engine.plugin(name, test) }
func (r *render) Control() *control.Machine                    { return r.engine.config.Control }

func (r *render) Warn(msg string, deprecation bool) {
	r.engine.warn(&diag.Error{Msg: msg}, deprecation)
}

func (r *render) Apply(def *py.Def, in value.Value, args py.Args) value.Value {
	if def.Traits&py.Tolerant == 0 {
		if m := py.FirstMarker(in); m != nil {
			return m
		} else if m := args.Marker(); m != nil {
			return m
		}
	}
	outer := r.engine.wire.Take()
	result, err := def.Invoke(r, in, args)
	if err == nil {
		err = r.engine.spend(1 + cost(in) + cost(result))
	}
	if m := r.blame(err); m != nil {
		result = m
	} else if err != nil {
		r.noteOperands(in, slices.Concat(args.Pos, args.Named.Values()))
		name := def.Names[0]
		if def.Collection != "" {
			name = def.Collection + "." + name
		}
		result = r.failed("The "+pluginKind(def.IsTest)+" plugin '"+name+"' failed.", err)
	}
	r.engine.wire.Reset(outer)
	if key, ok := result.(value.String); ok && key.IsTemplate() {
		return r.Resolve(key)
	}
	return result
}
