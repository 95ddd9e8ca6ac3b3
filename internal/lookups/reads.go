package lookups

import (
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

// Input is the kind of thing that a lookup reads, besides its own terms and options.
type Input uint8

// The inputs. Zero is none of them, so an entry that forgets its input is seen.
const (
	// OnlyTerms is for a lookup that computes its result from its terms alone.
	OnlyTerms Input = iota + 1
	// Settings is the configuration that the release holds.
	Settings
	// Inventory is the names of the inventory's hosts.
	Inventory
	// Variables is the values of the variables that the terms name.
	Variables
	// VariableNames is the names of the variables that the terms match, without their values.
	VariableNames

	// File is the content of the file that each term names.
	File
	// Template is the same for a file that is rendered, and so can read more.
	Template
	// FileOption is the content of the file that the option "file" names, which may
	// be written within a term.
	FileOption
	// PasswordFile is a file relative to the playbook, which is made if it is missing.
	PasswordFile
	// Glob is the names of the files that each term matches as a shell pattern.
	Glob
	// Tree is all that lies below the folder that each term names.
	Tree
	// FirstFound is the name of the first file that exists, of those that jinja.FirstFound lists.
	FirstFound

	// Environment is the environment variable that each term names.
	Environment
	// Command is the output of each term, run by a shell in the playbook's folder.
	Command
	// Network is the answer to a request for each term.
	Network
)

// Reads says what a lookup reads.
type Reads struct {
	Input Input
	// Subfolder is where a relative name is looked for first, in each folder of the search path.
	Subfolder string
	// DefaultFile is the file of a FileOption lookup that is given none.
	DefaultFile string

	// parse takes the options that are written within a term, and returns the rest.
	parse func(c *call, term string) string
	// items returns every item that the lookup can give. It is set only for a lookup
	// that can tell from terms of which parts are not known yet.
	items func(c *call) ([]value.Value, error)
}

// FileOf returns the name of the file that a term gives, parsed as a run parses it.
// It is empty if the term leaves the file to the option "file".
func (l *Lookup) FileOf(term string) string {
	if l.Reads.parse == nil {
		return term
	}
	c := &call{lookup: l}
	rest := l.Reads.parse(c, term)
	if l.Reads.Input == FileOption {
		return c.text("file", "")
	}
	return rest
}

// PossibleItems returns every item that a loop over the lookup can have, given terms
// that may hold wildcards. known is false if only a run can tell.
func (l *Lookup) PossibleItems(terms []value.Value) (items []value.Value, known bool) {
	if l.Reads.items == nil {
		return nil, false
	}
	c := &call{LookupCall: &jinja.LookupCall{Terms: terms}, lookup: l}
	items, err := l.Reads.items(c)
	return items, err == nil && c.err == nil
}

// LoopSubfolder returns where with_first_found looks first, which goes by the name
// of the task's module.
func LoopSubfolder(action string) string {
	switch {
	case strings.Contains(action, "template"):
		return TemplatesDir
	case strings.Contains(action, "var"):
		return "vars"
	}
	return "files"
}
