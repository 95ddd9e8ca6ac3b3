package emit

import (
	"testing"

	"pgregory.net/rapid"

	"krikri/internal/ansible/yaml"
	"krikri/internal/value"
)

// The layout itself is checked against Ansible's in the recorded template cases.

func TestLiteralLines(t *testing.T) {
	v := value.NewDict().Set("out", value.Str("a\nb")).Set("list", value.Strings([]string{"c\n", "yes", "d \ne"}))
	got, err := Dump(v, Options{Indent: 4, SortKeys: true, LiteralLines: true})
	if want := "list:\n- |\n    c\n- 'yes'\n- \"d \\ne\"\nout: |-\n    a\n    b\n"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestTextReadsBack(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 \n\t:#-'\"\\[],?é\x01")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		v := value.NewDict().Set(text.Draw(t, "key"), value.Strings(rapid.SliceOfN(text, 0, 3).Draw(t, "items")))
		written, err := Dump(v, Options{Width: 20, Flow: Flow(rapid.IntRange(0, 2).Draw(t, "flow")), LiteralLines: rapid.Bool().Draw(t, "literal")})
		if err != nil {
			t.Fatal(err)
		}
		if read, err := yaml.Load([]byte(written), yaml.Options{NoJSON: true}); err != nil || !value.Equal(read, v) {
			t.Fatalf("%q reads back as %s, %v", written, value.Repr(read), err)
		}
	})
}
