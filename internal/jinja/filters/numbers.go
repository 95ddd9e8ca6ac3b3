package filters

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func numberFilters() []*py.Def {
	return []*py.Def{
		py.Define("int", "default=0, base=10", toInt),
		py.Define("float", "default=0.0", func(c *py.Call) (value.Value, error) {
			if f, err := py.ToFloat(c.In); err == nil {
				return value.Float(f), nil
			}
			return c.Arg("default"), nil
		}),
		py.Define("abs", "", absolute),
		py.Define("round", "precision=0, method='common'", round),
		py.Define("log", "base=None", logarithm),
		py.Define("pow", "y", func(c *py.Call) (value.Value, error) {
			return py.Binary("**", value.Float(number(c, "pow", c.In)), value.Float(number(c, "pow", c.Arg("y"))))
		}),
		py.Define("root", "base=2", root),
		py.Define("filesizeformat", "binary=False", fileSize),
		py.Define("human_readable", "isbits=False, unit=None", humanReadable),
		py.Define("human_to_bytes", "default_unit=None, isbits=False", humanToBytes),
	}
}

func toInt(c *py.Call) (value.Value, error) {
	in := c.In
	if text, ok := py.AsText(in); ok {
		base, _ := py.AsInt(c.Arg("base"))
		if n, ok := py.ParseInt(text, int(base)); ok {
			return n, nil
		} else if f, ok := py.ParseFloat(text); ok {
			in = value.Float(f)
		}
	}
	if n, err := py.ToInt(in); err == nil {
		return n, nil
	}
	return c.Arg("default"), nil
}

func absolute(c *py.Call) (value.Value, error) {
	switch v := c.In.(type) {
	case value.Float:
		return value.Float(math.Abs(float64(v))), nil
	case py.Duration:
		return max(v, -v), nil
	}
	if n := py.AsBig(c.In); n != nil {
		return value.FromBig(new(big.Int).Abs(n)), nil
	}
	return nil, fmt.Errorf("bad operand type for abs(): '%s'", c.In.Type())
}

func round(c *py.Call) (value.Value, error) {
	f, isNumber := py.AsFloat(c.In)
	how, digits := value.Text(c.Arg("method")), 0
	if c.Given("precision") {
		digits = min(max(c.Int("precision"), -400), 400)
	}
	scale := math.Pow10(digits)
	switch {
	case how != "common" && how != "ceil" && how != "floor":
		return nil, errors.New("method must be common, ceil or floor")
	case !isNumber && how == "common":
		return nil, fmt.Errorf("type %s doesn't define __round__ method", c.In.Type())
	case !isNumber:
		return nil, fmt.Errorf("must be real number, not %s", c.In.Type())
	case how == "ceil":
		return value.Float(math.Ceil(f*scale)/scale + 0), nil
	case how == "floor":
		return value.Float(math.Floor(f*scale)/scale + 0), nil
	case math.IsInf(f, 0) || math.IsNaN(f):
		return c.In, nil
	}
	if n := py.AsBig(c.In); n != nil {
		return value.FromBig(roundHalfEven(new(big.Rat).SetInt(n), digits).Num()), nil
	}
	rounded, _ := roundHalfEven(new(big.Rat).SetFloat64(f), digits).Float64()
	if !c.Given("precision") {
		return py.Truncate(rounded)
	}
	return value.Float(math.Copysign(rounded, f)), nil
}

// roundHalfEven rounds exactly to a number of decimal places.
func roundHalfEven(x *big.Rat, digits int) *big.Rat {
	scale, _ := new(big.Rat).SetString(fmt.Sprintf("1e%d", digits))
	x.Mul(x, scale)
	whole, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	if order := rest.Lsh(rest, 1).Cmp(x.Denom()); order > 0 || order == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	return x.SetInt(whole).Quo(x, scale)
}

func number(c *py.Call, filter string, v value.Value) float64 {
	f, ok := py.AsFloat(v)
	if !ok {
		c.Fail(fmt.Errorf("%s() can only be used on numbers: must be real number, not %s", filter, v.Type()))
	}
	return f
}

