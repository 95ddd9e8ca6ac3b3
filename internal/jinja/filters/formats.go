package filters

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"krikri/internal/ansible/yaml"
	"krikri/internal/ansible/yaml/emit"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func formatFilters() []*py.Def {
	const json = "ensure_ascii=True, separators=None, allow_nan=True, vault_to_text=True, preprocess_unsafe=False"
	const dump = "width=None, sort_keys=True, default_style=None, explicit_start=False, explicit_end=False"
	return []*py.Def{
		py.Define("to_json", "*, indent=None, sort_keys=False, "+json, func(c *py.Call) (value.Value, error) { return toJSON(c, c.Arg("separators")) }),
		py.Define("to_nice_json", "indent=4, sort_keys=True, *, "+json, func(c *py.Call) (value.Value, error) {
			return toJSON(c, value.Strings([]string{",", ": "}))
		}),
		py.Define("tojson", "indent=None", func(c *py.Call) (value.Value, error) {
			text := formatJSON(c, value.JSONStyle{SortKeys: true, ASCII: true})
			return py.Markup(strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`).Replace(text)), nil
		}),
		py.Define("from_json", "", func(c *py.Call) (value.Value, error) {
			if text, ok := textOrBytes(c.In); ok {
				return value.ParseJSON(text)
			}
			return nil, fmt.Errorf("the JSON object must be str, bytes or bytearray, not %s", c.In.Type())
		}),
		py.Define("to_yaml", "*unused, indent=None, default_flow_style=None, "+dump, toYAML),
		py.Define("to_nice_yaml", "indent=4, *unused, default_flow_style=False, "+dump, toYAML),
		fromYAML("from_yaml", func(text []byte) (value.Value, error) { return yaml.Load(text, yaml.Options{NoJSON: true}) }),
		fromYAML("from_yaml_all", func(text []byte) (value.Value, error) {
			documents, err := yaml.LoadAll(text, yaml.Options{NoJSON: true})
			return value.NewList(documents...), err
		}),
		py.Define("pprint", "", prettyPrint),
	}
}

func textOrBytes(v value.Value) (string, bool) {
	if data, ok := v.(value.Bytes); ok {
		return string(data), true
	}
	return py.AsText(v)
}

func toJSON(c *py.Call, separators value.Value) (value.Value, error) {
	if !c.Bool("vault_to_text") || c.Bool("preprocess_unsafe") {
		return nil, errors.New("cannot write JSON that keeps Ansible's own marks: leave out vault_to_text and preprocess_unsafe")
	}
	style := value.JSONStyle{SortKeys: c.Bool("sort_keys"), TextKeys: true, ASCII: c.Bool("ensure_ascii")}
	if !value.IsNone(separators) {
		pair := c.ItemsOf(separators)
		if len(pair) != 2 {
			return nil, fmt.Errorf("cannot use %d separators: give one for items and one for keys", len(pair))
		}
		style.ItemSep, style.KeySep = c.StrOf(pair[0]), c.StrOf(pair[1])
	}
	text := formatJSON(c, style)
	if !c.Bool("allow_nan") && c.Err() == nil && value.Contains(c.In, isNotFinite) {
		return nil, errors.New("Out of range float values are not JSON compliant")
	}
	return value.Str(text), nil
}

func isNotFinite(v value.Value) bool {
	f, _ := v.(value.Float)
	return f*0 != 0
}

func formatJSON(c *py.Call, style value.JSONStyle) string {
	if style.Multiline = c.Given("indent"); style.Multiline {
		var isText bool
		if style.Indent, isText = py.AsText(c.Arg("indent")); !isText {
			style.Indent = strings.Repeat(" ", min(max(c.Int("indent"), 0), 100))
		}
	}
	style.Other = func(v value.Value) (value.Value, error) {
		switch v.(type) {
		case py.Markup, py.Group:
			return py.Basic(v), nil
		case py.Range:
			items, err := py.Items(v)
			return value.NewList(items...), err
		}
		return nil, fmt.Errorf("Object of type '%s' is not JSON serializable by the 'tagless' profile.", v.Type())
	}
	if c.Fail(py.Check(c.In)); c.Err() != nil {
		return ""
	}
	text, err := style.Format(c.In)
	c.Fail(err)
	return text
}

func toYAML(c *py.Call) (value.Value, error) {
	options := emit.Options{
		SortKeys: c.Bool("sort_keys"), ExplicitStart: c.Bool("explicit_start"), ExplicitEnd: c.Bool("explicit_end"),
		// What a template reads twice from one variable is one object, and so gets an anchor.
		Shared: func(v value.Value) bool { return v.(interface{ IsLazy() bool }).IsLazy() },
		Other: func(v value.Value) (value.Value, error) {
			if plain := py.Basic(v); plain != v {
				return plain, nil
			}
			return nil, fmt.Errorf("('cannot represent an object', %s)", value.Repr(v))
		},
	}
	if c.Given("indent") {
		options.Indent = c.Int("indent")
	}
	if c.Given("width") {
		options.Width = c.Int("width")
	}
	if !c.Given("default_flow_style") {
		options.Flow = emit.FlowLeaves
	} else if c.Bool("default_flow_style") {
		options.Flow = emit.FlowAlways
	}
	if style, _ := py.AsText(c.Arg("default_style")); len(style) == 1 && strings.Contains(`'"|>`, style) {
		options.Style = emit.Style(style[0])
	}
	if err := py.Check(c.In); err != nil {
		return nil, err
	}
	text, err := emit.Dump(c.In, options)
	return value.Str(text), err
}

func fromYAML(name string, load func([]byte) (value.Value, error)) *py.Def {
	return py.Define(name, "", func(c *py.Call) (value.Value, error) {
		text, ok := py.AsText(c.In)
		if !ok && !value.IsNone(c.In) {
			c.Warn(fmt.Sprintf("The %s filter ignored non-string input of type '%s'. This feature will be removed from ansible-core version 2.23.",
				name, c.In.Type()), true)
			return c.In, nil
		}
		v, err := load([]byte(text))
		if err != nil {
			return nil, errors.New(err.Error())
		}
		return c.Resolve(v), nil
	})
}

// prettyPrint is repr, except that long text is cut into a literal a line.
// Ansible's containers print on one line whatever their size.
func prettyPrint(c *py.Call) (value.Value, error) {
	const width = 80
	shown, err := py.Convert(c.In, 'r')
	text, isText := py.AsText(c.In)
	if !isText || utf8.RuneCountInString(shown) <= width {
		return value.Str(shown), err
	}
	var literals []string
	done := 0
	for _, line := range py.SplitLines(text, true) {
		kept := ""
		for line != "" {
			rest := strings.TrimLeftFunc(strings.TrimLeftFunc(line, func(r rune) bool { return !py.IsSpace(r) }), py.IsSpace)
			word, room := line[:len(line)-len(rest)], width-1
			if done += len(word); done == len(text) {
				room--
			}
			if kept != "" && utf8.RuneCountInString(value.Repr(value.Str(kept+word))) > room {
				literals, kept = append(literals, value.Repr(value.Str(kept))), ""
			}
			kept, line = kept+word, rest
		}
		literals = append(literals, value.Repr(value.Str(kept)))
	}
	if len(literals) == 1 {
		return value.Str(shown), nil
	}
	return value.Str("(" + strings.Join(literals, "\n ") + ")"), nil
}
