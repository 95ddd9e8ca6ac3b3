package configparser

import (
	"errors"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("\ufeff[defaults]\r\nforks = 5 ; five\n  more\nkey: value\n# note\n", true)
	f.Add("[a\nb", false)
	f.Fuzz(func(t *testing.T, text string, inlineComments bool) {
		_, err := Parse(text, Dialect{InlineComments: inlineComments, AllowNoValue: !inlineComments})
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Line < 1 || fault.Line > 1+strings.Count(text, "\n")) {
			t.Fatalf("%v names no line of %q", err, text)
		}
	})
}