func logarithm(c *py.Call) (value.Value, error) {
	x, base := number(c, "log", c.In), math.E
	if c.Given("base") {
		base = number(c, "log", c.Arg("base"))
	}
	switch {
	case x <= 0 || base <= 0:
		return nil, errors.New("expected a positive input")
	case base == 10:
		return value.Float(py.Log10(x)), nil
	}
	return py.Binary("/", value.Float(py.Log(x)), value.Float(py.Log(base)))
}

func root(c *py.Call) (value.Value, error) {
	x := number(c, "root", c.In)
	degree, err := py.ToFloat(c.Arg("base"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("root() can only be used on numbers: %w", err)
	case x < 0 && degree == 2:
		return nil, fmt.Errorf("root() can only be used on numbers: expected a nonnegative input, got %s", value.FormatFloat(x))
	case degree == 2:
		return value.Float(math.Sqrt(x)), nil
	case degree == 0:
		return nil, errors.New("division by zero")
	}
	return py.Binary("**", value.Float(x), value.Float(1/degree))
}

func fileSize(c *py.Call) (value.Value, error) {
	size, err := py.ToFloat(c.In)
	base, prefixes := 1000.0, "k M G T P E Z Y"
	if c.Bool("binary") {
		base, prefixes = 1024, "Ki Mi Gi Ti Pi Ei Zi Yi"
	}
	switch {
	case err != nil:
		return nil, err
	case size == 1:
		return value.Str("1 Byte"), nil
	case size < base:
		return value.Str(fmt.Sprintf("%d Bytes", int64(size))), nil
	}
	unit, prefix := 1.0, ""
	for prefix = range strings.FieldsSeq(prefixes) {
		if unit *= base; size < unit*base {
			break
		}
	}
	return value.Str(fmt.Sprintf("%.1f %sB", size/unit, prefix)), nil
}

// sizeLetters are the prefixes of the powers of 1024.
const sizeLetters = "BKMGTPEZY"

func humanReadable(c *py.Call) (value.Value, error) {
	size, ok := py.AsFloat(c.In)
	if !ok {
		return nil, fmt.Errorf("human_readable() failed on bad input: '>=' not supported between instances of '%s' and 'int'", c.In.Type())
	}
	power := len(sizeLetters) - 1
	for ; power > 0; power-- {
		if c.Given("unit") && strings.ToUpper(c.Str("unit")) == sizeLetters[power:power+1] || !c.Given("unit") && size >= math.Ldexp(1, 10*power) {
			break
		}
	}
	unit := "Bytes"
	if c.Bool("isbits") {
		unit = "bits"
	}
	if power > 0 {
		unit = sizeLetters[power:power+1] + unit[:1]
	}
	return value.Str(fmt.Sprintf("%.2f %s", math.Ldexp(size, -10*power), unit)), nil
}

func humanToBytes(c *py.Call) (value.Value, error) {
	text := c.Text()
	rest := strings.TrimLeft(text, "0123456789.")
	size, ok := py.ParseFloat(text[:len(text)-len(rest)])
	unit := py.Strip(rest)
	if unit == "" && c.Given("default_unit") {
		unit = c.Str("default_unit")
	}
	power := 0
	if unit != "" {
		power = strings.IndexByte(sizeLetters, byte(unicode.ToUpper(rune(unit[0]))))
	}
	const failed = "human_to_bytes() can't interpret the input: human_to_bytes() "
	if !ok || strings.HasSuffix(text[:len(text)-len(rest)], ".") {
		return nil, fmt.Errorf(failed+"can't interpret following string: %s", text)
	} else if power < 0 {
		return nil, fmt.Errorf(failed+"failed to convert %s (unit = %s). The suffix must be one of Y, Z, E, P, T, G, M, K, B", text, unit)
	}
	short, long := "B", "byte"
	if c.Bool("isbits") {
		short, long = "b", "bit"
	}
	expected := short + " or " + long
	if letter := sizeLetters[power : power+1]; power > 0 {
		short, expected = letter+short, letter+short+" or "+letter
	}
	if prefix := strings.Split(",kilo,mega,giga,tera,peta,exa,zetta,yotta", ",")[power]; len(unit) > 1 && unit != short && !strings.EqualFold(unit, prefix+long) {
		return nil, fmt.Errorf(failed+"failed to convert %s. Value is not a valid string (expect %s)", text, expected)
	}
	return py.Truncate(math.RoundToEven(math.Ldexp(size, 10*power)))
}
