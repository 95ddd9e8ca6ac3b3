package listing

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Paths returns the listing in its short form: the sorted paths of up to limit files,
// through links too. A path that ends in a slash stands for a folder that is cut off.
func (l *Listing) Paths(limit int) []string {
	var paths []string
	entered := 0
	var add func(name string, node *Node, above []*Node)
	add = func(name string, node *Node, above []*Node) {
		if node.IsLink() {
			node = l.Find(name, true).Node
		}
		switch {
		case node == nil || !node.Mode.IsDir():
			paths = append(paths, name)
		case slices.Contains(above, node):
		case len(paths)+entered >= limit || (node.Extent == Cut && len(node.Children) == 0):
			paths = append(paths, name+"/")
		default:
			entered++
			for _, child := range node.Children {
				add(path.Join(name, child.Name), child, append(slices.Clip(above), node))
			}
		}
	}
	add("/", l.Top, nil)
	slices.Sort(paths)
	return paths
}

// FromPaths is the inverse of Paths. Its entries have only a name and a kind.
func FromPaths(paths []string) *Listing {
	top := &Node{Mode: fs.ModeDir | 0o755}
	for _, name := range paths {
		node := top
		for part := range strings.SplitSeq(strings.Trim(name, "/"), "/") {
			node.Mode = fs.ModeDir | 0o755
			if node.Child(part) == nil {
				node.Add(&Node{Name: part, Mode: 0o644})
			}
			node = node.Child(part)
		}
		if strings.HasSuffix(name, "/") {
			node.Mode = fs.ModeDir | 0o755
			node.Extent = Cut
		}
	}
	return &Listing{Top: top}
}
