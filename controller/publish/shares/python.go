package shares

import (
	"fmt"
	"slices"
	"strings"
)

// notePython tells which hosts a play needs Python on, and for what.
func (b *Builder) notePython(pl *planned) {
	const named = 5
	hosts := slices.Clone(pl.candidates)
	for _, host := range b.Inventory.Graph().Names() {
		if (b.serves(pl, host) || (pl.local && host == b.control)) && !b.isControl(host) && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	where := strings.Join(hosts[:min(len(hosts), named)], ", ")
	switch {
	case b.everyone || (pl.local && b.control == ""):
		where = "every host"
	case len(hosts) == 0:
		return
	case len(hosts) > named:
		where += fmt.Sprintf(" and %d more", len(hosts)-named)
	}
	uses := strings.Join(slices.Sorted(slices.Values(pl.Python)), ", ")
	b.note(pl.Play.Origin, "Python is needed on %s, for: %s", where, strings.ReplaceAll(uses, "ansible.legacy.", ""))
}
