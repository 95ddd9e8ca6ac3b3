package methods

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

var stringMethods = sync.OnceValue(func() map[string]*py.Def { return py.Index(StringDefs()...) })

func textual(name, params string, run func(c *py.Call, s string) string) *py.Def {
	return py.Define(name, params, func(c *py.Call) (value.Value, error) { return value.Str(run(c, c.Text())), nil })
}

func mapping(name string, change func(string) string) *py.Def {
	return textual(name, "", func(_ *py.Call, s string) string { return change(s) })
}

func predicate(name string, holds func(string) bool) *py.Def {
	return py.Define(name, "", func(c *py.Call) (value.Value, error) { return value.Bool(holds(c.Text())), nil })
}

func all(member func(rune) bool) func(string) bool {
	return func(s string) bool { return s != "" && strings.TrimFunc(s, member) == "" }
}

// StringDefs returns the methods of strings.
func StringDefs() []*py.Def {
	return []*py.Def{
		mapping("lower", Lower), mapping("upper", Upper), mapping("capitalize", Capitalize), mapping("title", title),
		mapping("swapcase", swapCase), mapping("casefold", func(s string) string { return strings.ToLower(Upper(s)) }),
		predicate("islower", IsLower), predicate("isupper", IsUpper),
		predicate("istitle", func(s string) bool { return strings.ContainsFunc(s, isCased) && title(s) == s }),
		predicate("isalpha", all(unicode.IsLetter)), predicate("isdecimal", all(unicode.IsDigit)),
		predicate("isdigit", all(func(r rune) bool {
			return unicode.IsDigit(r) || strings.ContainsRune("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", r)
		})),
		predicate("isnumeric", all(unicode.IsNumber)), predicate("isspace", all(py.IsSpace)),
		predicate("isalnum", all(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) })),
		predicate("isascii", isASCII), predicate("isidentifier", isIdentifier),
		predicate("isprintable", func(s string) bool { return strings.TrimFunc(s, unicode.IsPrint) == "" }),
		trimming("strip", strings.TrimFunc), trimming("lstrip", strings.TrimLeftFunc), trimming("rstrip", strings.TrimRightFunc),
		textual("removeprefix", "prefix", func(c *py.Call, s string) string { return strings.TrimPrefix(s, c.Str("prefix")) }),
		textual("removesuffix", "suffix", func(c *py.Call, s string) string { return strings.TrimSuffix(s, c.Str("suffix")) }),
		textual("replace", "old, new, count=-1", func(c *py.Call, s string) string {
			return Replace(c, s, c.Str("old"), c.Str("new"), c.Int("count"))
		}),
		padding("ljust", func(int, int) int { return 0 }), padding("rjust", func(gap, _ int) int { return gap }),
		padding("center", func(gap, width int) int { return gap/2 + gap&width&1 }),
		textual("zfill", "width", zeroFill), textual("expandtabs", "tabsize=8", expandTabs),
		textual("join", "iterable", join), textual("translate", "table", translate),
		py.Define("maketrans", "x, y=None, z=''", makeTranslation),
		affix("startswith", strings.HasPrefix), affix("endswith", strings.HasSuffix),
		search("find", strings.Index, false), search("rfind", strings.LastIndex, false),
		search("index", strings.Index, true), search("rindex", strings.LastIndex, true),
		py.Define("count", "sub, start=None, end=None", func(c *py.Call) (value.Value, error) {
			if part, _, ok := window(c); ok {
				return value.Int(strings.Count(part, c.Str("sub"))), nil
			}
			return value.Int(0), nil
		}),
		py.Define("split", "sep=None, maxsplit=-1", Split), py.Define("rsplit", "sep=None, maxsplit=-1", splitRight),
		py.Define("splitlines", "keepends=False", func(c *py.Call) (value.Value, error) {
			return value.Strings(py.SplitLines(c.Text(), c.Bool("keepends"))), nil
		}),
		partition("partition", strings.Index, 0), partition("rpartition", strings.LastIndex, 2),
		py.Define("encode", "encoding='utf-8', errors='strict'", func(c *py.Call) (value.Value, error) {
			data, err := py.Encode(c.Text(), c.Str("encoding"), c.Str("errors"))
			return value.Bytes(data), err
		}),
		textual("format", "*args, **fields", func(c *py.Call, s string) string { return format(c, s, c.Keywords) }),
		textual("format_map", "mapping", func(c *py.Call, s string) string {
			fields, _ := c.Arg("mapping").(*value.Dict)
			return format(c, s, fields)
		}),
	}
}

