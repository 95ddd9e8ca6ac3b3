package masking

import (
	"strings"
	"unicode"

	"krikri/internal/value"
)

// Used is what one task has read and made of secrets.
type Used struct {
	// Made holds what its templates have made of secrets.
	Made []value.Value
	// Near holds the secrets that it has read, and what its templates may have made of them.
	Near []value.Value
	// IsOpaque is set if it has had a secret in some form that neither holds.
	IsOpaque bool
}

// Add takes in what another evaluation has used.
func (u *Used) Add(other *Used) {
	u.Made = append(u.Made, other.Made...)
	u.Near = append(u.Near, other.Near...)
	u.IsOpaque = u.IsOpaque || other.IsOpaque
}

// Teach makes known what the task has made of secrets.
func (u *Used) Teach(known *Known) {
	for _, made := range u.Made {
		eachText(made, known.Add)
	}
}

// A Finder finds in a task's texts both the known secrets and those that the task has used.
type Finder struct {
	known *Known
	long  Known
	short map[string]bool
}

// With returns a finder for a task's texts, and whether that finds every secret of the task. u may be nil.
func (k *Known) With(u *Used) (f *Finder, isComplete bool) {
	f = &Finder{known: k, short: map[string]bool{}}
	if u == nil {
		return f, false
	}
	isComplete = !u.IsOpaque
	add := func(text string) {
		isComplete = isComplete && len(text) <= MaxLength
		f.long.Add(text)
		if text = strings.TrimSpace(text); text != "" && len(text) < MinLength {
			f.short[text] = true
		}
	}
	eachText(value.NewList(u.Made...), add)
	eachText(value.NewList(u.Near...), add)
	return f, isComplete
}

// Clear returns a text with a Mask in the place of each secret. A short one takes its whole word
// with it, since the rest of the word would give it away.
func (f *Finder) Clear(text string) string { return masked(text, f.find(text)) }

// Within returns the pieces of a text that Clear would replace.
func (f *Finder) Within(text string) (pieces []string) {
	for _, found := range merged(f.find(text)) {
		pieces = append(pieces, text[found.start:found.end])
	}
	return pieces
}

func (f *Finder) find(text string) []span {
	found := append(f.known.find(text), f.long.find(text)...)
	if len(f.short) == 0 {
		return found
	}
	for i := 0; i < len(text); i++ {
		for end := i + 1; end <= min(len(text), i+MinLength-1); end++ {
			if f.short[text[i:end]] {
				word := wordAround(text, span{i, end})
				found = append(found, word)
				i = word.end - 1
				break
			}
		}
	}
	return found
}

// wordAround widens a span over the letters and digits beside it.
func wordAround(text string, inner span) span {
	isInWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	before := strings.TrimRightFunc(text[:inner.start], isInWord)
	after := strings.TrimLeftFunc(text[inner.end:], isInWord)
	return span{len(before), len(text) - len(after)}
}
