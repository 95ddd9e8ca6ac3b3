package filters

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
)

func regexFilters() []*py.Def {
	return []*py.Def{
		py.Define("regex_replace", "pattern='', replacement='', ignorecase=False, multiline=False, count=0, mandatory_count=0", regexReplace),
		py.Define("regex_search", "regex, *groups, ignorecase=False, multiline=False", regexSearch),
		py.Define("regex_findall", "regex, multiline=False, ignorecase=False", regexFindAll),
		textual("regex_escape", "re_type='python'", regexEscape),
	}
}

func regexReplace(c *py.Call) (value.Value, error) {
	re, err := c.Regexp("pattern")
	if err != nil {
		return nil, err
	}
	text, replacement, required := c.Text(), c.Str("replacement"), c.Int("mandatory_count")
	if c.Int("count") < 0 {
		return value.Str(text), nil
	}
	replaced, count, err := re.Sub(replacement, text, c.Int("count"))
	if err == nil && required != 0 && required != count {
		err = fmt.Errorf("'%s' should match %d times, but matches %d times in '%s'", re.Pattern, required, count, text)
	}
	return value.Str(replaced), err
}

func regexSearch(c *py.Call) (value.Value, error) {
	re, err := c.Regexp("regex")
	if err != nil {
		return nil, err
	}
	m, err := re.Search(c.Text())
	if m == nil {
		return value.None, err
	} else if len(c.Rest) == 0 {
		return value.Str(m.Text()), nil
	}
	groups := value.NewList()
	for _, reference := range c.Rest {
		n, err := groupNumber(re, c.StrOf(reference))
		if err != nil {
			return nil, err
		}
		if text, ok := m.Group(n); ok {
			groups.Append(value.Str(text))
		} else {
			groups.Append(value.None)
		}
	}
	return groups, nil
}

func groupNumber(re *pyre.Regexp, reference string) (int, error) {
	n, found := 0, false
	if name, ok := strings.CutPrefix(reference, `\g<`); ok {
		n, found = re.Index(strings.TrimSuffix(name, ">"))
	} else if digits, ok := strings.CutPrefix(reference, `\`); ok {
		var err error
		if n, err = strconv.Atoi(digits); err != nil {
			return 0, fmt.Errorf(`cannot read '%s' as a group: write \1 or \g<name>, with one backslash in a task and two in a template file`, reference)
		}
		found = n >= 0 && n <= re.Groups
	} else {
		return 0, errors.New("Unknown argument")
	}
	if !found {
		return 0, errors.New("no such group")
	}
	return n, nil
}

func regexFindAll(c *py.Call) (value.Value, error) {
	re, err := c.Regexp("regex")
	if err != nil {
		return nil, err
	}
	matches, err := re.FindAll(c.Text(), 0)
	found := make([]value.Value, len(matches))
	for i, m := range matches {
		groups := value.NewTuple()
		for n := min(1, re.Groups); n <= re.Groups; n++ {
			text, _ := m.Group(n)
			groups.Append(value.Str(text))
		}
		if found[i] = groups; groups.Len() == 1 {
			found[i] = groups.At(0)
		}
	}
	return value.NewList(found...), err
}

func regexEscape(c *py.Call, s string) string {
	switch kind := c.TextOf(c.Arg("re_type")); kind {
	case "python":
		return pyre.Escape(s)
	case "posix_basic":
		return strings.NewReplacer(`]`, `\]`, `[`, `\[`, `.`, `\.`, `^`, `\^`, `$`, `\$`, `*`, `\*`, `\`, `\\`).Replace(s)
	case "posix_extended":
		c.Fail(fmt.Errorf("Regex type (%s) not yet implemented", kind))
	default:
		c.Fail(fmt.Errorf("Invalid regex type (%s)", kind))
	}
	return ""
}
