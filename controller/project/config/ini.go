package config

import (
	"errors"
	"os"
	"strings"

	"krikri/controller/project/charset"
	"krikri/internal/diag"
	"krikri/internal/py/configparser"
)

// entry is one option of the configuration file.
type entry struct {
	section, key, text string
	at                 diag.Pos
	known              bool
}

func readINI(path string) ([]*entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot read the configuration file %q: %v", path, errors.Unwrap(err)).Of(diag.Usage)
	}
	if err := charset.Check(path, data); err != nil {
		return nil, diag.From(err).Of(diag.Usage)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	sections, err := configparser.Parse(text, configparser.Dialect{InlineComments: true})
	if fault, ok := errors.AsType[*configparser.Error](err); ok {
		return nil, diag.Errorf(diag.Pos{File: path, Line: fault.Line}, "Error reading config file (%s): %s", path, fault.Msg).Of(diag.Usage)
	}
	var entries []*entry
	for _, section := range sections {
		for _, o := range section.Options {
			entries = append(entries, &entry{section: section.Name, key: o.Name, text: strings.TrimSpace(o.Value), at: diag.Pos{File: path, Line: o.Line}})
		}
	}
	return entries, nil
}
