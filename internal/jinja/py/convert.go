package py

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"krikri/internal/value"
)

var errTooLarge = errors.New("Python int too large to convert to C ssize_t")

// AsText returns the text of a string.
func AsText(v value.Value) (string, bool) {
	switch v := v.(type) {
	case value.String:
		return v.Text, true
	case Markup:
		return string(v), true
	}
	return "", false
}

// AsInt returns an integer that fits 64 bits, or a bool as one.
func AsInt(v value.Value) (int64, bool) {
	switch v := v.(type) {
	case value.Int:
		return int64(v), true
	case value.Bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// AsBig returns any integer or bool, or nil. The caller must not change it.
func AsBig(v value.Value) *big.Int {
	if n, ok := AsInt(v); ok {
		return big.NewInt(n)
	}
	n, _ := v.(value.BigInt)
	return n.Int
}

// AsFloat returns any number as a float.
func AsFloat(v value.Value) (float64, bool) {
	switch v := v.(type) {
	case value.Float:
		return float64(v), true
	case value.BigInt:
		f, _ := v.Float64()
		return f, true
	}
	n, ok := AsInt(v)
	return float64(n), ok
}

// Text returns Python's str(v), or the marker within v.
func Text(v value.Value) (string, error) {
	if s, ok := v.(value.String); ok {
		return s.Text, nil
	}
	if err := Check(v); err != nil {
		return "", err
	}
	return value.Text(v), nil
}

// IsSpace reports whether Python takes r for white space.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// Strip is str.strip without arguments.
func Strip(text string) string { return strings.TrimFunc(text, IsSpace) }

// Chars splits text into characters; a byte that is not UTF-8 is one of its own.
func Chars(text string) []string { return strings.Split(text, "") }

// Truncate is int() of a float.
func Truncate(f float64) (value.Value, error) {
	switch {
	case math.IsNaN(f):
		return nil, errors.New("cannot convert float NaN to integer")
	case math.IsInf(f, 0):
		return nil, errors.New("cannot convert float infinity to integer")
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.FromBig(n), nil
}

// ParseInt is int(text, base).
func ParseInt(text string, base int) (value.Value, bool) {
	digits := strings.ToLower(Strip(text))
	sign := ""
	if digits != "" && (digits[0] == '-' || digits[0] == '+') {
		sign, digits = digits[:1], digits[1:]
	}
	for i, prefix := range [...]string{"0b", "0o", "0x"} {
		if own := [...]int{2, 8, 16}[i]; strings.HasPrefix(digits, prefix) && (base == own || base == 0) {
			digits, base = strings.TrimPrefix(digits[2:], "_"), own
			break
		}
	}
	if base == 0 && (!strings.HasPrefix(digits, "0") || strings.Trim(digits, "0_") == "") {
		base = 10
	}
	digits, ok := withoutUnderscores(digits)
	if !ok || base < 2 || base > 36 || len(digits) > maxDigits || strings.ContainsAny(digits, "+-") {
		return nil, false
	}
	if n, err := strconv.ParseInt(sign+digits, base, 64); err == nil {
		return value.Int(n), true
	}
	n, ok := new(big.Int).SetString(sign+digits, base)
	if !ok {
		return nil, false
	}
	return value.FromBig(n), true
}

// withoutUnderscores drops the underscores of a number; each must stand between digits.
func withoutUnderscores(text string) (string, bool) {
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || strings.ContainsAny(text[i-1:i]+text[i+1:i+2], "_.+-")) {
			return "", false
		}
	}
	return strings.ReplaceAll(text, "_", ""), true
}

// ParseFloat is float(text).
func ParseFloat(text string) (float64, bool) {
	digits, ok := withoutUnderscores(Strip(text))
	f, err := strconv.ParseFloat(digits, 64)
	return f, ok && !strings.ContainsAny(digits, "xX") && (err == nil || errors.Is(err, strconv.ErrRange))
}

// ToInt is int(v).
func ToInt(v value.Value) (value.Value, error) {
	if text, ok := AsText(v); ok {
		if n, ok := ParseInt(text, 10); ok {
			return n, nil
		}
		return nil, fmt.Errorf("invalid literal for int() with base 10: %s", value.Repr(v))
	}
	if f, ok := v.(value.Float); ok {
		return Truncate(float64(f))
	}
	if n := AsBig(v); n != nil {
		return value.FromBig(n), nil
	}
	return nil, fmt.Errorf("int() argument must be a string, a bytes-like object or a real number, not '%s'", v.Type())
}

// ToFloat is float(v).
func ToFloat(v value.Value) (float64, error) {
	if text, ok := AsText(v); ok {
		if f, ok := ParseFloat(text); ok {
			return f, nil
		}
		return 0, fmt.Errorf("could not convert string to float: %s", value.Repr(v))
	}
	if f, ok := AsFloat(v); ok {
		return f, nil
	}
	return 0, fmt.Errorf("float() argument must be a string or a real number, not '%s'", v.Type())
}

// Len is Python's len.
func Len(v value.Value) (int, error) {
	switch v := Basic(v).(type) {
	case value.String:
		return utf8.RuneCountInString(v.Text), nil
	case value.Bytes:
		return len(v), nil
	case *value.List:
		return v.Len(), nil
	case *value.Dict:
		return v.Len(), nil
	case Range:
		return v.Len(), nil
	case Blank:
		return 0, nil
	}
	return 0, fmt.Errorf("object of type '%s' has no len()", v.Type())
}

// Iterable reports whether Items takes v.
func Iterable(v value.Value) bool {
	_, err := Len(v)
	return err == nil
}

// Items returns what iterating v yields. The caller must not change the slice.
func Items(v value.Value) ([]value.Value, error) {
	var at func(i int) value.Value
	switch v := Basic(v).(type) {
	case *value.List:
		return v.Items(), nil
	case *value.Dict:
		return v.Keys(), nil
	case value.String:
		if err := CheckItems(float64(len(v.Text) / 4)); err != nil {
			return nil, err
		}
		return value.Strings(Chars(v.Text)).Items(), nil
	case value.Bytes:
		at = func(i int) value.Value { return value.Int(v[i]) }
	case Range:
		at = v.At
	case Blank:
		return nil, nil
	case *Marker:
		return nil, v
	default:
		return nil, fmt.Errorf("'%s' object is not iterable", v.Type())
	}
	n, _ := Len(v)
	if err := CheckItems(float64(n)); err != nil {
		return nil, err
	}
	items := make([]value.Value, n)
	for i := range items {
		items[i] = at(i)
	}
	return items, nil
}

// Key returns v as a dict's key, or an error if it cannot be one.
func Key(v value.Value) (value.Value, error) {
	switch v := Basic(v).(type) {
	case *Marker:
		return nil, v
	case *value.Dict:
	case *value.List:
		if err := Check(v); err != nil {
			return nil, err
		}
		if !value.Contains(v, mutable) {
			return v, nil
		}
	default:
		return v, nil
	}
	return nil, fmt.Errorf("cannot use '%s' as a dict key (unhashable type: '%[1]s')", v.Type())
}

func mutable(v value.Value) bool { return v.Type() == "list" || v.Type() == "dict" }

// ToDict is dict(v): a copy of a dict, or a dict of pairs.
func ToDict(v value.Value) (*value.Dict, error) {
	if d, ok := v.(*value.Dict); ok {
		return d.Clone(), nil
	}
	pairs, err := Items(v)
	if err != nil {
		return nil, err
	}
	d := value.NewDict()
	for i, pair := range pairs {
		halves, err := Items(pair)
		if err != nil {
			return nil, err
		}
		if len(halves) != 2 {
			return nil, fmt.Errorf("dictionary update sequence element #%d has length %d; 2 is required", i, len(halves))
		}
		key, err := Key(halves[0])
		if err != nil {
			return nil, err
		}
		d.SetKey(key, halves[1])
	}
	return d, nil
}

// Pairs returns a dict's items as tuples.
func Pairs(d *value.Dict) []value.Value {
	pairs := make([]value.Value, 0, d.Len())
	for key, v := range d.All() {
		pairs = append(pairs, value.NewTuple(key, v))
	}
	return pairs
}

// SplitLines is str.splitlines.
func SplitLines(text string, keepEnds bool) []string {
	var lines []string
	for text != "" {
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size = 2
		}
		next := end + size
		if keepEnds {
			end = next
		}
		lines, text = append(lines, text[:end]), text[next:]
	}
	return lines
}
