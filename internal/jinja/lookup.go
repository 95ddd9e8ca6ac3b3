package jinja

import (
	"errors"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// LookupFunc runs a lookup and returns its results.
type LookupFunc func(call *LookupCall) ([]value.Value, error)

// TemplateFault is the failure of a template that a lookup renders. It is told
// as it is, not as the lookup's, and the option "errors" does not hide it.
type TemplateFault struct{ Err error }

func (f TemplateFault) Error() string { return f.Err.Error() }
func (f TemplateFault) Unwrap() error { return f.Err }

// LookupCall is one use of a lookup. Its terms and options may be lazy and hold
// markers: a lookup passes them on as they are, or reads them through package py.
type LookupCall struct {
	*Context
	Terms   []value.Value
	Options *value.Dict
	// Loop tells that a with_ keyword made the call.
	Loop bool
}

// Concrete returns the terms and options with all that they hold rendered.
func (c *LookupCall) Concrete() ([]value.Value, *value.Dict, error) {
	all, err := c.concrete(value.NewList(append([]value.Value{c.Options.Clone()}, c.Terms...)...))
	if err != nil {
		return nil, nil, err
	}
	items := all.(*value.List).Items()
	return items[1:], items[0].(*value.Dict), nil
}

// Variable is Var for a lookup, which runs in the midst of an evaluation.
func (c *LookupCall) Variable(name string) (v value.Value, defined bool, err error) {
	if v, defined = c.Lazy(name); defined {
		v, err = c.concrete(v)
	}
	return v, defined, err
}

// IsSecret reports whether a variable holds a secret, or is made from one.
func (c *LookupCall) IsSecret(name string) bool {
	before := c.root.secrecy.touches
	v, _, _ := c.Variable(name) // One that fails has no value to keep secret.
	return c.root.secrecy.touches > before || value.HasSecret(v)
}

// Rendering returns a number that is the same for the calls of one rendering of a template.
func (c *LookupCall) Rendering() int {
	active := c.engine.active
	if len(active) == 0 {
		return 0
	}
	return active[len(active)-1].serial
}

// Origin returns where the template stands that makes the call. It is zero for a with_ loop.
func (c *LookupCall) Origin() diag.Pos {
	active := c.engine.active
	if len(active) == 0 || c.Loop {
		return diag.Pos{}
	}
	return value.OriginOf(active[len(active)-1].source)
}

// Within returns a context with other variables, for a lookup that evaluates text of its own.
func (c *LookupCall) Within(scope Scope) *Context { return c.within(scope) }

func (c *LookupCall) concrete(v value.Value) (value.Value, error) {
	f := finisher{resolver: (*resolver)(c.Context), storing: true, rendered: true}
	return f.finish(v, 0)
}

func (c *Context) findLookup(name string) (LookupFunc, error) {
	if find := c.engine.config.Lookups; find != nil {
		if run := find(name); run != nil {
			c.root.hasLookedUp = c.root.hasLookedUp || (fqcn.Short(name) != "vars" && fqcn.Short(name) != "varnames")
			return run, nil
		}
	}
	return nil, &diag.Error{Msg: "The lookup plugin '" + name + "' was not found."}
}

func lookupFailed(name string) string { return "The lookup plugin '" + name + "' failed." }

// loopsOverTerms names the lookups that only rearrange their terms.
var loopsOverTerms = []string{"items", "list", "dict", "nested", "together", "indexed_items", "subelements"}

// With returns the items of a with_NAME loop.
func (c *Context) With(name string, storedTerms value.Value) ([]value.Value, error) {
	run, err := c.findLookup(name)
	if err != nil {
		return nil, err
	}
	c.begin()
	f := finisher{resolver: (*resolver)(c), storing: true, dropUndefined: name[strings.LastIndexByte(name, '.')+1:] == "first_found"}
	f.keepsWithheld = c.KeepsWithheld && slices.Contains(loopsOverTerms, fqcn.Short(name))
	terms, err := f.finish(storedTerms, 0)
	if err != nil {
		return nil, c.report(err, storedTerms)
	}
	call := &LookupCall{Context: c, Terms: []value.Value{terms}, Loop: true}
	if list, ok := terms.(*value.List); ok {
		call.Terms = list.Items()
	} else if value.IsOmit(terms) {
		call.Terms = nil
	}
	items, err := run(call)
	if m := asMarker(err); m != nil {
		return nil, m.Diag()
	} else if err != nil {
		failure := diag.Wrap(err, diag.Pos{}, "%s", lookupFailed(name))
		failure.Subject = "invoke_lookup()"
		return nil, failure
	}
	f = finisher{resolver: (*resolver)(c), storing: true, rendered: true, keepsWithheld: c.KeepsWithheld}
	resolved, err := f.finish(value.NewList(items...), 0)
	if err != nil {
		return nil, c.report(err, storedTerms)
	}
	return resolved.(*value.List).Items(), nil
}

// lookupGlobal is lookup, or query if it wants a list.
type lookupGlobal struct{ wantList bool }

func (lookupGlobal) Type() string { return "function" }

// Call implements py.Callable.
func (g lookupGlobal) Call(h py.Host, args py.Args) (value.Value, error) {
	r := h.(*render)
	if len(args.Pos) == 0 {
		return nil, errors.New("lookup() missing 1 required positional argument: 'plugin_name'")
	} else if m := args.Marker(); m != nil {
		return nil, m
	}
	name := value.Text(args.Pos[0])
	run, err := r.findLookup(name)
	if err != nil {
		return r.failed(err.Error(), nil), nil
	}
	options := args.Named.Clone()
	wantList, _ := options.Get("wantlist")
	onError, _ := options.Get("errors")
	for _, own := range []string{"wantlist", "errors", "allow_unsafe"} {
		options.Delete(own)
	}
	asList := g.wantList || value.Truth(wantList)
	items, err := run(&LookupCall{Context: r.Context, Terms: args.Pos[1:], Options: options})
	if m := r.blame(err); m != nil {
		return nil, m
	} else if err != nil {
		return r.lookupFault(name, err, value.Text(onError), asList), nil
	}
	return lookupResult(items, asList), r.engine.spend(100)
}

// lookupFault applies the option "errors", which never hides what was withheld.
func (r *render) lookupFault(name string, err error, onError string, asList bool) value.Value {
	_, own := errors.AsType[TemplateFault](err)
	r.noteFailure(err)
	switch failure := diag.From(err); {
	case failure.Kind == diag.Undefined:
		return &py.Marker{Msg: failure.Error(), Source: value.Trusted(failure.Subject, failure.Origin), Wire: &r.engine.wire}
	case own:
		return &py.Marker{Err: failure, Wire: &r.engine.wire}
	case failure.Kind == diag.Withheld || onError != "warn" && onError != "ignore":
		return r.failed(lookupFailed(name), err)
	case onError == "warn":
		r.Warn("An error occurred while running the lookup plugin '"+name+"': "+err.Error(), false)
	}
	if asList {
		return value.NewList()
	}
	return value.None
}

// lookupResult gives one item as itself, and several texts joined by commas.
func lookupResult(items []value.Value, asList bool) value.Value {
	if asList || len(items) == 0 {
		return value.NewList(items...)
	} else if len(items) == 1 {
		return items[0]
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if texts[i], ok = py.AsText(item); !ok {
			return value.NewList(items...)
		}
	}
	return value.Str(strings.Join(texts, ","))
}
