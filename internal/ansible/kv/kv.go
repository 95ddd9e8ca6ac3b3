// Package kv reads Ansible's key=value shorthand.
package kv

import (
	"strconv"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// Raw is the key under which the words that are no pair are kept.
const Raw = "_raw_params"

// Parse splits text into pairs, each value as trusted as the text. With
// freeForm the text is a command, and only a command's own options are pairs.
func Parse(text value.String, freeForm bool) (*value.Dict, error) {
	words, ok := split(text.Text)
	if !ok {
		return nil, &diag.Error{Kind: diag.Parse, Origin: value.OriginOf(text),
			Msg: "failed at splitting arguments, either an unbalanced jinja2 block or quotes: " + text.Text}
	}
	pairs := value.NewDict()
	pairs.Origin = text.Origin
	var raw strings.Builder
	gap := ""
	for _, w := range words {
		decoded := unescape(w.text)
		at := equalsSign(decoded)
		if at > 0 && (!freeForm || commandOption(decoded[:at])) {
			key, v := strings.TrimSpace(decoded[:at]), unquote(strings.TrimSpace(decoded[at+1:]))
			pairs.SetKey(value.String{Text: key, Origin: text.Origin}, value.String{Text: v, Origin: text.Origin})
			continue
		}
		if at < 0 && strings.Contains(decoded, `\=`) {
			w.text = strings.ReplaceAll(decoded, `\=`, "=")
		}
		raw.WriteString(gap + w.text + w.after)
		if gap = " "; strings.HasSuffix(w.after, "\n") {
			gap = ""
		}
	}
	if raw.Len() > 0 {
		pairs.Set(Raw, value.String{Text: raw.String(), Origin: text.Origin})
	}
	return pairs, nil
}

// FirstWord returns the first word of text, templates and quotes kept whole, and the rest.
func FirstWord(text string) (first, rest string) {
	text = strings.TrimSpace(text)
	end, _ := wordEnd(text, 0)
	return text[:end], strings.TrimSpace(text[end:])
}

func commandOption(key string) bool {
	switch key {
	case "creates", "removes", "chdir", "executable", "warn", "stdin", "stdin_add_newline", "strip_empty_ends":
		return true
	}
	return false
}

// A word is followed by the blanks after it, less the one that parts two words.
type word struct{ text, after string }

func split(text string) (words []word, balanced bool) {
	for at := 0; at < len(text); {
		end, ok := wordEnd(text, at)
		if !ok {
			return nil, false
		}
		next := end
		for next < len(text) && (text[next] == ' ' || text[next] == '\n') {
			next++
		}
		w := word{text[at:end], strings.ReplaceAll(text[end:next], "\n ", "\n")}
		if !strings.Contains(w.after, "\n") && next < len(text) {
			w.after = strings.TrimPrefix(w.after, " ")
		}
		switch {
		case w.text == `\` && len(words) > 0: // it continues the line
			words[len(words)-1].after += strings.Replace(w.after, "\n", "", 1)
		case w.text != "" && w.text != `\`:
			words = append(words, w)
		}
		at = next
	}
	return words, true
}

// wordEnd finds the first blank from at that is outside quotes and templates.
func wordEnd(text string, at int) (end int, balanced bool) {
	var quote byte
	var open templateDepths
	for piece := at; ; at++ {
		if at == len(text) || text[at] == ' ' || text[at] == '\n' {
			open.count(text[piece:at])
			piece = at
			balanced = quote == 0 && open == templateDepths{}
			if balanced || at == len(text) {
				return at, balanced
			}
		}
		if c := text[at]; (c == '"' || c == '\'') && (at == 0 || text[at-1] != '\\') {
			switch quote {
			case 0:
				quote = c
			case c:
				quote = 0
			}
		}
	}
}

// templateDepths holds how many expressions, statements and comments are open.
type templateDepths [3]int

// count takes in the text between two blanks. Each kind of delimiter is counted by itself,
// so one brace may be part of two.
func (d *templateDepths) count(piece string) {
	for kind, marks := range [3][2]string{{"{{", "}}"}, {"{%", "%}"}, {"{#", "#}"}} {
		d[kind] = max(0, d[kind]+strings.Count(piece, marks[0])-strings.Count(piece, marks[1]))
	}
}

// equalsSign finds the first "=" that is neither leading, escaped nor within a template.
func equalsSign(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == '=' && text[i-1] != '\\' && strings.LastIndex(text[:i], "{{") <= strings.LastIndex(text[:i], "}}") &&
			strings.LastIndex(text[:i], "{%") <= strings.LastIndex(text[:i], "%}") {
			return i
		}
	}
	return -1
}

func unquote(text string) string {
	if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') && text[n-2] != '\\' {
		return text[1 : n-1]
	}
	return text
}

// unescape resolves the backslash escapes of a string literal, and leaves any
// other backslash alone.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		if len(text) > 1 && text[0] == '\\' && strings.IndexByte(`\'"abfnrtvxuU`, text[1]) >= 0 {
			if r, _, rest, err := strconv.UnquoteChar(text, text[1]); err == nil {
				out.WriteRune(r)
				text = rest
				continue
			}
		}
		out.WriteByte(text[0])
		text = text[1:]
	}
	return out.String()
}
