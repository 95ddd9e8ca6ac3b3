package value

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"krikri/internal/diag"
)

// maxJSONDepth bounds nesting, so that no document overflows a later walk.
const maxJSONDepth = 500

// JSONError is a fault in JSON text, worded as Python words it.
type JSONError struct {
	Msg             string
	Line, Col, Char int
}

func (e *JSONError) Error() string {
	return fmt.Sprintf("%s: line %d column %d (char %d)", e.Msg, e.Line, e.Col, e.Char)
}

// ParseJSON reads JSON as Python's json.loads does: keys keep their order,
// integers are unbounded, and NaN and Infinity are numbers. No text is trusted.
// An error is a *JSONError.
func ParseJSON(text string) (Value, error) { return (&jsonReader{text: text}).document() }

// ParseTrustedJSON is ParseJSON for the author's own file: every string, list
// and dict gets its place in that file as its Origin.
func ParseTrustedJSON(text, file string) (Value, error) {
	return (&jsonReader{text: text, trusted: true, mark: diag.Pos{File: file, Line: 1, Col: 1}}).document()
}

type jsonReader struct {
	text    string
	at      int
	trusted bool
	mark    diag.Pos // the place of text[marked]
	marked  int
}

func (r *jsonReader) fail(at int, msg string) error {
	before := r.text[:at]
	return &JSONError{
		Msg:  msg,
		Line: strings.Count(before, "\n") + 1,
		Col:  utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1,
		Char: utf8.RuneCountInString(before),
	}
}

func (r *jsonReader) origin() *diag.Pos {
	if !r.trusted {
		return nil
	}
	for _, c := range r.text[r.marked:r.at] {
		if r.mark.Col++; c == '\n' {
			r.mark.Line, r.mark.Col = r.mark.Line+1, 1
		}
	}
	r.marked = r.at
	return new(r.mark)
}

