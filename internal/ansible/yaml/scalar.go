package yaml

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"krikri/internal/value"
)

const maxDigits = 4300

type numberForms struct{ integer, float, timestamp *regexp.Regexp }

// forms holds the number and time syntax of YAML 1.1.
var forms = sync.OnceValue(func() numberForms {
	const digits, sixties, exponent = `[0-9][0-9_]*`, `(:[0-5]?[0-9])+`, `([eE][-+][0-9]+)?`
	return numberForms{
		integer: regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(` + sixties + `)?)$`),
		float:   regexp.MustCompile(`^([-+]?` + digits + `(\.[0-9_]*` + exponent + `|` + sixties + `\.[0-9_]*)|\.` + digits + exponent + `)$`),
		timestamp: regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)` +
			`(?:(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?)?$`),
	}
})

// Resolve returns the value that text has as a plain YAML 1.1 scalar, or nil if
// it is a string. It fails for text that has a type's form but no value of it.
func Resolve(text string) (value.Value, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return value.None, nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return value.Bool(true), nil
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return value.Bool(false), nil
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return value.Float(math.Inf(1)), nil
	case "-.inf", "-.Inf", "-.INF":
		return value.Float(math.Inf(-1)), nil
	case ".nan", ".NaN", ".NAN":
		return value.Float(math.NaN()), nil
	}
	if !strings.Contains("0123456789+-.", text[:1]) {
		return nil, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text[0] > '0' {
		return value.Int(n), nil
	}
	switch f := forms(); {
	case f.integer.MatchString(text):
		return parseInt(text)
	case f.float.MatchString(text):
		return parseFloat(text)
	}
	if m := forms().timestamp.FindStringSubmatch(text); m != nil && (m[4] != "" || len(text) == len(time.DateOnly)) {
		return parseTime(m)
	}
	return nil, nil
}

// convert reads text as the type that an explicit tag names.
func convert(text, tag string) (value.Value, error) {
	switch tag {
	case "!!int":
		return parseInt(text)
	case "!!float":
		return parseFloat(text)
	case "!!bool":
		v, _ := Resolve(strings.ToLower(text))
		if _, ok := v.(value.Bool); ok {
			return v, nil
		}
	default:
		if m := forms().timestamp.FindStringSubmatch(text); m != nil {
			return parseTime(m)
		}
	}
	return nil, fmt.Errorf("'%s' is not a valid %s value", text, tag)
}

func cutSign(text string) (digits string, negative bool) {
	digits, negative = strings.CutPrefix(strings.ReplaceAll(text, "_", ""), "-")
	return strings.TrimPrefix(digits, "+"), negative
}

func parseInt(text string) (value.Value, error) {
	if len(text) > maxDigits {
		return nil, fmt.Errorf("Exceeds the limit (%d digits) for integer string conversion", maxDigits)
	}
	digits, negative := cutSign(text)
	total := new(big.Int)
	for i, part := range strings.Split(digits, ":") {
		base := 10
		if i == 0 {
			base = 0 // by its prefix
		}
		n, ok := new(big.Int).SetString(part, base)
		if !ok {
			return nil, fmt.Errorf("invalid literal for int() with base 10: '%s'", text)
		}
		total.Mul(total, big.NewInt(60)).Add(total, n)
	}
	if negative {
		total.Neg(total)
	}
	return value.FromBig(total), nil
}

func parseFloat(text string) (value.Value, error) {
	digits, negative := cutSign(strings.ToLower(text))
	if digits == ".inf" || digits == ".nan" {
		digits = digits[1:]
	}
	total := 0.0
	for part := range strings.SplitSeq(digits, ":") {
		f, err := strconv.ParseFloat(part, 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return nil, fmt.Errorf("could not convert string to float: '%s'", text)
		}
		total = total*60 + f
	}
	if negative {
		total = -total
	}
	return value.Float(total), nil
}

func parseTime(m []string) (value.Value, error) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // digits, or nothing for zero
		return n
	}
	year, month, day := number(m[1]), number(m[2]), number(m[3])
	hour, minute, second := number(m[4]), number(m[5]), number(m[6])
	lastDay := time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	for _, field := range []struct {
		name         string
		n, low, high int
	}{{"year", year, 1, 9999}, {"month", month, 1, 12}, {"day", day, 1, lastDay}, {"hour", hour, 0, 23}, {"minute", minute, 0, 59}, {"second", second, 0, 59}} {
		if field.n < field.low || field.n > field.high {
			return nil, fmt.Errorf("%s must be in %d..%d, not %d", field.name, field.low, field.high, field.n)
		}
	}
	zone := time.UTC
	if m[9] != "" {
		zone = time.FixedZone("", number(m[9]+"1")*(number(m[10])*3600+number(m[11])*60))
	}
	micro := number((m[7] + "000000")[:6])
	at := time.Date(year, time.Month(month), day, hour, minute, second, micro*1000, zone)
	return value.Time{Time: at, DateOnly: m[4] == "", Zoned: m[8] != ""}, nil
}
