package py

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"krikri/internal/value"
)

// percent is the state of one use of the % operator on text.
type percent struct {
	layout  string
	rest    cursor
	operand value.Value
	args    []value.Value
}

// Percent returns layout % operand.
func Percent(layout string, operand value.Value) (string, error) {
	p := percent{layout: layout, rest: cursor(layout), operand: operand, args: []value.Value{operand}}
	_, subscriptable := operand.(*value.Dict)
	if list, ok := operand.(*value.List); ok {
		if subscriptable = !list.Tuple; list.Tuple {
			p.args = list.Items()
		}
	}
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(string(p.rest), "%")
		if out.WriteString(plain); !found {
			break
		}
		p.rest = cursor(rest)
		text, err := p.field()
		if err == nil {
			err = CheckText(float64(out.Len() + len(text)))
		}
		if err != nil {
			return "", err
		}
		out.WriteString(text)
	}
	if len(p.args) > 0 && !subscriptable {
		return "", errors.New("not all arguments converted during string formatting")
	}
	return out.String(), nil
}

func (p *percent) next() (value.Value, error) {
	if len(p.args) == 0 {
		return nil, errors.New("not enough arguments for format string")
	}
	v := p.args[0]
	p.args = p.args[1:]
	return v, nil
}

func (p *percent) count() (int, error) {
	if p.rest.oneOf("*") == 0 {
		return p.rest.number(), nil
	}
	v, err := p.next()
	n, ok := AsInt(v)
	if err == nil && !ok {
		err = errors.New("* wants int")
	}
	return int(max(n, -maxWidth-1)), err
}

func (p *percent) key() error {
	name, rest, closed := strings.Cut(string(p.rest), ")")
	d, ok := p.operand.(*value.Dict)
	if !ok {
		return errors.New("format requires a mapping")
	} else if !closed {
		return errors.New("incomplete format key")
	}
	v, ok := d.Get(name)
	if !ok {
		return KeyError(value.Str(name))
	}
	p.rest, p.args = cursor(rest), []value.Value{v}
	return nil
}

// KeyError is the error for a key that a dict lacks.
func KeyError(key value.Value) error { return errors.New(value.Repr(key)) }

func (p *percent) spec() (s spec, err error) {
	s.precision = -1
	for flag := p.rest.oneOf("-+ #0"); flag != 0; flag = p.rest.oneOf("-+ #0") {
		switch flag {
		case '-':
			s.align = '<'
		case '#':
			s.alternate = true
		case '0':
			s.zero = true
		default:
			s.sign = max(s.sign, flag)
		}
	}
	if s.width, err = p.count(); s.width < 0 {
		s.width, s.align = -s.width, '<'
	}
	if err == nil && p.rest.oneOf(".") != 0 {
		s.precision, err = p.count()
	}
	p.rest.oneOf("hlL")
	switch {
	case err != nil:
		return s, err
	case max(s.width, s.precision) > maxWidth:
		return s, errWidth
	case p.rest == "":
		return s, errors.New("incomplete format")
	}
	s.kind, p.rest = p.rest[0], p.rest[1:]
	return s, nil
}

func (p *percent) field() (string, error) {
	if p.rest.oneOf("%") != 0 {
		return "%", nil
	}
	if p.rest.oneOf("(") != 0 {
		if err := p.key(); err != nil {
			return "", err
		}
	}
	s, err := p.spec()
	if err != nil {
		return "", err
	}
	v, err := p.next()
	if err != nil {
		return "", err
	}
	switch s.kind {
	case 's', 'r', 'a':
		text, err := Convert(v, s.kind)
		return s.text(text), err
	case 'c':
		if text, ok := AsText(v); ok && utf8.RuneCountInString(text) == 1 {
			return s.pad("", text), nil
		} else if n := AsBig(v); n != nil {
			return s.integer(n), nil
		}
		return "", fmt.Errorf("%%c requires an int or a unicode character, not %s", v.Type())
	case 'd', 'i', 'u', 'o', 'x', 'X', 'e', 'E', 'f', 'F', 'g', 'G':
		return s.percentNumber(v)
	}
	return "", fmt.Errorf("unsupported format character '%c' (%#[1]x) at index %d", s.kind, len(p.layout)-len(p.rest)-1)
}

func (s spec) percentNumber(v value.Value) (string, error) {
	if s.zero && s.align == 0 {
		s.fill = "0"
	}
	f, isNumber := AsFloat(v)
	switch s.kind {
	case 'd', 'i', 'u':
		if !isNumber {
			return "", fmt.Errorf("%%%c format: a real number is required, not %s", s.kind, v.Type())
		}
		n, err := ToInt(v)
		if err != nil {
			return "", err
		}
		return s.integer(AsBig(n)), nil
	case 'o', 'x', 'X':
		if n := AsBig(v); n != nil {
			return s.integer(n), nil
		}
		return "", fmt.Errorf("%%%c format: an integer is required, not %s", s.kind, v.Type())
	}
	if !isNumber {
		return "", fmt.Errorf("must be real number, not %s", v.Type())
	}
	return s.float(f), nil
}
