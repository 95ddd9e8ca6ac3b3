package jinja

import (
	"errors"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// noteFile remembers the file that a program was read from, by its path in the project.
func (r *render) noteFile(p *program, path string) {
	if r.files == nil {
		r.files = map[*program]string{}
	}
	r.files[p] = r.Control().Tree.Published(path)
}

// culprit returns what a fault is laid to: the line of the current statement if that
// stands in a file, and otherwise the whole template.
func (r *render) culprit() value.String {
	for p, path := range r.files {
		if p.template == nil {
			continue
		}
		if line, isHere := p.template.Lines[r.statement]; isHere {
			return value.Trusted("", diag.Pos{File: path, Line: p.headerLines + line})
		}
	}
	if path, isFile := r.files[r.program]; isFile {
		return value.Trusted("", diag.Pos{File: path})
	}
	return r.source
}

// headerLines returns how many lines a well-formed "#jinja2:" header takes at the start of a text.
func headerLines(text string, options syntax.Options) int {
	rest, err := options.Header(text)
	if err != nil {
		return 0
	}
	return strings.Count(text[:len(text)-len(rest)], "\n")
}

// faultLine returns the line of a file at which parsing failed. A fault with no line is the header's.
func faultLine(err error, headerLines int) int {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return headerLines + fault.Line
	}
	return 1
}

// syntaxFault returns the marker for a program that could not be parsed.
func (r *render) syntaxFault(p *program) *py.Marker {
	path, isFile := r.files[p]
	switch {
	case isFile:
		at := diag.Pos{File: path, Line: faultLine(p.err, p.headerLines)}
		return &py.Marker{Err: diag.Errorf(at, "Syntax error in template: %s", p.err), Wire: &r.engine.wire}
	case r.isExpression && value.HasTemplateSyntax(r.source.Text):
		return r.failed("Syntax error in expression. Template delimiters are not supported in expressions: "+p.err.Error(), nil)
	}
	return r.failed("Syntax error in "+r.kind()+": "+p.err.Error(), nil)
}
