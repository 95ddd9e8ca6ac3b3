package pyre

import (
	"strings"
	"testing"
)

func TestSub(t *testing.T) {
	for _, c := range []struct{ pattern, with, text, want string }{
		{`(?P<a>x)(y)`, `\2\g<a>\g<1>0`, "xy", "yxx0"},
		{`x*`, `-`, "abxd", "-a-b--d-"},
		{`|a`, `-`, "a", "---"},
		{`^(.*)$`, `<\1>`, "a", "<a>"},
		{`(?i)A\Z`, `\n\-`, "a\na", "a\n\n\\-"},
		{`(?x) a \  b # note`, `c`, "a b", "c"},
		{`[[:a]]`, `_`, ":]", "_"},
		{`[\w.-]+`, `_`, "a.b-é c", "_ _"},
		{`(?a)\w+`, `_`, "aé", "_é"},
		{`a{,2}b{`, `_`, "aaab{", "a_"},
		{`(a)?b\_`, `[\1]`, "b_", "[]"},
		{`(a)\1(?P<n>b)(?P=n)`, `_`, "aabb", "_"},
		{`[^\W\d_]+`, `.`, "ab1_é-", ".1_.-"},
		{`[\W\d]`, `.`, "a1-", "a.."},
		{`\W|\d`, `.`, "a1-", "a.."},
		{`(\W)?\d`, `.`, "a1-2", "a.."},
		{`[\S\D]`, `.`, "a 1", "..."},
		{`[^\W\D]`, `.`, "a1-", "a.-"},
		{`[^\S\n]`, `.`, "a \n", "a.\n"},
		{`[\s\S]`, `.`, "a\n", ".."},
		{`(?<=[^\W\d])-`, `.`, "a-1-", "a.1-"},
		{`(?<=a{2}|b(?=c+)c)-`, `.`, "aa-bc-a-", "aa.bc.a-"},
		{`a++a`, `_`, "aaa", "aaa"},
		{`(<)?a(?(1)>|!)`, `_`, "<a> a!", "_ _"},
		{`b`, `c`, "\xffb\xfe", "\xffc\xfe"},
	} {
		re, err := Compile(c.pattern, 0)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
			continue
		}
		if got, _, err := re.Sub(c.with, c.text, 0); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.pattern, got, err, c.want)
		}
	}
}

func TestErrorsAreWordedAsPythons(t *testing.T) {
	for pattern, want := range map[string]string{
		`(a`:     "missing ), unterminated subpattern at position 0",
		`a)`:     "unbalanced parenthesis at position 1",
		`*a`:     "nothing to repeat at position 0",
		`a**`:    "multiple repeat at position 2",
		`[a`:     "unterminated character set at position 0",
		`[z-a]`:  "bad character range z-a at position 1",
		`\q`:     `bad escape \q at position 0`,
		`a(?i)b`: "global flags not at the start of the expression at position 1",
		`\2`:     "invalid group reference 2 at position 1",
	} {
		if _, err := Compile(pattern, 0); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", pattern, err, want)
		}
	}
}

func TestCatastrophicPatternEnds(t *testing.T) {
	t.Parallel()
	re, err := Compile(`(a+)+$`, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err = re.Search(strings.Repeat("a", 60) + "!"); err == nil || !strings.Contains(err.Error(), "backtracks too much") {
		t.Errorf("got %v", err)
	}
}
