package sdk

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"krikri/internal/value"
)

// convert gives v the type t, where Ansible would. Paths are not yet expanded.
func convert(t Type, v Value) (Value, error) {
	switch t {
	case TypeStr, TypePath:
		return toText(v), nil
	case TypeBool:
		return toBool(v)
	case TypeInt:
		return toInt(v)
	case TypeFloat:
		return toFloat(v)
	case TypeList:
		return toList(v)
	case TypeDict:
		return toDict(v)
	case TypeJSON:
		return toJSON(v)
	}
	return v, nil
}

func notConvertible(v Value, to string) error {
	return fmt.Errorf("<class '%s'> cannot be converted to a %s", v.Type(), to)
}

func toText(v Value) Value {
	switch v := v.(type) {
	case String:
		return v
	case value.Bytes:
		return value.Str(string(v))
	case value.NoneType:
		return value.Str("")
	case value.Time:
		return value.Str(v.ISO("T"))
	}
	return value.Str(value.Text(v))
}

func toBool(v Value) (Value, error) {
	if truth, ok := value.ParseBool(v); ok {
		return Bool(truth), nil
	}
	switch v.(type) {
	case String, Int, Float:
		return nil, fmt.Errorf("The value '%s' is not a valid boolean. Valid booleans include: "+
			"0, 1, '0', '1', 'f', 'false', 'n', 'no', 'off', 'on', 't', 'true', 'y', 'yes'", value.Text(v))
	}
	return nil, notConvertible(v, "bool")
}

func toInt(v Value) (Value, error) {
	switch n := v.(type) {
	case Int, Bool:
		return v, nil
	case String:
		if whole, err := strconv.ParseInt(numeral(n.Text), 10, 64); err == nil {
			return Int(whole), nil
		}
	}
	if f, err := toFloat(v); err == nil {
		if f := float64(f.(Float)); f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
			return Int(f), nil
		}
	}
	return nil, fmt.Errorf(`"%s" cannot be converted to an int`, value.Repr(v))
}

func numeral(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "_", "") }

func toFloat(v Value) (Value, error) {
	switch n := v.(type) {
	case Float:
		return v, nil
	case Int:
		return Float(n), nil
	case Bool:
		if n {
			return Float(1), nil
		}
		return Float(0), nil
	case String:
		if f, err := strconv.ParseFloat(numeral(n.Text), 64); err == nil && !strings.ContainsAny(n.Text, "xX") {
			return Float(f), nil
		}
	}
	return nil, notConvertible(v, "float")
}

func toList(v Value) (Value, error) {
	switch v := v.(type) {
	case *List:
		return v, nil
	case String:
		return value.Strings(strings.Split(v.Text, ",")), nil
	case Int, Float, Bool, value.BigInt:
		return value.NewList(toText(v)), nil
	}
	return nil, notConvertible(v, "list")
}

func toJSON(v Value) (Value, error) {
	switch v := v.(type) {
	case String:
		return value.Str(strings.TrimSpace(v.Text)), nil
	case *List, *Dict:
		text, err := FormatJSON(v)
		return value.Str(text), err
	}
	return nil, notConvertible(v, "json string")
}

func toDict(v Value) (Value, error) {
	switch v := v.(type) {
	case *Dict:
		return v, nil
	case String:
		if !strings.HasPrefix(v.Text, "{") {
			return parsePairs(v.Text)
		}
		for _, text := range []string{v.Text, literalAsJSON(v.Text)} {
			if parsed, err := ParseJSON([]byte(text)); err == nil {
				return parsed, nil
			}
		}
		return nil, errors.New("unable to evaluate string as dictionary")
	}
	return nil, notConvertible(v, "dict")
}

// literalAsJSON respells the quotes and constants of a printed Python value.
func literalAsJSON(text string) string {
	var out strings.Builder
	constants := strings.NewReplacer("True", "true", "False", "false", "None", "null")
	for {
		start := strings.IndexAny(text, `'"`)
		if start < 0 {
			return out.String() + constants.Replace(text)
		}
		out.WriteString(constants.Replace(text[:start]) + `"`)
		i := start + 1
		for ; i < len(text) && text[i] != text[start]; i++ {
			escaped := text[i] == '\\' && i+1 < len(text)
			if escaped {
				i++
			}
			if text[i] == '"' || (escaped && text[i] != '\'') {
				out.WriteByte('\\')
			}
			out.WriteByte(text[i])
		}
		if i == len(text) {
			return ""
		}
		out.WriteByte('"')
		text = text[i+1:]
	}
}

// parsePairs reads key=value pairs between commas or spaces.
func parsePairs(text string) (Value, error) {
	if !strings.Contains(text, "=") {
		return nil, errors.New("dictionary requested, could not parse JSON or key=value")
	}
	var (
		pairs   = []string{""}
		quote   rune
		escaped bool
	)
	for _, c := range strings.TrimSpace(text) {
		switch {
		case escaped:
			pairs[len(pairs)-1] += string(c)
			escaped = false
		case c == '\\':
			escaped = true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		case quote == 0 && (c == ',' || c == ' '):
			pairs = append(pairs, "")
		default:
			pairs[len(pairs)-1] += string(c)
		}
	}
	dict := value.NewDict()
	for _, pair := range pairs {
		if key, v, ok := strings.Cut(pair, "="); ok {
			dict.Set(key, value.Str(v))
		} else if pair != "" {
			return nil, errors.New(`unable to evaluate string in the "key=value" format as dictionary`)
		}
	}
	return dict, nil
}
