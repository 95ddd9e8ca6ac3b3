package value

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns Python's str(v). Types from other packages print through
// fmt.Stringer.
func Text(v Value) string {
	switch v := v.(type) {
	case String:
		return v.Text
	case Time:
		return v.ISO(" ")
	case Secret:
		return Text(v.Value)
	case fmt.Stringer:
		return v.String()
	}
	return Repr(v)
}

// Repr returns Python's repr(v). Types from other packages print through a
// Repr method.
func Repr(v Value) string {
	var p printer
	p.print(v)
	return p.String()
}

type printer struct {
	strings.Builder
	open []Value // the containers being printed, to stop at one that holds itself
}

func (p *printer) print(v Value) {
	switch v := v.(type) {
	case *List:
		p.list(v)
	case *Dict:
		p.dict(v)
	case Secret:
		p.print(v.Value)
	default:
		p.WriteString(reprScalar(v))
	}
}

func (p *printer) enclose(v Value, left, right string, body func()) {
	p.WriteString(left)
	if len(p.open) >= MaxDepth || slices.Contains(p.open, v) {
		p.WriteString("...")
	} else {
		p.open = append(p.open, v)
		body()
		p.open = p.open[:len(p.open)-1]
	}
	p.WriteString(right)
}

func (p *printer) list(l *List) {
	left, right := "[", "]"
	if l.Tuple {
		if left, right = "(", ")"; l.Len() == 1 {
			right = ",)"
		}
	}
	p.enclose(l, left, right, func() {
		for i, item := range l.Items() {
			if i > 0 {
				p.WriteString(", ")
			}
			p.print(item)
		}
	})
}

func (p *printer) dict(d *Dict) {
	p.enclose(d, "{", "}", func() {
		separator := ""
		for key, v := range d.All() {
			p.WriteString(separator)
			p.print(key)
			p.WriteString(": ")
			p.print(v)
			separator = ", "
		}
	})
}

func reprScalar(v Value) string {
	switch v := v.(type) {
	case nil, NoneType:
		return "None"
	case Bool:
		if v {
			return "True"
		}
		return "False"
	case Int:
		return strconv.FormatInt(int64(v), 10)
	case BigInt:
		return v.String()
	case Float:
		return FormatFloat(float64(v))
	case String:
		return quote(v.Text, false)
	case Bytes:
		return "b" + quote(string(v), true)
	case Time:
		return v.repr()
	case OmitType:
		return "<<Omit>>"
	case interface{ Repr() string }:
		return v.Repr()
	}
	return "<" + v.Type() + ">"
}

// FormatFloat returns Python's repr of a float.
func FormatFloat(f float64) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func quote(text string, binary bool) string {
	mark := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		mark = '"'
	}
	var b strings.Builder
	b.WriteRune(mark)
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		if !binary {
			if r, size = utf8.DecodeRuneInString(text); r == utf8.RuneError && size == 1 {
				r = 0xdc00 + rune(text[0])
			}
		}
		text = text[size:]
		switch escape := strings.IndexRune("\n\r\t", r); {
		case r == mark || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case escape >= 0:
			b.WriteByte('\\')
			b.WriteByte("nrt"[escape])
		case unicode.IsPrint(r) && (!binary || r < 0x7f):
			b.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&b, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	b.WriteRune(mark)
	return b.String()
}

// ISO returns the time in ISO 8601 form, with separator before the hour.
func (t Time) ISO(separator string) string {
	text := t.Format("2006-01-02")
	if t.DateOnly {
		return text
	}
	text += separator + t.Format("15:04:05")
	if micros := t.Nanosecond() / 1000; micros != 0 {
		text += fmt.Sprintf(".%06d", micros)
	}
	if t.Zoned {
		text += t.Format("-07:00")
	}
	return text
}

func (t Time) repr() string {
	text := fmt.Sprintf("datetime.%s(%d, %d, %d", t.Type(), t.Year(), t.Month(), t.Day())
	if t.DateOnly {
		return text + ")"
	}
	text += fmt.Sprintf(", %d, %d", t.Hour(), t.Minute())
	if micros := t.Nanosecond() / 1000; micros != 0 {
		text += fmt.Sprintf(", %d, %d", t.Second(), micros)
	} else if t.Second() != 0 {
		text += fmt.Sprintf(", %d", t.Second())
	}
	if _, offset := t.Zone(); t.Zoned && offset == 0 {
		text += ", tzinfo=datetime.timezone.utc"
	} else if t.Zoned {
		text += fmt.Sprintf(", tzinfo=datetime.timezone(datetime.timedelta(seconds=%d))", offset)
	}
	return text + ")"
}
