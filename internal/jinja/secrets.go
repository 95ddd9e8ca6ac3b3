package jinja

import (
	"slices"

	"krikri/internal/diag"
	"krikri/internal/jinja/syntax"
	"krikri/internal/masking"
	"krikri/internal/value"
)

// secrecy is what the evaluations of one context have had to do with secrets.
type secrecy struct {
	// touches counts how often a secret has been read.
	touches int
	used    masking.Used
}

// maxNoted bounds the values that one context notes. Past it, its use of secrets is opaque.
const maxNoted = 1 << 16

// Secret reports whether anything evaluated so far touched a secret.
func (c *Context) Secret() bool { return c.root.secrecy.touches > 0 }

// Used returns what has been read and made of secrets so far.
func (c *Context) Used() *masking.Used { return &c.root.secrecy.used }

// MarkSecret makes Secret true. Within a template, what that gives counts as made of the secret.
// Anywhere else, nothing tells what the secret is.
func (c *Context) MarkSecret() {
	c.root.secrecy.touches++
	if len(c.engine.active) == 0 {
		c.Used().IsOpaque = true
	}
}

// NoteSecret makes Secret true, for a secret that is given.
func (c *Context) NoteSecret(secret value.Value) {
	c.root.secrecy.touches++
	c.note(&c.Used().Near, secret)
}

// TakeSecrets adds the secrets that another context has touched.
func (c *Context) TakeSecrets(other *Context) {
	c.root.secrecy.touches += other.root.secrecy.touches
	c.Used().Add(other.Used())
}

func (c *Context) note(list *[]value.Value, v value.Value) {
	switch {
	case len(*list) >= maxNoted:
		c.Used().IsOpaque = true
	case v != nil:
		*list = append(*list, v)
	}
}

// hasTouchedSecret reports whether a secret has been read since the rendering began.
func (r *render) hasTouchedSecret() bool { return r.root.secrecy.touches > r.touchesBefore }

// A moment is how far an engine has come, before an expression is evaluated.
type moment struct{ touches, renderings int }

func (r *render) now() moment { return moment{r.root.secrecy.touches, r.engine.renderings} }

// noteOutput notes what an expression has given, if that may be made of a secret.
func (r *render) noteOutput(e syntax.Expr, f *frame, output value.Value, before moment) {
	if !r.hasTouchedSecret() {
		return
	}
	now := r.now()
	isPlain := isPlainVariable(e, f)
	switch {
	case isPlain && now.renderings > before.renderings:
		// The variable's own template has noted the part that is secret.
	case now.touches > before.touches:
		r.note(&r.Used().Made, output)
	case !isPlain:
		r.note(&r.Used().Near, output)
	}
}

// noteOperands notes what a filter or a test was given, since its error may quote that.
func (r *render) noteOperands(in value.Value, more []value.Value) {
	if r.hasTouchedSecret() {
		r.note(&r.Used().Near, value.NewList(append(slices.Clip(more), in)...))
	}
}

// noteFailure notes an error that may quote anything which the template has made of a secret.
func (r *render) noteFailure(err error) {
	if r.hasTouchedSecret() && !diag.Is(err, diag.Withheld) {
		r.Used().IsOpaque = true
	}
}

// isPlainVariable reports whether an expression only picks from a variable that the template
// has not bound. Whatever is secret in that has been noted as it was read.
func isPlainVariable(e syntax.Expr, f *frame) bool {
	for {
		switch picking := e.(type) {
		case *syntax.Attr:
			e = picking.Of
		case *syntax.Name:
			return !f.binds(picking.ID)
		default:
			return false
		}
	}
}

func (f *frame) binds(name string) bool {
	for ; f != nil; f = f.parent {
		if find(f.names, name) != nil {
			return true
		}
	}
	return false
}
