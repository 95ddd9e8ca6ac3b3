package lookups

import (
	"fmt"
	"strings"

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
	v, err := section.get(key)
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
			v, err := s.get(key)
			c.fail(err)
			values = append(values, v)
		}
	}
	return values, nil
}

// get returns a key's value, with each %(name)s replaced.
func (s iniSection) get(key string) (value.Value, error) {
	v, _ := s.entries.Get(s.fold(key))
	if value.IsNone(v) || !s.interpolate {
		return v, nil
	}
	text, err := configparser.Interpolate(value.Text(v), func(name string) (string, bool) {
		inner, found := s.entries.Get(s.fold(name))
		return value.Text(inner), found
	})
	if err != nil {
		return nil, err
	}
	return value.Str(text), nil
}
