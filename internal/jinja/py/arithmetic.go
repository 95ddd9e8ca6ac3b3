package py

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"krikri/internal/value"
)

var errZeroDivision = errors.New("division by zero")

// Sign applies unary "-" or "+".
func Sign(op string, v value.Value) (value.Value, error) {
	switch n := v.(type) {
	case value.Float:
		if op == "-" {
			n = -n
		}
		return n, nil
	case value.Int, value.Bool, value.BigInt:
		return Binary(op, value.Int(0), v)
	case Duration:
		return Binary(op, Duration(0), v)
	}
	return nil, operandError(fmt.Errorf("bad operand type for unary %s: '%s'", op, v.Type()), v)
}

// Binary applies an arithmetic operator.
func Binary(op string, a, b value.Value) (value.Value, error) {
	if x, ok := AsInt(a); ok {
		if y, ok := AsInt(b); ok {
			if n, ok := smallInts(op, x, y); ok {
				return value.Int(n), nil
			}
		}
	}
	if x, ok := AsFloat(a); ok {
		if y, ok := AsFloat(b); ok {
			if i, j := AsBig(a), AsBig(b); i != nil && j != nil && (op != "**" || j.Sign() >= 0) {
				return integers(op, i, j)
			}
			return floats(op, x, y)
		}
	}
	if result, err := nonNumeric(op, a, b); result != nil || err != nil {
		return result, err
	}
	if op == "**" {
		op = "** or pow()"
	}
	return nil, operandError(fmt.Errorf("unsupported operand type(s) for %s: '%s' and '%s'", op, a.Type(), b.Type()), a, b)
}

// smallInts handles the cases that cannot overflow.
func smallInts(op string, x, y int64) (int64, bool) {
	if x != int64(int32(x)) || y != int64(int32(y)) {
		return 0, false
	}
	switch {
	case op == "+":
		return x + y, true
	case op == "-":
		return x - y, true
	case op == "*":
		return x * y, true
	case op == "//" && y != 0:
		q, _ := floorDivMod(x, y)
		return q, true
	case op == "%" && y != 0:
		_, r := floorDivMod(x, y)
		return r, true
	}
	return 0, false
}

func floorDivMod(x, y int64) (quotient, remainder int64) {
	if quotient, remainder = x/y, x%y; remainder != 0 && (remainder < 0) != (y < 0) {
		return quotient - 1, remainder + y
	}
	return quotient, remainder
}

func integers(op string, x, y *big.Int) (value.Value, error) {
	z := new(big.Int)
	bits := float64(x.BitLen() + y.BitLen())
	if op == "**" {
		exponent, _ := y.Float64()
		bits = float64(x.BitLen()-1) * exponent
	}
	switch {
	case bits > maxBits:
		return nil, fmt.Errorf("cannot compute an integer of more than %d bits", maxBits)
	case op == "+":
		z.Add(x, y)
	case op == "-":
		z.Sub(x, y)
	case op == "*":
		z.Mul(x, y)
	case op == "**":
		z.Exp(x, y, nil)
	case y.Sign() == 0:
		return nil, errZeroDivision
	case op == "/":
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		return value.Float(math.Copysign(f, float64(x.Sign()|1)*float64(y.Sign()))), nil
	default:
		_, r := z.QuoRem(x, y, new(big.Int))
		if r.Sign() != 0 && r.Sign() != y.Sign() {
			z.Sub(z, big.NewInt(1))
			r.Add(r, y)
		}
		if op == "%" {
			z = r
		}
	}
	return value.FromBig(z), nil
}

func floats(op string, x, y float64) (value.Value, error) {
	switch {
	case op == "+":
		return value.Float(x + y), nil
	case op == "-":
		return value.Float(x - y), nil
	case op == "*":
		return value.Float(x * y), nil
	case op == "**":
		return power(x, y)
	case y == 0:
		return nil, errZeroDivision
	case op == "/":
		return value.Float(x / y), nil
	}
	r := math.Mod(x, y)
	q := math.Round((x - r) / y)
	if r == 0 {
		r = math.Copysign(0, y)
	} else if (r < 0) != (y < 0) {
		q, r = q-1, r+y
	}
	if op == "%" {
		return value.Float(r), nil
	}
	return value.Float(q), nil
}

func power(x, y float64) (value.Value, error) {
	switch z := Pow(x, y); {
	case x == 0 && y < 0:
		return nil, errors.New("zero to a negative power")
	case x < 0 && y != math.Trunc(y):
		return nil, errors.New("cannot raise a negative number to a fractional power: the result is complex")
	case math.IsInf(z, 0) && !math.IsInf(x, 0) && !math.IsInf(y, 0):
		return nil, errors.New("(34, 'Numerical result out of range')")
	default:
		return value.Float(z), nil
	}
}

