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

// sections holds each collection's lines, each between two newlines.
var sections = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	reader, err := gzip.NewReader(bytes.NewReader(names))
	if err != nil {
		return all
	}
	text, _ := io.ReadAll(reader)
	for part := range strings.SplitSeq("\n"+string(text), "\n[") {
		if collection, lines, ok := strings.Cut(part, "]"); ok {
			all[collection] = lines + "\n"
		}
	}
	return all
})

func section(collection string) (string, bool) {
	lines, found := sections()[collection]
	return lines, found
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
