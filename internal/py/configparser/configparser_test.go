package configparser

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text    string
		dialect Dialect
		want    string
	}{
		{"\ufeff[a]\r\nKey = 1 ; one\r\nurl: x=y\r\n", Dialect{}, `[a] key="1 ; one" url="x=y"`},
		{"[a]\nKey = 1 ; one\n", Dialect{InlineComments: true, CaseSensitive: true}, `[a] Key="1"`},
		{"[a]\nk = 1\n  2\n\n# note\n  3\n\nl = 4\n", Dialect{}, `[a] k="1\n2\n\n3" l="4"`},
		{"[a]\n  k = 1\n  l = 2\n", Dialect{}, `[a] k="1" l="2"`},
		{"[DEFAULT]\nk = 1\n[a]\n[DEFAULT]\nl = 2\n", Dialect{}, `[DEFAULT] k="1" l="2" [a]`},
		{"[a]\nbare\n", Dialect{AllowNoValue: true}, `[a] bare`},
		{"[a]\nbare\n", Dialect{}, "line 2: this line is neither a [section] nor name = value"},
		{"k = 1\n", Dialect{}, "line 1: File contains no section headers."},
		{"[a]\n[a]\n", Dialect{}, "line 2: section 'a' already exists"},
		{"[a]\nk = 1\nK = 2\n", Dialect{}, "line 3: option 'k' in section 'a' already exists"},
	} {
		if got := describe(Parse(c.text, c.dialect)); got != c.want {
			t.Errorf("%q gives %s, want %s", c.text, got, c.want)
		}
	}
}

func describe(sections []*Section, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, section := range sections {
		words = append(words, "["+section.Name+"]")
		for _, option := range section.Options {
			if option.NoValue {
				words = append(words, option.Name)
			} else {
				words = append(words, fmt.Sprintf("%s=%q", option.Name, option.Value))
			}
		}
	}
	return strings.Join(words, " ")
}
