// Package value holds the data that playbooks compute with: Python's types as
// Ansible shows them, with ordered dicts and unbounded integers.
//
// Values carry two marks. A String with an Origin is the author's own text, and
// only such text is ever rendered as a template. A value wrapped in Secret came
// from the vault or was computed from one that did.
//
// A variable's stored value may hold unrendered templates, Secret, Unavailable
// and Deferred. The template engine resolves those, so modules and filters never
// meet them. Stored values are shared and never changed; a template works on a
// lazy view of them.
package value

import (
	"math/big"
	"strings"
	"time"

	"krikri/internal/diag"
)

// Value is one datum. It is never nil: absence is None.
type Value interface {
	// Type is Python's name for the value's type, as messages quote it.
	Type() string
}

// NoneType is the type of None.
type NoneType struct{}

// OmitType is the type of Omit.
type OmitType struct{}

var (
	// None is YAML's null.
	None Value = NoneType{}
	// Omit stands for an argument, item or key that is to be left out.
	Omit Value = OmitType{}
)

// Bool is a truth value.
type Bool bool

// Int is an integer that fits 64 bits.
type Int int64

// BigInt is an integer that does not fit an Int. Make one with FromBig.
type BigInt struct{ *big.Int }

// Float is a double-precision number.
type Float float64

// String is text. It may hold bytes that are not UTF-8.
type String struct {
	Text string
	// Origin is where the author wrote the text, and nil for all other text.
	Origin *diag.Pos
}

// Bytes is Python's bytes, as from YAML's !!binary.
type Bytes string

// Time is a date, or a date with a time of day.
type Time struct {
	time.Time
	DateOnly bool
	Zoned    bool // false for a time that names no zone; it is then held as UTC
}

// Secret marks a stored value, with all that it contains, as secret.
type Secret struct{ Value Value }

// Unavailable stands for a stored value that cannot be had, because the vault
// did not open or the value was withheld. Using it fails with Err.
type Unavailable struct{ Err *diag.Error }

// Deferred computes a stored value when it is first used. It cannot be encoded.
type Deferred func() Value

func (NoneType) Type() string    { return "NoneType" }
func (OmitType) Type() string    { return "_OmitType" }
func (Bool) Type() string        { return "bool" }
func (Int) Type() string         { return "int" }
func (BigInt) Type() string      { return "int" }
func (Float) Type() string       { return "float" }
func (String) Type() string      { return "str" }
func (Bytes) Type() string       { return "bytes" }
func (s Secret) Type() string    { return s.Value.Type() }
func (Unavailable) Type() string { return "EncryptedString" }
func (Deferred) Type() string    { return "deferred" }

func (t Time) Type() string {
	if t.DateOnly {
		return "date"
	}
	return "datetime"
}

// Str returns text that is data, never a template.
func Str(text string) String { return String{Text: text} }

// Trusted returns text that the author wrote at a place.
func Trusted(text string, at diag.Pos) String { return String{Text: text, Origin: &at} }

// IsTemplate reports whether s is trusted and holds template syntax.
func (s String) IsTemplate() bool { return s.Origin != nil && HasTemplateSyntax(s.Text) }

// HasTemplateSyntax reports whether rendering could change text.
func HasTemplateSyntax(text string) bool {
	for rest := text; ; {
		i := strings.IndexByte(rest, '{')
		if i < 0 || i == len(rest)-1 {
			return strings.HasPrefix(text, "#jinja2:")
		}
		if c := rest[i+1]; c == '{' || c == '%' || c == '#' {
			return true
		}
		rest = rest[i+1:]
	}
}

// FromBig returns n as an Int if it fits, and as a BigInt otherwise.
func FromBig(n *big.Int) Value {
	if n.IsInt64() {
		return Int(n.Int64())
	}
	return BigInt{n}
}

// MarkSecret returns v marked as secret.
func MarkSecret(v Value) Value {
	if _, ok := v.(Secret); ok {
		return v
	}
	return Secret{v}
}

// Reveal returns v without its own secret mark, and whether it had one.
func Reveal(v Value) (Value, bool) {
	if s, ok := v.(Secret); ok {
		return s.Value, true
	}
	return v, false
}

// IsNone reports whether v is None or nil.
func IsNone(v Value) bool {
	_, none := v.(NoneType)
	return none || v == nil
}

// IsOmit reports whether v is Omit.
func IsOmit(v Value) bool {
	_, omit := v.(OmitType)
	return omit
}

// OriginOf returns where a string or container was written, if that is known.
func OriginOf(v Value) diag.Pos {
	var at *diag.Pos
	switch v := v.(type) {
	case String:
		at = v.Origin
	case *List:
		at = v.Origin
	case *Dict:
		at = v.Origin
	case Secret:
		return OriginOf(v.Value)
	}
	if at == nil {
		return diag.Pos{}
	}
	return *at
}

// Resolver turns a stored value into the one that a template sees. It reports
// failure as a value of its own, which fails where it is used.
type Resolver interface {
	Resolve(stored Value) Value
}

// Inert reports whether a stored value is a scalar that resolves to itself.
func Inert(v Value) bool {
	switch v := v.(type) {
	case String:
		return !v.IsTemplate()
	case Int, Bool, NoneType, Float, BigInt, Bytes, Time:
		return true
	}
	return false
}
