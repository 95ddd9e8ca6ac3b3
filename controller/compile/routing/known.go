package routing

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
	"strings"
	"sync"
)

// names lists the modules of the ansible 12 distribution, and its redirects: a
// line "[collection]", then one of "name" or "name target" for each. It tells a
// misspelt name from that of a module which Krikri lacks.
//
//go:embed names.txt.gz
var names []byte

var knownText = sync.OnceValue(func() string {
	reader, err := gzip.NewReader(bytes.NewReader(names))
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(reader)
	return "\n" + string(text)
})

// section returns a collection's lines, each between two newlines.
func section(collection string) (string, bool) {
	_, rest, found := strings.Cut(knownText(), "\n["+collection+"]")
	if end := strings.Index(rest, "\n["); end >= 0 {
		rest = rest[:end+1]
	}
	return rest, found
}

// known returns the full name that Ansible resolves a collection's module to.
func known(collection, name string) (string, bool) {
	lines, _ := section(collection)
	if strings.Contains(lines, "\n"+name+"\n") {
		return collection + "." + name, true
	}
	_, rest, found := strings.Cut(lines, "\n"+name+" ")
	target, _, _ := strings.Cut(rest, "\n")
	return target, found
}
