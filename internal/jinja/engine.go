// Package jinja evaluates templates as ansible-core 2.19 does: with native
// results, lazy variables, and only the author's own text ever rendered.
//
// An Engine holds settings and parsed templates. A Context joins it to the
// variables of one task. Within a template, what is undefined or has failed is
// a py.Marker, which fails only where it is used; a Context's methods turn it
// into a *diag.Error.
package jinja

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/py/pyre"
)

// Config is the settings of an Engine. Each field may be left out.
type Config struct {
	// Extensions is jinja2_extensions.
	Extensions              []string
	AllowBrokenConditionals bool
	Warn                    func(w *diag.Error, deprecation bool)
	// Lookups returns the lookup of a name, or nil.
	Lookups func(name string) LookupFunc
	// Plugins returns the project's own filter or test of a name, or nil. It is
	// asked once for each name, and before the built-in ones.
	Plugins func(name string, test bool) PluginFunc
	// Control is where includes, file tests and path filters look. If it is nil, that is this machine.
	Control *control.Machine
}

// Engine evaluates templates. One goroutine may use it at a time.
type Engine struct {
	config  Config
	options syntax.Options

	// Each text is parsed once: inline under the default options, files under theirs.
	inline      map[string]*program
	expressions map[string]*program
	files       map[fileKey]*program
	filters     map[string]*py.Def
	tests       map[string]*py.Def
	regexps     map[regexpKey]*pyre.Regexp

	// quiet does the computing for Patterns: it has no lookups, and warns no one.
	quiet    *Engine
	analyses map[string]*Analysis // of a quiet engine, by text

	wire py.Wire
	// active is the templates being rendered, outermost first.
	active []*render
	// renderings counts the templates that have been rendered.
	renderings   int
	depth, steps int
	// overflowed tells that depth has passed its bound, which ends the evaluation.
	overflowed bool
	// secrets counts the secret strings that were read.
	secrets int
}

type fileKey struct {
	text    string
	options syntax.Options
}

type regexpKey struct {
	pattern string
	flags   pyre.Flags
}

// Compile returns a regular expression. Up to 1,024 are kept for reuse.
func (c *Context) Compile(pattern string, flags pyre.Flags) (*pyre.Regexp, error) {
	kept, key := c.engine.regexps, regexpKey{pattern, flags}
	if re := kept[key]; re != nil {
		return re, nil
	}
	re, err := pyre.Compile(pattern, flags)
	if len(kept) >= 1024 {
		clear(kept)
	}
	kept[key] = re
	return re, err
}

// program is the outcome of parsing some text.
type program struct {
	template *syntax.Template
	options  syntax.Options
	// newlines is how many the text ends with, and newline what stands for each.
	newlines int
	newline  string
	err      error
	// headerLines is how many lines a "#jinja2:" header takes before the template.
	headerLines int
}

// New returns an engine.
func New(config Config) *Engine {
	e := &Engine{
		config: config, options: syntax.Defaults(), inline: map[string]*program{}, expressions: map[string]*program{},
		files: map[fileKey]*program{}, filters: map[string]*py.Def{}, tests: map[string]*py.Def{},
		regexps: map[regexpKey]*pyre.Regexp{},
	}
	if config.Control == nil {
		e.config.Control = control.This()
	}
	for _, name := range config.Extensions {
		switch strings.TrimPrefix(strings.TrimSpace(name), "jinja2.ext.") {
		case "do", "ExprStmtExtension":
			e.options.Do = true
		case "loopcontrols", "LoopControlExtension":
			e.options.LoopControls = true
		default:
			e.warn(&diag.Error{Msg: fmt.Sprintf("cannot load the Jinja extension %q, so its tags are unknown: "+
				"only jinja2.ext.do and jinja2.ext.loopcontrols exist", name)}, false)
		}
	}
	return e
}

func (e *Engine) warn(w *diag.Error, deprecation bool) {
	if e.config.Warn != nil {
		e.config.Warn(w, deprecation)
	}
}

func (e *Engine) parseInline(text string) *program {
	p := e.inline[text]
	if p == nil {
		options := e.options
		options.RawStrings = true
		p = e.parse(text, options)
		e.inline[text] = p
	}
	return p
}

func (e *Engine) parseFile(text string, options syntax.Options) *program {
	key := fileKey{text, options}
	if e.files[key] == nil {
		e.files[key] = e.parse(text, options)
	}
	return e.files[key]
}

func (e *Engine) parse(text string, options syntax.Options) *program {
	p := &program{options: options, newlines: trailingNewlines(text), newline: options.Newline}
	whole := text
	if text, p.err = p.options.Header(whole); p.err != nil {
		return p
	}
	p.headerLines = strings.Count(whole[:len(whole)-len(text)], "\n")
	if p.template, p.err = syntax.Parse(text, p.options); p.err == nil {
		p.err = e.checkPlugins(p.template.Plugins)
	}
	return p
}

func (e *Engine) parseExpression(text string) *program {
	p := e.expressions[text]
	if p == nil {
		expr, plugins, err := syntax.ParseExpression(text)
		if err == nil {
			err = e.checkPlugins(plugins)
		}
		p = &program{template: &syntax.Template{Body: []syntax.Stmt{&syntax.Print{Expr: expr}}}, options: e.options, err: err}
		e.expressions[text] = p
	}
	return p
}

func trailingNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }

func asMarker(err error) *py.Marker {
	m, _ := errors.AsType[*py.Marker](err)
	return m
}
