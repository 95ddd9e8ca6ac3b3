package config

import (
	"errors"
	"os"
	"strings"

	"krikri/internal/diag"
)

// entry is one option of the configuration file.
type entry struct {
	section, key, text string
	at                 diag.Pos
	known              bool
}

// readINI reads a file in the dialect of Python's configparser.
func readINI(path string) ([]*entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot read the configuration file %q: %v", path, errors.Unwrap(err)).Of(diag.Usage)
	}
	var entries []*entry
	var last *entry
	section, lastIndent, seen := "", 0, map[string]bool{}
	at := diag.Pos{File: path}
	fail := func(format string, args ...any) error {
		return diag.Errorf(at, "Error reading config file (%s): "+format, append([]any{path}, args...)...).Of(diag.Usage)
	}
	for raw := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		at.Line++
		line := withoutComment(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		delimiter, closer := strings.IndexAny(line, "=:"), strings.LastIndexByte(line, ']')
		switch {
		case line == "":
		case last != nil && indent > lastIndent:
			last.text = strings.TrimSpace(last.text + "\n" + line)
		case line[0] == '[' && closer > 1:
			if section, last = line[1:closer], nil; seen[section] {
				return nil, fail("section '%s' already exists", section)
			}
			seen[section] = true
		case section == "":
			return nil, fail("File contains no section headers.")
		case delimiter < 1:
			return nil, fail("this line is neither a [section] nor name = value")
		default:
			key := strings.ToLower(strings.TrimSpace(line[:delimiter]))
			if seen[section+"\n"+key] {
				return nil, fail("option '%s' in section '%s' already exists", key, section)
			}
			last, lastIndent = &entry{section: section, key: key, text: strings.TrimSpace(line[delimiter+1:]), at: at}, indent
			entries, seen[section+"\n"+key] = append(entries, last), true
		}
	}
	return entries, nil
}

// withoutComment trims a line. A # starts a comment only at the start, and a ;
// also after a blank.
func withoutComment(line string) string {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
		return ""
	}
	line, _, _ = strings.Cut(line, " ;")
	line, _, _ = strings.Cut(line, "\t;")
	return strings.TrimSpace(line)
}
