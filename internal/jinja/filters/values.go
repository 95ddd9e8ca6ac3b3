package filters

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func valueFilters() []*py.Def {
	return []*py.Def{
		py.Define("default d", "default_value='', boolean=False", fallback, py.Tolerant, py.Exact, py.Fallback),
		py.Define("mandatory", "msg=None", mandatory, py.Tolerant, py.Exact),
		py.Define("ternary", "true_val, false_val, none_val=None", ternary, py.Tolerant),
		py.Define("type_debug", "", typeName, py.Tolerant, py.Exact),
		py.Define("bool", "", toBool),
		py.Define("string", "", func(c *py.Call) (value.Value, error) {
			if _, ok := py.AsText(c.In); ok {
				return c.In, nil
			}
			return value.Str(c.Text()), nil
		}, py.Exact),
		py.Define("attr", "name", func(c *py.Call) (value.Value, error) {
			if v, ok := methods.Own(c.Host, c.In, c.Str("name")); ok {
				return v, nil
			}
			return methods.Missing(c.Host, c.In, c.Arg("name"))
		}, py.Exact),
		py.Define("extract", "container, morekeys=None", extract),
		py.Define("to_datetime", "format='%Y-%m-%d %H:%M:%S'", func(c *py.Call) (value.Value, error) {
			return py.Strptime(c.StrOf(c.In), c.Str("format"))
		}),
		strict("strftime", "second=None, utc=False", strftime, py.Impure),
	}
}

func fallback(c *py.Call) (value.Value, error) {
	if py.IsUndefined(c.In) || c.Bool("boolean") && !value.Truth(c.In) {
		return c.Raw("default_value"), nil
	}
	return c.In, nil
}

func mandatory(c *py.Call) (value.Value, error) {
	switch {
	case !py.IsUndefined(c.In):
		return c.In, nil
	case c.Given("msg"):
		return nil, errors.New(c.TextOf(c.Arg("msg")))
	case c.In.(*py.Marker).Name == "":
		return nil, errors.New("Mandatory variable not defined.")
	}
	return nil, fmt.Errorf("Mandatory variable '%s' not defined.", c.In.(*py.Marker).Name)
}

func ternary(c *py.Call) (value.Value, error) {
	switch {
	case value.IsNone(c.In) && c.Given("none_val"):
		return c.Raw("none_val"), nil
	case value.Truth(c.In):
		return c.Raw("true_val"), nil
	}
	return c.Raw("false_val"), nil
}

func typeName(c *py.Call) (value.Value, error) {
	if py.IsUndefined(c.In) {
		return value.Str("UndefinedMarker"), nil
	} else if _, ok := c.In.(py.Group); ok {
		return value.Str("_GroupTuple"), nil
	}
	return value.Str(c.In.Type()), nil
}

func toBool(c *py.Call) (value.Value, error) {
	switch c.In.(type) {
	case value.Bool:
		return c.In, nil
	case value.String, value.Int:
		switch strings.ToLower(value.Text(c.In)) {
		case "true", "yes", "on", "1":
			return value.Bool(true), nil
		case "false", "no", "off", "0":
			return value.Bool(false), nil
		}
	}
	result := value.Bool(value.Equal(c.In, value.Int(1)))
	shown, err := py.Convert(c.In, 'r')
	if err == nil {
		c.Warn(fmt.Sprintf("The `bool` filter coerced invalid value %s (%s) to %s. This feature will be removed from ansible-core version 2.23.",
			shown, c.In.Type(), value.Text(result)), true)
	}
	return result, err
}

func extract(c *py.Call) (value.Value, error) {
	keys := []value.Value{c.In}
	if more, ok := c.Arg("morekeys").(*value.List); ok && !more.Tuple {
		keys = append(keys, more.Items()...)
	} else if c.Given("morekeys") {
		keys = append(keys, c.Arg("morekeys"))
	}
	return follow(c, c.Arg("container"), keys, value.None), nil
}

// follow looks up keys one within another. What is undefined on the way becomes
// fallback, unless that is None.
func follow(c *py.Call, v value.Value, keys []value.Value, fallback value.Value) value.Value {
	for _, key := range keys {
		var err error
		if v, err = c.Item(v, key); err != nil {
			c.Fail(err)
			return value.None
		}
		if py.IsUndefined(v) && !value.IsNone(fallback) {
			v = fallback
		}
	}
	return v
}

func strftime(c *py.Call, layout string) string {
	t := c.Chance().Now()
	if c.Given("second") {
		seconds, err := py.ToFloat(c.Arg("second"))
		if err != nil || seconds < -6e10 || seconds > 25e10 {
			c.Fail(fmt.Errorf("Invalid value for epoch value (%s)", c.TextOf(c.Arg("second"))))
			return ""
		}
		t = time.UnixMicro(int64(seconds * 1e6))
	}
	if c.Bool("utc") {
		t = t.In(time.FixedZone("GMT", 0))
	}
	return py.Strftime(strings.NewReplacer("%%", "%%", "%f", "%%f").Replace(layout), value.Time{Time: t, Zoned: true})
}
