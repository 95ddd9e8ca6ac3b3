package generated

import (
	"regexp"
	"slices"
	"strings"
)

// edit makes a project smaller, in place, and returns a function that takes that back.
type edit func() (undo func())

// Shrink makes a project smaller for as long as it still fails. It asks fails at most
// budget times, and never twice about the same files.
func Shrink(p *Project, budget int, fails func(Case) bool) {
	s := &shrinker{project: p, budget: budget, fails: fails, tried: map[string]bool{}}
	if c, err := Render(p); err == nil {
		s.tried[c.fingerprint()] = true
	}
	kinds := []func() []edit{p.playEdits, p.taskEdits, p.lineEdits, p.unusedEdits, p.keywordEdits, p.hostEdits, p.variableEdits}
	for shrunk := true; shrunk; {
		shrunk = false
		for _, edits := range kinds {
			shrunk = s.tryEach(edits) || shrunk
		}
	}
}

type shrinker struct {
	project *Project
	budget  int
	fails   func(Case) bool
	tried   map[string]bool
}

// tryEach keeps each edit after which the project still fails, and reports whether there was one.
func (s *shrinker) tryEach(edits func() []edit) (shrunk bool) {
	pending := edits()
	for next := 0; next < len(pending) && s.budget > 0; {
		undo := pending[next]()
		if s.stillFails() {
			shrunk = true
			pending = edits()
		} else {
			undo()
			next++
		}
	}
	return shrunk
}

var hostName = regexp.MustCompile(`\bh\d\b`)

func (s *shrinker) stillFails() bool {
	c, err := Render(s.project)
	if err != nil || s.tried[c.fingerprint()] {
		return false
	}
	s.tried[c.fingerprint()] = true
	// A host that is named and missing would be a fault of its own.
	for _, host := range hostName.FindAllString(c.fingerprint(), -1) {
		if !slices.Contains(c.Hosts, host) {
			return false
		}
	}
	s.budget--
	return s.fails(c)
}

// fingerprint returns the names and contents of a case's files as one text.
func (c Case) fingerprint() string {
	var all strings.Builder
	for _, file := range c.Archive().Files {
		all.WriteString(file.Name + "\n")
		all.Write(file.Data)
	}
	return all.String()
}

func replace[T any](field *T, with T) edit {
	return func() func() {
		former := *field
		*field = with
		return func() { *field = former }
	}
}

// reset returns an edit that gives a field its zero value, or none if it has that.
func reset[T comparable](field *T) []edit {
	var zero T
	if *field == zero {
		return nil
	}
	return []edit{replace(field, zero)}
}

// removals returns an edit for each item of a list, the last first, as long as more than least are left.
func removals[T any](list *[]T, least int) []edit {
	if len(*list) <= least {
		return nil
	}
	var edits []edit
	for i := range slices.Backward(*list) {
		edits = append(edits, replace(list, slices.Concat((*list)[:i], (*list)[i+1:])))
	}
	return edits
}

func without[T any](list *[]T, unwanted func(T) bool) edit {
	return replace(list, slices.DeleteFunc(slices.Clone(*list), unwanted))
}

func together(edits ...edit) edit {
	return func() func() {
		var undos []func()
		for _, e := range edits {
			undos = append(undos, e())
		}
		return func() {
			for _, undo := range slices.Backward(undos) {
				undo()
			}
		}
	}
}
