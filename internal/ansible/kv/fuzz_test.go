package kv

import (
	"testing"

	"krikri/internal/value"
)

// Text that is data gives no template, however it is cut up.
func FuzzParse(f *testing.F) {
	f.Add(`echo "{{ a }} b" chdir='/x y' k={% if %} \x41\N{DASH}`, true)
	f.Add("a=1 b=\"two\nlines\" \\\n c={# d #}", false)
	f.Fuzz(func(t *testing.T, text string, freeForm bool) {
		if args, err := Parse(value.String{Text: text}, freeForm); err == nil && value.HasTemplate(args) {
			t.Fatalf("%q gave a template", text)
		}
	})
}
