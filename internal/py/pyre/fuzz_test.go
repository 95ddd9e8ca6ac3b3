package pyre

import (
	"testing"
	"unicode/utf8"
)

func FuzzCompile(f *testing.F) {
	f.Add(`(?ix)^(?P<a>[\w\]-]+){2,}?(?P=a)(?<!\d)\Z # c`, `\g<a>\1\n`)
	f.Fuzz(func(t *testing.T, pattern, replacement string) {
		if re, err := Compile(pattern, 0); err == nil {
			_, _ = re.Template(replacement)
		}
		if !utf8.ValidString(pattern) {
			return
		}
		literal, err := Compile(Escape(pattern), 0)
		if err != nil {
			t.Fatal(err)
		}
		if match, err := literal.FullMatch(pattern); match == nil {
			t.Fatalf("%q, escaped, does not match itself: %v", pattern, err)
		}
	})
}
