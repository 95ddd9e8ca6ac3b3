package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// reader resolves settings from the file's entries and the environment.
type reader struct {
	getenv   func(string) (string, bool)
	cwd      string
	entries  []*entry
	warnings []*diag.Error
}

// given is the text of a setting, and where it was found.
type given struct {
	text, spelling string
	base           string // the folder that relative paths start from
	at             diag.Pos
}

func (r *reader) warn(at diag.Pos, format string, args ...any) {
	r.warnings = append(r.warnings, diag.Errorf(at, format, args...))
}

// lookup finds a setting. The environment beats the file, and a later spelling an earlier.
func (r *reader) lookup(s setting) (g given, found bool) {
	for spelling := range strings.FieldsSeq(s.ini) {
		section, key, ok := strings.Cut(spelling, ".")
		if !ok {
			section = "defaults"
			key = spelling
		}
		for _, e := range r.entries {
			if e.section == section && e.key == key {
				e.known = true
				g = given{text: unquote(e.text), spelling: key, base: filepath.Dir(e.at.File), at: e.at}
				found = true
			}
		}
	}
	if text, ok := r.getenv(s.commonEnv); ok && s.commonEnv != "" {
		return given{text: text, spelling: s.commonEnv, base: r.cwd}, true
	}
	if text, ok := r.getenv("ANSIBLE_" + s.env); ok && s.env != "" {
		return given{text: text, spelling: "ANSIBLE_" + s.env, base: r.cwd}, true
	}
	return g, found
}

func unquote(text string) string {
	last := len(text) - 1
	if last < 1 || text[0] != text[last] {
		return text
	}
	quoted := text[0] == '"' || text[0] == '\''
	escaped := text[last-1] == '\\'
	if !quoted || escaped {
		return text
	}
	return text[1:last]
}

// fill gives every setting its value, and warns of those that are set to no effect.
func (r *reader) fill(c *Config) error {
	for _, s := range slices.Concat(honoured(c), forAgents(), others()) {
		fallback := given{text: strings.ReplaceAll(s.fallback, "$HOME", c.Home), base: r.cwd}
		g, found := r.lookup(s)
		if !found {
			g = fallback
		}
		if !g.at.IsZero() && s.kind != text && strings.Contains(g.text, " #") {
			r.warn(g.at, "The # in the setting %s starts no comment, and is part of its value. Put the comment on a line of its own.", g.spelling)
		}
		v, err := r.convert(s, g)
		if err != nil {
			return diag.Errorf(g.at, "Invalid value '%s' for config '%s': %v.", g.text, s.name, err).Of(diag.Usage)
		}
		if !s.ofPlugin {
			c.Values.Set(s.name, v)
		}
		if found && s.deprecated != "" {
			r.warnings = append(r.warnings, diag.Errorf(diag.Pos{}, "%s option. Reason: %s", s.name, s.deprecated).Of(diag.Deprecated))
		}
		if s.field != nil {
			store(s.field, v)
		} else if found && !s.harmless {
			if usual, _ := r.convert(s, fallback); !value.Equal(v, usual) {
				r.noEffect(g.spelling, g.at.File)
			}
		}
	}
	c.Values.Set("CONFIG_FILE", value.None)
	if c.File != "" {
		c.Values.Set("CONFIG_FILE", value.Str(c.File))
	}
	if text, _ := r.getenv("NO_COLOR"); text != "" {
		c.NoColor = true
	}
	if c.StdoutCallback == "yaml" || c.StdoutCallback == "community.general.yaml" {
		c.ResultFormat = "yaml"
	}
	return nil
}

func (r *reader) noEffect(name, file string) {
	if file != "" {
		name += " in " + file
	}
	r.warn(diag.Pos{}, "The setting %s has no effect in Krikri.", name)
}

func (r *reader) convert(s setting, g given) (value.Value, error) {
	switch s.kind {
	case flag:
		truth, _ := value.ParseBool(value.Str(g.text))
		return value.Bool(truth), nil
	case number:
		n, err := strconv.Atoi(strings.TrimSpace(g.text))
		if err != nil {
			return nil, errors.New("it must be a whole number")
		}
		return value.Int(n), nil
	case words, commaPaths, colonPaths:
		return value.Strings(r.split(s.kind, g)), nil
	}
	switch choices := strings.Fields(s.choices); {
	case len(choices) > 0 && !slices.Contains(choices, g.text):
		return nil, fmt.Errorf("valid values are: %s", strings.Join(choices, ", "))
	case g.text == "":
		return value.None, nil
	case s.kind == path:
		return value.Str(r.path(g.text, g.base)), nil
	}
	return value.Str(g.text), nil
}

func (r *reader) split(k kind, g given) []string {
	separator := ","
	if k == colonPaths {
		separator = ":"
	}
	var items []string
	for item := range strings.SplitSeq(g.text, separator) {
		item = unquote(strings.TrimSpace(item))
		switch {
		case item == "":
		case k == words:
			items = append(items, item)
		default:
			items = append(items, r.path(item, g.base))
		}
	}
	return items
}

// store puts a converted value in the field of Config that a pointer leads to.
func store(field any, v value.Value) {
	switch v := v.(type) {
	case value.Bool:
		*field.(*bool) = bool(v)
	case value.Int:
		*field.(*int) = int(v)
	case value.String:
		*field.(*string) = v.Text
	case *value.List:
		for _, item := range v.Items() {
			*field.(*[]string) = append(*field.(*[]string), value.Text(item))
		}
	}
}

// warnOfUnknown covers what the tables do not list. A variable that is no
// setting of Ansible's may be the user's own, and passes.
func (r *reader) warnOfUnknown(environ []string) {
	for _, e := range r.entries {
		if !e.known && !irrelevant(e.section, e.key) && !isPlugins(e) {
			r.noEffect(e.key, e.at.File)
		}
	}
	for _, variable := range environ {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "ANSIBLE_COLOR_") {
			r.noEffect(name, "")
		}
	}
}

// pluginOptions names the options that the tables do not list, since a plugin may read them.
func (r *reader) pluginOptions() (names []string) {
	for _, e := range r.entries {
		if !e.known && !irrelevant(e.section, e.key) {
			names = append(names, e.section+"."+e.key)
		}
	}
	return names
}

// isPlugins reports whether an option stands in a section of a plugin's. One of Ansible's own
// options in such a section is rather taken for a mistake in the section's name.
func isPlugins(e *entry) bool {
	own := []string{"defaults", "privilege_escalation", "inventory", "diff", "colors", "tags", "selinux", "jinja2"}
	if slices.Contains(own, e.section) || strings.HasSuffix(e.section, "_become_plugin") {
		return false
	}
	return strings.HasPrefix(e.section, "callback_") || !slices.ContainsFunc(honoured(&Config{}), func(s setting) bool { return s.ini == e.key || strings.HasSuffix(s.ini, "."+e.key) })
}
