package py

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/control"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
)

// Host is what the engine offers to filters, tests and methods.
type Host interface {
	value.Resolver
	// Undefined returns a marker that fails with msg.
	Undefined(msg string) *Marker
	// Attr returns v.name, and Item v[key]. What is missing is a marker.
	Attr(v value.Value, name string) (value.Value, error)
	Item(v, key value.Value) (value.Value, error)
	// Plugin returns the filter or test of a name, or nil.
	Plugin(name string, test bool) *Def
	// Apply runs a filter or test. Its failure is returned as a marker.
	Apply(def *Def, in value.Value, args Args) value.Value
	// Warn shows a warning, or a deprecation, about the template being rendered.
	Warn(msg string, deprecation bool)
	// Compile returns a regular expression, which the engine keeps for reuse.
	Compile(pattern string, flags pyre.Flags) (*pyre.Regexp, error)
	// Control returns the control machine, at whose files and environment some functions look.
	Control() *control.Machine
	// Chance gives random bytes and the time.
	Chance() *Chance
	// MarkSecret says that the result derives from a secret.
	MarkSecret()
}

// Args are the arguments of a call. Named may be nil.
type Args struct {
	Pos   []value.Value
	Named *value.Dict
}

// Marker returns the first argument that is a marker, or nil.
func (a Args) Marker() *Marker {
	if m := FirstMarker(a.Pos...); m != nil {
		return m
	}
	return FirstMarker(a.Named.Values()...)
}

// Trait is something that the engine must know about a function.
type Trait uint8

// The traits.
const (
	// Tolerant functions are called with markers; others pass them on unasked.
	Tolerant Trait = 1 << iota
	// Exact functions tell Markup from other text.
	Exact
	// Impure functions depend on more than their arguments.
	Impure
	// OnControl functions look at the control machine. They are impure too.
	OnControl
	// Fallback marks the filter default, which the evaluator may run by itself.
	Fallback
)

// Def is a filter, test, method or global function.
type Def struct {
	// Names are the function's name and its aliases.
	Names []string
	// Collection qualifies the name in messages.
	Collection string
	// Params is the signature after the input, in Python's notation.
	Params string
	Traits Trait
	IsTest bool
	Run    func(c *Call) (value.Value, error)

	params         []string
	defaults       []value.Value
	positional     int
	rest, keywords bool
}

// Define describes a function by its space-separated names and its signature.
func Define(names, params string, run func(c *Call) (value.Value, error), traits ...Trait) *Def {
	d := &Def{Names: strings.Fields(names), Params: params, Run: run}
	for _, t := range traits {
		d.Traits |= t
	}
	starred := false
	for _, param := range splitParams(params) {
		name, fallback, _ := strings.Cut(param, "=")
		switch {
		case strings.HasPrefix(name, "**"):
			d.keywords = true
		case strings.HasPrefix(name, "*"):
			starred, d.rest = true, name != "*"
		default:
			d.params, d.defaults = append(d.params, name), append(d.defaults, literal(fallback))
			if !starred {
				d.positional++
			}
		}
	}
	return d
}

// splitParams cuts a signature at the commas that are outside quotes.
func splitParams(params string) []string {
	quoted := false
	return strings.FieldsFunc(params, func(r rune) bool {
		quoted = quoted != (r == '\'')
		return !quoted && (r == ',' || r == ' ')
	})
}

// literal reads a default value, and returns nil if there is none.
func literal(text string) value.Value {
	if n, err := strconv.Atoi(text); err == nil {
		return value.Int(n)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return value.Float(f)
	}
	switch text {
	case "":
		return nil
	case "None":
		return value.None
	case "True", "False":
		return value.Bool(text == "True")
	}
	return value.Str(strings.Trim(text, "'"))
}

// Index maps each name of each function to it.
func Index(defs ...*Def) map[string]*Def {
	index := make(map[string]*Def, len(defs))
	for _, d := range defs {
		for _, name := range d.Names {
			index[name] = d
		}
	}
	return index
}

// Qualified finds a function by its collection's name and its own, or returns nil.
func Qualified(index func() map[string]*Def, name string) *Def {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		if def := index()[name[dot+1:]]; def != nil && def.Collection == name[:dot] {
			return def
		}
	}
	return nil
}

// Call is one call of a function. Its accessors keep the first conversion that
// fails, and that error then replaces the function's result.
type Call struct {
	Host
	// In is the filter's input, the test's subject or the method's receiver.
	In value.Value
	// Rest and Keywords are the arguments that no parameter took.
	Rest     []value.Value
	Keywords *value.Dict

	def   *Def
	bound []value.Value
	room  [4]value.Value
	err   error
}

// Invoke binds the arguments and runs the function.
func (d *Def) Invoke(h Host, in value.Value, args Args) (value.Value, error) {
	c := &Call{Host: h, In: in, def: d}
	if err := c.bind(args); err != nil {
		return nil, err
	}
	if d.Traits&Exact == 0 {
		c.In = Basic(in)
	}
	result, err := d.Run(c)
	if c.err != nil {
		return nil, c.err
	}
	return result, err
}

