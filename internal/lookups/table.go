// Package lookups holds the lookups of ansible.builtin, and three of
// community.general. They act on the host that runs the play, and find relative
// files in the release as Ansible finds them in the project.
package lookups

import (
	"context"
	"os"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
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
