package jinja

import (
	"errors"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Context evaluates templates against one set of variables. Its results are
// concrete: they hold no lazy view, marker or Secret. Its errors are *diag.Error.
type Context struct {
	// Action is the task's module, by which with_first_found chooses its subfolder.
	Action string

	engine *Engine
	scope  Scope
	// root is the context that answers Secret, for those derived from it.
	// KeepsWithheld is set if what Resolve and With give is only stored, so that a dict may keep a
	// member that fails where it is read. A host's variables are such a dict.
	KeepsWithheld bool

	root        *Context
	secrecy     secrecy
	hasLookedUp bool
	chance      py.Chance
}

// Context returns a context over a scope.
func (e *Engine) Context(scope Scope) *Context {
	c := &Context{engine: e, scope: scope}
	c.root = c
	return c
}

func (c *Context) within(scope Scope) *Context {
	return &Context{engine: c.engine, scope: scope, root: c.root}
}

// Scope returns the variables.
func (c *Context) Scope() Scope { return c.scope }

// HasLookedUp reports whether anything evaluated so far called a lookup that can read more than variables.
func (c *Context) HasLookedUp() bool { return c.root.hasLookedUp }

// Chance returns where templates get random bytes and the time. The caller may replace it.
func (c *Context) Chance() *py.Chance { return &c.root.chance }

// begin gives an evaluation that is within no other a fresh budget.
func (c *Context) begin() {
	if e := c.engine; e.depth == 0 {
		e.steps, e.overflowed = 0, false
		e.wire.Reset(nil)
	}
}

// Resolve renders every template within a stored value. Omit is dropped from
// containers, and returned only for the value as a whole. What holds no template
// is returned as it is, and a trusted string that a template passes on unchanged
// keeps its Origin.
func (c *Context) Resolve(stored value.Value) (value.Value, error) {
	if value.Inert(stored) {
		return stored, nil
	}
	c.begin()
	f := finisher{resolver: (*resolver)(c), storing: true, keepsWithheld: c.KeepsWithheld}
	v, err := f.finish(stored, 0)
	return v, c.report(err, stored)
}

// ResolveLenient is Resolve that puts a numbered note in place of whatever
// fails, and returns the errors in the order of their numbers.
func (c *Context) ResolveLenient(stored value.Value) (value.Value, []*diag.Error) {
	c.begin()
	notes := &lenience{failures: true}
	v, f := stored, finisher{resolver: (*resolver)(c), storing: true, notes: notes}
	if s, ok := stored.(value.String); ok && s.IsTemplate() {
		v, f.rendered = c.render(s, notes), true
	}
	v, err := f.finish(v, 0)
	if err != nil {
		v = notes.replace(diag.From(c.report(err, stored)))
	}
	return v, notes.errors
}

// Var returns the resolved value of a variable. defined is false, with no error,
// if the scope lacks the name.
func (c *Context) Var(name string) (v value.Value, defined bool, err error) {
	stored, ok := c.scope.Lookup(name)
	if !ok {
		return value.None, false, nil
	}
	v, err = c.Resolve(stored)
	return v, true, err
}

// Expression evaluates trusted text that stands without delimiters.
func (c *Context) Expression(text value.String) (value.Value, error) {
	return c.expression(text, false, nil)
}

// ExpressionLenient is Expression that puts a numbered note in place of whatever
// is undefined, and returns those errors in order. Any other failure is fatal.
func (c *Context) ExpressionLenient(text value.String) (value.Value, []*diag.Error, error) {
	notes := &lenience{}
	v, err := c.expression(text, false, notes)
	return v, notes.errors, err
}

func (c *Context) expression(text value.String, conditional bool, notes *lenience) (value.Value, error) {
	if text.Origin == nil {
		return nil, untrusted(text)
	}
	c.begin()
	r := &render{Context: c, source: text, isExpression: true, conditional: conditional}
	f := finisher{resolver: (*resolver)(c), storing: true, rendered: true, notes: notes}
	v, err := f.finish(r.run(c.engine.parseExpression(text.Text), nil), 0)
	if err != nil {
		return nil, r.fault(err).Diag()
	}
	return v, nil
}

func untrusted(text value.String) *diag.Error {
	return &diag.Error{
		Msg: "Encountered untrusted template or expression.", Subject: text.Text,
		Help: "Templates and expressions must be defined by trusted sources such as playbooks or roles, " +
			"not untrusted sources such as module results.",
	}
}

// File renders a template file as text. Its includes are sought in searchDirs.
// options holds Jinja's settings under the template module's names, and extra
// holds variables that hide the context's; either may be nil.
func (c *Context) File(path string, searchDirs []string, options, extra *value.Dict) (string, error) {
	v, err := c.FileValue(path, searchDirs, options, extra)
	if data, ok := v.(value.Bytes); ok {
		return string(data), err
	}
	if err != nil || value.IsNone(v) || value.IsOmit(v) {
		return "", err
	}
	return value.Text(v), nil
}

// FileValue is File whose result keeps its type, if the file has only one output.
func (c *Context) FileValue(path string, searchDirs []string, options, extra *value.Dict) (value.Value, error) {
	c.begin()
	text, err := c.read(path)
	if err != nil {
		return nil, diag.Wrap(err, diag.Pos{}, "cannot read the template %q", c.engine.config.Control.Tree.Published(path))
	}
	if extra.Len() > 0 {
		c = c.within(Over(extra, c.scope))
	}
	return c.whole(text, path, Rendering{Settings: options, SearchDirs: searchDirs})
}

// A Rendering says how a whole template is rendered.
type Rendering struct {
	// Settings holds Jinja's settings under the template module's names. It may be nil.
	Settings *value.Dict
	// SearchDirs lists the folders in which its includes are sought.
	SearchDirs []string
	// RawStrings keeps the backslashes of its string literals, as in a playbook.
	RawStrings bool
}

// Text renders trusted text as FileValue renders a file.
func (c *Context) Text(text value.String, how Rendering) (value.Value, error) {
	if text.Origin == nil {
		return text, nil
	}
	c.begin()
	return c.whole(text.Text, text.Origin.File, how)
}

// whole renders a template, whose errors name path.
func (c *Context) whole(text, path string, how Rendering) (value.Value, error) {
	settings := c.engine.options
	settings.RawStrings = how.RawStrings
	if err := settings.Override(how.Settings); err != nil {
		return nil, diag.From(err)
	}
	if !settings.HasTags(text) {
		return value.Str(text), nil
	}
	r := &render{Context: c, source: value.Trusted("", diag.Pos{File: path}), searchDirs: how.SearchDirs}
	f := finisher{resolver: (*resolver)(c), storing: true, rendered: true}
	p := c.engine.parseFile(text, settings)
	r.noteFile(p, path)
	v, err := f.finish(r.run(p, nil), 0)
	if err != nil {
		return nil, r.fault(err).Diag()
	}
	return v, nil
}

func (c *Context) read(path string) (string, error) {
	data, secret, err := c.engine.config.Control.ReadFile(path)
	if secret {
		c.NoteSecret(value.Str(string(data)))
	}
	return string(data), err
}

// report turns what finishing a stored value failed with into a *diag.Error.
func (c *Context) report(err error, stored value.Value) error {
	if err == nil {
		return nil
	}
	source, _ := stored.(value.String)
	if within, ok := errors.AsType[*templateError](err); ok {
		source, err = within.source, within.error
	}
	return (&render{Context: c, source: source}).fault(err).Diag()
}

// Lazy returns a variable as a template sees it, for a lookup to pass on.
func (c *Context) Lazy(name string) (value.Value, bool) {
	stored, ok := c.scope.Lookup(name)
	if !ok {
		return nil, false
	}
	return (*resolver)(c).Resolve(stored), true
}

// Undefined returns a value that fails with msg where it is used, for a lookup to pass on.
func (c *Context) Undefined(msg string) *py.Marker {
	m := &py.Marker{Msg: msg, Wire: &c.engine.wire}
	if active := c.engine.active; len(active) > 0 {
		m.Source = active[len(active)-1].source
	}
	return m
}

// AsData renders a host's variable for another machine, which renders nothing that it is
// sent. One that cannot be rendered fails where it is read, or is undefined there.
func (c *Context) AsData(stored value.Value, name, host string) value.Value {
	v, err := c.Resolve(stored)
	if err != nil {
		return value.Unavailable{Err: c.errorOfVariable(diag.From(err), name, host)}
	}
	if c.Secret() {
		v = value.MarkSecret(v)
	}
	return value.AsData(v)
}

// errorOfVariable returns an error that can be sent. It quotes no template, and its cause
// only if that cannot hold a secret.
func (c *Context) errorOfVariable(cause *diag.Error, name, host string) *diag.Error {
	err := diag.Errorf(diag.Pos{}, "cannot read %q of %s: it cannot be rendered there", name, host)
	if !c.Secret() {
		err.Msg += ": " + cause.Error()
	}
	for ; cause != nil; cause = cause.Cause {
		switch {
		case cause.Kind == diag.Withheld:
			return err.Of(diag.Withheld).WithHelp("%s", cause.Help)
		case cause.Kind == diag.Undefined && !c.Secret():
			return diag.Errorf(diag.Pos{}, "%s", cause.Msg).Of(diag.Undefined)
		case cause.Kind == diag.Undefined:
			return err.Of(diag.Undefined)
		}
	}
	return err
}
