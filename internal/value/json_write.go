package value

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONStyle holds the layout options of Python's json.dumps. The zero value
// gives one line, with ", " and ": " as separators.
type JSONStyle struct {
	Multiline bool
	Indent    string
	SortKeys  bool
	// TextKeys sorts numeric keys as the text that they become.
	TextKeys bool
	ASCII    bool // escape every other character
	ItemSep  string
	KeySep   string
	// Other converts a value that JSON cannot hold. Without it, one is an error.
	Other func(Value) (Value, error)
}

// Format returns v as JSON.
func (s JSONStyle) Format(v Value) (string, error) {
	if s.Multiline {
		s.ItemSep = cmp.Or(s.ItemSep, ",")
	}
	s.ItemSep, s.KeySep = cmp.Or(s.ItemSep, ", "), cmp.Or(s.KeySep, ": ")
	w := jsonWriter{JSONStyle: s}
	err := w.write(v, 0)
	return w.out.String(), err
}

type jsonWriter struct {
	JSONStyle
	out strings.Builder
}

func (w *jsonWriter) write(v Value, depth int) error {
	if depth > MaxDepth {
		return errors.New("circular reference detected")
	}
	switch v := v.(type) {
	case nil, NoneType, Bool, Int, BigInt, Float:
		w.out.WriteString(jsonScalar(v))
	case String:
		w.text(v.Text)
	case Bytes:
		w.text(string(v))
	case Time:
		w.text(v.ISO("T"))
	case Secret:
		return w.write(v.Value, depth)
	case *List:
		return w.container('[', ']', v.Len(), depth, func(i int) error { return w.write(v.At(i), depth+1) })
	case *Dict:
		return w.dict(v, depth)
	default:
		if w.Other == nil {
			return fmt.Errorf("object of type '%s' is not JSON serializable", v.Type())
		}
		plain, err := w.Other(v)
		if err != nil {
			return err
		}
		return w.write(plain, depth+1)
	}
	return nil
}

func jsonScalar(v Value) string {
	switch v := v.(type) {
	case nil, NoneType:
		return "null"
	case Bool:
		return strings.ToLower(Repr(v))
	case Float:
		switch f := float64(v); {
		case math.IsNaN(f):
			return "NaN"
		case math.IsInf(f, 1):
			return "Infinity"
		case math.IsInf(f, -1):
			return "-Infinity"
		}
	}
	return Text(v)
}

func (w *jsonWriter) dict(d *Dict, depth int) error {
	keys := d.Keys()
	if w.SortKeys {
		keys = slices.SortedStableFunc(slices.Values(keys), func(a, b Value) int {
			if order, ok := CompareNumbers(a, b); ok && !w.TextKeys {
				return order
			}
			return strings.Compare(jsonScalar(a), jsonScalar(b))
		})
	}
	return w.container('{', '}', len(keys), depth, func(i int) error {
		w.text(jsonScalar(keys[i]))
		w.out.WriteString(w.KeySep)
		v, _ := d.GetKey(keys[i])
		return w.write(v, depth+1)
	})
}

func (w *jsonWriter) container(left, right byte, n, depth int, item func(int) error) error {
	w.out.WriteByte(left)
	for i := range n {
		if i > 0 {
			w.out.WriteString(w.ItemSep)
		}
		w.newline(depth + 1)
		if err := item(i); err != nil {
			return err
		}
	}
	if n > 0 {
		w.newline(depth)
	}
	w.out.WriteByte(right)
	return nil
}

func (w *jsonWriter) newline(depth int) {
	if w.Multiline {
		w.out.WriteByte('\n')
		w.out.WriteString(strings.Repeat(w.Indent, depth))
	}
}

// text writes a string. A byte that is not UTF-8 stays as it is, or becomes the
// lone surrogate by which Python stands for it.
func (w *jsonWriter) text(s string) {
	w.out.WriteByte('"')
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch escape := strings.IndexByte("\"\\\n\r\t\b\f", s[0]); {
		case escape >= 0:
			w.out.WriteByte('\\')
			w.out.WriteByte(`"\nrtbf`[escape])
		case r >= 0x20 && (r < 0x80 || !w.ASCII):
			w.out.WriteString(s[:size])
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&w.out, `\udc%02x`, s[0])
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			fmt.Fprintf(&w.out, `\u%04x\u%04x`, high, low)
		default:
			fmt.Fprintf(&w.out, `\u%04x`, r)
		}
		s = s[size:]
	}
	w.out.WriteByte('"')
}
