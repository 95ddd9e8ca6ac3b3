package py

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"krikri/internal/value"
)

// maxWidth bounds a field's width and precision.
const maxWidth = 1 << 20

var errWidth = errors.New("cannot format a field this wide: width or precision too big")

// spec is a parsed format specification, of either notation.
type spec struct {
	fill               string
	align, sign, group byte
	alternate, zero    bool
	noNegativeZero     bool
	width, precision   int // precision is -1 if not given
	kind               byte
}

// Format is Python's format(v, layout).
func Format(v value.Value, layout string) (string, error) {
	if layout == "" {
		return Text(v)
	}
	if t, ok := v.(value.Time); ok {
		return Strftime(layout, t), nil
	}
	s, ok := parseSpec(layout)
	if !ok {
		return "", fmt.Errorf("Invalid format specifier '%s' for object of type '%s'", layout, v.Type())
	} else if max(s.width, s.precision) > maxWidth {
		return "", errWidth
	}
	text, isText := AsText(v)
	f, isNumber := AsFloat(v)
	n := AsBig(v)
	switch {
	case isText && (s.kind == 0 || s.kind == 's'):
		if s.sign != 0 || s.align == '=' || s.alternate || s.group != 0 {
			return "", fmt.Errorf("'%s' is not allowed as a string format specifier", layout)
		}
		s.align = cmp.Or(s.align, '<')
		return s.text(text), nil
	case n != nil && strings.IndexByte("\x00dnbcoxX", s.kind) >= 0:
		if s.precision >= 0 {
			return "", errors.New("Precision not allowed in integer format specifier")
		}
		return s.integer(n), nil
	case isNumber && strings.IndexByte("\x00neEfFgG%", s.kind) >= 0:
		return s.float(f), nil
	case isText || isNumber:
		return "", fmt.Errorf("Unknown format code '%c' for object of type '%s'", s.kind, v.Type())
	}
	return "", fmt.Errorf("unsupported format string passed to %s.__format__", v.Type())
}

// cursor reads a specification byte by byte.
type cursor string

func (c *cursor) oneOf(set string) byte {
	if *c == "" || strings.IndexByte(set, (*c)[0]) < 0 {
		return 0
	}
	first := (*c)[0]
	*c = (*c)[1:]
	return first
}

func (c *cursor) number() int {
	n := 0
	for digit := c.oneOf("0123456789"); digit != 0; digit = c.oneOf("0123456789") {
		n = min(n*10+int(digit-'0'), maxWidth+1)
	}
	return n
}

func parseSpec(layout string) (spec, bool) {
	s := spec{precision: -1}
	_, size := utf8.DecodeRuneInString(layout)
	c := cursor(layout[size:])
	if s.align = c.oneOf("<>=^"); s.align != 0 {
		s.fill = layout[:size]
	} else {
		c = cursor(layout)
		s.align = c.oneOf("<>=^")
	}
	s.sign = c.oneOf("+- ")
	s.noNegativeZero = c.oneOf("z") != 0
	s.alternate = c.oneOf("#") != 0
	if s.zero = s.fill == "" && c.oneOf("0") != 0; s.zero {
		s.fill = "0"
	}
	s.width = c.number()
	s.group = c.oneOf(",_")
	if c.oneOf(".") != 0 {
		s.precision = c.number()
	}
	if len(c) == 1 {
		s.kind, c = c[0], ""
	}
	return s, c == ""
}

func (s spec) text(text string) string {
	if s.precision >= 0 && utf8.RuneCountInString(text) > s.precision {
		text = strings.Join(Chars(text)[:s.precision], "")
	}
	return s.pad("", text)
}

func (s spec) pad(prefix, body string) string {
	gap := max(0, s.width-len(prefix)-utf8.RuneCountInString(body))
	fill := func(n int) string { return strings.Repeat(cmp.Or(s.fill, " "), n) }
	switch s.align {
	case '<':
		return prefix + body + fill(gap)
	case '^':
		return fill(gap/2) + prefix + body + fill(gap-gap/2)
	case '=':
		return prefix + fill(gap) + body
	}
	return fill(gap) + prefix + body
}

