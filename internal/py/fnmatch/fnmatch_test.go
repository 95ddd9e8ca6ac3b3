package fnmatch

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "", true}, {"a*b*c", "a/bxbc", true}, {"a*b", "abc", false}, {"?", "é", true},
		{"[a-c]x", "bx", true}, {"[!a-c]", "b", false}, {"[]]", "]", true}, {"[a", "[a", true}, {`\*`, `\x`, true},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}
