package jinja_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// recorded is one line of a file in testdata: a template, and what ansible-core 2.19.3 made of it.
type recorded struct {
	id, template, mode string
	vars               *value.Dict
	// want is nil if Ansible failed with failure.
	want    value.Value
	failure string
}

func readCases(t testing.TB) (cases []recorded) {
	paths, _ := filepath.Glob("testdata/*.jsonl")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			parsed, err := value.ParseJSON(line)
			if err != nil {
				t.Fatal(err)
			}
			fields := maps.Collect(parsed.(*value.Dict).Named())
			cases = append(cases, recorded{
				id: value.Text(fields["id"]), template: value.Text(fields["template"]), mode: value.Text(fields["mode"]),
				vars: trust(fields["vars"]).(*value.Dict), want: fields["want"], failure: value.Text(fields["error"]),
			})
		}
	}
	if len(cases) == 0 {
		t.Fatal("no recorded cases")
	}
	return cases
}

func trusted(text string) value.String {
	return value.Trusted(text, diag.Pos{File: "site.yml", Line: 1, Col: 1})
}

func trust(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return trusted(v.Text)
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items() {
			list.Append(trust(item))
		}
		return list
	case *value.Dict:
		dict := value.NewDict()
		for key, item := range v.All() {
			dict.SetKey(trust(key), trust(item))
		}
		return dict
	}
	return v
}

func (c recorded) run(t *testing.T) (value.Value, error) {
	context := newEngine().Context(jinja.Vars(c.vars))
	if c.mode == "value" {
		return context.Resolve(trusted(c.template))
	}
	path := filepath.Join(t.TempDir(), "case.j2")
	if err := os.WriteFile(path, []byte(c.template), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := context.File(path, nil, nil, nil)
	return value.Str(text), err
}

// plainNames replaces the names of Ansible's own classes by Python's.
func plainNames(msg string) string {
	return strings.NewReplacer("ansible._internal._templating._lazy_containers.", "", "ansible.module_utils._internal._datatag.", "",
		"_AnsibleTaggedStr", "str", "_AnsibleTaggedInt", "int", "_AnsibleTaggedFloat", "float", "_AnsibleTaggedList", "list",
		"_AnsibleTaggedDict", "dict", "_AnsibleLazyTemplateDict", "dict", "_AnsibleLazyTemplateList", "list", "_AnsibleLazyAccessTuple", "tuple").Replace(msg)
}

// ownAnswers reads the cases for which Krikri's answer is not Ansible's on purpose.
func ownAnswers(t *testing.T) map[string]string {
	data, err := os.ReadFile("testdata/own-answers.txt")
	if err != nil {
		t.Fatal(err)
	}
	answers := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if id, answer, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " "); ok && id != "#" {
			answers[id] = answer
		}
	}
	return answers
}

func TestRecordedCases(t *testing.T) {
	own := ownAnswers(t)
	for _, c := range readCases(t) {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			want := "error: " + plainNames(c.failure)
			if c.want != nil {
				want = value.Repr(c.want)
			}
			if answer, ok := own[c.id]; ok {
				want = answer
			}
			result, err := c.run(t)
			got := value.Repr(result)
			if err != nil {
				got = "error: " + err.Error()
			}
			if got, want := strings.ReplaceAll(got, "\n", `\n`), strings.ReplaceAll(want, "\n", `\n`); got != want {
				t.Errorf("%q\n got %s\nwant %s", c.template, got, want)
			}
		})
	}
}
