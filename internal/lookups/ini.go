package lookups

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/jinja/py"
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
		name, text = "java_properties", "[java_properties]\n"+text
	case "ini":
	default:
		c.invalid("type", "ini or properties", value.Str(kind))
	}
	fold := strings.ToLower
	if c.flag("case_sensitive", false) {
		fold = strings.Clone
	}
	sections, err := parseINI(text, fold, c.flag("allow_no_value", c.flag("allow_none", false)))
	if err != nil {
		return nil, err
	} else if sections[name] == nil {
		return nil, fmt.Errorf("No section '%s' in '%s'.", name, c.text("file", "ansible.ini"))
	}
	section := iniSection{sections["DEFAULT"].Clone().Update(sections[name]), fold, c.flag("interpolation", true)}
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

// parseINI reads text as Python's configparser does.
func parseINI(text string, fold func(string) string, bareKeys bool) (map[string]*value.Dict, error) {
	sections := map[string]*value.Dict{"DEFAULT": value.NewDict()}
	var section *value.Dict
	key, keyIndent, gap := "", 0, ""
	for _, raw := range py.SplitLines(text, false) {
		line := py.Strip(raw)
		indent, cut := strings.Index(raw, line), strings.IndexAny(line, "=:")
		switch end := strings.LastIndexByte(line, ']'); {
		case line == "":
			gap += "\n"
			continue
		case line[0] == '#' || line[0] == ';':
			continue
		case key != "" && indent > keyIndent:
			before, _ := section.Get(key)
			section.Set(key, value.Str(value.Text(before)+"\n"+gap+line))
		case line[0] == '[' && end > 1:
			name := line[1:end]
			if sections[name] == nil {
				sections[name] = value.NewDict()
			} else if name != "DEFAULT" {
				return nil, fmt.Errorf("section '%s' already exists", name)
			}
			section, key = sections[name], ""
		case section == nil:
			return nil, errors.New("File contains no section headers.")
		case cut < 0 && bareKeys:
			section.Set(fold(line), value.None)
			key = ""
		case cut <= 0:
			return nil, fmt.Errorf("cannot read the line %q: write key = value, or set allow_no_value", line)
		default:
			if key, keyIndent = fold(py.Strip(line[:cut])), indent; section.Has(key) {
				return nil, fmt.Errorf("Duplicate option in the file: option '%s' already exists", key)
			}
			section.Set(key, value.Str(py.Strip(line[cut+1:])))
		}
		gap = ""
	}
	return sections, nil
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
		if c.fail(err); m != nil {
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
