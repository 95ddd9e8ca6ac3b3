package value

import (
	"strings"
	"testing"
)

func TestParseJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"b": [1, 2.0, 1e3, null], "a": true}`: "{'b': [1, 2.0, 1000.0, None], 'a': True}",
		`[123456789012345678901234, NaN, -0]`:   "[123456789012345678901234, nan, 0]",
		`"a\/\u00e9\ud83d\ude00\n"`:             `'a/é😀\n'`,
		``:                                      "Expecting value: line 1 column 1 (char 0)",
		"{\n 'a': 1}":                           "Expecting property name enclosed in double quotes: line 2 column 2 (char 3)",
		`[1,]`:                                  "Illegal trailing comma before end of array: line 1 column 3 (char 2)",
		`01`:                                    "Extra data: line 1 column 2 (char 1)",
		`"é\`:                                   "Unterminated string starting at: line 1 column 1 (char 0)",
		strings.Repeat("[", 600):                "Nested more than 500 levels deep: line 1 column 502 (char 501)",
	} {
		var got string
		if v, err := ParseJSON(text); err != nil {
			got = err.Error()
		} else {
			got = Repr(v)
		}
		if got != want {
			t.Errorf("ParseJSON(%.40q) = %s, want %s", text, got, want)
		}
	}
}
