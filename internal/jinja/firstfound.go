package jinja

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

// FirstFound lists in order the names that the lookup first_found tries, and tells
// whether finding none is allowed. The lookup and the compiler both go by it.
func FirstFound(terms []value.Value, options *value.Dict) (names []string, skip bool, err error) {
	s := &firstFound{settings: options}
	if len(terms) == 0 {
		files, _ := options.Get("files")
		s.add(files)
	}
	s.terms(terms, 0)
	flag, _ := s.settings.Get("skip")
	skip, _ = value.ParseBool(flag)
	return s.names, skip, s.err
}

type firstFound struct {
	// settings are those of the latest dict among the terms, or else the options.
	settings *value.Dict
	names    []string
	err      error
}

func (s *firstFound) terms(terms []value.Value, depth int) {
	for _, term := range terms {
		switch term := py.Basic(term).(type) {
		case *value.Dict:
			s.settings = term
			files, _ := term.Get("files")
			s.add(files)
		case *value.List:
			if depth < py.MaxNesting {
				s.terms(term.Items(), depth+1)
			}
		case value.String, value.OmitType, *py.Marker:
			s.add(term)
		default:
			s.err = fmt.Errorf("Invalid term supplied. A string, dict or list is required, not '%s'.", term.Type())
		}
	}
}

func (s *firstFound) add(files value.Value) {
	paths, _ := s.settings.Get("paths")
	dirs, names := s.split(paths, ",:;", 0), s.split(files, ",;", 0)
	for _, dir := range dirs {
		for _, name := range names {
			s.names = append(s.names, ospath.Join(dir, name))
		}
	}
	if len(dirs) == 0 {
		s.names = append(s.names, names...)
	}
}

func (s *firstFound) split(v value.Value, separators string, depth int) (parts []string) {
	switch v := v.(type) {
	case *py.Marker:
		s.err = v
	case value.NoneType, value.OmitType:
	case *value.List:
		for i := 0; i < v.Len() && depth < py.MaxNesting; i++ {
			parts = slices.Concat(parts, s.split(v.At(i), separators, depth+1))
		}
	default:
		// An empty name is the folder searched, which exists.
		parts = strings.Split(strings.Map(func(r rune) rune {
			if strings.ContainsRune(separators, r) {
				return ','
			}
			return r
		}, value.Text(v)), ",")
	}
	return parts
}
