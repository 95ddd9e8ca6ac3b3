package lookups

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/py/configparser"
	"krikri/internal/value"
)

// phrases is inline for ini, where a word without "=" continues the key or option before it.
func (c *call) phrases(term string) (key string) {
	c.options = c.options.Clone()
	var parts []string
	for word := range strings.FieldsSeq(term) {
		if n := len(parts); n > 0 && !strings.Contains(word, "=") {
			parts[n-1] += " " + word
		} else {
			parts = append(parts, word)
		}
	}
	for _, part := range parts {
		if name, text, ok := strings.Cut(part, "="); ok {
			c.requireOption(name)
			c.options.Set(name, value.Str(text))
		} else {
			key = part
		}
	}
	return key
}

func iniFile(c *call, term string) ([]value.Value, error) {
	key := c.parse(term)
	if key == "" {
		return nil, fmt.Errorf("No key to lookup was provided as first term with in string inline options: %s", term)
	}
	text, err := c.readOption()
	if err != nil {
		return nil, err
	}
	name := c.text("section", "global")
	switch kind := c.text("type", "ini"); kind {
	case "properties":
		name = "java_properties"
		text = "[java_properties]\n" + text
	case "ini":
	default:
		c.invalid("type", "ini or properties", value.Str(kind))
	}
	dialect := configparser.Dialect{
		CaseSensitive: c.flag("case_sensitive", false),
		AllowNoValue:  c.flag("allow_no_value", c.flag("allow_none", false)),
	}
	fold := strings.ToLower
	if dialect.CaseSensitive {
		fold = strings.Clone
	}
	sections, err := parseINI(text, dialect)
	if err != nil {
		return nil, err
	} else if sections[name] == nil {
		return nil, fmt.Errorf("No section '%s' in '%s'.", name, c.text("file", c.lookup.Reads.DefaultFile))
	}
	section := iniSection{sections[configparser.Defaults].Clone().Update(sections[name]), fold, c.flag("interpolation", true)}
	if c.flag("re", false) {
		return section.matching(c, key)
	}
	if !section.entries.Has(fold(key)) {
		return one(c.text("default", "")), nil
	}
	v, err := section.get(key, 0)
	if value.IsNone(v) {
		return nil, err
	}
	return []value.Value{v}, err
}

// parseINI returns the options of each section of a file.
func parseINI(text string, dialect configparser.Dialect) (map[string]*value.Dict, error) {
	parsed, err := configparser.Parse(text, dialect)
	sections := map[string]*value.Dict{configparser.Defaults: value.NewDict()}
	for _, section := range parsed {
		options := value.NewDict()
		for _, option := range section.Options {
			if option.NoValue {
				options.Set(option.Name, value.None)
			} else {
				options.Set(option.Name, value.Str(option.Value))
			}
		}
		sections[section.Name] = options
	}
	return sections, err
}

type iniSection struct {
	entries     *value.Dict
	fold        func(string) string
	interpolate bool
}

func (s iniSection) matching(c *call, pattern string) (values []value.Value, err error) {
	re, err := c.Compile(pattern, 0)
	if err != nil {
		return nil, err
	}
	for key := range s.entries.Named() {
		m, err := re.Match(key)
		c.fail(err)
		if m != nil {
			v, err := s.get(key, 0)
			c.fail(err)
			values = append(values, v)
		}
	}
	return values, nil
}

// get returns a key's value, with each %(name)s replaced.
func (s iniSection) get(key string, depth int) (value.Value, error) {
	const maxDepth = 10
	v, ok := s.entries.Get(s.fold(key))
	if !ok || depth > maxDepth {
		return nil, fmt.Errorf("Bad value substitution: '%s' is not a valid option name, or refers to itself", key)
	} else if value.IsNone(v) || !s.interpolate {
		return v, nil
	}
	var out strings.Builder
	for rest := value.Text(v); ; {
		plain, after, found := strings.Cut(rest, "%")
		out.WriteString(plain)
		name, tail, closed := strings.Cut(after, ")s")
		switch {
		case !found:
			return value.Str(out.String()), nil
		case strings.HasPrefix(after, "%"):
			out.WriteByte('%')
			rest = after[1:]
		case closed && strings.HasPrefix(name, "("):
			inner, err := s.get(name[1:], depth+1)
			if err = errors.Join(err, py.CheckText(float64(out.Len()))); err != nil {
				return nil, err
			}
			out.WriteString(value.Text(inner))
			rest = tail
		default:
			return nil, fmt.Errorf("'%%' must be followed by '%%' or '(', found: %s", value.Repr(value.Str("%"+after)))
		}
	}
}
