// Package lookups holds the lookups of ansible.builtin. They act on the host that
// runs the play, and find relative files in the release as Ansible finds them in
// the project.
package lookups

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/project"
	"krikri/internal/value"
)

// Env is what lookups need of the run. Each field may be left out.
type Env struct {
	Files *project.Tree
	// Getenv is os.LookupEnv if nil.
	Getenv     func(name string) (string, bool)
	MatchHosts func(pattern string) ([]string, error)
	// Config returns a setting of ansible.cfg by its name in capitals.
	Config func(name string) (value.Value, bool)
	Warn   func(w *diag.Error, deprecation bool)
	// Deadline returns the context that ends the commands and requests of the current task.
	Deadline func() context.Context
	// PasswordDir is where the host keeps the password files that the release
	// lacks. If it is empty, such a file is an error.
	PasswordDir string
}

func (env Env) complete() Env {
	if env.Files == nil {
		env.Files = &project.Tree{}
	}
	if env.Getenv == nil {
		env.Getenv = os.LookupEnv
	}
	if env.Config == nil {
		env.Config = func(string) (value.Value, bool) { return nil, false }
	}
	if env.Warn == nil {
		env.Warn = func(*diag.Error, bool) {}
	}
	if env.Deadline == nil {
		env.Deadline = context.Background
	}
	return env
}

// Lookup describes one lookup.
type Lookup struct {
	Name string
	// Options are the names of its options, with spaces between them.
	Options string
	run     func(c *call) ([]value.Value, error)
}

// All returns the lookups. Those with a dot in their name are of community.general.
func All() []Lookup {
	return []Lookup{
		{"config", "on_missing show_origin", config},
		{"csvfile", "file col keycol delimiter default encoding", eachTerm(csvFile)},
		{"dict", "", dictItems},
		{"env", "default", eachTerm(environment)},
		{"file", "lstrip rstrip", eachTerm(file)},
		{"fileglob", "", eachTerm(fileGlob)},
		{"first_found", "files paths skip", firstFound},
		{"indexed_items", "", indexedItems},
		{"ini", "file section type re default case_sensitive allow_no_value allow_none interpolation encoding", eachTerm(iniFile)},
		{"inventory_hostnames", "", hostNames},
		{"items", "", func(c *call) ([]value.Value, error) { return c.flat(c.Terms), nil }},
		{"lines", "", eachTerm(commandLines)},
		{"list", "", func(c *call) ([]value.Value, error) { return slices.Clone(c.Terms), nil }},
		{"nested", "", product(2)},
		{"password", "length chars encrypt ident seed", eachTerm(password)},
		{"pipe", "", eachTerm(pipe)},
		{"random_choice", "", randomChoice},
		{"sequence", "start end count stride format", sequence},
		{"subelements", "", subelements},
		{"template", "template_vars trim_blocks variable_start_string variable_end_string comment_start_string comment_end_string " +
			"convert_data jinja2_native", eachTerm(template)},
		{"together", "", together},
		{"unvault", "", eachTerm(unvault)},
		{"url", "split_lines headers username password force_basic_auth use_netrc validate_certs ca_path use_proxy unix_socket " +
			"timeout http_agent force follow_redirects unredirected_headers", eachTerm(fetch)},
		{"varnames", "", eachTerm(variableNames)},
		{"vars", "default", variables},
		{"community.general.cartesian", "", product(1)},
		{"community.general.filetree", "", fileTree},
		{"community.general.flattened", "", flattened},
	}
}

// Table returns the function that finds a lookup by its short or full name.
func Table(env Env) func(name string) jinja.LookupFunc {
	env = env.complete()
	return func(name string) jinja.LookupFunc {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
		all := All()
		i := slices.IndexFunc(all, func(l Lookup) bool { return l.Name == name || l.Name == "community.general."+name })
		if i < 0 {
			return nil
		}
		return func(lc *jinja.LookupCall) ([]value.Value, error) {
			c := &call{LookupCall: lc, Env: env, lookup: all[i], options: lc.Options}
			results, err := all[i].run(c)
			if c.err != nil {
				return nil, c.err
			}
			return results, err
		}
	}
}

// call is one use of a lookup. Its accessors keep the first conversion that
// fails, and that error then replaces the result.
type call struct {
	*jinja.LookupCall
	Env
	lookup Lookup
	// options are the call's own, with those written within the current term.
	options *value.Dict
	err     error
}

// eachTerm makes a lookup that takes each term as text by itself.
func eachTerm(run func(c *call, term string) ([]value.Value, error)) func(*call) ([]value.Value, error) {
	return func(c *call) (all []value.Value, err error) {
		if err := py.Check(value.NewList(value.NewList(c.Terms...), c.Options.Clone())); err != nil {
			return nil, err
		}
		for _, term := range c.Terms {
			c.options = c.Options
			results, err := run(c, value.Text(term))
			if err != nil || c.err != nil {
				return nil, err
			}
			all = append(all, results...)
		}
		return all, nil
	}
}

func one(text string) []value.Value { return []value.Value{value.Str(text)} }

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) invalid(name, kind string, v value.Value) {
	c.fail(fmt.Errorf("cannot use %s as the option '%s': give %s", value.Repr(v), name, kind))
}

// option returns an option that is given and not None.
func (c *call) option(name string) (value.Value, bool) {
	v, _ := c.options.Get(name)
	return v, !value.IsNone(v) && !value.IsOmit(v)
}

func (c *call) text(name, fallback string) string {
	if v, ok := c.option(name); ok {
		return value.Text(v)
	}
	return fallback
}

func (c *call) flag(name string, fallback bool) bool {
	v, given := c.option(name)
	if !given {
		return fallback
	}
	truth, _ := value.ParseBool(v)
	return truth
}

func (c *call) integer(name string, fallback int) int {
	v, given := c.option(name)
	if !given {
		return fallback
	}
	n, err := py.ToFloat(v)
	if err != nil || n != float64(int64(n)) {
		c.invalid(name, "an integer", v)
	}
	return int(n)
}

// inline takes the key=value words of a term as options, and returns its other words.
func (c *call) inline(term string) (rest string) {
	c.options = c.options.Clone()
	var others []string
	for _, word := range words(term) {
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" || strings.HasSuffix(name, `\`) {
			others = append(others, strings.ReplaceAll(word, `\=`, "="))
			continue
		}
		c.requireOption(name)
		if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
			text = text[1 : n-1]
		}
		c.options.Set(name, value.Str(strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\\`, `\`).Replace(text)))
	}
	return strings.Join(others, " ")
}

func (c *call) requireOption(name string) {
	if !slices.Contains(strings.Fields(c.lookup.Options), name) {
		c.fail(fmt.Errorf("Unrecognized parameter(s) given to %s lookup: %s", c.lookup.Name, name))
	}
}

// words cuts text at the spaces that are outside quotes.
func words(text string) []string {
	var quote rune
	return strings.FieldsFunc(text, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return quote == 0 && (r == ' ' || r == '\n')
	})
}
