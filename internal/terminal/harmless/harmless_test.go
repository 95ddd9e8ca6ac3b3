package harmless

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	for text, want := range map[string][3]string{
		"a\tb\nc":           {"a\tb\nc", "a b c", "a\tb\nc"},
		"\x1b[2J\u202e\x7f": {"<U+001B>[2J<U+202E><U+007F>", "<U+001B>[2J<U+202E><U+007F>", "<U+001B>[2J<U+202E><U+007F>"},
		"a\rb\r\nc\r":       {"a<U+000D>b\nc<U+000D>", "a<U+000D>b c<U+000D>", "a<U+000D>b\r\nc\r"},
		"é\xff":             {"é\uFFFD", "é\uFFFD", "é\xff"},
	} {
		if got := [3]string{Text(text), Line(text), Output(text)}; got != want {
			t.Errorf("Text, Line and Output of %q are %q, want %q", text, got, want)
		}
	}
}
