package needs

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
)

// namesakes tells which inventory hosts a file is named after.
type namesakes struct {
	// byName holds the hosts that each name stands for, be it their whole name or its first label.
	byName map[string][]string
	// isBase reports whether a folder is a play's, a role's or the project's top. Its
	// name, and those above it, say nothing of a file.
	isBase func(dir string) bool
	// ofFolder keeps the answers for folders.
	ofFolder map[string][]string
}

func newNamesakes(names []string, isBase func(dir string) bool) *namesakes {
	n := &namesakes{byName: map[string][]string{}, isBase: isBase, ofFolder: map[string][]string{}}
	for _, host := range names {
		if hosts.IsLocalhost(host) {
			continue
		}
		n.byName[host] = append(n.byName[host], host)
		_, err := netip.ParseAddr(host)
		if short, _, dotted := strings.Cut(host, "."); dotted && err != nil {
			n.byName[short] = append(n.byName[short], host)
		}
	}
	return n
}

// of returns the hosts that a path is named after. The outermost name that has any decides,
// so that web1/peer-web2.conf is web1's alone.
func (n *namesakes) of(path string) []string {
	dir := filepath.Dir(path)
	outer, known := n.ofFolder[dir]
	if !known {
		if filepath.Dir(dir) != dir && !n.isBase(dir) {
			outer = n.of(dir)
		}
		n.ofFolder[dir] = outer
	}
	if len(outer) > 0 {
		return outer
	}
	return n.inName(filepath.Base(path))
}

// inName returns the hosts that stand in a file's name as words of their own. The longest
// name wins, so that web1-old.key is not web1's if there is a host web1-old.
func (n *namesakes) inName(name string) []string {
	isBreak := func(at int) bool { return at < 0 || at == len(name) || strings.IndexByte("._-@+ ", name[at]) >= 0 }
	var found []string
	for start := 0; start < len(name); start++ {
		if !isBreak(start - 1) {
			continue
		}
		for end := len(name); end > start; end-- {
			if isBreak(end) && n.byName[name[start:end]] != nil {
				found = slices.Concat(found, n.byName[name[start:end]])
				start = end
				break
			}
		}
	}
	return found
}
