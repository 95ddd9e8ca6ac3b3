package listing

import (
	"path"
	"slices"
	"strings"
)

// maxLinks is how many links one path may pass, as in Linux.
const maxLinks = 40

// An Entry is a node with its path.
type Entry struct {
	Path string
	*Node
}

// Place is where a path leads. Its Path has no link but those that have Leads, and its
// Node is nil if the listing has nothing there.
type Place struct {
	Entry
	// Last is the last entry that was reached, if Node is nil.
	Last Entry
	// Links holds the links that were followed, in order.
	Links []Entry
}

// IsCut reports whether the place lies in a part of the project that is not listed.
func (p Place) IsCut() bool { return p.Node == nil && p.Last.Extent == Cut }

// IsOutside reports whether the place is no part of the project.
func (p Place) IsOutside() bool {
	if p.Node == nil {
		return p.Last.Extent == Outside
	}
	return p.Extent == Outside
}

// Find follows an absolute path as the kernel would. A link at its end is followed only
// if follow is set.
func (l *Listing) Find(name string, follow bool) Place {
	var links []Entry
	above := []Entry{{"/", l.Top}}
	rest := strings.Split(name, "/")
	for len(rest) > 0 {
		folder := above[len(above)-1]
		missing := func() Place {
			unresolved := strings.TrimSuffix(folder.Path, "/") + "/" + strings.Join(rest, "/")
			return Place{Entry: Entry{Path: unresolved}, Last: folder, Links: links}
		}
		if !folder.Mode.IsDir() || len(links) > maxLinks {
			return missing()
		}
		switch rest[0] {
		case "", ".":
			rest = rest[1:]
			continue
		case "..":
			above = above[:max(1, len(above)-1)]
			rest = rest[1:]
			continue
		}
		child := Entry{path.Join(folder.Path, rest[0]), folder.Child(rest[0])}
		if child.Node == nil {
			return missing()
		}
		rest = rest[1:]
		if !child.IsLink() || (len(rest) == 0 && !follow) {
			above = append(above, child)
			continue
		}
		links = append(links, child)
		if child.Leads != nil {
			above = append(above, Entry{child.Path, child.Leads})
			continue
		}
		if path.IsAbs(child.Link) {
			above = above[:1]
		}
		rest = slices.Concat(strings.Split(child.Link, "/"), rest)
	}
	return Place{Entry: above[len(above)-1], Links: links}
}

// Walk calls visit with each entry, a folder before what it holds. It goes into a folder,
// or on to what a link Leads to, only if visit returns true.
func (l *Listing) Walk(visit func(Entry) (enter bool)) { walk(Entry{"/", l.Top}, visit) }

func walk(entry Entry, visit func(Entry) bool) {
	if !visit(entry) {
		return
	}
	if entry.Leads != nil {
		walk(Entry{entry.Path, entry.Leads}, visit)
	}
	for _, child := range entry.Children {
		walk(Entry{path.Join(entry.Path, child.Name), child}, visit)
	}
}
