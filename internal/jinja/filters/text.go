package filters

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/py"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
)

func textFilters() []*py.Def {
	return []*py.Def{
		textual("lower", "", func(_ *py.Call, s string) string { return methods.Lower(s) }),
		textual("upper", "", func(_ *py.Call, s string) string { return methods.Upper(s) }),
		textual("capitalize", "", func(_ *py.Call, s string) string { return methods.Capitalize(s) }),
		textual("title", "", title),
		py.Define("trim", "chars=None", func(c *py.Call) (value.Value, error) { return method(c, "strip", c.Arg("chars")) }),
		py.Define("center", "width=80", func(c *py.Call) (value.Value, error) { return method(c, "center", c.Arg("width")) }),
		py.Define("split", "sep=None, maxsplit=-1", methods.Split),
		textual("replace", "old, new, count=None", func(c *py.Call, s string) string {
			count := -1
			if c.Given("count") {
				count = c.Int("count")
			}
			return methods.Replace(c, s, c.TextOf(c.Arg("old")), c.TextOf(c.Arg("new")), count)
		}),
		textual("format", "*args, **fields", format),
		textual("indent", "width=4, first=False, blank=False", indent),
		py.Define("truncate", "length=255, killwords=False, end='...', leeway=None", truncate),
		strict("wordwrap", "width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True", wordWrap),
		py.Define("wordcount", "", func(c *py.Call) (value.Value, error) {
			return value.Int(len(strings.FieldsFunc(c.Text(), func(r rune) bool { return !isWord(r) }))), nil
		}),
		textual("quote", "", quote),
		strict("comment", "style='plain', **settings", comment),
	}
}

func isWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func title(_ *py.Call, s string) string {
	chars, starts := py.Chars(s), true
	for i, char := range chars {
		if chars[i] = methods.Lower(char); starts {
			chars[i] = methods.Upper(char)
		}
		starts = strings.Contains("-({[<", char) || py.Strip(char) == ""
	}
	return strings.Join(chars, "")
}

func format(c *py.Call, layout string) string {
	var operand value.Value = value.NewTuple(c.Rest...)
	if c.Keywords != nil {
		if operand = c.Keywords; len(c.Rest) > 0 {
			c.Fail(errors.New("can't handle positional and keyword arguments at the same time"))
		}
	}
	text, err := py.Percent(layout, operand)
	c.Fail(err)
	return text
}

func indent(c *py.Call, s string) string {
	if _, ok := c.In.(value.String); !ok {
		c.Fail(fmt.Errorf("unsupported operand type(s) for +=: '%s' and 'str'", c.In.Type()))
	}
	margin, isText := py.AsText(c.Arg("width"))
	if !isText {
		var err error
		margin, err = py.Repeat(" ", c.Int("width"))
		c.Fail(err)
	}
	lines := py.SplitLines(s+"\n", false)
	if c.Fail(py.CheckText(float64(len(lines)) * float64(len(margin)))); c.Err() != nil {
		return ""
	}
	for i, line := range lines {
		if i == 0 && c.Bool("first") || i > 0 && (line != "" || c.Bool("blank")) {
			lines[i] = margin + line
		}
	}
	return strings.Join(lines, "\n")
}

func truncate(c *py.Call) (value.Value, error) {
	length, end, leeway := c.Int("length"), c.Str("end"), 5
	if c.Given("leeway") {
		leeway = c.Int("leeway")
	}
	room := length - utf8.RuneCountInString(end)
	switch size, err := py.Len(c.In); {
	case length < 0 || room < 0:
		return nil, fmt.Errorf("expected length >= %d, got %d", length-room, length)
	case leeway < 0:
		return nil, fmt.Errorf("expected leeway >= 0, got %d", leeway)
	case err != nil || size-leeway <= length:
		return c.In, err
	}
	chars := py.Chars(c.StrOf(c.In))
	kept := strings.Join(chars[:min(room, len(chars))], "")
	if space := strings.LastIndexByte(kept, ' '); space >= 0 && !c.Bool("killwords") {
		kept = kept[:space]
	}
	return value.Str(kept + end), nil
}

func quote(c *py.Call, s string) string {
	if value.IsNone(c.In) {
		s = ""
	}
	return shlex.Quote(s)
}

func comment(c *py.Call, text string) string {
	style, ok := map[string][3]string{
		"plain": {"", "# ", ""}, "erlang": {"", "% ", ""}, "c": {"", "// ", ""}, "cblock": {"/*", " * ", " */"}, "xml": {"<!--", " - ", "-->"},
	}[c.Str("style")]
	if !ok {
		c.Fail(fmt.Errorf("Invalid style %s.", value.Repr(c.Arg("style"))))
	}
	setting := func(name, fallback string) string {
		if v, ok := c.Keywords.Get(name); ok {
			return c.TextOf(v)
		}
		return fallback
	}
	newline, decoration := setting("newline", "\n"), setting("decoration", style[1])
	bare := strings.TrimRightFunc(decoration, py.IsSpace)
	repeated := func(line, count string) string {
		n, err := py.ToInt(value.Str(setting(count, "1")))
		if c.Fail(err); err == nil {
			line, err = py.Repeat(line, c.IntOf(n))
			c.Fail(err)
		}
		return line
	}
	beginning, prefix, end := setting("beginning", style[0]), setting("prefix", bare), setting("end", style[2])
	if beginning != "" {
		beginning += newline
	}
	if prefix != "" && prefix != newline {
		prefix += newline
	}
	if end != "" {
		end = newline + end
	}
	body := decoration + methods.Replace(c, text, newline, newline+decoration, -1)
	body = methods.Replace(c, body, decoration+newline, bare+newline, -1)
	return beginning + repeated(prefix, "prefix_count") + body + repeated(newline+setting("postfix", bare), "postfix_count") + end
}