// number lays out a sign, a base prefix, the whole digits and what follows them.
func (s spec) number(negative bool, prefix, whole, rest string, groupSize int) string {
	if negative {
		prefix = "-" + prefix
	} else if s.sign == '+' || s.sign == ' ' {
		prefix = string(s.sign) + prefix
	}
	if s.zero && s.align == 0 {
		s.align = '='
	}
	if s.group != 0 && whole != "" {
		if s.fill == "0" && s.align == '=' {
			room := s.width - len(prefix) - len(rest)
			whole = strings.Repeat("0", max(0, room-(room-1)/(groupSize+1)-len(whole))) + whole
		}
		var grouped strings.Builder
		for i := range len(whole) {
			if i > 0 && (len(whole)-i)%groupSize == 0 {
				grouped.WriteByte(s.group)
			}
			grouped.WriteByte(whole[i])
		}
		whole = grouped.String()
	}
	return s.pad(prefix, whole+rest)
}

func (s spec) integer(n *big.Int) string {
	base, groupSize, prefix := 10, 3, ""
	if s.kind == 'c' {
		return s.pad("", string(rune(n.Int64())))
	}
	if i := strings.IndexByte("boxX", s.kind); i >= 0 {
		if base, groupSize = [...]int{2, 8, 16, 16}[i], 4; s.alternate {
			prefix = "0" + string(s.kind)
		}
	}
	digits := new(big.Int).Abs(n).Text(base)
	if s.kind == 'X' {
		digits = strings.ToUpper(digits)
	}
	digits = strings.Repeat("0", max(0, s.precision-len(digits))) + digits
	return s.number(n.Sign() < 0, prefix, digits, "", groupSize)
}

func (s spec) float(f float64) string {
	size, suffix := math.Abs(f), ""
	if s.kind == '%' {
		size, suffix = size*100, "%"
	}
	text := s.floatDigits(size)
	if s.kind >= 'E' && s.kind <= 'G' {
		text = strings.ToUpper(text)
	}
	negative := math.Signbit(f) && !math.IsNaN(f) && (!s.noNegativeZero || strings.Trim(text, "0.e+") != "")
	rest := strings.TrimLeft(text, "0123456789")
	whole := text[:len(text)-len(rest)]
	if s.alternate && whole != "" && !strings.HasPrefix(rest, ".") {
		rest = "." + rest
	}
	return s.number(negative, "", whole, rest+suffix, 3)
}

func (s spec) floatDigits(f float64) string {
	digits := s.precision
	if digits < 0 {
		digits = 6
	}
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f) || s.kind == 0 && s.precision < 0:
		return value.FormatFloat(f)
	case s.kind == 'f' || s.kind == 'F' || s.kind == '%':
		return strconv.FormatFloat(f, 'f', digits, 64)
	case s.kind == 'e' || s.kind == 'E':
		return strconv.FormatFloat(f, 'e', digits, 64)
	}
	digits = max(digits, 1)
	text, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
	exponent, _ := strconv.Atoi(power)
	power = "e" + power
	if exponent >= -4 && exponent < digits && (s.kind != 0 || exponent < digits-1) {
		text, power = strconv.FormatFloat(f, 'f', digits-1-exponent, 64), ""
	}
	if !s.alternate && strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if s.kind == 0 && power == "" && !strings.Contains(text, ".") {
		text += ".0"
	}
	return text + power
}

// Convert applies the conversion 's', 'r' or 'a' to a value.
func Convert(v value.Value, conversion byte) (string, error) {
	text, err := Text(v)
	if err != nil || conversion == 's' {
		return text, err
	}
	var out strings.Builder
	for _, r := range value.Repr(v) {
		switch {
		case r < 0x80 || conversion == 'r':
			out.WriteRune(r)
		case r < 0x100:
			fmt.Fprintf(&out, `\x%02x`, r)
		case r < 0x10000:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return out.String(), nil
}
