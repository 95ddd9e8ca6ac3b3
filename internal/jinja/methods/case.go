package methods

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"krikri/internal/jinja/py"
)

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

// Lower is str.lower.
func Lower(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return cases.Lower(language.Und).String(s)
}

// Upper is str.upper, which may lengthen text.
func Upper(s string) string {
	if isASCII(s) {
		return strings.ToUpper(s)
	}
	return cases.Upper(language.Und).String(s)
}

// IsLower is str.islower.
func IsLower(s string) bool { return strings.ContainsFunc(s, isCased) && Lower(s) == s }

// IsUpper is str.isupper.
func IsUpper(s string) bool { return strings.ContainsFunc(s, isCased) && Upper(s) == s }

// Capitalize is str.capitalize.
func Capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	if size > 1 {
		return cases.Title(language.Und).String(s[:size]) + Lower(s[size:])
	}
	return Upper(s[:size]) + Lower(s[size:])
}

// title capitalises each run of cased letters.
func title(s string) string {
	var out strings.Builder
	for s != "" {
		word := strings.TrimLeftFunc(s, func(r rune) bool { return !isCased(r) })
		rest := strings.TrimLeftFunc(word, isCased)
		out.WriteString(s[:len(s)-len(word)] + Capitalize(word[:len(word)-len(rest)]))
		s = rest
	}
	return out.String()
}

func swapCase(s string) string {
	chars := py.Chars(s)
	for i, char := range chars {
		if chars[i] = Lower(char); chars[i] == char {
			chars[i] = Upper(char)
		}
	}
	return strings.Join(chars, "")
}
