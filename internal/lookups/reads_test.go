package lookups_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/value"
)

// spy is the variables and the Env of a lookup. It notes what the lookup asks of them.
type spy struct {
	dir   string
	asked []string
}

func (s *spy) note(what string) {
	if !slices.Contains(s.asked, what) {
		s.asked = append(s.asked, what)
	}
}

func (s *spy) Lookup(name string) (value.Value, bool) {
	switch name {
	case "playbook_dir":
		s.note("project")
		return value.Str(s.dir), true
	case "probe":
		s.note("variables")
	}
	return nil, false
}

func (s *spy) Names() []string {
	s.note("names")
	return nil
}

func (*spy) Holds(control.Kind, string) bool { return true }

func (s *spy) Ask(q control.Query, _ control.Perform) *control.Answer {
	s.note(string(q.Kind))
	return &control.Answer{}
}

func (s *spy) evaluate(expression string) (value.Value, error) {
	env := lookups.Env{
		Control: &control.Machine{Tree: &project.Tree{}, Link: s},
		MatchHosts: func(string) ([]string, error) {
			s.note("inventory")
			return nil, nil
		},
		Config: func(string) (value.Value, bool) {
			s.note("settings")
			return nil, false
		},
	}
	engine := jinja.New(jinja.Config{Lookups: lookups.Table(env)})
	return engine.Context(s).Expression(value.Trusted(expression, diag.Pos{File: "test"}))
}

func TestEachLookupReadsWhatItDeclares(t *testing.T) {
	asks := map[lookups.Input]string{
		lookups.OnlyTerms:     "",
		lookups.Settings:      "settings",
		lookups.Inventory:     "inventory",
		lookups.Variables:     "variables",
		lookups.VariableNames: "names",
		lookups.File:          "project",
		lookups.Template:      "project",
		lookups.FileOption:    "project",
		lookups.PasswordFile:  "project",
		lookups.Glob:          "project",
		lookups.Tree:          "project",
		lookups.FirstFound:    "project",
		lookups.Environment:   "variable",
		lookups.Command:       "command project",
		lookups.Network:       "URL",
	}
	for _, lookup := range lookups.All() {
		want, declared := asks[lookup.Reads.Input]
		if !declared {
			t.Errorf("%s does not say what it reads", lookup.Name)
			continue
		}
		term := "probe"
		if lookup.Reads.Input == lookups.Network {
			term = "http://127.0.0.1:1/"
		}
		s := &spy{dir: t.TempDir()}
		_, _ = s.evaluate("query('" + lookup.Name + "', '" + term + "')") // most fail, after they have looked
		slices.Sort(s.asked)
		if got := strings.Join(s.asked, " "); got != want {
			t.Errorf("%s asks for %q, but what it declares is %q", lookup.Name, got, want)
		}
	}
}

func TestALookupReadsTheFileThatThePublisherIsTold(t *testing.T) {
	for _, c := range []struct{ lookup, term, file, content string }{
		{"file", "a b.txt", "files/a b.txt", "found"},
		{"ansible.legacy.unvault", "a.txt", "files/a.txt", "found"},
		{"template", "a.j2", "templates/a.j2", "found"},
		{"csvfile", `key file="a b.csv" delimiter=,`, "files/a b.csv", "key,found"},
		{"ini", "key file=a b.ini section=s", "files/a b.ini", "[s]\nkey=found"},
		{"password", "my secret length=9", "my secret", "found"},
	} {
		lookup := lookups.Find(c.lookup)
		if told := filepath.Join(lookup.Reads.Subfolder, lookup.FileOf(c.term)); told != c.file {
			t.Errorf("%s: the publisher is told %q, want %q", c.lookup, told, c.file)
		}
		s := &spy{dir: t.TempDir()}
		path := filepath.Join(s.dir, c.file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.content), 0o644); err != nil {
			t.Fatal(err)
		}
		if got, err := s.evaluate("lookup('" + c.lookup + "', '" + c.term + "')"); err != nil || value.Text(got) != "found" {
			t.Errorf("%s: a run gives %v, %v", c.lookup, got, err)
		}
	}
}

// The template engine cannot import this package, and so knows two lookups by name.
func TestTheEngineForeseesTheLookupsThatGiveVariablesAndNames(t *testing.T) {
	known := func(string) []value.Value { return []value.Value{value.Str("its value")} }
	for _, lookup := range lookups.All() {
		want := string(jinja.Wildcard)
		switch lookup.Reads.Input {
		case lookups.Variables:
			want = "its value"
		case lookups.FirstFound:
			want = "probe"
		}
		call := value.Trusted("{{ lookup('"+lookup.Name+"', 'probe') }}", diag.Pos{File: "test"})
		if got := jinja.New(jinja.Config{}).PatternsOf(call, known); len(got) != 1 || value.Text(got[0]) != want {
			t.Errorf("%s is foreseen to give %q, want %q", lookup.Name, got, want)
		}
	}
}
