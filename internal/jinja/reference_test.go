package jinja_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"krikri/internal/jinja"
	"krikri/internal/jinja/filters"
	"krikri/internal/jinja/ipaddr"
	"krikri/internal/jinja/methods"
	"krikri/internal/jinja/predicates"
	"krikri/internal/jinja/py"
	"krikri/internal/lookups"
)

var update = flag.Bool("update", false, "rewrite docs/template-reference.md")

func code(words []string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func section(page *strings.Builder, title, column string, rows []string) {
	slices.Sort(rows)
	fmt.Fprintf(page, "\n## %s\n\n| Name | %s |\n|---|---|\n%s", title, column, strings.Join(rows, ""))
}

func reference() string {
	var page strings.Builder
	page.WriteString("# Template reference\n\n<!-- Written by: go test ./internal/jinja -run Reference -update -->\n\n" +
		"A name without a collection also goes by `ansible.builtin.NAME`. `json_query` and the lookups of community.general\n" +
		"go by their short names too. Parameters are in Python's notation, and follow the input.\n" +
		"[Templates](templates.md) describes the language.\n")
	functions := func(title string, defs ...[]*py.Def) {
		var rows []string
		for _, def := range slices.Concat(defs...) {
			names := slices.Clone(def.Names)
			for i, name := range names {
				names[i] = strings.TrimPrefix(strings.TrimPrefix(def.Collection+"."+name, "ansible.builtin"), ".")
			}
			rows = append(rows, fmt.Sprintf("| %s | %s |\n", code(names), code([]string{def.Params})))
		}
		section(&page, title, "Parameters", rows)
	}
	functions("Filters", filters.Builtin())
	functions("Filters of collections", filters.OfCollections())
	functions("Tests", predicates.Builtin())
	functions("Tests of collections", ipaddr.Tests())
	var rows []string
	for _, lookup := range lookups.All() {
		rows = append(rows, fmt.Sprintf("| `%s` | %s |\n", lookup.Name, code(strings.Fields(lookup.Options))))
	}
	section(&page, "Lookups", "Options", rows)
	functions("Functions besides lookup, query and q", jinja.GlobalDefs())
	functions("Methods of strings", methods.StringDefs())
	functions("Methods of lists", methods.ListDefs())
	functions("Methods of dicts", methods.DictDefs())
	functions("Methods of dates and times", methods.TimeDefs())
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/template-reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(path); string(written) != reference() {
		t.Errorf("%s is out of date (%v): run go test ./internal/jinja -run Reference -update", path, err)
	}
}
