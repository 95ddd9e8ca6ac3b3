package shares

import (
	"fmt"
	"path/filepath"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/py/ospath"
)

// maxNamedPlaces bounds the places that a short summary names.
const maxNamedPlaces = 3

// A Notebook holds what the publisher should know, with one entry for each cause. Entries
// and their places keep the order in which they were first met. The zero value is empty.
type Notebook struct {
	notes    []*Note
	warnings []*Warning
	// places leads from a cause to its entry's places, and seen holds each of those.
	places map[cause]*[]diag.Pos
	seen   map[occurrence]bool
}

// Note is a cause that does not stop a host, with the places that it applies to.
type Note struct {
	Text   string
	Places []diag.Pos
}

// Warning is a problem, with the places that have it.
type Warning struct {
	Problem *diag.Error
	Places  []diag.Pos
}

type cause struct {
	text      string
	isWarning bool
}

type occurrence struct {
	cause
	file string
	line int
}

// Notes returns the notes.
func (b *Notebook) Notes() []*Note { return b.notes }

// Warnings returns the warnings.
func (b *Notebook) Warnings() []*Warning { return b.warnings }

// Note adds a place to the note with a text.
func (b *Notebook) Note(text string, at diag.Pos) {
	b.add(cause{text: text}, at, func() *[]diag.Pos {
		note := &Note{Text: text}
		b.notes = append(b.notes, note)
		return &note.Places
	})
}

// Warn adds a problem's place to the warning that has the same message.
func (b *Notebook) Warn(problem *diag.Error) {
	b.add(cause{text: problem.Error(), isWarning: true}, problem.Origin, func() *[]diag.Pos {
		warning := &Warning{Problem: problem}
		b.warnings = append(b.warnings, warning)
		return &warning.Places
	})
}

// add adds a place to a cause. It calls newEntry if the cause has none yet.
func (b *Notebook) add(c cause, at diag.Pos, newEntry func() *[]diag.Pos) {
	if b.places == nil {
		b.places = map[cause]*[]diag.Pos{}
		b.seen = map[occurrence]bool{}
	}
	if b.places[c] == nil {
		b.places[c] = newEntry()
	}
	here := occurrence{c, at.File, at.Line}
	if at.IsZero() || b.seen[here] {
		return
	}
	b.seen[here] = true
	*b.places[c] = append(*b.places[c], at)
}

// Summary gives the note with its first places, or with all.
func (n *Note) Summary(all bool) string {
	switch len(n.Places) {
	case 0:
		return n.Text
	case 1:
		return place(n.Places[0]) + ": " + n.Text
	}
	return n.Text + "\n  " + listPlaces(n.Places, all)
}

// Summary gives the problem at its first place. Its advice names the next places, or all.
func (w *Warning) Summary(all bool) *diag.Error {
	summary := *w.Problem
	if len(w.Places) > 1 {
		summary.Help = strings.TrimSpace(summary.Help + "\nIt is " + listPlaces(w.Places, all))
	}
	return &summary
}

func listPlaces(places []diag.Pos, all bool) string {
	named := places
	if !all {
		named = places[:min(len(places), maxNamedPlaces)]
	}
	names := make([]string, len(named))
	for i, at := range named {
		names[i] = place(at)
	}
	count := fmt.Sprintf("at %d places:", len(places))
	switch {
	case len(named) < len(places):
		return fmt.Sprintf("%s %s and %d more (-v lists all)", count, strings.Join(names, ", "), len(places)-len(named))
	case len(named) > maxNamedPlaces:
		return count + "\n    " + strings.Join(names, "\n    ")
	}
	return count + " " + strings.Join(names, ", ")
}

// place names a line, relative to the working folder if it lies within.
func place(at diag.Pos) string {
	cwd, _ := ospath.WorkDir()
	if relative, err := filepath.Rel(cwd, at.File); err == nil && filepath.IsLocal(relative) {
		at.File = relative
	}
	at.Col = 0
	return at.String()
}

// A noter fills in a builder's Notes.
type noter struct{ *Builder }

// note says that a cause applies at a place. Places share a note if their causes have the
// same text, so the text should hold nothing that is particular to one of them.
// A place that no host can come to is left out.
func (n noter) note(cause string, at diag.Pos) {
	if !n.deadLines.has(at) {
		n.Notes.Note(cause, at)
	}
}

// warnOfFault warns of what becomes an error only if a host gets that far.
func (n noter) warnOfFault(fault *diag.Error) {
	if n.deadLines.has(fault.Origin) {
		return
	}
	warning := *fault
	warning.Help = strings.TrimSpace("This is an error on a host that reaches it.\n" + warning.Help)
	n.Notes.Warn(&warning)
}
