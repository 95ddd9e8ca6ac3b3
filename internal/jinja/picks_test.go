package jinja_test

import (
	"slices"
	"strings"
	"testing"

	"krikri/internal/jinja"
)

func TestAnalyzeFindsThePartsThatArePicked(t *testing.T) {
	for template, want := range map[string]string{
		"{{ vault }}":                                           "vault",
		"{{ vault.db['password'] }}":                            "vault/db/password",
		"{{ vault.db }}{{ vault.web }}":                         "vault/db vault/web",
		"{{ vault.db }}{{ vault | length }}":                    "vault vault/db",
		"{{ vault[host].key }}":                                 "host vault/*/key",
		"{{ vault.db.items() }}":                                "vault/db",
		"{{ (vault | first).key }}":                             "vault",
		"{% set own = 1 %}{{ own.key }}":                        "",
		"{% set db = vault.db %}{{ db.password }}":              "vault/db",
		"{% if a %}{% set vault = 1 %}{% endif %}{{ vault.x }}": "a vault",
	} {
		analysis, err := jinja.Analyze(template, false)
		if err != nil {
			t.Fatal(err)
		}
		var picks []string
		for _, pick := range analysis.Picks {
			path := []string{pick.Var}
			for _, key := range pick.Keys {
				path = append(path, showPatterns(newEngine().Patterns(key, nil)))
			}
			picks = append(picks, strings.Join(path, "/"))
		}
		slices.Sort(picks)
		if got := strings.Join(slices.Compact(picks), " "); got != want {
			t.Errorf("%s picks %q, want %q", template, got, want)
		}
	}
}
