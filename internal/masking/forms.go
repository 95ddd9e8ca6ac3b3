package masking

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"krikri/internal/value"
)

// maxQuoted is the length of the longest text whose quoted forms are sought. In a longer one,
// what lies between the quotes is found as an excerpt.
const maxQuoted = 256

// formsOf returns the other texts by which a secret shows.
func formsOf(text string) []string {
	forms := base64Forms(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		// A longer line is found as an excerpt.
		if countLetters(line) > 0 && (len(line) < minExcerpt || countLetters(line) < minLetters) {
			forms = append(forms, line)
		}
	}
	if len(text) <= maxQuoted {
		forms = append(forms, quotedForms(text)...)
	}
	return forms
}

// base64Forms returns the part that a text alone decides of its encoding, at each of the three offsets.
func base64Forms(text string) (forms []string) {
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + text))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(text))*8/6])
	}
	return forms
}

// quotedForms returns a text as JSON, Python, a shell, a URL and XML hold it.
func quotedForms(text string) []string {
	var asJSON strings.Builder
	encoder := json.NewEncoder(&asJSON)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any text can be encoded
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{
		unquoted(strings.TrimSpace(asJSON.String())),
		unquoted(value.Repr(value.Str(text))),
		strings.ReplaceAll(text, "'", `'"'"'`),
		strings.ReplaceAll(url.QueryEscape(text), "+", "%20"),
		url.QueryEscape(text),
		html.EscapeString(text),
	}
}

var tags = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`) })

// eachText calls visit with the texts and numbers that a value holds. It renders nothing: of a
// template it takes what stands between the tags.
func eachText(v value.Value, visit func(string)) {
	value.EachHeld(v, func(held value.Value) {
		switch held := held.(type) {
		case value.String:
			if !held.IsTemplate() {
				visit(held.Text)
				return
			}
			for _, piece := range tags().Split(held.Text, -1) {
				visit(piece)
			}
		case value.Bytes:
			visit(string(held))
		case value.Int, value.BigInt, value.Float:
			// Such a number as an exit code or an index tells nothing.
			if text := value.Text(held); len(text) > 2 {
				visit(text)
			}
		}
	})
}