func isIdentifier(s string) bool {
	first, _ := utf8.DecodeRuneInString(s)
	return !unicode.IsDigit(first) && all(func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })(s)
}

func trimming(name string, trim func(string, func(rune) bool) string) *py.Def {
	return textual(name, "chars=None", func(c *py.Call, s string) string {
		if !c.Given("chars") {
			return trim(s, py.IsSpace)
		}
		chars := c.Str("chars")
		return trim(s, func(r rune) bool { return strings.ContainsRune(chars, r) })
	})
}

// Replace is str.replace.
func Replace(c *py.Call, s, old, with string, count int) string {
	if len(with) > len(old) {
		c.Fail(py.CheckText(float64(strings.Count(s, old)) * float64(len(with))))
	}
	if c.Err() != nil {
		return ""
	}
	return strings.Replace(s, old, with, count)
}

func repeated(c *py.Call, text string, n int) string {
	text, err := py.Repeat(text, n)
	c.Fail(err)
	return text
}

// padding makes a method that widens text; left tells how much of the gap goes before it.
func padding(name string, left func(gap, width int) int) *py.Def {
	return textual(name, "width, fillchar=' '", func(c *py.Call, s string) string {
		width, fill := max(c.Int("width"), 0), c.Str("fillchar")
		if utf8.RuneCountInString(fill) != 1 {
			c.Fail(errors.New("The fill character must be exactly one character long"))
		}
		gap := max(0, width-utf8.RuneCountInString(s))
		return repeated(c, fill, left(gap, width)) + s + repeated(c, fill, gap-left(gap, width))
	})
}

func zeroFill(c *py.Call, s string) string {
	zeros := repeated(c, "0", max(c.Int("width"), 0)-utf8.RuneCountInString(s))
	if strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+") {
		return s[:1] + zeros + s[1:]
	}
	return zeros + s
}

func expandTabs(c *py.Call, s string) string {
	var out strings.Builder
	size, column := c.Int("tabsize"), 0
	if c.Fail(py.CheckText(float64(size) * float64(strings.Count(s, "\t")))); c.Err() != nil {
		return ""
	}
	for _, char := range py.Chars(s) {
		switch {
		case char == "\t" && size <= 0:
			char = ""
		case char == "\t":
			char, column = strings.Repeat(" ", size-column%size), 0
		case char == "\n" || char == "\r":
			column = 0
		default:
			column++
		}
		out.WriteString(char)
	}
	return out.String()
}

func join(c *py.Call, separator string) string {
	items := c.ItemsOf(c.Arg("iterable"))
	texts := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if texts[i], ok = py.AsText(item); !ok {
			c.Fail(fmt.Errorf("sequence item %d: expected str instance, %s found", i, item.Type()))
		}
	}
	return Join(c, texts, separator)
}

// Join is strings.Join within the limit on text.
func Join(c *py.Call, texts []string, separator string) string {
	size := 0.0
	for _, text := range texts {
		size += float64(len(text) + len(separator))
	}
	if c.Fail(py.CheckText(size)); c.Err() != nil {
		return ""
	}
	return strings.Join(texts, separator)
}

func translate(c *py.Call, s string) string {
	table, ok := c.Arg("table").(*value.Dict)
	if !ok {
		c.Fail(errors.New("cannot translate by anything but a dict: make one with maketrans"))
	}
	chars := py.Chars(s)
	for i, r := range []rune(s) {
		switch to, ok := table.GetKey(value.Int(r)); {
		case !ok:
		case value.IsNone(to):
			chars[i] = ""
		case to.Type() == "int":
			chars[i] = string(rune(c.IntOf(to)))
		default:
			chars[i] = c.StrOf(to)
		}
	}
	return Join(c, chars, "")
}

func makeTranslation(c *py.Call) (value.Value, error) {
	table := value.NewDict()
	if d, ok := c.Arg("x").(*value.Dict); ok {
		for key, to := range d.All() {
			if text, ok := py.AsText(key); ok {
				r, _ := utf8.DecodeRuneInString(text)
				key = value.Int(r)
			}
			table.SetKey(key, to)
		}
		return table, nil
	}
	from, to := []rune(c.Str("x")), []rune(c.Str("y"))
	if len(from) != len(to) {
		return nil, errors.New("the first two maketrans arguments must have equal length")
	}
	for i, r := range from {
		table.SetKey(value.Int(r), value.Int(to[i]))
	}
	for _, r := range c.Str("z") {
		table.SetKey(value.Int(r), value.None)
	}
	return table, nil
}

