package gate

import (
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// InventoryChange is what add_host, group_by or meta: refresh_inventory does. As a
// question it tells the other hosts of the change.
type InventoryChange struct {
	Host   string   `cbor:"1,keyasint,omitempty"`
	Groups []string `cbor:"2,keyasint,omitempty"`
	// Parents is set by group_by alone, and lists the groups that hold the new one.
	Parents []string    `cbor:"3,keyasint,omitempty"`
	Vars    *value.Dict `cbor:"4,keyasint,omitempty"`
	Refresh bool        `cbor:"5,keyasint,omitempty"`
	// Moment says when the change was made, in a standing run.
	Moment Moment `cbor:"6,keyasint,omitzero"`
}

// IsGroupBy reports whether the change comes from group_by, with which a host can
// group only itself.
func (c InventoryChange) IsGroupBy() bool { return c.Parents != nil }

// ChangesForReader returns some changes without the secrets that add_host gives to others than
// the hosts of own, unless the reader's tasks name them.
func ChangesForReader(changes []InventoryChange, readers play.SecretReaders, reader string, own ...string) []InventoryChange {
	kept := slices.Clone(changes)
	for i, change := range changes {
		if !value.HasSecret(change.Vars) || slices.Contains(own, change.Host) || hosts.IsLocalhost(change.Host) {
			continue
		}
		vars := readers.Filter(reader, change.Host, change.Vars).Clone()
		for name, v := range change.Vars.Named() {
			switch {
			case play.IsPassword(name) && !readers.Allows(reader, change.Host, name):
				vars.Delete(name)
			case slices.Contains(magic.Settings(), name):
				// These say where a delegated task runs, and no task need name them.
				vars.Set(name, v)
			}
		}
		kept[i].Vars = vars
	}
	return kept
}

// Equal reports whether two changes are the same.
func (c InventoryChange) Equal(other InventoryChange) bool {
	return c.Host == other.Host &&
		slices.Equal(c.Groups, other.Groups) &&
		slices.Equal(c.Parents, other.Parents) &&
		value.Equal(c.Vars.Clone(), other.Vars.Clone())
}

// ApplyTo makes the change to hosts and groups. A parent that would make a loop of
// groups is left out.
func (c InventoryChange) ApplyTo(graph *hosts.Graph) {
	graph.AddHost(c.Host, c.Groups...)
	for _, parent := range c.Parents {
		for _, group := range c.Groups {
			_, _ = graph.AddChild(parent, group)
		}
	}
}
