package py

import (
	"fmt"
	"strings"

	"github.com/nikolalohinski/gonja/v2/utils"

	"krikri/internal/value"
)

// Object is a value of the engine's own with attributes.
type Object interface {
	value.Value
	Attr(h Host, name string) (value.Value, bool)
}

// Callable is a value that can be called.
type Callable interface {
	value.Value
	Call(h Host, args Args) (value.Value, error)
}

// Markup is text that HTML escaping leaves alone.
type Markup string

func (Markup) Type() string     { return "Markup" }
func (m Markup) String() string { return string(m) }
func (m Markup) Truth() bool    { return m != "" }
func (m Markup) Repr() string   { return "Markup(" + value.Repr(value.Str(string(m))) + ")" }

// Escape returns v's text with HTML's special characters escaped.
func Escape(v value.Value) Markup {
	if m, ok := v.(Markup); ok {
		return m
	}
	return Markup(utils.Escape(value.Text(v)))
}

// Blank is the value of an inline if with no else whose condition is false. It
// prints as nothing and iterates as empty.
type Blank struct{ Line int }

func (Blank) Type() string   { return "Undefined" }
func (Blank) String() string { return "" }
func (Blank) Truth() bool    { return false }
func (Blank) Repr() string   { return "Undefined" }

func (b Blank) Error() string {
	return fmt.Sprintf("the inline if-expression on line %d evaluated to false and no else section was defined.", b.Line)
}

// Range is Python's range.
type Range struct{ Start, Stop, Step int64 }

func (Range) Type() string  { return "range" }
func (r Range) Truth() bool { return r.Len() > 0 }

// Len returns the number of items.
func (r Range) Len() int {
	span, step := uint64(r.Stop-r.Start), uint64(r.Step)
	if r.Step < 0 {
		span, step = -span, -step
	}
	if r.Start == r.Stop || (r.Start < r.Stop) != (r.Step > 0) {
		return 0
	}
	return int(min((span-1)/step+1, 1<<62))
}

// At returns item i.
func (r Range) At(i int) value.Value { return value.Int(r.Start + int64(i)*r.Step) }

// Repr returns the call that makes r.
func (r Range) Repr() string {
	if r.Step == 1 {
		return fmt.Sprintf("range(%d, %d)", r.Start, r.Stop)
	}
	return fmt.Sprintf("range(%d, %d, %d)", r.Start, r.Stop, r.Step)
}

// Namespace holds attributes that a template may assign from any scope.
type Namespace struct{ *value.Dict }

func (*Namespace) Type() string   { return "Namespace" }
func (n *Namespace) Repr() string { return "<Namespace " + value.Repr(n.Dict) + ">" }

// Attr implements Object.
func (n *Namespace) Attr(_ Host, name string) (value.Value, bool) { return n.Get(name) }

// Duration is Python's timedelta, in microseconds.
type Duration int64

// Lengths of time.
const (
	Second Duration = 1e6
	Day             = 86400 * Second
)

func (Duration) Type() string  { return "timedelta" }
func (d Duration) Truth() bool { return d != 0 }

// Parts returns d as Python holds it: only days may be negative.
func (d Duration) Parts() (days, seconds, micros int64) {
	days, rest := floorDivMod(int64(d), int64(Day))
	return days, rest / int64(Second), rest % int64(Second)
}

func (d Duration) String() string {
	days, seconds, micros := d.Parts()
	text := fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if micros != 0 {
		text += fmt.Sprintf(".%06d", micros)
	}
	switch days {
	case 0:
		return text
	case 1, -1:
		return fmt.Sprintf("%d day, %s", days, text)
	}
	return fmt.Sprintf("%d days, %s", days, text)
}

// Repr returns the call that makes d.
func (d Duration) Repr() string {
	days, seconds, micros := d.Parts()
	var parts []string
	for i, n := range []int64{days, seconds, micros} {
		if n != 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", [...]string{"days", "seconds", "microseconds"}[i], n))
		}
	}
	if d == 0 {
		parts = []string{"0"}
	}
	return "datetime.timedelta(" + strings.Join(parts, ", ") + ")"
}

// Group is what groupby makes: a pair whose halves also have names.
type Group struct{ *value.List }

// Attr implements Object.
func (g Group) Attr(_ Host, name string) (value.Value, bool) {
	switch name {
	case "grouper":
		return g.At(0), true
	case "list":
		return g.At(1), true
	}
	return nil, false
}

// Repr prints g as a tuple.
func (g Group) Repr() string { return value.Repr(g.List) }

// Basic returns the built-in value that v is a variety of, or v itself.
func Basic(v value.Value) value.Value {
	switch v := v.(type) {
	case Markup:
		return value.Str(string(v))
	case Group:
		return v.List
	}
	return v
}
