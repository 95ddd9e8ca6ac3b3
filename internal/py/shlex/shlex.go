// Package shlex splits and quotes words as a POSIX shell does, with the answers
// and messages of Python's shlex. Nothing is expanded.
package shlex

import (
	"errors"
	"strings"
)

// Split returns the words of text. A # is an ordinary character.
func Split(text string) ([]string, error) { return split(text, false) }

// SplitComments is Split for text in which an unquoted # starts a comment, even
// within a word.
func SplitComments(text string) ([]string, error) { return split(text, true) }

func split(text string, comments bool) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	started := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'':
			if i++; i == len(text) {
				return nil, errors.New("No escaped character")
			}
			if quote != 0 && text[i] != quote && text[i] != c {
				word = append(word, c)
			}
			word, started = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, started = c, true
		case c == ' ' || c == '\t' || c == '\r' || c == '\n' || (comments && c == '#'):
			for c == '#' && i < len(text) && text[i] != '\n' {
				i++
			}
			if started {
				words, word, started = append(words, string(word)), word[:0], false
			}
		default:
			word, started = append(word, c), true
		}
	}
	if quote != 0 {
		return nil, errors.New("No closing quotation")
	}
	if started {
		words = append(words, string(word))
	}
	return words, nil
}

// Quote returns word in a form that a shell reads as that one word.
func Quote(word string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if word != "" && strings.TrimLeft(word, safe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

// Join returns the command line that Split turns back into words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
