package yaml

import (
	"fmt"
	"strings"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/value"
)

var documents = map[string]string{
	"":                                      "None",
	"# only\n":                              "None",
	"[yes, No, on, y, ~, '', 'true']":       "[True, False, True, 'y', None, '', 'true']",
	"[0644, 1_000, 22:22, 0x_1F, -0b11, 0]": "[420, 1000, 1342, 31, -3, 0]",
	"[0o644, 1e3, 089, -.5, 1.5e3, 1.2.3]":  "['0o644', '1e3', '089', '-.5', '1.5e3', '1.2.3']",
	"[1., .5, 1.5e+3, 1:30.5, -.inf]":       "[1.0, 0.5, 1500.0, 90.5, -inf]",
	"[99999999999999999999, 2001-1-1]":      "[99999999999999999999, '2001-1-1']",
	`{"a": 1e3}`:                            "{'a': 1000.0}",
	"\ufeffa: |\r\n  x\r\n  y\r\nb: 1  ":    `{'a': 'x\ny\n', 'b': 1}`,
	"[http://h/p?q=1, a ? b, {c: d?}]":      "['http://h/p?q=1', 'a ? b', {'c': 'd?'}]",
	`["a\/b\\/", 'c\/', d\/]`:               `['a/b\\/', 'c\\/', 'd\\/']`,
	"%YAML 1.2\n---\na: 1":                  "{'a': 1}",
	"[!!str 1, !!float 1, !!binary aGk=]":   "['1', 1.0, b'hi']",
	"- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}": "[{'x': 1, 'y': 1}, {'y': 2, 'z': 2}, {'y': 1, 'z': 2, 'x': 3}]",
}

var faults = map[string]string{
	"a: {{ x }}\n":          "1:4 This may be an issue with missing quotes around a template block.",
	"- {{ x }}/y\n":         "1:3 This may be an issue with missing quotes around a template block.",
	"- a: 1\n  b: m=a: b\n": "2:9 Colons in unquoted values must be followed by a non-space character.",
	"a:\n\t- b\n":           "2:1 Tabs are usually invalid in YAML.",
	"a:\n  b: 1\n c: 2\n":   "3:2 While parsing a block mapping did not find expected key.",
	"a: \"x\" y\n":          "1:4 Values starting with a quote must end with the same quote.",
	"a: 1\n---\nb: 2\n":     "2:1 Expected a single document in the stream but found another document.",
	"a: !foo x\n":           "1:4 Could not determine a constructor for the tag '!foo'.",
	"a: *x\n":               "1:4 Found undefined alias.",
	"a: [1, 2\nb: 3\n":      "2:2 While parsing a flow sequence did not find expected ',' or ']'.",
	"a: 1\nb\nc: 2\n":       "3:1 While scanning a simple key could not find expected ':'.",
	"a: &x [*x]\n":          "1:8 The alias 'x' refers to a value that contains it.",
	"a: 2020-13-45\n":       "1:4 month must be in 1..12, not 13",
	"a: 1\nb: caf\xe9\n":    "2:7 The byte 0xe9 is not valid UTF-8.",
}

func TestDocuments(t *testing.T) {
	for text, want := range documents {
		if v, err := Load([]byte(text), Options{}); err != nil || value.Repr(v) != want {
			t.Errorf("Load(%q) = %v, %v; want %s", text, v, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range faults {
		_, err := Load([]byte(text), Options{File: "f"})
		if !diag.Is(err, diag.Parse) {
			t.Fatalf("Load(%q) = %v, want a parse error", text, err)
		}
		e := diag.From(err)
		if got := fmt.Sprintf("%d:%d %s", e.Origin.Line, e.Origin.Col, strings.TrimPrefix(e.Msg, "YAML parsing failed: ")); got != want {
			t.Errorf("Load(%q): %s, want %s", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	var bomb strings.Builder
	for i := range 9000 {
		fmt.Fprintf(&bomb, "- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nest := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	for text, want := range map[string]string{
		"- &a0 x\n" + bomb.String():                           "Aliases expand",
		"- &a " + nest(5000, "x") + "\n- " + nest(5000, "*a"): "nested more than 8100",
		nest(9000, "x"): "nested more than 8100",
	} {
		if _, err := Load([]byte(text), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTrustAndPlaces(t *testing.T) {
	for text, want := range map[string]string{
		"- a\n- !unsafe [b]\n- !vault c\n":                                          "f:1:3 <unknown> f:3:3",
		"[\"a\",\n[{\"__ansible_unsafe\": \"b\"}],\n {\"__ansible_vault\": \"c\"}]": "f:1:2 <unknown> f:3:2",
	} {
		v, err := Load([]byte(text), Options{File: "f", Trusted: true, Vault: func(c string, at diag.Pos) value.Value { return value.Trusted(c, at) }})
		if err != nil {
			t.Fatal(err)
		}
		l := v.(*value.List)
		if got := fmt.Sprint(value.OriginOf(l.At(0)), value.OriginOf(l.At(1).(*value.List).At(0)), value.OriginOf(l.At(2))); got != want {
			t.Errorf("origins in %q: %s, want %s", text, got, want)
		}
	}
}

func TestDuplicateKeyWarns(t *testing.T) {
	var warned string
	v, err := Load([]byte("a: 1\nb: 2\na: 3"), Options{File: "f", Warn: func(e *diag.Error) { warned += e.Origin.String() + " " + e.Msg }})
	if err != nil || value.Repr(v) != "{'a': 3, 'b': 2}" || warned != "f:3:1 Found duplicate mapping key 'a'." {
		t.Errorf("got %v, %v, warning %q", v, err, warned)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seeds := range []map[string]string{documents, faults} {
		for text := range seeds {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Load(data, Options{File: "f", Trusted: true})
		if err == nil {
			_, err = value.Encode(v)
		}
		if err != nil && !diag.Is(err, diag.Parse) {
			t.Errorf("Load(%q): %v is no parse error", data, err)
		}
	})
}
