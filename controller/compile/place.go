package compile

import (
	"path/filepath"
	"slices"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// place is where a list of tasks stands. It is never changed once in use.
type place struct {
	role        *roleSource // nil outside a role
	collections []string    // those in which short names are looked for
	handlers    bool        // set for a list of handlers
	inBlock     bool        // set within a block of the same file
	// search lists the folders of the file and of those that brought it in.
	search []string
	// static holds the variables that static names can use here.
	static jinja.Scope
	depth  int
}

// under returns the place of what a task holds or brings in.
func (at *place) under(task *play.Task) *place {
	inner := *at
	inner.depth++
	if task.Vars.Len() > 0 {
		inner.static = jinja.Over(task.Vars, at.static)
	}
	return &inner
}

// inFile returns the place of the tasks of a file that is brought in at this one.
func (at *place) inFile(path string) *place {
	inner := *at
	inner.inBlock = false
	dir := filepath.Dir(path)
	others := slices.DeleteFunc(slices.Clone(at.search), func(other string) bool { return other == dir })
	inner.search = append([]string{dir}, others...)
	return &inner
}

// withCollections returns the place of what stands under a collections keyword.
func (at *place) withCollections(keys *value.Dict) *place {
	names := play.AsList(get(keys, "collections"))
	if len(names) == 0 {
		return at
	}
	inner := *at
	inner.collections = nil
	for _, name := range names {
		inner.collections = append(inner.collections, value.Text(name))
	}
	inner.collections = append(inner.collections, at.collections...)
	return &inner
}
