// Package masking finds secrets in text, and replaces them.
//
// Known holds the secret values that a host has. They are sought in every text that is
// stored. Used holds what one task has read and made of secrets, which is sought in that
// task's failure too, however short it is.
package masking

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"krikri/internal/value"
)

// Mask stands in the place of a secret.
const Mask = "********"

const (
	// MinLength is that of the shortest value that is sought in all text. A shorter one is in too many words.
	MinLength = 6
	// MaxLength is that of the longest value that is sought.
	MaxLength = 256 << 10
	// A part of a value counts from minExcerpt bytes on, if minLetters of them are letters or digits.
	minExcerpt = 12
	minLetters = 8
	// A value has an anchor of MinLength bytes at every stride, so that each excerpt holds a whole one.
	stride = minExcerpt - MinLength + 1
	// maxAlike bounds the anchors with one text, but for those at the start of a value.
	maxAlike = 8
)

// Known is a set of secret values. Its zero value is empty, a nil one stays so, and
// goroutines may share it.
type Known struct {
	mu      sync.Mutex
	added   map[string]bool
	anchors map[string][]anchor
}

// An anchor is a place in a value.
type anchor struct {
	value string
	at    int
}

// Add makes a text known, with its lines and the forms in which programs quote and encode it.
func (k *Known) Add(text string) {
	if k == nil || len(text) < MinLength || len(text) > MaxLength {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.added[text] {
		return
	}
	for _, form := range formsOf(text) {
		k.index(form)
	}
	k.index(text)
}

// IsEmpty reports whether no value is known.
func (k *Known) IsEmpty() bool {
	if k == nil {
		return true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.added) == 0
}

func (k *Known) index(text string) {
	if len(text) < MinLength || k.added[text] {
		return
	}
	if k.added == nil {
		k.added = map[string]bool{}
		k.anchors = map[string][]anchor{}
	}
	k.added[text] = true
	for at := 0; at+MinLength <= len(text); at += stride {
		key := text[at : at+MinLength]
		if at == 0 || len(k.anchors[key]) < maxAlike {
			k.anchors[key] = append(k.anchors[key], anchor{text, at})
		}
	}
}

// AddMarked makes known the texts and numbers of a stored value that are marked as secret.
func (k *Known) AddMarked(v value.Value) {
	if k == nil || v == nil {
		return
	}
	value.Contains(v, func(inner value.Value) bool {
		if secret, isSecret := inner.(value.Secret); isSecret {
			eachText(secret.Value, k.Add)
		}
		return false
	})
}

// privateKey matches a key in PEM's form, which is a secret wherever it comes from.
var privateKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END |$)`)
})

// Clear returns a text with a Mask in the place of each known value and each private key.
func (k *Known) Clear(text string) string { return masked(text, k.find(text)) }

// Within returns the pieces of a text that Clear would replace.
func (k *Known) Within(text string) (pieces []string) {
	for _, found := range merged(k.find(text)) {
		pieces = append(pieces, text[found.start:found.end])
	}
	return pieces
}

func (k *Known) find(text string) (found []span) {
	if k == nil {
		return nil
	}
	if strings.Contains(text, "PRIVATE KEY") {
		for _, match := range privateKey().FindAllStringSubmatch(text, -1) {
			k.Add(strings.TrimSpace(match[1]))
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.anchors) == 0 {
		return nil
	}
	covered := 0
	for i := 0; i+MinLength <= len(text); i++ {
		for _, a := range k.anchors[text[i:i+MinLength]] {
			if match, isFound := a.matchAt(text, i); isFound {
				found = append(found, match)
				covered = max(covered, match.end)
			}
		}
		// Whatever reaches beyond a long match has an anchor near that one's end.
		i = max(i, covered-2*minExcerpt)
	}
	return found
}

// matchAt returns how far a text goes along with the anchor's value around an index, and
// whether that is enough to count.
func (a anchor) matchAt(text string, i int) (match span, counts bool) {
	before := 0
	for before < min(i, a.at) && text[i-before-1] == a.value[a.at-before-1] {
		before++
	}
	after := MinLength
	for after < min(len(text)-i, len(a.value)-a.at) && text[i+after] == a.value[a.at+after] {
		after++
	}
	match = span{i - before, i + after}
	if before+after == len(a.value) {
		return match, true
	}
	return match, before+after >= minExcerpt && countLetters(text[match.start:match.end]) >= minLetters
}

func countLetters(text string) (count int) {
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			count++
		}
	}
	return count
}

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// merged returns spans in order, with those that meet joined.
func merged(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.start <= joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// masked returns a text with a Mask in the place of some spans, which may cut through a character.
func masked(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, found := range merged(spans) {
		out.WriteString(text[done:found.start])
		out.WriteString(Mask)
		done = found.end
	}
	out.WriteString(text[done:])
	return strings.ToValidUTF8(out.String(), "")
}
