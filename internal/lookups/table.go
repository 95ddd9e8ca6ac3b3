// Package lookups holds the lookups of ansible.builtin, and three of
// community.general. They find relative files in the release as Ansible finds them in
// the project. For all else they turn to the control machine; see package control.
//
// Each entry of the table says what its lookup reads. A lookup takes its subfolder
// and the parser of its terms from that entry, and the publisher ships files by the
// same one, which it gets from [Find].
package lookups

import (
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// Env is what lookups need of the run. Each field may be left out.
type Env struct {
	// Control is this machine if it is nil.
	Control    *control.Machine
	MatchHosts func(pattern string) ([]string, error)
	// Config returns a setting of ansible.cfg by its name in capitals.
	Config func(name string) (value.Value, bool)
	Warn   func(w *diag.Error, deprecation bool)
	// PasswordDir is where the host keeps the password files that the release
	// lacks. If it is empty, such a file is an error.
	PasswordDir string
}

func (env Env) complete() Env {
	if env.Control == nil {
		env.Control = control.This()
	}
	if env.Config == nil {
		env.Config = func(string) (value.Value, bool) { return nil, false }
	}
	if env.Warn == nil {
		env.Warn = func(*diag.Error, bool) {}
	}
	return env
}

// Lookup describes one lookup.
type Lookup struct {
	Name  string
	Reads Reads
	// Options are the names of its options, with spaces between them.
	Options string
	run     func(c *call) ([]value.Value, error)
}

// table lists the lookups. Its entries have no field names, so that none can leave
// out what it reads. Those with a dot in their name are of community.general.
var table = []*Lookup{
	{"config", Reads{Input: Settings}, "on_missing show_origin plugin_type plugin_name", config},
	{"csvfile", Reads{Input: FileOption, Subfolder: "files", DefaultFile: "ansible.csv", parse: (*call).csvTerm},
		"file col keycol delimiter default encoding", csvFile},
	{"dict", Reads{Input: OnlyTerms, items: possibleEntries}, "", dictItems},
	{"env", Reads{Input: Environment}, "default", eachText(environment)},
	{"file", Reads{Input: File, Subfolder: "files"}, "lstrip rstrip", eachTerm(file)},
	{"fileglob", Reads{Input: Glob, Subfolder: "files"}, "", eachText(fileGlob)},
	{"first_found", Reads{Input: FirstFound}, "files paths skip", firstFound},
	{"indexed_items", Reads{Input: OnlyTerms}, "", indexedItems},
	{"ini", Reads{Input: FileOption, Subfolder: "files", DefaultFile: "ansible.ini", parse: (*call).phrases},
		"file section type re default case_sensitive allow_no_value allow_none interpolation encoding", eachTerm(iniFile)},
	{"inventory_hostnames", Reads{Input: Inventory}, "", hostNames},
	{"items", Reads{Input: OnlyTerms, items: flatItems}, "", flatItems},
	{"lines", Reads{Input: Command}, "", eachTerm(commandLines)},
	{"list", Reads{Input: OnlyTerms, items: listItems}, "", listItems},
	{"nested", Reads{Input: OnlyTerms}, "", product(2)},
	{"password", Reads{Input: PasswordFile, parse: (*call).passwordName}, "length chars encrypt ident seed", eachTerm(password)},
	{"pipe", Reads{Input: Command}, "", eachTerm(pipe)},
	{"random_choice", Reads{Input: OnlyTerms, items: listItems}, "", randomChoice},
	{"sequence", Reads{Input: OnlyTerms}, "start end count stride format", sequence},
	{"subelements", Reads{Input: OnlyTerms}, "", subelements},
	{"template", Reads{Input: Template, Subfolder: TemplatesDir},
		"template_vars trim_blocks variable_start_string variable_end_string comment_start_string comment_end_string " +
			"convert_data jinja2_native", eachTerm(template)},
	{"together", Reads{Input: OnlyTerms}, "", together},
	{"unvault", Reads{Input: File, Subfolder: "files"}, "", eachTerm(unvault)},
	{"url", Reads{Input: Network},
		"split_lines headers username password force_basic_auth use_netrc validate_certs ca_path use_proxy unix_socket " +
			"timeout http_agent force follow_redirects unredirected_headers", eachTerm(fetch)},
	{"varnames", Reads{Input: VariableNames}, "", eachText(variableNames)},
	{"vars", Reads{Input: Variables}, "default", variables},
	{"community.general.cartesian", Reads{Input: OnlyTerms}, "", product(1)},
	{"community.general.filetree", Reads{Input: Tree, Subfolder: "files"}, "", fileTree},
	{"community.general.flattened", Reads{Input: OnlyTerms, items: flattened}, "", flattened},
}

// All returns the lookups.
func All() []*Lookup { return slices.Clone(table) }

// Find returns the lookup of a short or full name, or nil.
func Find(name string) *Lookup {
	name = fqcn.Short(name)
	for _, lookup := range table {
		if lookup.Name == name || strings.TrimPrefix(lookup.Name, "community.general.") == name {
			return lookup
		}
	}
	return nil
}

// Table returns the function by which a template engine finds a lookup.
func Table(env Env) func(name string) jinja.LookupFunc {
	env = env.complete()
	return func(name string) jinja.LookupFunc {
		lookup := Find(name)
		if lookup == nil {
			return nil
		}
		return func(use *jinja.LookupCall) ([]value.Value, error) {
			c := &call{LookupCall: use, Env: env, lookup: lookup, options: use.Options}
			results, err := lookup.run(c)
			if c.err != nil {
				return nil, c.err
			}
			if input := lookup.Reads.Input; input == Glob || input == Tree || input == FirstFound {
				showing := env.Control.ShowingAs(value.NewList(slices.DeleteFunc(slices.Clone(use.Terms), isNoText)...))
				for i, found := range results {
					results[i] = showing.Shown(found)
				}
			}
			return results, err
		}
	}
}

func isNoText(term value.Value) bool {
	_, isText := term.(value.String)
	return !isText
}