// window returns the part of the receiver between start and end, and where it
// begins. ok is false if start lies beyond end.
func window(c *py.Call) (part string, offset int, ok bool) {
	s := c.Text()
	if !c.Given("start") && !c.Given("end") {
		return s, 0, true
	}
	chars := py.Chars(s)
	r, err := py.Indices(len(chars), c.Arg("start"), c.Arg("end"), value.None)
	c.Fail(err)
	if start, _ := py.AsInt(c.Arg("start")); r.Start > r.Stop || start > r.Stop {
		return "", 0, false
	}
	return strings.Join(chars[r.Start:r.Stop], ""), int(r.Start), true
}

func affix(name string, has func(s, affix string) bool) *py.Def {
	return py.Define(name, "affix, start=None, end=None", func(c *py.Call) (value.Value, error) {
		choices := []value.Value{c.Arg("affix")}
		if list, ok := choices[0].(*value.List); ok && list.Tuple {
			choices = list.Items()
		} else if _, ok := py.AsText(choices[0]); !ok {
			return nil, fmt.Errorf("%s first arg must be str or a tuple of str, not %s", name, choices[0].Type())
		}
		part, _, ok := window(c)
		return value.Bool(ok && slices.ContainsFunc(choices, func(v value.Value) bool { return has(part, c.StrOf(v)) })), nil
	})
}

func search(name string, index func(s, sub string) int, required bool) *py.Def {
	return py.Define(name, "sub, start=None, end=None", func(c *py.Call) (value.Value, error) {
		part, offset, ok := window(c)
		if i := index(part, c.Str("sub")); ok && i >= 0 {
			return value.Int(offset + utf8.RuneCountInString(part[:i])), nil
		} else if required {
			return nil, errors.New("substring not found")
		}
		return value.Int(-1), nil
	})
}

var errEmptySeparator = errors.New("empty separator")

// partition makes a method that cuts text in three; uncut is the place of text with no separator.
func partition(name string, index func(s, sub string) int, uncut int) *py.Def {
	return py.Define(name, "sep", func(c *py.Call) (value.Value, error) {
		s, sep := c.Text(), c.Str("sep")
		if sep == "" {
			return nil, errEmptySeparator
		}
		parts := make([]string, 3)
		if i := index(s, sep); i >= 0 {
			parts = []string{s[:i], sep, s[i+len(sep):]}
		} else {
			parts[uncut] = s
		}
		return value.NewTuple(value.Strings(parts).Items()...), nil
	})
}

// Split is str.split, for a call with the parameters sep and maxsplit.
func Split(c *py.Call) (value.Value, error) {
	s, cuts := c.StrOf(c.In), c.Int("maxsplit")
	if c.Given("sep") {
		if c.Str("sep") == "" {
			return nil, errEmptySeparator
		}
		if cuts < 0 || cuts > len(s) {
			cuts = len(s)
		}
		return value.Strings(strings.SplitN(s, c.Str("sep"), min(cuts, strings.Count(s, c.Str("sep")))+1)), nil
	}
	var parts []string
	for s = strings.TrimLeftFunc(s, py.IsSpace); s != ""; cuts-- {
		end := strings.IndexFunc(s, py.IsSpace)
		if end < 0 || cuts == 0 {
			end = len(s)
		}
		parts, s = append(parts, s[:end]), strings.TrimLeftFunc(s[end:], py.IsSpace)
	}
	return value.Strings(parts), nil
}

func splitRight(c *py.Call) (value.Value, error) {
	s, cuts := c.Text(), c.Int("maxsplit")
	var parts []string
	if c.Given("sep") {
		sep := c.Str("sep")
		if sep == "" {
			return nil, errEmptySeparator
		}
		for i := strings.LastIndex(s, sep); i >= 0 && cuts != 0; i, cuts = strings.LastIndex(s, sep), cuts-1 {
			parts, s = append(parts, s[i+len(sep):]), s[:i]
		}
		parts = append(parts, s)
	} else {
		for s = strings.TrimRightFunc(s, py.IsSpace); s != ""; cuts-- {
			before := strings.TrimRightFunc(s, func(r rune) bool { return cuts == 0 || !py.IsSpace(r) })
			parts, s = append(parts, s[len(before):]), strings.TrimRightFunc(before, py.IsSpace)
		}
	}
	slices.Reverse(parts)
	return value.Strings(parts), nil
}
