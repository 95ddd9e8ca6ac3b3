package python

import (
	"os"
	"strings"

	"krikri/internal/ansible/yaml"
	"krikri/internal/value"
)

// Cache holds what has been read of files. Its zero value is ready.
type Cache struct {
	files    map[string]*content
	listings map[string][]string
}

// content is one file's text, with what has been made of it so far.
type content struct {
	text     string
	err      error
	imported []imported
	scanned  bool
	keys     map[string]bool
	document value.Value
}

func (l *Library) cache() *Cache {
	if l.Cache == nil {
		l.Cache = &Cache{}
	}
	if l.Cache.files == nil {
		l.Cache.files, l.Cache.listings = map[string]*content{}, map[string][]string{}
	}
	return l.Cache
}

func (l *Library) read(path string) *content {
	files := l.cache().files
	if files[path] == nil {
		data, err := os.ReadFile(path)
		files[path] = &content{text: string(data), err: err}
	}
	return files[path]
}

// stems lists the Python modules in a folder.
func (l *Library) stems(dir string) []string {
	stems, known := l.cache().listings[dir]
	if !known {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if stem, ok := strings.CutSuffix(entry.Name(), ".py"); ok && stem != "__init__" && stem != "" && stem[0] != '.' {
				stems = append(stems, stem)
			}
		}
		l.cache().listings[dir] = stems
	}
	return stems
}

// imports lists what the file imports, as a member of a package.
func (f *content) imports(pkg string) []imported {
	if !f.scanned {
		f.imported, f.scanned = imports(f.text, pkg), true
	}
	return f.imported
}

// at returns what a YAML file holds under some keys, or nil. Some such files are
// large and most names are in none, so one is parsed only if it has the last key.
func (f *content) at(keys ...string) value.Value {
	if f.keys == nil {
		f.keys = map[string]bool{}
		for word := range strings.FieldsFuncSeq(f.text, func(r rune) bool { return r <= ' ' || r == '{' || r == ',' }) {
			if key, _, ok := strings.Cut(word, ":"); ok {
				f.keys[strings.Trim(key, `"'`)] = true
			}
		}
	}
	if !f.keys[keys[len(keys)-1]] {
		return nil
	}
	if f.document == nil {
		if f.document, _ = yaml.Load([]byte(f.text), yaml.Options{}); f.document == nil {
			f.document = value.None
		}
	}
	return value.At(f.document, keys...)
}
