package catalog

import (
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/py/shlex"
)

// WorkDir is the argument that names the folder in which a module works.
const WorkDir = "chdir"

// IsPath reports whether an argument, by its name, takes a path. A relative text in any
// other argument, such as a package's name, is no file of the project.
func (t Traits) IsPath(argument string) bool {
	switch argument {
	case "name":
		return t.nameIsPath
	case "ca_cert", "client_cert", "client_key":
		return true
	case "remote_src":
		return false
	}
	words := []string{"path", "paths", "src", "dest", "file", "files", "dir", WorkDir, "creates", "removes", "requirements", "deb"}
	last := argument[strings.LastIndexByte(argument, '_')+1:]
	return slices.Contains(words, last)
}

// IsText reports whether an argument, by its name, is text that the module stores or compares.
func (t Traits) IsText(argument string) bool {
	texts := []string{"content", "line", "block", "marker", "regexp", "replace", "search_string", "value", "job", "body", "stdin", "msg"}
	return slices.Contains(texts, argument)
}

// IsCommand reports whether an argument holds a command, or its words.
func (t Traits) IsCommand(argument string) bool {
	return t.FreeForm && (argument == kv.Raw || argument == "cmd" || argument == "argv")
}

// Paths returns the parts of an argument's text that may be paths: the words of a command,
// with an empty one where a command ends, and otherwise the whole text.
func (t Traits) Paths(argument, text string) []string {
	switch {
	case argument == "paths":
		return append(strings.Split(text, ","), text)
	case !t.IsCommand(argument) || argument == "argv":
		return []string{text}
	}
	var paths []string
	for line := range strings.Lines(text) {
		paths = append(append(paths, wordsOf(line)...), "")
	}
	// A script's own file is its source, which is searched for.
	if t.Source != "" && len(paths) > 0 {
		paths = paths[1:]
	}
	return paths
}

// wordsOf cuts a line of a shell's into words, and those at redirections and at "=". An
// empty word stands where a command ends.
func wordsOf(line string) []string {
	spaced, err := shlex.Split(line)
	if err != nil {
		spaced = strings.Fields(line)
	}
	var words []string
	for _, word := range spaced {
		for i, part := range strings.Split(commandEnds.Replace(word), ";") {
			if i > 0 {
				words = append(words, "")
			}
			words = append(words, strings.FieldsFunc(part, func(r rune) bool { return r == '<' || r == '>' || r == '=' })...)
		}
	}
	return words
}

var commandEnds = strings.NewReplacer("|", ";", "&", ";", "(", ";", ")", ";", "`", ";")

// Lists answers whether the module reads all that a folder holds, if it is given one.
func (t Traits) Lists(args Args) Answer { return t.lists.answer(args) }

// Recurses answers whether a module that Lists also reads the folders within.
func (t Traits) Recurses(args Args) Answer { return t.flat.answer(args).not() }

// KeepsLinks answers whether the links within a source folder are copied as links.
func (t Traits) KeepsLinks(args Args) Answer { return t.keepsLinks.answer(args) }