// next skips blanks and returns the byte that follows, or 0 at the end.
func (r *jsonReader) next() byte {
	for ; r.at < len(r.text); r.at++ {
		if c := r.text[r.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (r *jsonReader) take(word string) bool {
	found := strings.HasPrefix(r.text[r.at:], word)
	if found {
		r.at += len(word)
	}
	return found
}

func (r *jsonReader) document() (Value, error) {
	if r.take("\ufeff") {
		return nil, r.fail(0, "Unexpected UTF-8 BOM (decode using utf-8-sig)")
	}
	v, err := r.value(0)
	if err != nil {
		return nil, err
	}
	if r.next(); r.at < len(r.text) {
		return nil, r.fail(r.at, "Extra data")
	}
	return v, nil
}

func (r *jsonReader) value(depth int) (Value, error) {
	switch c := r.next(); {
	case depth > maxJSONDepth:
		return nil, r.fail(r.at, fmt.Sprintf("Nested more than %d levels deep", maxJSONDepth))
	case c == '"':
		return r.string()
	case c == '{':
		return r.object(depth + 1)
	case c == '[':
		return r.array(depth + 1)
	case r.take("null"):
		return None, nil
	case r.take("true"):
		return Bool(true), nil
	case r.take("false"):
		return Bool(false), nil
	case r.take("NaN"):
		return Float(math.NaN()), nil
	case r.take("Infinity"):
		return Float(math.Inf(1)), nil
	case r.take("-Infinity"):
		return Float(math.Inf(-1)), nil
	}
	return r.number()
}

// more reads what follows an item, and reports whether another item is due.
func (r *jsonReader) more(closer byte, container string) (bool, error) {
	switch r.next() {
	case closer:
		r.at++
		return false, nil
	case ',':
		comma := r.at
		if r.at++; r.next() == closer {
			return false, r.fail(comma, "Illegal trailing comma before end of "+container)
		}
		return true, nil
	}
	return false, r.fail(r.at, "Expecting ',' delimiter")
}

func (r *jsonReader) array(depth int) (Value, error) {
	list := &List{Origin: r.origin()}
	if r.at++; r.next() == ']' {
		r.at++
		return list, nil
	}
	for more := true; more; {
		item, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		list.Append(item)
		if more, err = r.more(']', "array"); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r *jsonReader) object(depth int) (Value, error) {
	dict := &Dict{Origin: r.origin()}
	if r.at++; r.next() == '}' {
		r.at++
		return dict, nil
	}
	for more := true; more; {
		if r.next() != '"' {
			return nil, r.fail(r.at, "Expecting property name enclosed in double quotes")
		}
		key, err := r.string()
		if err != nil {
			return nil, err
		}
		if r.next() != ':' {
			return nil, r.fail(r.at, "Expecting ':' delimiter")
		}
		r.at++
		item, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		dict.SetKey(key, item)
		if more, err = r.more('}', "object"); err != nil {
			return nil, err
		}
	}
	return dict, nil
}

func (r *jsonReader) string() (Value, error) {
	origin, start := r.origin(), r.at
	var out []byte
	from := start + 1
	for r.at = from; r.at < len(r.text); {
		switch c := r.text[r.at]; {
		case c == '"':
			text := r.text[from:r.at]
			if r.at++; out != nil {
				text = string(out) + text
			}
			return String{Text: text, Origin: origin}, nil
		case c < ' ':
			return nil, r.fail(r.at, "Invalid control character at")
		case c == '\\' && r.at+1 < len(r.text):
			var err error
			if out, err = r.escape(append(out, r.text[from:r.at]...)); err != nil {
				return nil, err
			}
			from = r.at
		default:
			r.at++
		}
	}
	return nil, r.fail(start, "Unterminated string starting at")
}

func (r *jsonReader) escape(out []byte) ([]byte, error) {
	if i := strings.IndexByte(`"\/bfnrt`, r.text[r.at+1]); i >= 0 {
		r.at += 2
		return append(out, "\"\\/\b\f\n\r\t"[i]), nil
	}
	if r.text[r.at+1] != 'u' {
		return nil, r.fail(r.at, `Invalid \escape`)
	}
	c, ok := r.codeUnit()
	if !ok {
		return nil, r.fail(r.at+1, `Invalid \uXXXX escape`)
	}
	r.at += 6
	if low, ok := r.codeUnit(); ok && utf16.DecodeRune(c, low) != utf8.RuneError {
		c = utf16.DecodeRune(c, low)
		r.at += 6
	}
	if c >= 0xdc80 && c <= 0xdcff { // how Python carries a byte that is not UTF-8
		return append(out, byte(c)), nil
	}
	return utf8.AppendRune(out, c), nil
}

func (r *jsonReader) codeUnit() (rune, bool) {
	rest := r.text[r.at:]
	if len(rest) < 6 || rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(rest[2:6], 16, 16)
	return rune(n), err == nil
}

func (r *jsonReader) digits() bool {
	start := r.at
	for r.at < len(r.text) && r.text[r.at] >= '0' && r.text[r.at] <= '9' {
		r.at++
	}
	return r.at > start
}

func (r *jsonReader) number() (Value, error) {
	start := r.at
	if r.take("-"); !r.take("0") && !r.digits() {
		return nil, r.fail(start, "Expecting value")
	}
	whole := r.at
	if r.take(".") && !r.digits() {
		r.at = whole
	}
	if mantissa := r.at; r.take("e") || r.take("E") {
		if _ = r.take("+") || r.take("-"); !r.digits() {
			r.at = mantissa
		}
	}
	text := r.text[start:r.at]
	if r.at > whole {
		f, _ := strconv.ParseFloat(text, 64) // out of range is infinity, as in Python
		return Float(f), nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n), nil
	}
	if len(text) > 4300 {
		return nil, r.fail(start, "Exceeds the limit (4300 digits) for integer string conversion")
	}
	n, _ := new(big.Int).SetString(text, 10)
	return FromBig(n), nil
}