// nonNumeric returns neither a value nor an error if the operator does not apply.
func nonNumeric(op string, a, b value.Value) (value.Value, error) {
	if m, ok := a.(Markup); ok && op == "+" && isText(b) {
		return m + Escape(b), CheckText(float64(len(m) + len(value.Text(b))))
	}
	if m, ok := b.(Markup); ok && op == "+" && isText(a) {
		return Escape(a) + m, CheckText(float64(len(m) + len(value.Text(a))))
	}
	a, b = Basic(a), Basic(b)
	switch {
	case op == "%" && isText(a):
		text, err := Percent(value.Text(a), b)
		return value.Str(text), err
	case op == "+" && isSequence(a):
		return concatenate(a, b)
	case op == "*" && isSequence(a):
		return repeat(a, b)
	case op == "*" && isSequence(b):
		return repeat(b, a)
	}
	return times(op, a, b)
}

func isText(v value.Value) bool {
	_, ok := AsText(v)
	return ok
}

func isSequence(v value.Value) bool {
	switch v.(type) {
	case value.String, value.Bytes, *value.List:
		return true
	}
	return false
}

func concatenate(a, b value.Value) (value.Value, error) {
	if a.Type() != b.Type() {
		return nil, operandError(fmt.Errorf(`can only concatenate %s (not "%s") to %[1]s`, a.Type(), b.Type()), b)
	}
	switch x := a.(type) {
	case value.String:
		y := value.Text(b)
		return value.Str(x.Text + y), CheckText(float64(len(x.Text) + len(y)))
	case value.Bytes:
		x += b.(value.Bytes)
		return x, CheckText(float64(len(x)))
	}
	x := a.(*value.List)
	sum := value.NewList(slices.Concat(x.Items(), b.(*value.List).Items())...)
	sum.Tuple = x.Tuple
	return sum, CheckItems(float64(sum.Len()))
}

func repeat(sequence, count value.Value) (value.Value, error) {
	times, ok := AsInt(count)
	if _, huge := count.(value.BigInt); huge {
		return nil, errTooLarge
	} else if !ok {
		return nil, operandError(fmt.Errorf("can't multiply sequence by non-int of type '%s'", count.Type()), count)
	}
	n := int(max(times, 0))
	switch x := sequence.(type) {
	case value.String:
		text, err := Repeat(x.Text, n)
		return value.Str(text), err
	case value.Bytes:
		text, err := Repeat(string(x), n)
		return value.Bytes(text), err
	}
	x := sequence.(*value.List)
	if err := CheckItems(float64(x.Len()) * float64(n)); err != nil {
		return nil, err
	}
	product := value.NewList(slices.Repeat(x.Items(), n)...)
	product.Tuple = x.Tuple
	return product, nil
}

// Repeat is text * n.
func Repeat(text string, n int) (string, error) {
	if err := CheckText(float64(len(text)) * float64(n)); err != nil {
		return "", err
	}
	return strings.Repeat(text, max(n, 0)), nil
}

// times does arithmetic on dates and durations.
func times(op string, a, b value.Value) (value.Value, error) {
	x, xIsTime := a.(value.Time)
	y, yIsTime := b.(value.Time)
	p, pIsSpan := a.(Duration)
	q, qIsSpan := b.(Duration)
	_, scaled := AsFloat(b)
	switch {
	case xIsTime && yIsTime && op == "-" && x.DateOnly == y.DateOnly:
		if x.Zoned != y.Zoned {
			return nil, errors.New("can't subtract offset-naive and offset-aware datetimes")
		}
		return Duration(x.UnixMicro() - y.UnixMicro()), nil
	case xIsTime && qIsSpan && op == "+":
		return shift(x, q), nil
	case xIsTime && qIsSpan && op == "-":
		return shift(x, -q), nil
	case yIsTime && pIsSpan && op == "+":
		return shift(y, p), nil
	case pIsSpan && qIsSpan && (op == "/" || op == "//"):
		return Binary(op, value.Int(p), value.Int(q))
	case pIsSpan && qIsSpan && (op == "+" || op == "-" || op == "%"):
		return duration(Binary(op, value.Int(p), value.Int(q)))
	case pIsSpan && scaled && (op == "*" || op == "/" || op == "//"):
		return duration(Binary(op, value.Int(p), b))
	case qIsSpan && !pIsSpan && op == "*":
		return times(op, b, a)
	}
	return nil, nil
}

func duration(micros value.Value, err error) (value.Value, error) {
	if err != nil {
		return nil, err
	}
	f, _ := AsFloat(micros)
	return Duration(math.RoundToEven(f)), nil
}

func shift(t value.Time, by Duration) value.Time {
	if t.DateOnly {
		by -= by % Day
	}
	t.Time = time.UnixMicro(t.UnixMicro() + int64(by)).In(t.Location())
	return t
}
