package methods

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// formatter is the state of one call of str.format.
type formatter struct {
	call   *py.Call
	fields *value.Dict
	next   int
	manual bool
}

func format(c *py.Call, layout string, fields *value.Dict) string {
	f := formatter{call: c, fields: fields}
	text, err := f.expand(layout, 0)
	c.Fail(err)
	return text
}

func (f *formatter) expand(layout string, depth int) (string, error) {
	if depth > 2 {
		return "", errors.New("Max string recursion exceeded")
	}
	var out strings.Builder
	for {
		i := strings.IndexAny(layout, "{}")
		if i < 0 {
			return out.String() + layout, nil
		}
		out.WriteString(layout[:i])
		brace := layout[i : i+1]
		if layout = layout[i+1:]; strings.HasPrefix(layout, brace) {
			out.WriteString(brace)
			layout = layout[1:]
			continue
		}
		if brace == "}" || layout == "" {
			return "", fmt.Errorf("Single '%s' encountered in format string", brace)
		}
		end := closingBrace(layout)
		if end < 0 {
			return "", errors.New("expected '}' before end of string")
		}
		text, err := f.field(layout[:end], depth)
		if err == nil {
			err = py.CheckText(float64(out.Len() + len(text)))
		}
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		layout = layout[end+1:]
	}
}

func closingBrace(text string) int {
	open := 1
	for i, r := range text {
		switch r {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *formatter) field(field string, depth int) (string, error) {
	path, layout, _ := strings.Cut(field, ":")
	path, conversion, converts := strings.Cut(path, "!")
	v, err := f.follow(path)
	if err != nil {
		return "", err
	}
	if converts {
		if conversion != "s" && conversion != "r" && conversion != "a" {
			return "", fmt.Errorf("Unknown conversion specifier %s", conversion)
		}
		text, err := py.Convert(v, conversion[0])
		if v = value.Str(text); err != nil {
			return "", err
		}
	}
	if layout, err = f.expand(layout, depth+1); err != nil {
		return "", err
	}
	return py.Format(v, layout)
}

// follow finds the value that a field such as 0.name[2] names.
func (f *formatter) follow(path string) (value.Value, error) {
	head := func() string {
		end := strings.IndexAny(path+".", ".[")
		name := path[:end]
		path = path[end:]
		return name
	}
	v, err := f.argument(head())
	for err == nil && path != "" {
		opener := path[0]
		if path = path[1:]; opener == '.' {
			v, err = f.call.Attr(v, head())
			continue
		}
		var key string
		key, path, _ = strings.Cut(path, "]")
		if n, notNumber := strconv.ParseUint(key, 10, 31); notNumber == nil {
			v, err = f.call.Item(v, value.Int(n))
		} else {
			v, err = f.call.Item(v, value.Str(key))
		}
	}
	return v, err
}

func (f *formatter) argument(name string) (value.Value, error) {
	n, err := strconv.Atoi(name)
	switch {
	case name == "":
		n = f.next
		f.next++
	case err == nil && n >= 0:
		f.manual = true
	default:
		if v, ok := f.fields.Get(name); ok {
			return v, nil
		}
		return nil, py.KeyError(value.Str(name))
	}
	if f.manual && f.next > 0 {
		return nil, errors.New("cannot switch from manual field specification to automatic field numbering")
	}
	if n >= len(f.call.Rest) {
		return nil, fmt.Errorf("Replacement index %d out of range for positional args tuple", n)
	}
	return f.call.Rest[n], nil
}
