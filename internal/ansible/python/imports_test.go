package python

import (
	"slices"
	"testing"
)

func TestImports(t *testing.T) {
	for source, want := range map[string][]imported{
		"import a.b as c, d # e\n":                {{"a.b", true}, {"d", true}},
		"from a import (b,  # x)\n  c as d)\n":    {{"a", true}, {"a.b", false}, {"a.c", false}},
		"from a \\\n  import *\n":                 {{"a", true}},
		"from .. import b\nfrom .c import d\n":    {{"p", true}, {"p.b", false}, {"p.q.c", true}, {"p.q.c.d", false}},
		"try:\n  import a\nexcept E: pass\n":      {{"a", false}},
		"'''\nimport a (or\n'''\nimport b; x=1\n": {{"a", false}, {"b", true}},
		"important = 1\nfrom here on\n":           nil,
	} {
		if got := imports(source, "p.q"); !slices.Equal(got, want) {
			t.Errorf("%q imports %v, want %v", source, got, want)
		}
	}
}