func (c *Call) bind(args Args) error {
	d := c.def
	c.bound = append(c.room[:0], d.defaults...)
	given := copy(c.bound[:d.positional], args.Pos)
	if c.Rest = args.Pos[given:]; len(c.Rest) > 0 && !d.rest {
		return fmt.Errorf("%s() takes at most %d argument(s) but %d were given", d.Names[0], d.positional, len(args.Pos))
	}
	for i, key := range args.Named.Keys() {
		name, v := value.Text(key), args.Named.Values()[i]
		switch at := slices.Index(d.params, name); {
		case at >= given:
			c.bound[at] = v
		case at >= 0:
			return fmt.Errorf("%s() got multiple values for argument '%s'", d.Names[0], name)
		case !d.keywords:
			return fmt.Errorf("%s() got an unexpected keyword argument '%s'", d.Names[0], name)
		case c.Keywords == nil:
			c.Keywords = value.NewDict().Set(name, v)
		default:
			c.Keywords.Set(name, v)
		}
	}
	if i := slices.Index(c.bound, nil); i >= 0 {
		return fmt.Errorf("%s() missing 1 required positional argument: '%s'", d.Names[0], d.params[i])
	}
	return nil
}

// Fail keeps err if it is the call's first.
func (c *Call) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Err returns the first conversion that failed.
func (c *Call) Err() error { return c.err }

// Raw returns the argument for a parameter of the signature, as it was given.
func (c *Call) Raw(name string) value.Value { return c.bound[slices.Index(c.def.params, name)] }

// Arg returns the argument for a parameter of the signature.
func (c *Call) Arg(name string) value.Value { return Basic(c.Raw(name)) }

// Given reports whether an argument is other than None.
func (c *Call) Given(name string) bool { return !value.IsNone(c.Raw(name)) }

// Bool returns an argument's truth.
func (c *Call) Bool(name string) bool { return value.Truth(c.Raw(name)) }

// Int returns an argument that must be an integer.
func (c *Call) Int(name string) int { return c.IntOf(c.Raw(name)) }

// Str returns an argument that must be text.
func (c *Call) Str(name string) string { return c.StrOf(c.Raw(name)) }

// IntOf returns a value that must be an integer.
func (c *Call) IntOf(v value.Value) int {
	n, ok := AsInt(v)
	if _, big := v.(value.BigInt); big {
		c.Fail(errTooLarge)
	} else if !ok {
		c.Fail(fmt.Errorf("'%s' object cannot be interpreted as an integer", v.Type()))
	}
	return int(n)
}

// StrOf returns a value that must be text.
func (c *Call) StrOf(v value.Value) string {
	text, ok := AsText(v)
	if !ok {
		c.Fail(fmt.Errorf("expected str instance, %s found", v.Type()))
	}
	return text
}

// TextOf returns Python's str(v).
func (c *Call) TextOf(v value.Value) string {
	text, err := Text(v)
	c.Fail(err)
	return text
}

// Text returns the input as Python's str gives it.
func (c *Call) Text() string { return c.TextOf(c.In) }

// ItemsOf returns the items of an iterable, which the caller must not change.
// A marker among them fails the call, unless the function is tolerant.
func (c *Call) ItemsOf(v value.Value) []value.Value {
	items, err := Items(v)
	c.Fail(err)
	if m := FirstMarker(items...); m != nil && c.def.Traits&Tolerant == 0 {
		c.Fail(m)
	}
	return items
}

// Items returns the items of the input.
func (c *Call) Items() []value.Value { return c.ItemsOf(c.In) }

// Equal returns a == b.
func (c *Call) Equal(a, b value.Value) bool {
	equal, err := Equal(a, b)
	c.Fail(err)
	return equal
}

// Order compares two values for sorting, as Python's < does.
func (c *Call) Order(a, b value.Value) int {
	order, _, err := compare("<", a, b, 0)
	c.Fail(err)
	return order
}

// Regexp compiles an argument under the call's ignorecase and multiline.
func (c *Call) Regexp(name string) (*pyre.Regexp, error) {
	var flags pyre.Flags
	if c.Bool("ignorecase") {
		flags |= pyre.IgnoreCase
	}
	if c.Bool("multiline") {
		flags |= pyre.Multiline
	}
	pattern, ok := AsText(c.Raw(name))
	if !ok {
		return nil, errors.New("first argument must be string or compiled pattern")
	}
	return c.Compile(pattern, flags)
}

// Bound is a function with its receiver: a method, or a global function.
type Bound struct {
	*Def
	Receiver value.Value
}

func (*Bound) Type() string   { return "builtin_function_or_method" }
func (b *Bound) Repr() string { return "<built-in method " + b.Names[0] + ">" }

// Call implements Callable.
func (b *Bound) Call(h Host, args Args) (value.Value, error) {
	if m := args.Marker(); m != nil && b.Traits&Tolerant == 0 {
		return nil, m
	}
	return b.Invoke(h, b.Receiver, args)
}
