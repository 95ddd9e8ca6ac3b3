package jinja

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// document is a template with those that it extends, and the value of "self".
type document struct {
	render *render
	top    *frame
	// blocks holds the versions of each block, the most derived first.
	blocks map[string][]*syntax.Block
	parent *syntax.Template
}

func (r *render) documentOf(f *frame) *document {
	if f.document == nil {
		f.document = &document{render: r, top: f, blocks: map[string][]*syntax.Block{}}
	}
	return f.document
}

func (f *frame) nearestDocument() *document {
	for ; f != nil; f = f.parent {
		if f.document != nil {
			return f.document
		}
	}
	return nil
}

// document runs a template in a frame of its own, and then those that it extends.
func (r *render) document(t *syntax.Template, f *frame, out *output) error {
	muted := out.muted
	for range maxDepth {
		r.mutates = r.mutates || t.Mutates
		for name, block := range t.Blocks {
			d := r.documentOf(f)
			d.blocks[name] = append(d.blocks[name], block)
		}
		err := r.body(t.Body, f, out)
		if out.muted = muted; err != nil || f.document == nil || f.document.parent == nil {
			return err
		}
		t, f.document.parent = f.document.parent, nil
	}
	return py.ErrRecursion
}

func (r *render) extend(s *syntax.Extends, f *frame, out *output) (err error) {
	d := r.documentOf(f)
	if d.parent != nil {
		return errors.New("extended multiple times")
	}
	d.parent, err = r.load(s.File, f, false)
	out.muted = true
	return err
}

func (r *render) block(s *syntax.Block, f *frame, out *output) error {
	if out.muted {
		return nil
	}
	d := f.nearestDocument()
	if versions := d.blocks[s.Name]; len(versions) == 0 || versions[0].Required {
		return fmt.Errorf("Required block '%s' not found", s.Name)
	}
	if !s.Scoped {
		f = d.top
	}
	err := r.engine.enter()
	if err == nil {
		err = (&blockRef{d, s.Name, 0, f}).write(out)
	}
	r.engine.depth--
	return err
}

func (*document) Type() string { return "TemplateReference" }

// Attr implements py.Object.
func (d *document) Attr(_ py.Host, name string) (value.Value, bool) {
	return &blockRef{d, name, 0, d.top}, len(d.blocks[name]) > 0
}

// blockRef is one version of a block, as self.name and super give it.
type blockRef struct {
	document *document
	name     string
	version  int
	outer    *frame
}

func (*blockRef) Type() string { return "BlockReference" }

func (b *blockRef) super() value.Value {
	if b.version+1 == len(b.document.blocks[b.name]) {
		return b.document.render.Undefined("there is no parent block called '" + b.name + "'.")
	}
	return &blockRef{b.document, b.name, b.version + 1, b.outer}
}

func (b *blockRef) write(out *output) error {
	f := &frame{parent: b.outer, names: []binding{{"super", b.super()}}}
	return b.document.render.body(b.document.blocks[b.name][b.version].Body, f, out)
}

// Attr implements py.Object.
func (b *blockRef) Attr(_ py.Host, name string) (value.Value, bool) {
	return b.super(), name == "super"
}

// Call implements py.Callable.
func (b *blockRef) Call(py.Host, py.Args) (value.Value, error) {
	return b.document.render.gather(b.write)
}

// visible returns the frame in which another file runs.
func visible(f *frame, context bool) *frame {
	if context {
		return &frame{parent: f}
	}
	return &frame{sealed: true}
}

func (r *render) include(s *syntax.Include, f *frame, out *output) error {
	t, err := r.load(s.File, f, s.IgnoreMissing)
	if t == nil {
		return err
	}
	if err = r.engine.enter(); err == nil {
		err = r.document(t, visible(f, s.Context), out)
	}
	r.engine.depth--
	return err
}

// module is an imported template.
type module struct {
	top    *frame
	output value.Value
}

func (*module) Type() string { return "TemplateModule" }

func (m *module) String() string {
	if value.IsNone(m.output) {
		return ""
	}
	return value.Text(m.output)
}

// Attr implements py.Object.
func (m *module) Attr(_ py.Host, name string) (value.Value, bool) {
	v := find(m.top.names, name)
	return v, v != nil && !strings.HasPrefix(name, "_")
}

func (r *render) importFile(s *syntax.Import, f *frame) error {
	t, err := r.load(s.File, f, false)
	if err != nil {
		return err
	}
	m := &module{top: visible(f, s.Context)}
	if m.output, err = r.gather(func(out *output) error { return r.document(t, m.top, out) }); err != nil {
		return err
	}
	if s.As != "" {
		f.set(s.As, m)
	}
	for i, name := range s.Names {
		v, ok := m.Attr(r, name)
		if !ok {
			v = r.Undefined("the imported template does not export the requested name '" + name + "'")
		}
		f.set(s.Aliases[i], v)
	}
	return nil
}

// load parses the first file that an expression names. If there is none, and that
// is allowed, it returns neither a template nor an error.
func (r *render) load(e syntax.Expr, f *frame, optional bool) (*syntax.Template, error) {
	v, err := r.eval(e, f)
	if err == nil {
		err = py.Check(v)
	}
	if err != nil {
		return nil, err
	}
	choices := []value.Value{v}
	list, several := v.(*value.List)
	if several {
		choices = list.Items()
	}
	dirs, names := r.includeDirs(), make([]string, len(choices))
	for i, choice := range choices {
		names[i] = value.Text(choice)
		path, err := r.locate(names[i], dirs)
		if err != nil {
			return nil, err
		}
		if path != "" {
			return r.parseIncluded(path)
		}
	}
	dirs = slices.Clone(dirs)
	for i, dir := range dirs {
		dirs[i] = r.Control().Tree.Published(dir)
	}
	switch {
	case optional:
		return nil, nil
	case several:
		return nil, errors.New("none of the templates given were found: " + strings.Join(names, ", "))
	case len(dirs) == 1:
		return nil, fmt.Errorf("'%s' not found in search path: '%s'", names[0], dirs[0])
	}
	return nil, fmt.Errorf("'%s' not found in search paths: '%s'", names[0], strings.Join(dirs, "', '"))
}

func (r *render) includeDirs() []string {
	if r.searchDirs != nil {
		return r.searchDirs
	}
	if dir, ok := r.Lazy("playbook_dir"); ok {
		return []string{value.Text(dir)}
	}
	return []string{"."}
}

// locate finds a name below one of dirs, which it may not climb out of. The path is
// empty if there is no such file.
func (r *render) locate(name string, dirs []string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", nil
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		isFile, err := r.Control().IsFile(path)
		if isFile || err != nil {
			return path, err
		}
	}
	return "", nil
}

func (r *render) parseIncluded(path string) (*syntax.Template, error) {
	text, err := r.Context.read(path)
	if err != nil {
		return nil, err
	}
	options := r.program.options
	options.RawStrings, options.NoHeader = false, true
	p := r.engine.parseFile(text, options)
	r.noteFile(p, path)
	if p.err != nil {
		return nil, r.syntaxFault(p)
	}
	return p.template, r.engine.spend(100 + cost(value.Str(text)))
}
